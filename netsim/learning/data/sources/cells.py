"""Turns a table's cells into numbers or names. A cell that is neither is never read as zero."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from netsim.learning.data.features import is_unusable
from netsim.learning.data.sources.sheet import Sheet

_MISSING = pa.array(["", "?", "na", "n/a", "nan", "null", "#n/a"])
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'"
_OTHER_MARK = {".": ",", ",": "."}


def _number_pattern(decimal: str) -> str:
    whole = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[decimal]}{_SPACES}]\d{{3}})+|\d+"
    return rf"^[-+]?(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


def _is_numeric(column: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    return any(is_kind(column.type) for is_kind in kinds)


def _text(sheet: Sheet, name: str) -> pa.ChunkedArray:
    column = sheet.table[name]
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        raise sheet.error(
            0, name, f"found {column.type}, expected one value; list the column in data.ignore"
        )
    return column.cast(pa.string()).fill_null("")


def is_missing(sheet: Sheet, name: str) -> np.ndarray:
    """For each row, whether the cell is empty or says that it is, as `n/a` does."""
    column = sheet.table[name]
    if _is_numeric(column) or pa.types.is_nested(column.type):
        return column.is_null(nan_is_null=True).to_numpy()
    return pc.is_in(pc.ascii_lower(_text(sheet, name)), _MISSING).to_numpy()


def decimal_mark(sheet: Sheet, names: Sequence[str]) -> str:
    """The mark that the file's numbers show to be its decimal one: 1,5 does, but 1,500 does not."""
    if sheet.decimal:
        return sheet.decimal
    doubt = None
    for name in names:
        text = _text(sheet, name)
        if not (marked := pc.match_substring_regex(text, "[.,]").to_numpy()).any():
            continue
        point, comma = (
            pc.match_substring_regex(text, _number_pattern(mark)).to_numpy() for mark in ".,"
        )
        if (point != comma).any():
            return "." if (point & ~comma).sum() >= (comma & ~point).sum() else ","
        if (either := marked & point).any():
            doubt = doubt or (int(either.argmax()), name)
    if doubt:
        cell = sheet.table[doubt[1]][doubt[0]]
        raise sheet.error(
            *doubt,
            f"the mark in {cell} could set off decimals or thousands, and no other number "
            "settles it; set data.decimal to '.' or ','",
        )
    return "."


def _parse(sheet: Sheet, name: str) -> np.ndarray:
    """The column as float64, with NaN where a cell is no number."""
    column, decimal = sheet.table[name], sheet.decimal or "."
    if _is_numeric(column):
        return column.cast(pa.float64(), safe=False).to_numpy()
    text = _text(sheet, name)
    if decimal == ".":
        # Plain numbers, which most files hold, convert several times faster than they match.
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.float64()).to_numpy()
    valid = pc.match_substring_regex(text, _number_pattern(decimal))
    if not pc.any(valid).as_py():
        truth = pc.index_in(pc.ascii_lower(text), pa.array(["false", "true"]))
        return truth.cast(pa.float64()).to_numpy()
    text = pc.replace_substring_regex(text, f"[{_OTHER_MARK[decimal]}{_SPACES}]", "")
    text = pc.replace_substring(text, decimal, ".")
    return pc.if_else(valid, text, None).cast(pa.float64()).to_numpy()


def numbers(sheet: Sheet, name: str) -> np.ndarray:
    """The column as float64. Any cell that is no number is refused."""
    values, decimal = _parse(sheet, name), sheet.decimal or "."
    if not (bad := is_unusable(values)).any():
        return values
    row = int(bad.argmax())
    cell = str(sheet.table[name][row])[:60]
    fix = "correct it, or " + ("list the column in data.ignore" if bad.all() else "remove the row")
    if _OTHER_MARK[decimal] in cell:
        fix += f" (the decimal mark is taken to be {decimal!r}; data.decimal sets it)"
    raise sheet.error(row, name, f"found {cell!r}, expected a number such as -1{decimal}5; {fix}")


def mostly_numbers(sheet: Sheet, name: str) -> bool:
    """Whether a column is one of numbers, in which any text is a slip."""
    return bool(np.mean(~np.isnan(_parse(sheet, name))) > 0.5)


def all_numbers(sheet: Sheet, name: str) -> bool:
    return not is_unusable(_parse(sheet, name)).any()


def texts(sheet: Sheet, name: str) -> np.ndarray:
    """The column as an array of strings."""
    encoded = _text(sheet, name).combine_chunks().dictionary_encode()
    return np.array(encoded.dictionary.to_pylist(), str)[encoded.indices.to_numpy()]
