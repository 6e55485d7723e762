"""Each scheme's outcome at each sweep point, over seeds."""

import pandas as pd

from netsim.results.reading.quantities import (
    BY_DIFFERENCE,
    COST_OF,
    COSTS,
    INFERENCE_METRICS,
    QUANTITIES,
    SCORES,
    TO_TARGET,
    pick,
)
from netsim.results.reading.sweep_points import runs_at_every_point
from netsim.results.reading.traces import Traces
from netsim.results.statistics.intervals import mean_interval


def measured(results: Traces) -> list[str]:
    """The quantities that these runs have."""
    costs = [name for name in COSTS if name != "device_energy_j" or name == results.leading_energy]
    to_target = [name for name in TO_TARGET if results.has_target and COST_OF[name] in costs]
    always = [*costs, *to_target]
    return [name for name in QUANTITIES if name in always or results.runs[name].notna().any()]


def inference_criterion(results: Traces) -> str | None:
    """What an inference phase is judged by, if these runs have one."""
    return next(
        (name for name in ("correct_on_time", "on_time") if name in measured(results)), None
    )


def criterion(results: Traces, name: str | None) -> str:
    """The quantity called `name`; by default the one that the scenario ranks by."""
    if name is not None:
        return pick(name, measured(results), "a quantity of these runs")
    return results.rank_by


def summarize(results: Traces) -> pd.DataFrame:
    """The frame of `Results.summary`."""
    runs, by, columns = (
        _without_broken_off(results.runs),
        [*results.swept, "scheme"],
        measured(results),
    )
    mean, half = mean_interval(runs, by, results.seeds, columns)
    counts = runs[by].assign(
        runs=1,
        reached=runs["time_to_target_s"].notna(),
        diverged=runs["status"] == "diverged",
        failed=runs["status"] == "failed",
    )
    summary = counts.groupby(by, dropna=False, sort=False, as_index=False).sum()
    for name in columns:
        summary[name], summary[f"{name}_ci"] = mean[name].to_numpy(), half[name].to_numpy()
    return summary


def outcomes(results: Traces, name: str) -> pd.DataFrame:
    """Each entry's `value` of a quantity, and the `best` that it could have been.

    The two differ for a cost of a run that missed the target or broke off: it has no value, but
    would have paid at least what it had paid by its end. `earliest` is less again for a run that
    may have met the target at any point since its previous scoring. A run that heard from no peer
    is not its scheme, and has no value.
    """
    runs = runs_at_every_point(results, name)
    heard = runs["missed_updates"] != 1
    value = _without_broken_off(runs)[name].astype(float).where(heard)
    best = (
        value if name in BY_DIFFERENCE else value.fillna(runs[COST_OF.get(name, name)]).fillna(0.0)
    )
    labels = runs[[*results.keys, *results.seeds, "scheme"]]
    earliest = best
    if name in TO_TARGET:
        earliest = (
            runs["run"].map(results.costs_before_target[COST_OF[name]]).astype(float).fillna(best)
        )
    whole = (runs["status"] == "ok") & heard
    return labels.assign(value=value, best=best, earliest=earliest, whole=whole)


def means_over_seeds(results: Traces, outcomes: pd.DataFrame) -> pd.DataFrame:
    """Per sweep point and scheme: mean `value` with its `ci`, mean `best` and `earliest`, `have`
    of `runs`, and whether all of those are `whole`."""
    by = [*results.keys, "scheme"]
    mean, half = mean_interval(outcomes, by, results.seeds, ["value", "best", "earliest"])
    groups = outcomes.groupby(by, dropna=False, sort=False)
    more = {"ci": half["value"], "have": groups["value"].count(), "runs": groups.size()}
    more["whole"] = groups["whole"].all()
    return mean.assign(**{name: column.to_numpy() for name, column in more.items()}).reset_index()


def _without_broken_off(runs: pd.DataFrame) -> pd.DataFrame:
    """`runs` less the last scoring of those that broke off, which is not a final result."""
    ok = runs["status"] == "ok"
    return runs.assign(
        **{name: runs[name].where(ok) for name in [*SCORES, *COSTS, *INFERENCE_METRICS]}
    )
