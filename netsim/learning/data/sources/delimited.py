"""Reads a text table into cells of text: finds its delimiter, and its header below any title."""

import csv
import re
import unicodedata
from functools import reduce
from pathlib import Path

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from netsim.errors import InputError
from netsim.learning.data.settings import DataSettings
from netsim.learning.data.sources.dataset import KEY
from netsim.learning.data.sources.sheet import Sheet
from netsim.learning.data.views import match_columns, no_column

_DELIMITERS = [",", ";", "\t", "|", " "]
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


def read_delimited(path: Path, settings: DataSettings) -> Sheet:
    text = _read_text(path, settings.encoding)
    dialect = clevercsv.Detector().detect(_top(text), delimiters=_DELIMITERS)
    if not (delimiter := dialect and dialect.delimiter):
        raise InputError(
            f"{path} holds no table; expected columns separated by commas, semicolons, tabs, "
            "bars or spaces",
            KEY,
        )
    if delimiter == " ":
        text = re.sub(r"(?m)^ +| +$|(?<= ) +", "", text)
    elif delimiter != "\t":
        text = text.replace(f'{delimiter} "', f'{delimiter}"')
    lines = _top(text).split("\n")
    top = [
        [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))] for line in lines
    ]
    if settings.columns is None:
        start, names = _find_header(top, settings, path)
    else:
        start, names = _find_first_row(top, settings.columns, path)
    body = text[sum(len(line) + 1 for line in lines[:start]) :]
    table, rows = _read_rows(body, delimiter, names, start + 1, path)
    # Spreadsheets that separate by commas write decimal points; others may write either mark.
    return Sheet(path, table, rows, settings.decimal or ("." if delimiter == "," else None))


def _read_text(path: Path, encoding: str) -> str:
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text; save it as UTF-8, or name its encoding here, "
            "such as cp1252 or utf-16",
            ("data", "encoding"),
        ) from None
    if (nul := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise InputError(f"{path}, line {line}: found a NUL byte; expected a table as text", KEY)
    text = unicodedata.normalize("NFC", text).replace("\N{MINUS SIGN}", "-")
    # numpy.savetxt puts this before a header.
    text = text.removeprefix("# ")
    return text if text.endswith("\n") else text + "\n"


def _top(text: str) -> str:
    """The first lines, which hold any title, the header and enough rows to show the delimiter."""
    return "".join(line + "\n" for line in text[: 2**20].split("\n", 60)[:-1])


def _words(row: list[str]) -> int:
    return sum(bool(cell) and not _NUMBER.fullmatch(cell) for cell in row)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _find_header(top: list[list[str]], settings: DataSettings, path: Path) -> tuple[int, list[str]]:
    """Where the data starts, and the names. The header is the row that names the label."""
    label = settings.label_columns[0]

    def names_it(row: list[str]) -> bool:
        return not _NUMBER.fullmatch(label) and label.casefold() in map(str.casefold, row)

    def looks_like_names(row: list[str]) -> bool:
        # pandas heads unnamed columns with their numbers.
        counted = list(filter(None, row)) == list(map(str, range(_filled(row))))
        return counted or 2 * _words(row) > _filled(row)

    candidates = [
        row for row in top if names_it(row) or (looks_like_names(row) and match_columns(label, row))
    ]
    if candidates:
        # A title can mention the label too, and a row of data can match it as a prefix.
        header = max(candidates, key=lambda row: (names_it(row), _filled(row), _words(row)))
        return top.index(header) + 1, header
    if looks_like_names(widest := max(top, key=_filled)):
        raise no_column(label, widest, ("data", "label"))
    raise InputError(
        f"{path} has no header that names the label {label!r}; "
        f"list the names of its {len(widest)} columns here, or set data.label",
        ("data", "columns"),
    )


def _find_first_row(
    top: list[list[str]], columns: int | tuple[str, ...], path: Path
) -> tuple[int, list[str]]:
    """Where the data starts in a file with no header: below any title, which holds no number."""
    numeric = (index for index, row in enumerate(top) if any(map(_NUMBER.fullmatch, row)))
    start = next(numeric, 0)
    count, width = columns if isinstance(columns, int) else len(columns), len(top[start])
    if count > width or any(top[start][count:]):
        raise InputError(
            f"names {count} columns, but row {start + 1} of {path} has {width}", ("data", "columns")
        )
    names = list(map(str, range(count) if isinstance(columns, int) else columns))
    return start, names + [""] * (width - count)


def _read_rows(
    body: str, delimiter: str, names: list[str], first_row: int, path: Path
) -> tuple[pa.Table, np.ndarray]:
    """The rows that hold anything, with their cells trimmed, and their numbers in the file."""
    if not body.strip(f" \t\n{delimiter}"):
        raise InputError(f"{path} has a header, but no rows of data", KEY)
    odd: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd.append(row)
        return "skip"

    places = [str(place) for place in range(len(names))]
    table = pyarrow.csv.read_csv(
        pa.py_buffer(body.encode()),
        # Rows are numbered only when one thread reads them.
        pyarrow.csv.ReadOptions(column_names=places, use_threads=False, block_size=2**26),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
    )
    for row in odd:
        if row.text.strip(f" \t{delimiter}"):
            raise InputError(
                f"{path}, row {first_row + row.number - 1}: found {row.actual_columns} cells in "
                f"{row.text[:60]!r}, expected {len(names)} separated by {delimiter!r}",
                KEY,
            )
    rows = np.delete(np.arange(len(table) + len(odd)), [row.number - 1 for row in odd]) + first_row
    if len(table) and str(table[places[-1]][-1]).endswith("\n") and not body.rstrip().endswith('"'):
        raise InputError(f"{path}, row {rows[-1]}: a quotation mark is never closed", KEY)
    columns = [pc.utf8_trim_whitespace(column) for column in table.columns]
    used = reduce(pc.or_, (pc.not_equal(column, "") for column in columns))
    return pa.table(columns, names=names).filter(used), rows[used.to_numpy()]
