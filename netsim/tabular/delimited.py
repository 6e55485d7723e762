"""The reader of delimited text. Arrow cuts the cells; a `Layout` says which lines are which."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from netsim.errors import InputError, Key, count
from netsim.tabular.numbers import NUMERAL
from netsim.tabular.sheet import Sheet

BLANKS = " "
_SEPARATORS = ("\t", ";", "|", ",", BLANKS)
"""Of those that fit equally well, the first holds: it is the least likely inside a cell."""
_WRONG_CUT = {",": re.compile(r"\d+ +-?\d+"), BLANKS: re.compile(r".*[,;|]")}
"""Cells that are left by cutting `0,5 2,5` at its commas, or `a, b` at its blanks."""
_TOP_LINES = 60
"""Enough to hold any title, the header and some rows."""
_TOP_CHARACTERS = 200_000
# A spreadsheet's #DIV/0! or #N/A is a bad cell, and no comment.
_COMMENT = re.compile(r'^[ \t]*"?#(?![A-Z/0]+[!?]|N/A).*|[ \t]#([ \t].*)?$', re.MULTILINE)
_COMMENT_LINE = re.compile(r"^# .*", re.MULTILINE)
_QUOTED = re.compile(r'"(?:[^"]|"")*"')

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """How one kind of file tells its lines apart, given the cells of a line."""

    is_header: Callable[[Row], bool]
    is_title: Callable[[Row], bool]
    """In a file with no header, the rows begin at the first line that is no title."""
    is_row: Callable[[Row], bool] = bool
    """Without a header, whether the cells could be data, which speaks for their separator."""
    least_width: int = 0
    """A row may have this many cells, even if the header or the first rows have fewer."""
    free_text: bool = False
    """Whether a cell may hold any `#`. Only a line that starts with `# ` is then a comment."""
    noun: str = "line"
    prose: bool = False
    """Whether cells hold texts to be kept as they are, so that no line is a comment."""


@dataclass(frozen=True)
class Outline:
    """What the top of a file shows under one separator."""

    separator: str
    header: Row
    """Empty if there is none."""
    title: Row
    """In a file with no header, the line above the rows, which may name them in unknown words."""
    first_line: int
    rows: list[Row]
    """The first rows."""
    comments: Sequence[Row] = ()
    """In a file with no header, the comments that have a cell for each column, the last first."""

    @property
    def possible_header(self) -> Row:
        """The header, or else a title that has a name for each column. That is never skipped."""
        if self.header or not self.rows or any(map(NUMERAL.fullmatch, self.title)):
            return self.header
        if self.separator == BLANKS:
            has_all_names = len(self.title) in map(len, self.rows)
        else:
            names, *cells = (sum(map(bool, row)) for row in (self.title, *self.rows))
            # A saved row index has no name.
            has_all_names = names >= min(cells) or (names > 1 and not self.title[0])
        return self.title if has_all_names else []


def read_text(path: Path, key: Key, encoding: str = "utf-8") -> str:
    """A file's text, with one spelling for each accented letter and for the minus sign."""
    text = path.read_text(encoding).removeprefix("\ufeff")
    nul = text.find("\0")
    if nul >= 0:
        line = text.count("\n", 0, nul) + 1
        raise InputError(f"{path}, line {line}: found a NUL byte, expected {encoding} text", key)
    return unicodedata.normalize("NFC", text).replace("\N{MINUS SIGN}", "-")


def read_delimited(text: str, layout: Layout, path: Path, key: Key) -> tuple[Sheet, Outline]:
    """The rows of `text` that hold anything, under the header's names. Other columns have none.

    The cells that a short row lacks are empty.
    """
    text = re.sub(r"\Asep=.\n", "\n", text)  # Excel's hint
    comments = re.findall(r"(?m)^#+ *(.*)", _top(text))
    if "#" in text and not layout.prose:
        text = (_COMMENT_LINE if layout.free_text else _COMMENT).sub("", text)
    top = _top(text)
    outlines = [_outline(top, comments, separator, layout) for separator in _separators_in(top)]
    outline = max(outlines, key=lambda each: _fit(each, layout))
    width = len(outline.header) or max(map(len, outline.rows), default=1)
    width = max(width, layout.least_width)
    lines = text.split("\n", outline.first_line - 1)
    body = lines.pop() if len(lines) == outline.first_line else ""
    try:
        table, places = _cut(body, outline.separator, width, prose=layout.prose)
    except _BadRow as error:
        place, fault = error.args
        line = outline.first_line + place
        raise InputError(f"{path}, {layout.noun} {line}: {fault}", key) from None
    names = outline.header + [""] * (width - len(outline.header))
    table = pa.table([column.fill_null("") for column in table.columns], names=names)
    # Spreadsheets that separate by commas write decimal points; others may write either mark.
    decimal = "." if outline.separator == "," else None
    return Sheet(path, table, outline.first_line + places, key, layout.noun, decimal), outline


def _top(text: str) -> str:
    """The first lines; fewer of them if they are long."""
    end = 0
    for line in range(_TOP_LINES):
        end = text.find("\n", end) + 1
        if not end:
            return text
        if line >= 3 and end > _TOP_CHARACTERS:
            break
    return text[:end]


def _separators_in(text: str) -> list[str]:
    """The first separator is always among them, for the text that has only one column."""
    return [_SEPARATORS[0], *(each for each in _SEPARATORS[1:] if each in text.replace("\t", " "))]


def _outline(top: str, comments: list[str], separator: str, layout: Layout) -> Outline:
    places, rows = _top_rows(top, separator)
    as_names = [_as_names(row, separator) for row in rows]
    widest_below = np.maximum.accumulate([len(row) for row in reversed(rows)])[::-1].tolist()

    def is_header(at: int) -> bool:
        # Any sentence has cells between its blanks.
        if separator == BLANKS and at + 1 < len(rows):
            widest = max(widest_below[at + 1], layout.least_width)
            if len(as_names[at]) > widest:
                return False
        return layout.is_header(as_names[at])

    def likeness(at: int) -> tuple[bool, int]:
        # A title can hold the same words, and so can a row of data.
        words = sum(any(map(str.isalpha, cell)) for cell in as_names[at])
        return len(as_names[at]) == len(rows[-1]), words

    if candidates := list(filter(is_header, range(len(rows)))):
        at = max(candidates, key=likeness)
        return Outline(separator, as_names[at], [], places[at] + 2, rows[at + 1 :])
    at = next((at for at, row in enumerate(rows) if not layout.is_title(row)), 0)
    title = as_names[at - 1] if at else []
    if not rows:
        return Outline(separator, [], [], 1, [])
    commented = list(_commented_rows(comments, len(rows[at])))
    header = next(filter(layout.is_header, commented), [])
    return Outline(separator, header, title, places[at] + 1, rows[at:], commented)


def _commented_rows(comments: list[str], width: int) -> Iterator[Row]:
    """numpy and others write the header as a comment, with a separator of its own."""
    for comment in reversed(comments):
        for separator in _separators_in(comment):
            for row in _top_rows(comment, separator)[1]:
                names = _as_names(row, separator)
                if len(names) == width:
                    yield names


def _as_names(row: Row, separator: str) -> Row:
    """Between blanks, a unit in brackets belongs to the name before it."""
    names: Row = []
    for cell in row:
        if separator == BLANKS and names and cell.startswith(("(", "[")):
            names[-1] += f" {cell}"
        else:
            names.append(cell)
    return names


def _fit(outline: Outline, layout: Layout) -> tuple[bool, int]:
    """How well a separator fits: first whether it gives a header, then how many rows it gives."""
    wrong = _WRONG_CUT.get(outline.separator)
    rows = sum(
        len(row) > 1 and not (wrong and any(map(wrong.fullmatch, row)))
        for row in outline.rows
        if len(outline.header) > 1 or (not outline.header and layout.is_row(row))
    )
    headed = len(outline.header) > 1 and (rows > 0 or not outline.rows)
    return headed and outline.separator != BLANKS, rows + headed


def _top_rows(top: str, separator: str) -> tuple[list[int], list[Row]]:
    """The rows of a few lines, each as long as it is, and their places."""
    lines = _tidy(top, separator).split("\n")
    width = 1 + max(line.count(separator) for line in lines)
    table, places = _cut(top, separator, width, whole=False)
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return places.tolist(), [[cell for cell in row if cell is not None] for row in rows]


class _BadRow(Exception):
    """Holds the row's place and its fault."""


def _cut(
    text: str, separator: str, width: int, whole: bool = True, prose: bool = False
) -> tuple[pa.Table, np.ndarray]:
    """The rows that hold anything, trimmed, and their places. A short row ends in nulls.

    Unless `text` is `whole`, it may end anywhere, and no row is refused.
    """
    text = _quoted(text, separator, width) if prose else _tidy(text, separator)
    table, odd = _parse(text, separator, width)
    places = np.delete(np.arange(len(table) + len(odd)), [row.number - 1 for row in odd])
    by_width = defaultdict(list)
    for row in odd:
        by_width[row.actual_columns].append(row)
    parts, numbers = [table], [places]
    for own_width, rows in by_width.items():
        part, _ = _parse("".join(row.text + "\n" for row in rows), separator, own_width)
        if whole and own_width > width and _filled(part.columns[width:]).any():
            row = rows[_filled(part.columns[width:]).argmax()]
            found = f"found {count(own_width, 'cell')} in {row.text[:60]!r}"
            raise _BadRow(row.number - 1, f"{found}, expected {width} separated by {separator!r}")
        parts.append(part.select(range(min(width, own_width))))
        numbers.append(np.array([row.number - 1 for row in rows]))
    if odd:
        places = np.concatenate(numbers)
        table = pa.concat_tables(parts, promote_options="default").take(np.argsort(places))
        places = np.sort(places)
    if whole and len(table) and not text.rstrip().endswith('"'):
        last = [column[-1].as_py() for column in table.columns]
        if any(cell and cell.endswith("\n") for cell in last):
            raise _BadRow(int(places[-1]), "a quotation mark is never closed")
    table = pa.table(list(map(pc.utf8_trim_whitespace, table.columns)), table.column_names)
    used = _filled(table.columns)
    return table if used.all() else table.filter(used), places[used]


def _tidy(text: str, separator: str) -> str:
    """Without the blanks that align columns, or that would hide an opening quotation mark."""
    if separator == BLANKS:
        text = re.sub("  +", " ", text.replace("\t", " "))
        return text.replace("\n ", "\n").replace(" \n", "\n").strip(" ")
    return re.sub(f'{re.escape(separator)} +"', f'{separator}"', text) if ' "' in text else text


def _quoted(text: str, separator: str, width: int) -> str:
    """With all cells in quotation marks, if each line is a row whose own marks quote no cell.

    Tab-separated corpora are mostly written so.
    """
    if separator != "\t" or width < 2 or '"' not in text:
        return text
    rows = [line.split(separator) for line in text.split("\n")]
    opened = (cell for row in rows for cell in row if cell.startswith('"'))
    if any(len(row) != width for row in rows if any(row)) or all(map(_QUOTED.fullmatch, opened)):
        return text
    quoted = (('"' + cell.replace('"', '""') + '"' for cell in row) for row in rows)
    return "\n".join(map(separator.join, quoted))


def _filled(columns: list[pa.ChunkedArray]) -> np.ndarray:
    """For each row, whether any of `columns` holds something."""
    cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())
    lengths = pc.binary_length(pc.utf8_trim_whitespace(cells)).fill_null(0)
    return lengths.to_numpy().reshape(len(columns), -1).any(axis=0)


def _parse(text: str, separator: str, width: int) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
    """The rows that have `width` cells, and the others."""
    odd = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd.append(row)
        return "skip"

    names = [str(place) for place in range(width)]
    table = pyarrow.csv.read_csv(
        pa.py_buffer((text if text.endswith("\n") else text + "\n").encode()),
        # Rows are numbered only when one thread reads them.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**26),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return table, odd
