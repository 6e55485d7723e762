"""The order of a long table's rows: which recording each belongs to, and when it was taken."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from netsim.learning.data.sources import cells
from netsim.learning.data.sources.categories import merge_spellings
from netsim.tabular import numbers, stamps
from netsim.tabular.sheet import Sheet


def numbered(sheets: list[Sheet], by: list[str], kept: np.ndarray) -> np.ndarray:
    """For each row that is `kept`, the number of its recording, which lies in one sheet, has one
    value in each of the columns `by`, and ends at a row that is not kept."""
    group = np.repeat(np.arange(len(sheets)), [len(sheet.table) for sheet in sheets])
    for name in by:
        texts = np.concatenate([cells.texts(sheet, name) for sheet in sheets])
        values, codes = np.unique(merge_spellings(texts, name, []), return_inverse=True)
        group = np.unique(group * len(values) + codes, return_inverse=True)[1]
    order = np.argsort(group, kind="stable")
    group[order] += np.cumsum(~kept[order])
    return group[kept]


def times(sheets: list[Sheet], name: str) -> np.ndarray:
    """The clock's readings, in any one unit."""
    return np.concatenate([_times(sheet, name) for sheet in sheets])


def _times(sheet: Sheet, name: str) -> np.ndarray:
    column = sheet.table[name]
    if pa.types.is_temporal(column.type):
        ticks = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64()).to_numpy()
        return (ticks - ticks[0]).astype(float)
    if stamps.STAMP.fullmatch(str(column[0])):
        return stamps.elapsed_s(sheet, name)
    if stamps.STAMP.fullmatch(f"{column[0]} 00:00"):  # dates alone
        midnights = pa.array([f"{cell} 00:00" for cell in column.to_pylist()])
        return stamps.elapsed_s(replace(sheet, table=pa.table({name: midnights})), name)
    decimal = numbers.decimal_mark(sheet, [name], "set data.decimal to '.' or ','")
    return cells.numbers(replace(sheet, decimal=decimal), [name])[0]
