"""Which scheme is best at each sweep point, how sure that is, and where it changes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from netsim.errors import InputError
from netsim.results.intervals import mean_interval
from netsim.results.quantities import (
    BY_DIFFERENCE,
    QUANTITIES,
    TO_TARGET,
    is_geometric,
    is_numeric,
    pick,
)
from netsim.results.summary import criterion, outcomes, standings

if TYPE_CHECKING:
    from netsim.results.results import Results

_ROUNDING = 1e-9
_HUGE = 1e100
"""Stands for an infinite cost, and its inverse for none, so that both have a logarithm."""
_WINNERS = ["verdict", "winner", "best", "value", "runner_up", "margin", "margin_low"]
_WINNERS += ["margin_high", "tied", "missed", "stopped"]


def winners(results: "Results", by: str | None = None) -> pd.DataFrame:
    """The verdict at each sweep point.

    `best` has the best mean of the schemes with a value in every seed. It is compared with each
    rival seed by seed, since all schemes of a seed share data and channel: costs by their log
    ratio, scores by their difference. It wins if every rival's t-interval lies wholly on its side;
    as all must, no correction for their number is needed. A rival that missed the target in some
    seeds is charged only what it had spent by then. One that missed in all is not a rival;
    it is listed as `stopped` if it ended having spent less than `best` needed.

    A rival that was scored coarsely may have met the target at any point since its previous
    scoring. If that leaves it room to have beaten `best`, there is no winner and no margin.
    """
    by, keys = criterion(results, by), list(results.keys)
    runs = outcomes(results, by)
    table = standings(results, runs)
    table["point"], runs["point"] = numbered(table, keys), numbered(runs, keys)
    table["rank"] = _badness(table["value"], by)
    leaders = table.dropna(subset="rank").sort_values("rank", kind="stable")
    leaders = leaders.drop_duplicates("point")[["point", "scheme"]]

    pair = ["point", *results.seeds]
    paired = runs.merge(runs.merge(leaders)[[*pair, "value"]], on=pair, suffixes=("_own", ""))
    paired["gap"] = _badness(paired["best"], by) - _badness(paired["value"], by)
    gap, half = mean_interval(paired, ["point", "scheme"], results.seeds, ["gap"])
    table = table.join(gap.assign(half=half["gap"]), on=["point", "scheme"])

    leader_at = dict(leaders.to_numpy())
    points: dict[int, list[dict[str, Any]]] = {}
    for row in table.to_dict("records"):
        points.setdefault(row["point"], []).append(row)
    rows = [
        {key: rows[0][key] for key in keys} | _verdict(rows, leader_at.get(point), by)
        for point, rows in points.items()
    ]
    return pd.DataFrame(rows, columns=[*keys, *_WINNERS])


def crossovers(results: "Results", key: str | None = None, by: str | None = None) -> pd.DataFrame:
    """Where the winner changes along `key`.

    `low` and `high` are the nearest swept values at which `before` and `after` win. `at` is where
    their means cross, interpolated between swept values; null if one has no mean there.
    """
    by, key = criterion(results, by), numeric_key(results, key)
    others = [other for other in results.keys if other != key]
    verdicts, table = winners(results, by), standings(results, outcomes(results, by))
    logarithmic = is_geometric(table[key])
    rows = []
    slices = zip(split(verdicts, others), split(table, others), strict=True)
    for (point, verdict), (_, means) in slices:
        decided = verdict.dropna(subset=[key, "winner"])[[key, "winner"]].to_numpy()
        for (low, before), (high, after) in pairwise(decided):
            if before != after:
                span = means[means[key].between(low, high)]
                wide = span.pivot(index=key, columns="scheme", values="value")
                gap = _badness(wide[after], by) - _badness(wide[before], by)
                change = {"before": before, "after": after, "low": low, "high": high}
                rows.append(point | change | {"at": _root(gap, logarithmic)})
    return pd.DataFrame(rows, columns=[*others, "before", "after", "low", "high", "at"])


def varying(results: "Results") -> list[str]:
    """The swept keys that have several values here, numeric ones first, then by their number."""
    runs = results.runs
    counts = {key: runs.groupby("scheme")[key].nunique(dropna=False).max() for key in results.keys}
    keys = [key for key in results.keys if counts[key] > 1 or runs[key].nunique() > 1]
    return sorted(keys, key=lambda key: (not is_numeric(runs[key]), -counts[key]))


def numeric_key(results: "Results", key: str | None) -> str:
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


def _badness(values: pd.Series, by: str) -> pd.Series:
    """`values` on the scale on which they are compared, where lower is better."""
    if by in BY_DIFFERENCE:
        return -values if QUANTITIES[by].higher_is_better else values
    return np.log(values.clip(1 / _HUGE, _HUGE))


def _verdict(rows: list[dict[str, Any]], best: str | None, by: str) -> dict[str, Any]:
    missed = tuple(row["scheme"] for row in rows if row["have"] < row["runs"])
    if best is None:
        return {"verdict": "none", "tied": (), "missed": missed, "stopped": ()}
    leader = next(row for row in rows if row["scheme"] == best)
    rivals = [row for row in rows if row["have"] and row is not leader]
    one_seed = leader["runs"] == 1
    tied = tuple(
        row["scheme"]
        for row in rivals
        if not row["gap"] - (0 if one_seed else row["half"]) > _ROUNDING
    )
    verdict = "tie" if tied else "lead" if one_seed else "win"
    found: dict[str, Any] = {"verdict": verdict, "winner": None if tied else best, "best": best}
    stopped = tuple(
        row["scheme"]
        for row in rows
        if by in TO_TARGET and not row["have"] and row["whole"] and row["best"] < leader["value"]
    )
    found |= {"value": leader["value"], "tied": tied, "missed": missed, "stopped": stopped}
    unseen = tuple(
        row["scheme"]
        for row in rivals
        if by in TO_TARGET and row["earliest"] < min(row["best"], leader["value"])
    )
    if unseen:
        return found | {"verdict": "coarse", "winner": None, "tied": unseen}
    if not (compared := [row for row in rivals if pd.notna(row["gap"])]):
        return found
    second = min(compared, key=lambda row: row["gap"])
    margins = second["gap"] + np.array([0, -second["half"], second["half"]])
    if by not in BY_DIFFERENCE:
        margins = np.exp(np.where(margins > np.log(_HUGE) / 2, np.inf, margins))
    named = dict(zip(("margin", "margin_low", "margin_high"), margins, strict=True))
    return found | named | {"runner_up": second["scheme"]}


def _root(gap: pd.Series, logarithmic: bool) -> float:
    """The first index at which `gap` falls through zero, by linear interpolation."""
    x = np.log(gap.index.to_numpy(float)) if logarithmic else gap.index.to_numpy(float)
    for (x0, above), (x1, below) in pairwise(zip(x, gap, strict=True)):
        if above > 0 >= below:
            root = x0 + (x1 - x0) * above / (above - below)
            return float(np.exp(root) if logarithmic else root)
    return np.nan
