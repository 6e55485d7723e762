"""What a scenario asks for: the rows of its `runs` table, and the work that they still need."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from netsim.errors import InputError, count
from netsim.scenario.points import Experiment, columns, is_for_one_scheme
from netsim.scenario.sweep import Choice, describe
from netsim.settings import fingerprint
from netsim.study.cache import Cache
from netsim.study.cache.savepoints import Savepoints
from netsim.study.planning.heats import Heats, PlannedHeat
from netsim.study.planning.notes import Notes
from netsim.study.planning.repeats import Repeats
from netsim.study.planning.run import Run
from netsim.study.planning.space import Candidate
from netsim.study.planning.tuning import Tuning, Tunings
from netsim.study.trials import validation
from netsim.trace.tables import TABLES

# Swept keys are columns beside these, in the tables and in the frames that the analysis makes.
_RESERVED = {
    *TABLES["runs"].names,
    *TABLES["tuning"].names,
    "running",
    *("runs", "reached", "diverged", "failed", "answered", "bottleneck", "bottleneck_share"),
    *("verdict", "winner", "best", "value", "runner_up", "margin", "margin_low", "margin_high"),
    *("tied", "missed", "stopped", "guessed", "before", "after", "low", "high", "at", "progress"),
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
    _runs: dict[Candidate, Run] = field(default_factory=dict)

    @property
    def first_run(self) -> Run:
        """Its run if the tuning's first candidate wins; without tuning, its one run."""
        return self._run(self.tuning.space.listed[0] if self.tuning else ())

    @property
    def run(self) -> Run | None:
        """Its run, or None while its tuning has no winner."""
        winner = self.tuning.race.winner if self.tuning else ()
        return None if winner is None else self._run(winner)

    def _run(self, candidate: Candidate) -> Run:
        if candidate not in self._runs:
            experiment = self.experiment
            if self.tuning:
                own = (*experiment.own, *self.tuning.space.point(candidate))
                experiment = experiment.but(own=own)
            self._runs[candidate] = Run(experiment)
        return self._runs[candidate]


@dataclass(frozen=True)
class RemainingWork:
    """How much is left to do."""

    runs: int
    cached: int
    trainings: int
    replays: int
    coupled: int
    continued: int
    """Those of the trainings that go on from a savepoint."""
    on_shapes: bool = False
    """Whether they are an estimate's, and train nothing."""

    @classmethod
    def of(cls, planned: Sequence[PlannedRun], cache: Cache) -> "RemainingWork":
        """Tuning aside. Runs that await theirs are counted as if one candidate won everywhere."""
        runs = [run for each in planned if (run := each.run)]
        unsettled = [each.first_run for each in planned if each.run is None]
        missing = [run for run in runs if not cache.finished(run.id)]
        # By training, whether it goes on from a savepoint.
        trainings = {run.training_id: False for run in unsettled if run.training_id}
        savepoints, lengths = Savepoints(cache), {run.recording_id: run for run in missing}
        for name, run in lengths.items():
            if run.training_id and not cache.has_recording(name):
                start = savepoints.start_for(run.training_id, [run.trial])
                if not (start and start.outline.covers(run.trial.length)):
                    goes_on = trainings.get(run.training_id, True)
                    trainings[run.training_id] = goes_on and start is not None
        todo = {run.id: run.recording_id for run in [*missing, *unsettled]}
        coupled = sum(recording is None for recording in todo.values())
        total, cached = len(runs) + len(unsettled), len(runs) - len(missing)
        replays, continued = len(todo) - coupled, sum(trainings.values())
        on_shapes = bool(runs) and all(run.trial.scenario.mode == "estimate" for run in runs)
        return cls(total, cached, len(trainings), replays, coupled, continued, on_shapes)

    def __str__(self) -> str:
        made = count(self.trainings, "recording" if self.on_shapes else "training")
        parts = [made, count(self.replays, "replay")]
        if self.continued:
            parts[0] += f" ({self.continued:,} continued)"
        if self.coupled:
            parts.append(count(self.coupled, "coupled run"))
        return f"{count(self.runs, 'run')}: {', '.join(parts)}, {self.cached:,} cached"


class StudyPlan:
    """A set of experiments, usually all of a scenario. Making one validates every one."""

    def __init__(
        self, name: str, experiments: Iterable[Experiment] | Repeats, pools_tuning: bool = True
    ) -> None:
        self.name = name
        self.repeats = experiments if isinstance(experiments, Repeats) else None
        self.swept: dict[str, str | None] = {}
        """The unit of each swept key."""
        self.own_keys: dict[str, None] = {}
        """Those of them that are swept within a scheme."""
        self.order: dict[str, dict[str, None]] = {"scheme": {}}
        """The names in each column of text, in the scenario's order."""
        self._tunings = Tunings(pools_tuning)
        self._schemes: dict[Hashable, Experiment] = {}
        self._points: dict[Hashable, Experiment] = {}
        self._repeated: dict[tuple[int, int], PlannedRun] = {}
        self._heats: Heats | None = None
        if isinstance(experiments, Repeats):
            self.planned = self._plan_repeats(experiments)
        else:
            self.planned = [self._plan(experiment) for experiment in experiments]
        self._certain = dict.fromkeys(self.planned)
        self.rank_by = _common_ranking(self.planned)

    def _plan(self, experiment: Experiment) -> PlannedRun:
        each = PlannedRun(experiment, self._tunings.of(experiment))
        settled = each.first_run.experiment
        namesake = self._schemes.setdefault((settled.name, *map(id, experiment.point)), experiment)
        if namesake.position != experiment.position:
            message = f"two schemes are named {settled.name!r}; give each a `name` of its own"
            raise experiment.scheme.error(message, ("schemes", experiment.position))
        values = self._note_labels(settled, swept=len(experiment.own))
        twin = self._points.setdefault((settled.name, *values), experiment)
        if twin is not experiment:
            raise _repeated(experiment, twin)
        return each

    def _plan_repeats(self, repeats: Repeats) -> list[PlannedRun]:
        cells = [
            (entry, seed) for entry, seeds in enumerate(repeats.counts) for seed in range(seeds)
        ]
        # Seed by seed, since the runs of one share data and networks.
        cells.sort(key=lambda cell: cell[1])
        for cell in cells:
            if cell not in self._repeated:
                self._repeated[cell] = self._plan(repeats.experiment(*cell))
        return [self._repeated[cell] for cell in cells]

    def _note_labels(self, experiment: Experiment, swept: int) -> list[tuple[str, Any]]:
        self.order["scheme"][experiment.name] = None
        labels, own = [], experiment.own[:swept]
        for column, choice in _columns(experiment, own).items():
            value, unit = experiment.label(choice)
            self.swept[column] = self.swept.get(column) or unit
            if is_for_one_scheme(choice.axis) or any(choice is each for each in own):
                self.own_keys[column] = None
            if isinstance(value, str):
                self.order.setdefault(column, {})[value] = None
            labels.append((column, value))
        return labels

    @cached_property
    def id(self) -> str:
        """Equal for two commands that would leave the same tables."""
        runs = [(each.first_run.id, describe(each.experiment.choices)) for each in self._certain]
        repeat = self.repeats.settings if self.repeats else None
        return fingerprint(runs, [each.id for each in tunings(self._certain)], self.rank_by, repeat)

    @property
    def added(self) -> list[PlannedRun]:
        """The runs that `repeat` has added to those of the first look."""
        return [each for each in self.planned if each not in self._certain]

    def heats(self, cache: Cache) -> Heats:
        """Those that the cache holds now."""
        self._heats = self._heats or Heats(cache)
        self._heats.refresh()
        return self._heats

    def advance_tuning(self, searches: Sequence[Tuning], cache: Cache) -> list[PlannedHeat]:
        """Takes the searches as far as the cache allows, and gives the heats that they wait for."""
        if all(tuning.race.winner is not None for tuning in searches):
            return []
        heats = self.heats(cache)
        searches = list(dict.fromkeys(each for tuning in searches for each in tuning.siblings))
        # Twice, since the last of some siblings to end its walk lets the others go on.
        for tuning in searches:
            tuning.advance(heats)
        return heats.plan(entrant for tuning in searches for entrant in tuning.advance(heats))

    def retry_tuning(self, planned: Sequence[PlannedRun], cache: Cache) -> None:
        """Forgets the failed heats of the schemes in `planned`, so that they are tried again."""
        schemes = {tuning.first.experiment.name for tuning in tunings(planned)}
        if schemes and (failed := self.heats(cache).names("failed", schemes)):
            for name in failed:
                cache.drop("failed", name)
            self.restart()

    def add_repeats(self, cache: Cache, despite_failures: bool = False) -> bool:
        """Takes a look at the points that have all their runs. Says whether that added any.

        A failed run counts only `despite_failures`, since a new command tries it again.
        """

        def outcome(entry: int, seed: int) -> dict[str, Any] | None:
            run = self._repeated[entry, seed].run
            is_there = run and (despite_failures or cache.finished(run.id))
            return cache.outcome(run.id) if run and is_there else None

        if self.repeats is None:
            return False
        self.advance_tuning(tunings(self._certain), cache)
        if not self.repeats.look(outcome, self.rank_by):
            return False
        self.planned = self._plan_repeats(self.repeats)
        return True

    def catch_up(self, cache: Cache) -> None:
        """Settles the tunings and adds the repeats that follow from what the cache holds."""
        self.advance_tuning(tunings(self._certain), cache)
        while self.add_repeats(cache):
            pass

    def restart(self) -> None:
        """Forgets all that it has learned from the cache."""
        self._heats, self.planned = None, list(self._certain)
        for tuning in tunings(self._certain):
            tuning.restart()
        if self.repeats:
            self.repeats.restart()

    def check(self, planned: Sequence[PlannedRun], cache: Cache) -> list[str]:
        """Raises InputError for whatever can be known before training; returns what to disclose."""
        notes = Notes()
        self.catch_up(cache)
        runs = [
            *candidates(each for each in planned if each.run is None),
            *(each.run or each.first_run for each in planned),
        ]
        loaded: set[Hashable] = set()
        # Runs of one seed follow each other, so that they find their data still in memory.
        for run in sorted(runs, key=lambda run: run.trial.scenario.seed_of("learning")):
            problem = (run.recording_id or run.id, run.trial.scenario.target)
            is_cached = cache.finished(run.id) or cache.has_recording(run.recording_id)
            known = problem in loaded or is_cached
            with run.locating():
                found = validation.check(run.trial, data=not known)
            loaded.add(problem)
            if keys := run.experiment.set_aside:
                found.append(f"an estimate has no scores, and so sets aside {', '.join(keys)}")
            if run.recording_id is None:
                found.append(f"{run.experiment.name} runs coupled: {run.trial.why_coupled}")
            notes.add(found, run.experiment)
        lines = notes.lines()
        tried = {each.first_run.experiment.name: each.tuning for each in planned}
        sizes = {name: tuning.space.budget if tuning else 0 for name, tuning in tried.items()}
        if len(set(sizes.values())) > 1:
            listed = ", ".join(f"{name} {size}" for name, size in sizes.items())
            lines.append(f"the schemes are not tuned alike; candidates tried: {listed}")
        return lines

    def shard(self, number: int, shards: int) -> list[PlannedRun]:
        """The runs of shard `number` (from 0). Those that share a training stay together.

        Repeats belong to no shard: whichever finds a point complete adds them.
        """
        groups: dict[str, list[PlannedRun]] = {}
        for each in sorted(self._certain, key=lambda each: each.experiment.position):
            run = each.first_run
            groups.setdefault(run.training_id or run.id, []).append(each)
        if len(groups) >= shards:
            return [each for group in list(groups.values())[number::shards] for each in group]
        planned = [each for group in groups.values() for each in group]
        return planned[len(planned) * number // shards : len(planned) * (number + 1) // shards]


def tunings(planned: Iterable[PlannedRun]) -> list[Tuning]:
    """The distinct tunings that these runs await."""
    return list(dict.fromkeys(each.tuning for each in planned if each.tuning))


def candidates(planned: Iterable[PlannedRun]) -> list[Run]:
    """The runs on the validation split that their tunings are certain to try."""
    problems = dict.fromkeys(tuning.candidates for tuning in tunings(planned))
    return [run for problem in problems for run in problem.listed]


def describe_tuning(planned: Iterable[PlannedRun]) -> str | None:
    """How much tuning they have, and how much of it is left."""
    if not (searches := tunings(planned)):
        return None
    # Once one network has its winner, the candidates' trainings are there for the others.
    sharing: dict[str, list[Tuning]] = {}
    for tuning in searches:
        sharing.setdefault(tuning.trainings_id, []).append(tuning)
    untrained = [
        group[0] for group in sharing.values() if all(each.race.winner is None for each in group)
    ]
    cached = sum(tuning.race.winner is not None for tuning in searches)
    left = count(sum(tuning.space.budget for tuning in untrained), "candidate")
    return f"Tuning, {count(len(searches), 'choice')}: {left} to train, {cached:,} cached"


def labels(experiment: Experiment, only_own: bool = False) -> dict[str, Any]:
    """The experiment's swept and tuned values, by column; or only its scheme's own."""
    choices = _columns(experiment, experiment.own)
    if only_own:
        choices = dict(list(choices.items())[len(experiment.choices) :])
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


def _common_ranking(planned: Sequence[PlannedRun]) -> str | None:
    """The scenario's `rank_by`. It and `repeat` hold for a whole study."""
    scenarios = [each.first_run.trial.scenario for each in planned]
    for each, scenario in zip(planned, scenarios, strict=True):
        for key in ("rank_by", "repeat"):
            if getattr(scenario, key) != getattr(scenarios[0], key):
                tree = each.first_run.experiment.tree
                raise (tree.get(key) or tree).error(
                    "holds for a whole study, and cannot be swept", (key,)
                )
    return scenarios[0].rank_by if scenarios else None


def _repeated(experiment: Experiment, twin: Experiment) -> InputError:
    pairs = zip((*experiment.point, *experiment.own), (*twin.point, *twin.own), strict=True)
    choice, other = next(pair for pair in pairs if pair[0].position != pair[1].position)
    message = f"{choice.text} repeats {other.text}, which would count its runs twice"
    return choice.assignments[0][1].error(message, ("sweep", choice.axis))
