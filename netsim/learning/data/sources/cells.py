"""Turns a table's cells into numbers or names. A cell that is neither is never read as zero."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from netsim.learning.data.features import is_unusable
from netsim.learning.data.sources.sheet import Sheet

_MISSING = pa.array(["", "?", "na", "n/a", "nan", "null", "#n/a"])
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'"
_BLOCK_CELLS = 2**16
_TIME = re.compile(r"\d:\d\d|\d+([-./])\w+\1\d")
_OTHER_MARK = {".": ",", ",": "."}


def _number_pattern(decimal: str) -> str:
    whole = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[decimal]}{_SPACES}]\d{{3}})+|\d+"
    return rf"^[-+]?(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


def _is_numeric(cells: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(is_kind(cells.type) for is_kind in kinds)


def _is_composite(cells: pa.ChunkedArray) -> bool:
    return pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type)


def _blocks(sheet: Sheet, names: Sequence[str]) -> Iterator[tuple[list[int], pa.ChunkedArray]]:
    """Columns of one type laid end to end, with their places in `names`.

    A call to Arrow for each column would take most of the time on a wide table.
    """
    columns, by_type = sheet.table.select(names).columns, defaultdict(list)
    for place, column in enumerate(columns):
        by_type[column.type].append(place)
    step = max(1, _BLOCK_CELLS // max(1, len(sheet.table)))
    for kind, places in by_type.items():
        for start in range(0, len(places), step):
            block = places[start : start + step]
            yield block, pa.chunked_array([c for at in block for c in columns[at].chunks], kind)


def _text(sheet: Sheet, name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if _is_composite(cells):
        raise sheet.error(
            0, name, f"found {cells.type}, expected one value; list the column in data.ignore"
        )
    return cells.cast(pa.string()).fill_null("")


def is_missing(sheet: Sheet, names: Sequence[str]) -> np.ndarray:
    """By column and row, whether the cell is empty or says that it is, as `n/a` does."""
    missing = np.empty((len(names), len(sheet.table)), bool)
    for block, cells in _blocks(sheet, names):
        if _is_numeric(cells) or _is_composite(cells):
            found = cells.is_null(nan_is_null=True)
        else:
            found = pc.is_in(pc.ascii_lower(_text(sheet, names[block[0]], cells)), _MISSING)
        missing[block] = found.to_numpy().reshape(len(block), -1)
    return missing


def decimal_mark(sheet: Sheet, names: Sequence[str]) -> str:
    """The mark that the file's numbers show to be its decimal one: 1,5 does, but 1,500 does not."""
    if sheet.decimal:
        return sheet.decimal
    doubt = None
    for block, text in _blocks(sheet, names):
        if not (marked := pc.match_substring_regex(text, "[.,]").to_numpy()).any():
            continue
        point, comma = (
            pc.match_substring_regex(text, _number_pattern(mark)).to_numpy() for mark in ".,"
        )
        if (point != comma).any():
            return "." if (point & ~comma).sum() >= (comma & ~point).sum() else ","
        if (either := marked & point).any():
            column, row = divmod(int(either.argmax()), len(sheet.table))
            doubt = doubt or (row, names[block[column]])
    if doubt:
        cell = sheet.table[doubt[1]][doubt[0]]
        raise sheet.error(
            *doubt,
            f"the mark in {cell} could set off decimals or thousands, and no other number "
            "settles it; set data.decimal to '.' or ','",
        )
    return "."


def parse(sheet: Sheet, names: Sequence[str]) -> np.ndarray:
    """The cells as float64, by column and row, with NaN where one is no number."""
    values = np.empty((len(names), len(sheet.table)))
    for block, cells in _blocks(sheet, names):
        if _is_numeric(cells):
            values[block] = _by_column(cells, len(block))
        else:
            text = _text(sheet, names[block[0]], cells)
            values[block] = _parse_text(text, len(block), sheet.decimal or ".")
    return values


def _by_column(cells: pa.ChunkedArray, columns: int) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy().reshape(columns, -1)


def _parse_text(text: pa.ChunkedArray, columns: int, decimal: str) -> np.ndarray:
    # Plain numbers, which most files hold, convert several times faster than they match.
    with suppress(pa.ArrowInvalid):
        if decimal == ".":
            return _by_column(text, columns)
        if not pc.any(pc.match_substring(text, ".")).as_py():
            return _by_column(pc.replace_substring(text, ",", "."), columns)
    valid = pc.match_substring_regex(text, _number_pattern(decimal))
    digits = pc.replace_substring_regex(text, f"[{_OTHER_MARK[decimal]}{_SPACES}]", "")
    found = _by_column(pc.if_else(valid, pc.replace_substring(digits, decimal, "."), None), columns)
    truths = _by_column(pc.index_in(pc.ascii_lower(text), pa.array(["false", "true"])), columns)
    return np.where(np.isnan(found).all(axis=1, keepdims=True), truths, found)


def numbers(sheet: Sheet, names: Sequence[str], are_features: bool = False) -> np.ndarray:
    """The cells as float64, by column and row. Any that is no number is refused."""
    values, decimal = parse(sheet, names), sheet.decimal or "."
    column = next((at for at, column in enumerate(values) if is_unusable(column).any()), None)
    if column is None:
        return values
    bad = is_unusable(values[column])
    row, name = int(bad.argmax()), names[column]
    cell = str(sheet.table[name][row])[:60]
    fix = "correct it, or remove the row"
    if are_features and bad.mean() > 0.5:
        fix = "list the column in data.categorical if it holds categories, or in data.ignore"
        if _TIME.search(cell):
            fault = f"found {cell!r}, which looks like a date or a time"
            raise sheet.error(row, name, f"{fault}; list the column in data.ignore")
        if any(map(str.isdigit, cell)):
            fix = f"write numbers without units or brackets; otherwise {fix}"
    if _OTHER_MARK[decimal] in cell:
        fix += f" (the decimal mark is taken to be {decimal!r}; data.decimal sets it)"
    raise sheet.error(row, name, f"found {cell!r}, expected a number such as -1{decimal}5; {fix}")


def texts(sheet: Sheet, name: str) -> np.ndarray:
    """The column as an array of strings."""
    encoded = _text(sheet, name, sheet.table[name]).combine_chunks().dictionary_encode()
    return np.array(encoded.dictionary.to_pylist(), str)[encoded.indices.to_numpy()]
