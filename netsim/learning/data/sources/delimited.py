"""A data set's text table: which line is its header, or what the scenario calls its columns."""

from dataclasses import replace
from pathlib import Path

from netsim.errors import InputError, count
from netsim.learning.data.columns import ColumnFinder
from netsim.learning.data.settings import DataSettings
from netsim.learning.data.sources.dataset import KEY
from netsim.tabular.delimited import Layout, Outline, Row, read_delimited, read_text
from netsim.tabular.numbers import NUMERAL
from netsim.tabular.sheet import Sheet

_COLUMNS = ("data", "columns")


def read_text_table(path: Path, settings: DataSettings) -> Sheet:
    """The cells of a text file, under the names of their columns."""
    try:
        text = read_text(path, KEY, settings.encoding)
    except UnicodeError:
        raise InputError(
            f"{path} is not {settings.encoding} text; save it as UTF-8, or name its encoding "
            "here, such as cp1252 or utf-16",
            ("data", "encoding"),
        ) from None
    label = next(iter(settings.label_columns + settings.text), None)
    layout = _headed_by(label) if settings.columns is None else _named_by(settings)
    layout = replace(layout, prose=bool(settings.text or settings.any_tokenizer))
    sheet, outline = read_delimited(text, layout, path, KEY)
    if sheet.table.num_columns < 2 and settings.label_columns:
        raise InputError(
            f"{path} holds no table; expected columns separated by commas, semicolons, tabs, "
            "bars or spaces",
            KEY,
        )
    if not len(sheet.table):
        raise InputError(f"{path} has a header, but no rows of data", KEY)
    if settings.columns is not None:
        sheet = _with_names(sheet, outline, settings.columns)
    elif not outline.header:
        raise _no_header(outline, label or "text", path)
    return replace(sheet, decimal=settings.decimal or sheet.decimal)


def _words(row: Row) -> int:
    return sum(bool(cell) and not NUMERAL.fullmatch(cell) for cell in row)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _looks_like_names(row: Row) -> bool:
    # pandas heads unnamed columns with their numbers.
    counted = list(filter(None, row)) == list(map(str, range(_filled(row))))
    return counted or 2 * _words(row) > _filled(row)


def _headed_by(label: str | None) -> Layout:
    """The header is the row that names the label. Where there is none, it holds only names."""

    def is_header(row: Row) -> bool:
        if label is None:
            return _looks_like_names(row) and not any(" " in cell for cell in row)
        if not NUMERAL.fullmatch(label) and label.casefold() in map(str.casefold, row):
            return True
        # A row of data can match the label as a prefix.
        return _looks_like_names(row) and bool(ColumnFinder(row).match(label))

    return Layout(is_header, is_title=lambda row: _filled(row) < 2, free_text=True, noun="row")


def _no_header(outline: Outline, label: str, path: Path) -> InputError:
    widest = max(outline.rows, key=_filled)
    if _looks_like_names(widest):
        return ColumnFinder(widest).unknown(label, ("data", "label"))
    return InputError(
        f"{path} has no header that names the label {label!r}; "
        f"list the names of its {len(widest)} columns here, or set data.label",
        _COLUMNS,
    )


def _named_by(settings: DataSettings) -> Layout:
    """For a file whose columns the scenario names."""
    columns = settings.columns
    width = columns if isinstance(columns, int) else len(columns or ())
    given = {name.casefold() for name in columns} if isinstance(columns, tuple) else set()

    def is_header(row: Row) -> bool:
        return bool(given and _words(row)) and given <= set(map(str.casefold, row))

    def is_title(row: Row) -> bool:
        # A title holds no number; where the features may all be text, it does not fill a row.
        return _words(row) == _filled(row) and not (settings.categorical and _filled(row) >= width)

    def is_row(row: Row) -> bool:
        return len(row) >= width or len(row) > _words(row)

    return Layout(is_header, is_title, is_row, free_text=True, noun="row")


def _with_names(sheet: Sheet, outline: Outline, columns: int | tuple[str, ...]) -> Sheet:
    names = list(columns if isinstance(columns, tuple) else map(str, range(columns)))
    found = [name.casefold() for name in outline.header if name]
    if found and found != [name.casefold() for name in names]:
        raise InputError(
            f"is for a file with no header, and {sheet.path} has one; remove this key, and list "
            "the columns that are not features in data.ignore",
            _COLUMNS,
        )
    if found:
        return sheet
    width = sheet.table.num_columns
    for row, cells in enumerate(outline.rows):
        if len(names) > width or any(cells[len(names) :]):
            fault = f"row {sheet.rows[row]} of {sheet.path} has {len(cells)}"
            raise InputError(f"names {count(len(names), 'column')}, but {fault}", _COLUMNS)
    return sheet.pick(range(width), names + [""] * (width - len(names)))
