"""A table's cells without a value: which they are, and which rows go with them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from netsim.errors import InputError, shortlist
from netsim.learning.data.missing import ADVICE, KEY, Missing
from netsim.learning.data.sources import cells
from netsim.learning.data.sources.categories import merge_spellings
from netsim.tabular import numbers
from netsim.tabular.sheet import Sheet

_SIGNS = ["", "?", "#n/a"]
_WORDS = ["na", "n/a", "nan", "null"]
"""These mean no value among numbers. Among names they may be names, as NA is North America's."""


def is_missing(sheet: Sheet, names: Sequence[str], marks: Sequence[str] = ()) -> np.ndarray:
    """By column and row, whether the cell is empty or says that it is, as `n/a` does."""
    missing = np.empty((len(names), len(sheet.table)), bool)
    signs = pa.array([*_SIGNS, *_WORDS, *marks])
    for block, column in sheet.blocks(names):
        if numbers.is_numeric(column) or numbers.is_composite(column):
            found = column.is_null(nan_is_null=True)
        else:
            found = pc.is_in(pc.utf8_lower(numbers.as_text(sheet, names[block[0]], column)), signs)
        missing[block] = found.to_numpy().reshape(len(block), -1)
    return missing


def lacks_text(sheet: Sheet, name: str, marks: Sequence[str]) -> np.ndarray:
    """By row, whether a cell of prose is empty or one of `marks`. Any word is a text."""
    texts = pc.utf8_trim_whitespace(numbers.as_text(sheet, name, sheet.table[name]))
    return pc.is_in(pc.utf8_lower(texts), pa.array(["", *marks])).to_numpy()


def find_gaps(
    sheets: list[Sheet],
    features: list[str],
    labels: list[str],
    named: list[str],
    missing: Missing,
    notes: list[str],
) -> list[np.ndarray]:
    """For each sheet, by column and row, whether the value is missing.

    The columns `named` may hold names, where the others hold numbers.
    """
    names = sheets[0].table.column_names
    place = {name: at for at, name in enumerate(names)}
    gaps = np.hstack([is_missing(sheet, names, missing.texts) for sheet in sheets])

    def values(columns: list[str]) -> np.ndarray:
        return np.hstack([numbers.parse(sheet, columns) for sheet in sheets])

    for name in named:
        if gaps[place[name]].any() and not numbers.is_numeric(sheets[0].table[name]):
            texts = np.concatenate([cells.texts(sheet, name) for sheet in sheets])
            present = ~gaps[place[name]]
            if np.isnan(values([name])[0, present]).any():
                gaps[place[name]] &= ~_are_names(texts, present, name, missing, notes)
    if missing.numbers and features:
        found = values(features)
        gaps[[place[name] for name in features]] |= missing.in_features(found) & ~np.isnan(found)
    if missing.numbers and labels:
        for name, found in zip(labels, values(labels), strict=True):
            gaps[place[name]] |= missing.in_labels(found, notes) & ~np.isnan(found)
    return np.split(gaps, np.cumsum([len(sheet.table) for sheet in sheets[:-1]], dtype=int), axis=1)


def _are_names(
    texts: np.ndarray, present: np.ndarray, column: str, missing: Missing, notes: list[str]
) -> np.ndarray:
    """Where a word such as NA is a name: among codes like it, or as common as the other names.

    If the scenario lists its marks, only those are missing.
    """
    others, sizes = np.unique(texts[present], return_counts=True)
    found = np.zeros(len(texts), bool)
    for word, size in zip(*np.unique(texts[~present], return_counts=True), strict=True):
        if word.lower() not in _WORDS or word.lower() in missing.texts:
            continue
        among_codes = all(name.isupper() and len(name) == len(word) for name in [word, *others])
        if missing.marks is not None or among_codes or size >= max(5, np.median(sizes) / 2):
            found |= texts == word
            notes.append(
                f"{str(word)!r} in the column {column!r} is taken as a name; list it in "
                "data.missing.marks if it stands for no value"
            )
    return found


def kept_rows(
    sheet: Sheet, gaps: np.ndarray, fillable: list[str], missing: Missing, notes: list[str]
) -> np.ndarray:
    """Whether each row stays: it has all its values, or lacks only those that can be filled."""
    names = sheet.table.column_names
    filled = np.isin(names, fillable if missing.fills else [])
    empty = gaps.all(axis=1) & ~filled
    if empty.any():
        fault = "the whole column is empty; fill it, or list it in data.ignore"
        raise sheet.error(0, names[empty.argmax()], fault)
    if gaps.any() and missing.fill == "refuse":
        column, row = divmod(int(gaps.argmax()), len(sheet.table))
        cell = str(sheet.table[column][row].as_py() or "")
        fault = f"the cell has no value, only {cell!r}" if cell else "the cell has no value"
        fault += f" (such cells in this column: {gaps[column].sum():,}); {ADVICE}"
        raise sheet.error(row, names[column], fault)
    unfilled = gaps & ~filled[:, None]
    kept = ~unfilled.any(axis=0)
    if not kept.any():
        raise InputError(f"every row of {sheet.path} has an empty cell", KEY)
    if not kept.all():
        notes.append(
            f"left out {(~kept).sum():,} of the {len(kept):,} rows of {sheet.path.name}, "
            f"for having an empty cell: {_empty_cells_by_column(unfilled, names)}"
        )
    rest = gaps[:, kept]
    if rest.any():
        notes.append(
            f"filled the missing values of {sheet.path.name}: {_empty_cells_by_column(rest, names)}"
        )
    return kept


def only(sheet: Sheet, kept: np.ndarray) -> Sheet:
    """The rows of `sheet` that are `kept`."""
    if kept.all():
        return sheet
    return replace(sheet, table=sheet.table.filter(kept), rows=sheet.rows[kept])


def refuse_lost_class(sheets: list[Sheet], gaps: np.ndarray, kept: np.ndarray, label: str) -> None:
    """Refuse if the rows `kept` lack a class that several rows of `sheets` have."""
    names = sheets[0].table.column_names
    written = np.concatenate([cells.texts(sheet, label) for sheet in sheets])
    values = np.hstack([numbers.parse(sheet, [label])[0] for sheet in sheets])
    found = np.where(np.isnan(values), merge_spellings(written, label, []), values.astype(str))
    gone = ~np.isin(found, found[kept]) & ~gaps[names.index(label)]
    lost, sizes = np.unique(found[gone], return_counts=True)
    # A single such row is more likely a footer, such as "Total", than a class.
    if sizes.max(initial=0) < 2:
        return
    rows = found == lost[sizes.argmax()]
    raise InputError(
        f"would leave out the whole class {str(written[rows][0])!r}, because each of its "
        f"{rows.sum():,} rows has an empty cell: {_empty_cells_by_column(gaps[:, rows], names)}; "
        "fill the cells in, list the column in data.ignore, or remove the class from the file",
        KEY,
    )


def _empty_cells_by_column(gaps: np.ndarray, names: list[str]) -> str:
    """The columns that have empty cells, the worst first."""
    empty = gaps.sum(axis=1)
    worst = np.argsort(-empty, kind="stable")[: np.count_nonzero(empty)]
    return shortlist([f"{empty[at]:,} in {names[at]!r}" for at in worst], 4)
