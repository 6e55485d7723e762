"""The sweep points of some runs: which keys vary, and the rows at each point."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from netsim.errors import InputError
from netsim.results.reading.configurations import best_configurations
from netsim.results.reading.quantities import is_numeric, pick
from netsim.results.reading.remembering import remembered
from netsim.results.reading.traces import Traces, not_applicable


@remembered
def varying(results: Traces) -> list[str]:
    """The swept keys that have several values here, numeric ones first, then by their number."""
    runs = results.runs
    counts = {key: runs.groupby("scheme")[key].nunique(dropna=False).max() for key in results.keys}
    keys = [key for key in results.keys if counts[key] > 1 or runs[key].nunique() > 1]
    return sorted(keys, key=lambda key: (not is_numeric(runs[key]), -counts[key]))


def numeric_key(results: Traces, key: str | None) -> str:
    """The numeric swept key called `key`; by default the one with the most values."""
    numeric = [name for name in varying(results) if is_numeric(results.runs[name])]
    if key is None and not numeric:
        raise InputError("no numeric key is swept in these results")
    return pick(key or numeric[0], numeric, "a numeric swept key")


def split(frame: pd.DataFrame, keys: Sequence[str]) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each combination of `keys` with its rows, in order; the whole frame if there are no keys."""
    if not keys:
        yield {}, frame
        return
    for values, rows in frame.groupby(list(keys), dropna=False, sort=False):
        yield dict(zip(keys, values, strict=True)), rows


def numbered(frame: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Each row's place among the combinations that `split` gives."""
    if not keys:
        return pd.Series(0, frame.index)
    return frame.groupby(keys, dropna=False, sort=False).ngroup()


@remembered
def runs_at_every_point(results: Traces, by: str | None = None) -> pd.DataFrame:
    """The runs of each scheme's best configuration `by` a column, at each sweep point.

    A scheme that a key does not apply to is entered at every value of that key.
    """
    runs = best_configurations(results, by or results.rank_by)
    for key in results.keys:
        spread, values = not_applicable(runs, key), runs[[key]].dropna().drop_duplicates()
        if spread.any() and len(values):
            copies = runs[spread].drop(columns=key).merge(values, how="cross")
            runs = pd.concat([runs[~spread], copies], ignore_index=True)
    return results.in_order(runs)
