"""Reads a text table into cells of text: finds its delimiter, and its header below any title."""

import csv
import re
import unicodedata
from pathlib import Path

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from netsim.errors import InputError, count
from netsim.learning.data.columns import ColumnFinder
from netsim.learning.data.settings import DataSettings
from netsim.learning.data.sources.dataset import KEY
from netsim.learning.data.sources.sheet import Sheet

_DELIMITERS = [",", ";", "\t", "|", " "]
_TOP_LINES = 60
"""Enough to hold any title, the header and some rows."""
_SAMPLE_CHARACTERS = 20_000
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


def read_delimited(path: Path, settings: DataSettings) -> Sheet:
    text = _read_text(path, settings.encoding)
    lines = text.split("\n", _TOP_LINES)[:-1]
    dialect = clevercsv.Detector().detect(_sample(lines), delimiters=_DELIMITERS)
    if not (delimiter := dialect and dialect.delimiter):
        raise InputError(
            f"{path} holds no table; expected columns separated by commas, semicolons, tabs, "
            "bars or spaces",
            KEY,
        )
    if delimiter == " ":
        text = re.sub("  +", " ", text).replace("\n ", "\n").replace(" \n", "\n").removeprefix(" ")
    elif delimiter != "\t":
        text = text.replace(f'{delimiter} "', f'{delimiter}"')
    lines = text.split("\n", _TOP_LINES)[:-1]
    top = [
        [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))] for line in lines
    ]
    if settings.columns is None:
        start, names = _find_header(top, settings, path)
    else:
        start, names = _find_first_row(top, settings, path)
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


def _sample(lines: list[str]) -> str:
    """What shows the delimiter: `lines`, or fewer of them if they are long, but at least three."""
    ends = np.cumsum([len(line) for line in lines])
    kept = np.searchsorted(ends, _SAMPLE_CHARACTERS) + 3
    return "".join(line + "\n" for line in lines[:kept])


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

    # A title can mention the label too, and a row of data can match it as a prefix.
    candidates = [row for row in top if names_it(row)] or [
        row for row in top if looks_like_names(row) and ColumnFinder(row).match(label)
    ]
    if candidates:
        header = max(candidates, key=lambda row: (_filled(row), _words(row)))
        return top.index(header) + 1, header
    if looks_like_names(widest := max(top, key=_filled)):
        raise ColumnFinder(widest).unknown(label, ("data", "label"))
    raise InputError(
        f"{path} has no header that names the label {label!r}; "
        f"list the names of its {len(widest)} columns here, or set data.label",
        ("data", "columns"),
    )


def _find_first_row(
    top: list[list[str]], settings: DataSettings, path: Path
) -> tuple[int, list[str]]:
    """Where the data starts in a file whose columns the scenario names, and those names."""
    columns, key = settings.columns, ("data", "columns")
    named = columns if isinstance(columns, int) else len(columns or ())
    given = [name.casefold() for name in columns] if isinstance(columns, tuple) else []

    def is_header(row: list[str]) -> bool:
        return bool(given and _words(row)) and set(given) <= set(map(str.casefold, row))

    def is_data(row: list[str]) -> bool:
        # A title holds no number; where the features may all be text, it does not fill a row.
        full = bool(settings.categorical) and _filled(row) >= named
        return not is_header(row) and (full or any(map(_NUMBER.fullmatch, row)))

    start = next((index for index, row in enumerate(top) if is_data(row)), 0)
    for number, row in enumerate(top[:start], 1):
        if is_header(row) and [name.casefold() for name in row if name] != given:
            raise InputError(
                f"is for a file with no header, and row {number} of {path} is one; remove this "
                "key, and list the columns that are not features in data.ignore",
                key,
            )
    if named > (width := len(top[start])) or any(top[start][named:]):
        found = f"row {start + 1} of {path} has {width}"
        raise InputError(f"names {count(named, 'column')}, but {found}", key)
    names = list(columns if isinstance(columns, tuple) else map(str, range(named)))
    return start, names + [""] * (width - named)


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
                f"{path}, row {first_row + row.number - 1}: found "
                f"{count(row.actual_columns, 'cell')} in {row.text[:60]!r}, expected {len(names)} "
                f"separated by {delimiter!r}",
                KEY,
            )
    rows = np.delete(np.arange(len(table) + len(odd)), [row.number - 1 for row in odd]) + first_row
    if len(table) and str(table[places[-1]][-1]).endswith("\n") and not body.rstrip().endswith('"'):
        raise InputError(f"{path}, row {rows[-1]}: a quotation mark is never closed", KEY)
    table = pa.table([pc.utf8_trim_whitespace(column) for column in table.columns], names=names)
    cells = pa.chunked_array([chunk for column in table.columns for chunk in column.chunks])
    used = pc.not_equal(cells, "").to_numpy().reshape(len(names), -1).any(axis=0)
    return table if used.all() else table.filter(used), rows[used]
