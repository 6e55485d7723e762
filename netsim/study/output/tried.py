"""The rows of the `tuning` table: what was tried on each network, and why it was dropped."""

from collections.abc import Iterator
from contextlib import suppress
from statistics import fmean, geometric_mean
from typing import Any

from netsim.errors import InputError
from netsim.study.planning.plan import labels
from netsim.study.planning.tuning import Tuning


def tried_by(tuning: Tuning) -> Iterator[dict[str, Any]]:
    """A row for each candidate, once the tuning has its winner."""
    race, first = tuning.race, tuning.first.experiment
    if race.winner is None:
        return
    shared = labels(first)
    metric = next((r.metric for each in race.results.values() for r in each if r.metric), None)
    for candidate, results in race.results.items():
        costs = [result.cost for result in results if result.cost is not None]
        scores = [result.score for result in results if result.score is not None]
        status = results[-1].status
        with suppress(InputError):  # Settings that do not go together were never a candidate.
            run = tuning.candidates.run(candidate)
            yield {
                "run": tuning.candidates.id(candidate),
                "scheme": first.name,
                "tuning": tuning.id,
                "status": status,
                "error": results[-1].error,
                "from_other_network": candidate in race.guests,
                "seeds_tried": len(results),
                "tuned_for": first.scenario.ranked or metric,
                "seeds_with_cost": len(costs),
                "mean_cost": _geometric_mean(costs),
                "metric": metric,
                "score": fmean(scores) if len(scores) == len(results) else None,
                "chosen": candidate == race.winner,
                "why_dropped": None
                if candidate == race.winner
                else race.dropped.get(candidate, status),
                "labels": shared | labels(run.experiment, only_own=True),
            }


def _geometric_mean(costs: list[float]) -> float | None:
    if not costs:
        return None
    return geometric_mean(costs) if all(costs) else 0.0
