"""Rows with empty cells: refused, or left out as long as no class goes with them."""

from dataclasses import replace

import numpy as np

from netsim.errors import InputError, shortlist
from netsim.learning.data.settings import DataSettings
from netsim.learning.data.sources import cells
from netsim.learning.data.sources.categories import merge_spellings
from netsim.learning.data.sources.dataset import KEY
from netsim.learning.data.sources.sheet import Sheet


def complete_rows(sheet: Sheet, settings: DataSettings, notes: list[str]) -> Sheet:
    """Refuse the first cell that has no value, or drop all such rows."""
    if not len(sheet.table):
        raise InputError(f"{sheet.path} has no rows of data", KEY)
    names = sheet.table.column_names
    missing = cells.is_missing(sheet, names)
    if (empty := missing.all(axis=1)).any():
        fault = "the whole column is empty; fill it, or list it in data.ignore"
        raise sheet.error(0, names[empty.argmax()], fault)
    if missing.any() and settings.missing == "refuse":
        column, row = divmod(int(missing.argmax()), len(sheet.table))
        raise sheet.error(
            row,
            names[column],
            f"the cell has no value (empty cells in this column: {missing[column].sum():,}); "
            "fill it in, or set data.missing to drop, which leaves such rows out",
        )
    incomplete = missing.any(axis=0)
    if incomplete.all():
        raise InputError(f"every row of {sheet.path} has an empty cell", ("data", "missing"))
    if not incomplete.any():
        return sheet
    notes.append(
        f"left out {incomplete.sum():,} of the {len(sheet.table):,} rows of {sheet.path.name}, "
        f"for having an empty cell: {_culprits(missing, names)}"
    )
    return replace(sheet, table=sheet.table.filter(~incomplete), rows=sheet.rows[~incomplete])


def refuse_lost_class(whole: list[Sheet], kept: list[Sheet], label: str) -> None:
    """Refuse if the rows `kept` lack a class that several rows of the `whole` tables have."""

    def classes(sheets: list[Sheet]) -> np.ndarray:
        texts = np.concatenate([cells.texts(sheet, label) for sheet in sheets])
        values = np.hstack([cells.parse(sheet, [label])[0] for sheet in sheets])
        return np.where(np.isnan(values), merge_spellings(texts, label, []), values.astype(str))

    names = whole[0].table.column_names
    missing = np.hstack([cells.is_missing(sheet, names) for sheet in whole])
    found = classes(whole)
    gone = ~np.isin(found, classes(kept)) & ~missing[names.index(label)]
    lost, sizes = np.unique(found[gone], return_counts=True)
    # A single such row is more likely a footer, such as "Total", than a class.
    if sizes.max(initial=0) < 2:
        return
    rows = found == lost[sizes.argmax()]
    written = np.concatenate([cells.texts(sheet, label) for sheet in whole])[rows][0]
    raise InputError(
        f"would leave out the whole class {str(written)!r}, because each of its "
        f"{rows.sum():,} rows has an empty cell: {_culprits(missing[:, rows], names)}; "
        "fill the cells in, list the column in data.ignore, or remove the class from the file",
        ("data", "missing"),
    )


def _culprits(missing: np.ndarray, names: list[str]) -> str:
    """The columns that have empty cells, the worst first."""
    empty = missing.sum(axis=1)
    worst = np.argsort(-empty, kind="stable")[: np.count_nonzero(empty)]
    return shortlist([f"{empty[at]:,} in {names[at]!r}" for at in worst], 4)
