"""Reads the nodes' tracks from a table of time, node, x and y."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow.compute as pc

from netsim.errors import InputError, Key, shortlist
from netsim.radio.mobility import Track
from netsim.radio.settings import FASTEST_M_PER_S, PositionTable
from netsim.settings import content_digest
from netsim.tabular import numbers
from netsim.tabular.delimited import Layout, Row, read_delimited, read_text
from netsim.tabular.names import TIME, places_named, stated_unit
from netsim.tabular.sheet import Sheet
from netsim.tabular.stamps import STAMP, elapsed_s
from netsim.tabular.text_files import reading
from netsim.units import LAST_S, readable

_MOVER = "(node|terminal|device|ue|user|vehicle|person|robot|tag|sensor|station)"
_NODE = re.compile(rf"{_MOVER}( ?id| name| no| number)?|name")
_COLUMNS = {
    "time": (TIME, "s"),
    "node": (_NODE, ""),
    "x": (re.compile(rf"({_MOVER} )?((pos|position) )?x( (pos|position))?|east|easting"), "m"),
    "y": (re.compile(rf"({_MOVER} )?((pos|position) )?y( (pos|position))?|north|northing"), "m"),
}
_ANY_ID = re.compile("id")
_FLOAT = re.compile(r"\d+[.,]\d+([eE]\+?\d{1,2})?")
_DEGREES = re.compile(r"lat|latitude|lon|lng|long|longitude")
_FARTHEST_M, _LATEST_UNIX_S = 1e9, 1e11


def read_tracks(table: PositionTable, key: Key) -> dict[str, Track]:
    """Each node's track, or an error at `key`. A file is read again only if it has changed."""
    with reading(table.file, key):
        return _read(table, content_digest(table.file))


@lru_cache(maxsize=8)
def _read(table: PositionTable, _digest: str) -> dict[str, Track]:
    sheet = _sheet(table)
    time, node, x, y = sheet.table.column_names
    if not sheet.decimal:
        fix = "write decimals after a point, and no mark between thousands"
        sheet = replace(sheet, decimal=numbers.decimal_mark(sheet, [time, x, y], fix))
    if STAMP.fullmatch(sheet.table[time][0].as_py()):
        times_s = elapsed_s(sheet, time)
        times_s -= times_s.min()
    else:
        times_s = _numbers(sheet, time, "s", table.time_unit, "time_unit")
        expected = "seconds; for a Unix time in milliseconds, give `time_unit: 1 ms`"
        _refuse(sheet, time, times_s > _LATEST_UNIX_S, expected)
        # The clock ends before any of these times, so they are Unix times.
        if times_s.min() > LAST_S:
            times_s -= times_s.min()
        _refuse(sheet, time, (times_s < 0) | (times_s > LAST_S), f"a time from 0 to {LAST_S:g} s")
    points_m = np.column_stack(
        [_numbers(sheet, axis, "m", table.length_unit, "length_unit") for axis in (x, y)]
    )
    for axis, values_m in zip((x, y), points_m.T, strict=True):
        _refuse(sheet, axis, np.abs(values_m) > _FARTHEST_M, f"at most {_FARTHEST_M:g} m")
    _refuse(sheet, node, pc.equal(sheet.table[node], "").to_numpy(), "a node's name")

    cells = sheet.table[node].combine_chunks().dictionary_encode()
    names, of_cell = np.unique(
        [_node_name(cell) for cell in cells.dictionary.to_pylist()], return_inverse=True
    )
    codes = of_cell[cells.indices.to_numpy()]
    order = np.lexsort((times_s, codes))
    own_rows = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    return {
        name: _track(sheet, rows, times_s[rows], points_m[rows])
        for name, rows in zip(names.tolist(), own_rows, strict=True)
    }


def _node_name(cell: str) -> str:
    """A program that has one type for all its columns writes node 1 as 1.0, or as 1.0e+00."""
    if _FLOAT.fullmatch(cell) and (number := float(cell.replace(",", "."))).is_integer():
        return str(int(number))
    return cell


def _track(sheet: Sheet, rows: np.ndarray, times_s: np.ndarray, points_m: np.ndarray) -> Track:
    """One node's rows, in order of time."""
    steps_s, steps_m = np.diff(times_s), np.linalg.norm(np.diff(points_m, axis=0), axis=1)
    too_fast = np.flatnonzero(steps_m > FASTEST_M_PER_S * steps_s)
    if len(too_fast):
        at = too_fast[0]
        later = f"{readable(steps_s[at], 's')} later" if steps_s[at] else "at the same time"
        raise sheet.error(
            rows[at + 1],
            None,
            f"the node is {readable(steps_m[at], 'm')} from its place in {sheet.noun} "
            f"{sheet.rows[rows[at]]}, {later}; expected at most {FASTEST_M_PER_S / 1000:g} km/s",
        )
    speed_m_per_s = (steps_m[steps_s > 0] / steps_s[steps_s > 0]).max(initial=0.0)
    return Track(times_s, points_m, float(speed_m_per_s), closed=False)


def _places(names: Row, column: str) -> list[int]:
    places = places_named(names, *_COLUMNS[column])
    return places or (places_named(names, _ANY_ID) if column == "node" else [])


def _is_value(cell: str) -> bool:
    return bool(numbers.NUMERAL.fullmatch(cell) or STAMP.fullmatch(cell))


def _is_header(row: Row) -> bool:
    known = sum(bool(_places(row, column)) for column in _COLUMNS)
    return known >= 2 and not any(map(_is_value, row))


def _is_row(row: Row) -> bool:
    return sum(map(_is_value, row)) >= 2


def _sheet(table: PositionTable) -> Sheet:
    """The four columns, under the names that the file has for them."""
    path = table.file
    layout = Layout(_is_header, is_title=lambda row: not _is_row(row), is_row=_is_row)
    sheet, outline = read_delimited(read_text(path, ()), layout, path, ())
    if not len(sheet.table):
        raise InputError(f"{path} has no rows, expected those of time, node, x and y")
    header = outline.possible_header
    if not header:
        used = [at for at, cells in enumerate(sheet.table.columns) if any(cells.to_pylist())]
        if len(used) != len(_COLUMNS):
            raise InputError(
                f"{path} has {len(used)} columns and no header, expected time, node, x and y"
            )
        return sheet.pick(used, list(_COLUMNS))
    places = {column: _places(header, column) for column in _COLUMNS}
    for column, found in places.items():
        if len(found) != 1:
            fix = f"name exactly one of them `{column}`"
            if column in "xy" and places_named(header, _DEGREES):
                fix = "project latitude and longitude to x and y in metres"
            raise InputError(f"{path} has the columns {shortlist(header, 30)}; {fix}")
    return sheet.pick([at for (at,) in places.values()], [header[at] for (at,) in places.values()])


def _numbers(sheet: Sheet, name: str, si_unit: str, given: float | None, key: str) -> np.ndarray:
    """A column in `si_unit`. Its own unit is its header's, or else that `given` at `key`."""
    stated = stated_unit(name, si_unit)
    # A name that is all unit, such as `t`, states none.
    unit = stated[1] if stated and stated[0] else None
    if unit and given not in (None, unit):
        raise InputError(
            f"the column {name!r} of {sheet.path} counts in {readable(unit, si_unit)}, and {key} "
            "differs; remove the key"
        )
    (values,) = numbers.parse(sheet, [name])
    _refuse(sheet, name, ~np.isfinite(values), "a number")
    return values * (unit or given or 1.0)


def _refuse(sheet: Sheet, name: str, wrong: np.ndarray, expected: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        cell = sheet.table[name][row].as_py()
        raise sheet.error(row, name, f"found {cell[:60]!r}, expected {expected}")
