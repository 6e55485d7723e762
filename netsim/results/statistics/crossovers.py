"""Where along a swept key one winner gives way to another."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from netsim.results.reading.quantities import is_geometric
from netsim.results.reading.remembering import remembered
from netsim.results.reading.sweep_points import numeric_key, split
from netsim.results.reading.traces import Traces
from netsim.results.statistics.pairs import lower_is_better
from netsim.results.statistics.summary import criterion, standings
from netsim.results.statistics.winner_rule import winners

_COLUMNS = ["before", "after", "low", "high", "at", "tentative"]


@remembered
def crossovers(results: Traces, key: str | None = None, by: str | None = None) -> pd.DataFrame:
    """Where the winner changes along `key`, or `tentative`ly, where only the best does.

    `low` and `high` are the nearest swept values at which `before` and `after` win. `at` is where
    their medians cross, interpolated between swept values; null if one has no median there.
    """
    by, key = criterion(results, by), numeric_key(results, key)
    others = [other for other in results.keys if other != key]
    verdicts, table = winners(results, by), standings(results, by)
    logarithmic = is_geometric(table[key])
    rows = []
    slices = zip(split(verdicts, others), split(table, others), strict=True)
    for (point, verdict), (_, standing) in slices:
        for change in sorted(_changes(verdict, key), key=lambda change: change["low"]):
            span = standing[standing[key].between(change["low"], change["high"])]
            wide = span.pivot(index=key, columns="scheme", values="value")
            after, before = (lower_is_better(wide[change[end]], by) for end in ("after", "before"))
            rows.append(point | change | {"at": _root(after - before, logarithmic)})
    return pd.DataFrame(rows, columns=[*others, *_COLUMNS]).astype({"tentative": bool})


def _changes(verdicts: pd.DataFrame, key: str) -> Iterator[dict[str, Any]]:
    """The changes of winner, and then those of the best that lie within none of them."""
    covered: list[tuple[float, float]] = []
    for column, tentative in (("winner", False), ("best", True)):
        named = verdicts.dropna(subset=[key, column])[[key, column]].to_numpy()
        for (low, before), (high, after) in pairwise(named):
            if before != after and not any(a <= low and high <= b for a, b in covered):
                covered.append((low, high))
                ends = {"before": before, "after": after, "low": low, "high": high}
                yield ends | {"tentative": tentative}


def _root(gap: pd.Series, logarithmic: bool) -> float:
    """The first index at which `gap` falls through zero, by linear interpolation."""
    x = np.log(gap.index.to_numpy(float)) if logarithmic else gap.index.to_numpy(float)
    for (x0, above), (x1, below) in pairwise(zip(x, gap, strict=True)):
        if np.inf > above > 0 >= below > -np.inf:
            root = x0 + (x1 - x0) * above / (above - below)
            return float(np.exp(root) if logarithmic else root)
    return np.nan
