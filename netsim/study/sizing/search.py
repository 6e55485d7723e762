"""The sizing of one scheme at one sweep point: what it has tried, and what it asks for next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from netsim.scenario.points import Experiment
from netsim.scenario.sweep import Choice
from netsim.study.planning.plan import StudyPlan, labels
from netsim.study.sizing.bisection import Probe, least
from netsim.study.sizing.requirement import Requirement, coverage_bound


@dataclass(eq=False)
class Search:
    """A bisection over `values`, each tried on the same `repeats`."""

    experiment: Experiment
    values: list[Choice]
    repeats: list[Choice]
    rows: dict[tuple[int, int], dict[str, Any]] = field(default_factory=dict)
    """The row of each run so far, by the positions of its value and its repeat."""
    probe: Probe | None = None
    found: int | None = None

    @property
    def middle(self) -> int:
        """The position of the value that is tried first."""
        return (len(self.values) - 1) // 2

    @property
    def shown(self) -> int:
        """The position of the value to report: the least that suffices, or else the highest."""
        return len(self.values) - 1 if self.found is None else self.found

    def experiments(self, value: int, repeats: Sequence[int]) -> list[Experiment]:
        """The experiments that try the value at one position on some of the repeats."""
        point = (*self.experiment.point, self.values[value])
        return [self.experiment.but(point=(*point, self.repeats[i])) for i in repeats]

    def is_unvarying(self) -> bool:
        """Whether the placements tried so far have made no difference at all."""
        first, *others = (row | {"run": None, "host_s": None} for row in self.rows.values())
        return all(other == first for other in others)

    def start(self, requirements: Sequence[Requirement], allowed: int) -> None:
        """Sets the first `probe`. A value suffices if at most `allowed` repeats miss."""
        self._requirements = requirements
        self._steps = least(len(self.values), len(self.repeats), allowed)
        self.probe = next(self._steps)

    def advance(self) -> None:
        """Takes the outcome of `probe` from `rows`, and sets the next one, or else `found`."""
        assert self.probe
        try:
            self.probe = self._steps.send(self._missed(*self.probe))
        except StopIteration as end:
            self.probe, self.found = None, end.value

    def _missed(self, value: int, repeats: Sequence[int]) -> list[int]:
        wanted = self._requirements
        return [i for i in repeats if not all(r.is_met(self.rows[value, i]) for r in wanted)]

    def summary(self, vary: str, confidence: float) -> tuple[dict[str, Any], dict[str, Any]]:
        """The sweep point, and the answer there."""
        repeats, found = len(self.repeats), self.found is not None
        met = repeats - len(self._missed(self.shown, range(repeats)))
        settled = plan_of("", [(self, self.shown, [0])]).planned[0].first_run.experiment
        point = labels(settled)
        value = point[vary]
        swept = {c.axis for c in (*self.experiment.choices, *self.experiment.own)}
        point = {key: x for key, x in point.items() if key.removeprefix("scheme.") in swept}
        below = self.shown - 1 if found else self.shown
        return point, {
            "scheme": settled.name,
            "point": self.experiment.where,
            vary: value if found else None,
            "least": self.values[self.shown].text if found else None,
            "too_little": self.values[below].text if below >= 0 else None,
            "met": met,
            "placements": repeats,
            "coverage": coverage_bound(met, repeats, confidence) if repeats > 1 else None,
            "runs": len(self.rows),
        }


Probes = Sequence[tuple[Search, int, Sequence[int]]]


def plan_of(name: str, probes: Probes) -> StudyPlan:
    """The plan that has a run for each repeat of each probe. A value's tuned settings do not
    depend on which others are tried beside it."""
    experiments = (e for s, value, asked in probes for e in s.experiments(value, asked))
    return StudyPlan(name, experiments, pools_tuning=False)
