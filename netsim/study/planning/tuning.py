"""Picks each scheme's settings on a validation split, with the same budget for every scheme."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from netsim.errors import Key
from netsim.learning.settings import LOWER_IS_BETTER
from netsim.scenario.points import Experiment
from netsim.scenario.sweep import Choice, Point, assignments, describe, grid
from netsim.scenario.tree import Tree
from netsim.schemes import SCHEMES
from netsim.settings import fingerprint
from netsim.study.planning.run import Run

_LEARN_NOTHING = [cls.model_fields["kind"].default for cls in SCHEMES if not cls.learns]
_SEEDS = ("seed", "seeds")
_TIMING = ("network", "devices", "nodes", "trace", "mode", "stop", "target", "inference", "events")
# With these, candidates would be judged by the one network that they are tried on.
_DROPPED = ("stop", "mode", "inference", "events")


@dataclass(frozen=True, eq=False)
class Tuning:
    """The search for one scheme's settings on one learning problem."""

    id: str
    points: list[Point]
    candidates: list[Run]
    """One run on the validation split for each of `points`."""

    def metric(self, rows: Sequence[Mapping[str, Any]]) -> str:
        """The score that the candidates' `rows` are judged by."""
        if target := self.candidates[0].trial.scenario.target:
            return target.column
        return "rmse" if any(_has(row, "rmse") for row in rows) else "accuracy"

    def winner(self, rows: Sequence[Mapping[str, Any]]) -> int:
        """The best candidate's position. A diverged or failed one loses; ties go to the first."""
        metric = self.metric(rows)
        sign = 1 if metric in LOWER_IS_BETTER else -1
        losses = [
            sign * row[metric] if _is_ranked(row) and _has(row, metric) else math.inf
            for row in rows
        ]
        return losses.index(min(losses))


def _is_ranked(row: Mapping[str, Any]) -> bool:
    return row["status"] == "ok" and row.get("missed_updates") != 1


def _has(row: Mapping[str, Any], metric: str) -> bool:
    return row.get(metric) is not None and not math.isnan(row[metric])


class Tunings:
    """Finds each experiment's tuning. Those that would learn the same share one."""

    def __init__(self) -> None:
        self._by_point: dict[Hashable, Tuning | None] = {}
        self._by_problem: dict[Hashable, Tuning] = {}
        self._unbudgeted: dict[int, str] = {}

    def of(self, experiment: Experiment) -> Tuning | None:
        """The experiment's tuning; None if it tunes nothing."""
        # Seeds are repeats of one experiment, so all of them must get the same settings.
        point, own = (_without(p, _SEEDS) for p in (experiment.point, experiment.own))
        key = (experiment.position, *(id(choice) for choice in point), describe(own))
        if key not in self._by_point:
            self._by_point[key] = self._make(experiment.but(point=point, own=own))
        return self._by_point[key]

    def _make(self, experiment: Experiment) -> Tuning | None:
        block, key = _block(experiment)
        points = grid(block.without("budget", "with"), key)
        if points == [()]:
            return None
        points = self._within_budget(points, block, experiment.scheme.name() or "a scheme", key)
        cheaper = block.get("with") or Tree({})
        if cheaper.value is None:
            cheaper = Tree({})
        if not cheaper.is_block:
            message = f"found {cheaper.text()}, expected a block such as {{train.rounds: 5}}"
            raise cheaper.error(message, (*key, "with"))
        held_out = (("data", "split", "score_on"), block.holding("validation"))
        trying = experiment.but(changes=(*assignments(cheaper), held_out), dropped=_DROPPED)
        first = Run(trying.but(own=(*experiment.own, *points[0])))
        learned = first.recording_id or describe(_without(experiment.choices, _TIMING))
        target = first.trial.scenario.target
        metric = target.column if target else ""
        problem = (first.experiment.name, learned, describe(experiment.own), block.text(), metric)
        if problem not in self._by_problem:
            runs = [first, *(Run(trying.but(own=(*experiment.own, *p))) for p in points[1:])]
            self._by_problem[problem] = Tuning(fingerprint(problem), points, runs)
        return self._by_problem[problem]

    def _within_budget(self, points: list[Point], block: Tree, name: str, key: Key) -> list[Point]:
        if (budget := block.get("budget")) is None or budget.value is None:
            self._unbudgeted.setdefault(len(points), name)
            if len(self._unbudgeted) > 1:
                sizes = " and ".join(f"{who} has {n}" for n, who in self._unbudgeted.items())
                advice = "add `budget: N` to the top-level tune, the most that any scheme may try"
                raise block.error(f"the schemes' candidates differ: {sizes}; {advice}", key)
            return points
        if type(budget.value) is not int or budget.value < 1:
            message = f"found {budget.text()}, expected the number of candidates to try"
            raise budget.error(message, ("tune", "budget"))
        # A random search, the same in every study, so that a larger budget only adds candidates.
        drawn = np.random.RandomState(0).permutation(len(points))[: budget.value]
        return [points[i] for i in sorted(drawn)]


def _block(experiment: Experiment) -> tuple[Tree, Key]:
    """The scheme's `tune` laid over the scenario's, less the keys that the scheme sets itself."""
    scheme = experiment.scheme
    shared, own = experiment.written.get("tune"), scheme.get("tune")
    own_key: Key = ("schemes", scheme.name() or experiment.position, "tune")
    if (own and own.value is False) or (scheme.get("kind") or scheme).value in _LEARN_NOTHING:
        return Tree({}), own_key
    keys: dict[str, Tree] = {}
    if shared and shared.value not in (None, False):
        _require_block(shared, ("tune",))
        _refuse_swept(shared, experiment.point, ("tune",))
        settled = [name for name in shared.value if scheme.get(*str(name).split("."))]
        keys |= shared.without(*settled, *(choice.axis for choice in experiment.own)).value
    if not own or own.value is None:
        return (shared or scheme).holding(keys), ("tune",)
    _require_block(own, own_key)
    for name in ("budget", "with"):
        if misplaced := own.get(name):
            message = "belongs in the top-level tune, so that it is the same for every scheme"
            raise misplaced.error(message, (*own_key, name))
    _refuse_swept(own, experiment.own, own_key)
    return own.holding(keys | own.value), own_key


def _refuse_swept(tune: Tree, point: Point, key: Key) -> None:
    for choice in point:
        if (values := tune.get(choice.axis)) and values.value is not None:
            raise values.error("is swept as well; keep one of the two", (*key, choice.axis))


def _require_block(tune: Tree, key: Key) -> None:
    if not tune.is_block:
        message = f"found {tune.text()}, expected a block such as {{train.lr: [1e-3, 3e-3]}}"
        raise tune.error(message, key)


def _without(point: Point, top_keys: Sequence[str]) -> Point:
    """The choices whose axis is not one of `top_keys`, nor inside one. A topology always stays."""

    def stays(choice: Choice) -> bool:
        parts = choice.axis.split(".")
        return parts[0] not in top_keys or parts[:2] == ["network", "topology"]

    return tuple(filter(stays, point))
