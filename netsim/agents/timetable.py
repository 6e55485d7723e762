"""Reads the small tables whose rows start with a time: events, and the times of queries."""

import csv
import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from netsim.errors import InputError, count

Row = tuple[str, list[str]]
"""Its file and line, and its cells."""

_TIME_COLUMN = re.compile(r"(at|t|time|seconds)(\W.*|_.*)?", re.IGNORECASE)


def read_rows(path: Path, *widths: int) -> Iterator[Row]:
    """The rows below any title and header. Each must have one of `widths` cells."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        last = text.rstrip().rpartition("\n")[2]
        delimiter = next((mark for mark in ";\t" if mark in last), ",")
        lines = list(enumerate(csv.reader(text.splitlines(), delimiter=delimiter), 1))
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"cannot read {path} as UTF-8 text: {error}") from None
    rows = ((f"{path}:{number}", [cell.strip() for cell in row]) for number, row in lines)
    if not (body := list(dropwhile(_is_heading, (row for row in rows if any(row[1]))))):
        raise InputError(f"{path} has no row that starts with a time")
    for place, (time, *rest) in body:
        while rest and not rest[-1]:
            rest.pop()
        if 1 + len(rest) not in widths:
            raise InputError(
                f"{place}: found {count(1 + len(rest), 'cell')} separated by {delimiter!r}, "
                f"expected {widths[0]}"
            )
        yield place, [time.replace(",", ".") if delimiter == ";" else time, *rest]


def _is_heading(row: Row) -> bool:
    place, (first, *rest) = row
    if not re.match(r"[^\W\d]|#", first) or {"up", "down"} & set(map(str.lower, rest)):
        return False
    if any(map(_TIME_COLUMN.fullmatch, rest)):
        raise InputError(f"{place}: the time must be the first column")
    if unit := re.search(r"[\W_](ms|[uµμ]s|ns|min|h)\)?\]?$", first):
        raise InputError(f"{place}: bare times are seconds; move {unit[1]} into each row")
    return True


def read_cell(kind: TypeAdapter[Any], value: Any, place: str) -> Any:
    try:
        return kind.validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f"{place}: {fault}") from None
