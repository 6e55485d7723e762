"""Picks the configuration that stands for a scheme whose own keys are swept."""

import numpy as np
import pandas as pd

from netsim.results.reading.quantities import QUANTITIES, TO_TARGET
from netsim.results.reading.traces import Traces


def best_configurations(results: Traces, by: str) -> pd.DataFrame:
    """The runs of the configuration with the best median `by` a column, for each scheme and point.

    A run without the value counts as the worst. Equal medians go to the configuration that has
    the value in more seeds, then to the better score, and then to the first.
    """
    runs, entry = results.runs, [*results.keys, "scheme"]
    if not results.own_keys:
        return runs
    value = _lower_is_better(runs, by)
    each = pd.DataFrame(
        {
            "entry": runs.groupby(entry, dropna=False).ngroup(),
            "value": value,
            "lacking": np.isinf(value),
            "score": _lower_is_better(runs, results.score or by),
        }
    )
    number = runs.groupby([*entry, *results.own_keys], dropna=False, sort=False).ngroup()
    over_seeds = {"entry": "first", "value": "median", "lacking": "mean", "score": "median"}
    ranked = each.groupby(number).agg(over_seeds).sort_values(list(over_seeds), kind="stable")
    return runs[number.isin(ranked.drop_duplicates("entry").index)]


def configuration_counts(results: Traces) -> dict[str, int]:
    """How many configurations each scheme has at a sweep point."""
    distinct = results.runs.drop_duplicates([*results.swept, "scheme"])
    counts = distinct.groupby([*results.keys, "scheme"], dropna=False).size()
    return counts.groupby("scheme").max().to_dict()


def _lower_is_better(runs: pd.DataFrame, name: str) -> pd.Series:
    # A run that broke off has no final result, but it may have reached the target before.
    counts = (runs["missed_updates"] != 1) & ((runs["status"] == "ok") | (name in TO_TARGET))
    sign = -1 if QUANTITIES[name].higher_is_better else 1
    return (sign * runs[name].astype(float)).where(counts).fillna(np.inf)
