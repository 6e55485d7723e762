"""The sizing of one scheme at one sweep point: what it has tried, and what it asks for next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from netsim.scenario.points import Experiment
from netsim.scenario.sweep import Choice
from netsim.study.plan import Plan, labels
from netsim.study.sizing.bisection import Question, least
from netsim.study.sizing.requirement import Requirement, coverage_bound


@dataclass(eq=False)
class Search:
    experiment: Experiment
    ladder: list[Choice]
    repeats: list[Choice]
    rows: dict[tuple[int, int], dict[str, Any]] = field(default_factory=dict)
    """The row of each run so far, by the positions of its value and its repeat."""
    question: Question | None = None
    found: int | None = None

    @property
    def middle(self) -> int:
        return (len(self.ladder) - 1) // 2

    @property
    def shown(self) -> int:
        return len(self.ladder) - 1 if self.found is None else self.found

    def experiments(self, value: int, repeats: Sequence[int]) -> list[Experiment]:
        point = (*self.experiment.point, self.ladder[value])
        return [self.experiment.but(point=(*point, self.repeats[i])) for i in repeats]

    def is_unvarying(self) -> bool:
        """Whether the placements tried so far have made no difference at all."""
        first, *others = (row | {"run": None, "host_s": None} for row in self.rows.values())
        return all(other == first for other in others)

    def start(self, requirements: Sequence[Requirement], allowed: int) -> None:
        self._requirements = requirements
        self._steps = least(len(self.ladder), len(self.repeats), allowed)
        self.question = next(self._steps)

    def advance(self) -> None:
        assert self.question
        try:
            self.question = self._steps.send(self._missed(*self.question))
        except StopIteration as end:
            self.question, self.found = None, end.value

    def _missed(self, value: int, repeats: Sequence[int]) -> list[int]:
        wanted = self._requirements
        return [i for i in repeats if not all(r.is_met(self.rows[value, i]) for r in wanted)]

    def summary(self, vary: str, confidence: float) -> tuple[dict[str, Any], dict[str, Any]]:
        """The sweep point, and the answer there."""
        repeats, found = len(self.repeats), self.found is not None
        met = repeats - len(self._missed(self.shown, range(repeats)))
        settled = plan_of("", [(self, self.shown, [0])]).rows[0].run_with().experiment
        point = labels(settled)
        value = point[vary]
        swept = {c.axis for c in (*self.experiment.choices, *self.experiment.own)}
        point = {key: x for key, x in point.items() if key.removeprefix("scheme.") in swept}
        below = self.shown - found
        return point, {
            "scheme": settled.name,
            "point": self.experiment.where,
            vary: value if found else None,
            "least": self.ladder[self.shown].text if found else None,
            "too_little": self.ladder[below].text if below >= 0 else None,
            "met": met,
            "placements": repeats,
            "coverage": coverage_bound(met, repeats, confidence) if repeats > 1 else None,
            "runs": len(self.rows),
        }


Questions = Sequence[tuple[Search, int, Sequence[int]]]


def plan_of(name: str, questions: Questions) -> Plan:
    return Plan(name, (e for s, value, asked in questions for e in s.experiments(value, asked)))
