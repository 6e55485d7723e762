"""What a scenario asks for: the rows of its `runs` table, and the work that they still need."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from netsim.errors import InputError, count
from netsim.scenario.points import Experiment, columns
from netsim.scenario.sweep import Choice, describe
from netsim.settings import fingerprint
from netsim.study.cache import Cache
from netsim.study.planning.run import Run
from netsim.study.planning.tuning import Tuning, Tunings
from netsim.study.trials import validation
from netsim.trace.tables import TABLES

# Swept keys are columns beside these, in the tables and in the frames that the analysis makes.
_RESERVED = {
    *TABLES["runs"].names,
    *TABLES["tuning"].names,
    *("runs", "reached", "diverged", "failed", "answered", "bottleneck", "bottleneck_share"),
    *("verdict", "winner", "best", "value", "runner_up", "margin", "margin_low", "margin_high"),
    *("tied", "missed", "stopped", "before", "after", "low", "high", "at", "progress"),
    *("point", "least", "too_little", "met", "placements", "coverage", "shares", "earliest"),
    *(
        "ci",
        "column",
        "gap",
        "half",
        "have",
        "index",
        "line",
        "rank",
        "spent",
        "tentative",
        "row",
        "whole",
        "x",
        "y",
    ),
} - {"seed"}


@dataclass(eq=False)
class PlannedRun:
    """One row of `runs`: a scheme at a sweep point, whose tuned settings may still be open."""

    experiment: Experiment
    tuning: Tuning | None
    _runs: dict[int, Run] = field(default_factory=dict)

    def candidate_run(self, candidate: int = 0) -> Run:
        """Its run if the tuning's candidate of this number wins; without tuning, its one run."""
        if candidate not in self._runs:
            experiment = self.experiment
            if self.tuning:
                experiment = experiment.but(own=(*experiment.own, *self.tuning.points[candidate]))
            self._runs[candidate] = Run(experiment)
        return self._runs[candidate]

    def candidate_runs(self) -> list[Run]:
        """Every run that it could turn out to be."""
        number = len(self.tuning.points) if self.tuning else 1
        return [self.candidate_run(candidate) for candidate in range(number)]

    def run(self, winners: dict[Tuning, int]) -> Run | None:
        """Its run, or None while its tuning has no winner."""
        if self.tuning is None:
            return self.candidate_run()
        return self.candidate_run(winners[self.tuning]) if self.tuning in winners else None


@dataclass(frozen=True)
class RemainingWork:
    """How much is left to do."""

    runs: int
    cached: int
    trainings: int
    replays: int
    coupled: int

    @classmethod
    def of(
        cls, runs: Sequence[Run], cache: Cache, unsettled: Sequence[Run] = ()
    ) -> "RemainingWork":
        """`unsettled` stand in for runs that await their tuning, so none of them is cached."""
        missing = [run for run in runs if not cache.finished(run.id)]
        trainings = {run.recording_id for run in unsettled} | {
            run.recording_id for run in missing if not cache.recording(run.recording_id)
        }
        todo = {run.id: run.recording_id for run in [*missing, *unsettled]}
        coupled = sum(recording is None for recording in todo.values())
        total, cached = len(runs) + len(unsettled), len(runs) - len(missing)
        return cls(total, cached, len(trainings - {None}), len(todo) - coupled, coupled)

    def __str__(self) -> str:
        parts = [count(self.trainings, "training"), count(self.replays, "replay")]
        if self.coupled:
            parts.append(count(self.coupled, "coupled run"))
        return f"{count(self.runs, 'run')}: {', '.join(parts)}, {self.cached:,} cached"


class StudyPlan:
    """A set of experiments, usually all of a scenario. Making one validates every one."""

    def __init__(self, name: str, experiments: Iterable[Experiment]) -> None:
        self.name = name
        self.planned: list[PlannedRun] = []
        self.swept: dict[str, str | None] = {}
        """The unit of each swept key."""
        self.order: dict[str, dict[str, None]] = {"scheme": {}}
        """The names in each column of text, in the scenario's order."""
        tunings = Tunings()
        schemes: dict[Hashable, Experiment] = {}
        points: dict[Hashable, Experiment] = {}
        for experiment in experiments:
            each = PlannedRun(experiment, tunings.of(experiment))
            settled = each.candidate_run().experiment
            namesake = schemes.setdefault((settled.name, *map(id, experiment.point)), experiment)
            if namesake.position != experiment.position:
                message = f"two schemes are named {settled.name!r}; give each a `name` of its own"
                raise experiment.scheme.error(message, ("schemes", experiment.position))
            values = self._note_labels(settled, swept=len(experiment.own))
            twin = points.setdefault((settled.name, *values), experiment)
            if twin is not experiment:
                raise _repeated(experiment, twin)
            self.planned.append(each)

    def _note_labels(self, experiment: Experiment, swept: int) -> list[tuple[str, Any]]:
        self.order["scheme"][experiment.name] = None
        labels = []
        for column, choice in _columns(experiment, experiment.own[:swept]).items():
            value, unit = experiment.label(choice)
            self.swept[column] = self.swept.get(column) or unit
            if isinstance(value, str):
                self.order.setdefault(column, {})[value] = None
            labels.append((column, value))
        return labels

    @cached_property
    def id(self) -> str:
        """Equal for two commands that would leave the same tables."""
        runs = [
            (each.candidate_run().id, describe(each.experiment.choices)) for each in self.planned
        ]
        return fingerprint(runs, [run.id for run in candidates(self.planned)])

    def winners(self, cache: Cache) -> dict[Tuning, int]:
        """The best candidate of each tuning whose candidates have all been tried."""
        outcomes = {
            t: [cache.outcome(run.id) for run in t.candidates] for t in tunings(self.planned)
        }
        return {
            tuning: tuning.winner([row for row in rows if row])
            for tuning, rows in outcomes.items()
            if all(rows)
        }

    def check(self, planned: Sequence[PlannedRun], cache: Cache) -> list[str]:
        """Raises InputError for whatever can be known before training; returns what to disclose."""
        notes: dict[str, None] = {}
        winners = self.winners(cache)
        runs = [
            *candidates(planned),
            *(each.run(winners) or each.candidate_run() for each in planned),
        ]
        loaded: set[Hashable] = set()
        # Runs of one seed follow each other, so that they find their data still in memory.
        for run in sorted(runs, key=lambda run: run.trial.scenario.seed_of("learning")):
            problem = (run.recording_id or run.id, run.trial.scenario.target)
            known = problem in loaded or cache.finished(run.id) or cache.recording(run.recording_id)
            with run.locating():
                notes |= dict.fromkeys(validation.check(run.trial, data=not known))
            loaded.add(problem)
            if run.recording_id is None:
                notes[f"{run.experiment.name} runs coupled: {run.trial.why_coupled}"] = None
        tried = {each.candidate_run().experiment.name: each.tuning for each in planned}
        sizes = {name: len(tuning.points) if tuning else 0 for name, tuning in tried.items()}
        if len(set(sizes.values())) > 1:
            listed = ", ".join(f"{name} {size}" for name, size in sizes.items())
            notes[f"the schemes are not tuned alike; candidates tried: {listed}"] = None
        return list(notes)

    def work(self, planned: Sequence[PlannedRun], cache: Cache) -> RemainingWork:
        """What is left of `planned`, tuning aside."""
        winners = self.winners(cache)
        runs = [(each, each.run(winners)) for each in planned]
        unsettled = [each.candidate_run() for each, run in runs if run is None]
        return RemainingWork.of([run for _, run in runs if run], cache, unsettled)

    def discard(self, planned: Sequence[PlannedRun], cache: Cache) -> None:
        """Removes from the cache whatever `planned` could be made from."""
        own = [run for each in planned for run in each.candidate_runs()] + candidates(planned)
        names = {name for run in own for name in (run.id, run.recording_id) if name}
        # Another shard's replays may already be of a training that it has made anew.
        spared = {run.id for each in self.planned for run in each.candidate_runs()}
        cache.discard(names, spared)

    def shard(self, number: int, shards: int) -> list[PlannedRun]:
        """The runs of shard `number` (from 0). Those that share a training stay together."""
        groups: dict[str, list[PlannedRun]] = {}
        for each in sorted(self.planned, key=lambda each: each.experiment.position):
            run = each.candidate_run()
            groups.setdefault(run.recording_id or run.id, []).append(each)
        if len(groups) >= shards:
            return [each for group in list(groups.values())[number::shards] for each in group]
        planned = [each for group in groups.values() for each in group]
        return planned[len(planned) * number // shards : len(planned) * (number + 1) // shards]


def tunings(planned: Iterable[PlannedRun]) -> list[Tuning]:
    """The distinct tunings that these runs await."""
    return list(dict.fromkeys(each.tuning for each in planned if each.tuning))


def candidates(planned: Iterable[PlannedRun]) -> list[Run]:
    """The runs on the validation split that their tunings try."""
    return [run for tuning in tunings(planned) for run in tuning.candidates]


def labels(experiment: Experiment) -> dict[str, Any]:
    """The experiment's swept and tuned values, by column."""
    choices = _columns(experiment, experiment.own)
    return {column: experiment.label(choice)[0] for column, choice in choices.items()}


def _columns(experiment: Experiment, own: Iterable[Choice]) -> dict[str, Choice]:
    for choice in experiment.point:
        if choice.axis in _RESERVED or (choice.axis == "seed" and choice.named):
            message = "is a column of the runs table or its summaries; name these cases otherwise"
            sweep = experiment.source.tree.value["sweep"]
            raise (sweep.get(choice.axis) or sweep).error(message, ("sweep", choice.axis))
    shared = {choice.axis: choice for choice in experiment.choices}
    sweep = experiment.source.tree.get("sweep")
    return shared | columns(own, {*_RESERVED, *(sweep.value if sweep and sweep.is_block else ())})


def _repeated(experiment: Experiment, twin: Experiment) -> InputError:
    pairs = zip((*experiment.point, *experiment.own), (*twin.point, *twin.own), strict=True)
    choice, other = next(pair for pair in pairs if pair[0].position != pair[1].position)
    message = f"{choice.text} repeats {other.text}, which would count its runs twice"
    return choice.assignments[0][1].error(message, ("sweep", choice.axis))
