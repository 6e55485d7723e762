"""Picks each scheme's settings for each network, on validation data and on seeds of their own.

Each network has its own race, and the attempts that need one training are gathered into one heat.
A walk may take a wrong turn, so networks that replay the same trainings also try each other's best.
"""

from collections.abc import Collection, Hashable, Sequence
from functools import cached_property
from typing import Any

from netsim.errors import InputError
from netsim.scenario.points import Experiment
from netsim.scenario.settings import RANKED_IN_INFERENCE, Scenario
from netsim.scenario.sweep import Choice, Point, describe, settings_at
from netsim.scenario.tree import Tree
from netsim.settings import fingerprint
from netsim.study.planning.heats import Entrant, Heats
from netsim.study.planning.race import Race, Request, Steps
from netsim.study.planning.run import Run
from netsim.study.planning.space import Candidate, Space, SpaceReader
from netsim.study.trials.environment import environment
from netsim.study.trials.hashing import training_hash
from netsim.study.trials.heat import Attempt, Result, can_stop
from netsim.study.trials.trial import Trial
from netsim.trace.tables import COST_OF

FIRST_SEED = 1_000_000_000
"""Of those that candidates are tried on."""

SEED_BLOCKS = ("seed", "seeds")
_NETWORK = ("network", "devices", "nodes", "events", "inference")
_WITHOUT_BEARING = ("seed", "repeat", "trace", "mode")


class Candidates:
    """One scheme's candidates for one learning problem. Each is validated once, on the first
    network, and then moved to the others, whose blocks are named in `apart`."""

    def __init__(self, experiment: Experiment, space: Space, apart: Collection[str]) -> None:
        held_out = (("data", "split", "score_on"), Tree("validation"))
        self._experiment = experiment.but(changes=(*space.cheaper, held_out))
        self._space, self._apart = space, apart
        self._runs: dict[Candidate, Run] = {}
        self._ids: dict[Candidate, str] = {}
        self.listed = [self.run(candidate) for candidate in space.listed]

    def run(self, candidate: Candidate) -> Run:
        """Its run on the validation split. Raises InputError if its settings are refused."""
        if candidate not in self._runs:
            own = (*self._experiment.own, *self._space.point(candidate))
            self._runs[candidate] = Run(self._experiment.but(own=own))
        return self._runs[candidate]

    def id(self, candidate: Candidate) -> str:
        """A hash of all that shapes its results, but for the network and the seed."""
        if candidate not in self._ids:
            scenario = self.run(candidate).trial.scenario
            skipped = (*self._apart, *_WITHOUT_BEARING, "seeds")
            blocks = {key: value for key, value in scenario if key not in skipped}
            self._ids[candidate] = fingerprint(environment(), blocks)
        return self._ids[candidate]

    @cached_property
    def space_id(self) -> str:
        """A hash of which candidates there are."""
        space = self._space
        values = [describe(axis) for axis in space.axes]
        return fingerprint([*map(self.id, space.listed)], values, space.budget, space.seeds)


class Tuning:
    """The search for one scheme's settings on one network."""

    def __init__(
        self, experiment: Experiment, space: Space, candidates: Candidates, apart: Collection[str]
    ) -> None:
        self.space, self.candidates = space, candidates
        self.first = Run(experiment.but(own=(*experiment.own, *space.point(space.listed[0]))))
        """The first candidate's run on this network."""
        scenario = self.first.trial.scenario
        self._network: dict[str, Any] = {key: getattr(scenario, key) for key in apart}
        self._network["seeds"] = scenario.seeds.model_copy(update={"learning": None})
        if scenario.ranked not in RANKED_IN_INFERENCE:
            self._network["inference"] = None
        self._network_id = fingerprint(self._network)
        self.id = fingerprint(candidates.space_id, self._network_id, experiment.where)
        self.siblings = [self]
        """It, and those on the other networks that replay the same trainings."""
        self.restart()

    @cached_property
    def trainings_id(self) -> str:
        """Equal for the searches whose candidates train alike."""
        first = self._trial(self.candidates.listed[0].trial, FIRST_SEED)
        return fingerprint(self.candidates.space_id, training_hash(first) or self.id)

    def restart(self) -> None:
        """Forgets all results."""
        self.race = Race(self.space, self.first.trial.scenario.ranked in COST_OF)
        self._steps = self._race()
        self._requests = next(self._steps)
        self._entrants: dict[Request, Entrant] = {}

    def _race(self) -> Steps:
        """An empty request waits for the siblings."""
        yield from self.race.first_seed()
        while any(each.race.favourites is None for each in self.siblings):
            yield []
        guests = (guest for each in self.siblings for guest in each.race.favourites or ())
        yield from self.race.further_seeds(guests)

    def advance(self, heats: Heats) -> list[Entrant]:
        """Goes as far as the results in `heats` and its siblings allow, and gives the entrants that
        it then waits for."""
        while self.race.winner is None:
            outcomes = [self._outcome(request, heats) for request in self._requests]
            if awaited := [each for each in outcomes if isinstance(each, Entrant)]:
                return awaited
            self._entrants.clear()
            try:
                self._requests = self._steps.send([e for e in outcomes if isinstance(e, Result)])
            except StopIteration:
                self._requests = []
            if not self._requests:
                break
        return []

    def _outcome(self, request: Request, heats: Heats) -> Result | Entrant:
        try:
            candidate, seed, limit = request
            name = fingerprint(self.candidates.id(candidate), self._network_id, seed, repr(limit))
            if name in heats.results:
                return heats.results[name]
            if request not in self._entrants:
                run = self.candidates.run(candidate)
                trial = self._trial(run.trial, FIRST_SEED + seed)
                training = training_hash(trial)
                if training and trial.scenario.inference:
                    training += " with weights"
                attempt = Attempt(name, trial, limit)
                self._entrants[request] = Entrant(attempt, training, (run, self.first))
        except InputError as error:
            return Result("invalid", error.message)
        return self._entrants[request]

    def _trial(self, candidate: Trial, seed: int) -> Trial:
        """The candidate on this network. If the way to the target is ranked, it ends there."""
        scenario = candidate.scenario
        changes = {key: Scenario.model_fields[key].default for key in _WITHOUT_BEARING}
        changes |= self._network | {"seed": seed}
        if scenario.ranked in COST_OF and can_stop(candidate):
            changes["stop"] = scenario.stop.model_copy(update={"target": True})
        return Trial(scenario.model_copy(update=changes), candidate.scheme)


class Tunings:
    """Finds each experiment's tuning. The seeds of a sweep point share one."""

    def __init__(self, is_pooled: bool) -> None:
        """Unless it `is_pooled`, no choice depends on which other networks there are."""
        self._is_pooled = is_pooled
        self._siblings: dict[Hashable, list[Tuning]] = {}
        self._spaces = SpaceReader()
        self._by_point: dict[Hashable, Tuning | None] = {}
        self._by_problem: dict[Hashable, Candidates] = {}

    def of(self, experiment: Experiment) -> Tuning | None:
        """The experiment's tuning; None if it tunes nothing."""
        point, own = (choices_outside(p, SEED_BLOCKS) for p in (experiment.point, experiment.own))
        key = (experiment.position, *map(id, point), describe(own))
        if key not in self._by_point:
            self._by_point[key] = self._make(experiment.but(point=point, own=own))
        return self._by_point[key]

    def _make(self, experiment: Experiment) -> Tuning | None:
        space = self._spaces.of(experiment)
        if space is None:
            return None
        changes = [*space.cheaper, *settings_at(choice for axis in space.axes for choice in axis)]
        apart = [block for block in _NETWORK if all(key[0] != block for key, _ in changes)]
        learned = map(id, choices_outside(experiment.choices, apart))
        problem = (experiment.position, *learned, describe(experiment.own))
        if problem not in self._by_problem:
            self._by_problem[problem] = Candidates(experiment, space, apart)
        tuning = Tuning(experiment, space, self._by_problem[problem], apart)
        if self._is_pooled and space.is_walked and (training := tuning.first.recording_id):
            tuning.siblings = self._siblings.setdefault((problem, training), [])
            tuning.siblings.append(tuning)
        return tuning


def choices_outside(point: Point, blocks: Sequence[str]) -> Point:
    """The choices that set something outside these top-level blocks, or nothing at all."""

    def stays(choice: Choice) -> bool:
        return not choice.assignments or any(key[0] not in blocks for key, _ in choice.assignments)

    return tuple(filter(stays, point))
