"""Columns that number the rows. In a file that was once sorted, they give the label away."""

import re
from dataclasses import replace

import numpy as np

from netsim.errors import shortlist
from netsim.learning.data.features import is_whole
from netsim.learning.data.sources import cells
from netsim.learning.data.sources.sheet import Sheet

_IDENTIFIER = re.compile(r"(.*[\W_])?(id|idx|index|row|no|nr|#)\.?", re.IGNORECASE)
# In fewer rows, measurements could look like a count by chance.
_TELLING_ROWS = 30


def without_counters(sheet: Sheet, names: list[str], notes: list[str]) -> list[str]:
    """`names` without those that number the rows. One that merely may gets a note."""
    counters, ordered = [], []
    for name in _candidates(sheet, names):
        if (values := _distinct_whole_numbers(sheet, name)) is None:
            continue
        # Some rows may have been deleted since they were numbered, and the rest shuffled.
        if _IDENTIFIER.fullmatch(name) or np.ptp(values) < 1.5 * len(values):
            counters.append(name)
        elif len(np.unique(np.sign(np.diff(values)))) == 1:
            ordered.append(repr(name))
    notes += [f"the column {name!r} only numbers the rows, and is left out" for name in counters]
    if ordered:
        notes.append(
            f"the rows are in the order of {shortlist(ordered, 4)}, which is learned from; list a "
            "counter or a time in data.ignore, because it can give the label away"
        )
    return [name for name in names if name not in counters]


def _candidates(sheet: Sheet, names: list[str]) -> list[str]:
    """The columns whose name or first rows make it worth reading the rest."""
    distinct = np.zeros(len(names), bool)
    if len(sheet.table) >= _TELLING_ROWS:
        top = replace(sheet, table=sheet.table.slice(0, _TELLING_ROWS))
        for mark in sheet.decimal or ".,":
            values = np.sort(cells.parse(replace(top, decimal=mark), names))
            whole = (values == np.rint(values)).mean(axis=1) > 0.9
            distinct |= whole & (values[:, 1:] != values[:, :-1]).all(axis=1)
    return [name for at, name in enumerate(names) if distinct[at] or _IDENTIFIER.fullmatch(name)]


def _distinct_whole_numbers(sheet: Sheet, name: str) -> np.ndarray | None:
    """The column's values, if nearly every row has a whole number of its own."""
    for mark in sheet.decimal or ".,":
        (values,) = cells.parse(replace(sheet, decimal=mark), [name])
        values = values[np.isfinite(values)]
        filled = len(values) > 0.9 * len(sheet.table)
        if filled and is_whole(values) and len(np.unique(values)) == len(values):
            return values
    return None
