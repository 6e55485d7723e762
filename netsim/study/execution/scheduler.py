"""Hands the missing runs to workers, each training before its replays, and commits the outcomes."""

import shutil
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from filelock import BaseFileLock

from netsim.agents.mail import round_of
from netsim.agents.runtime.observer import Progress
from netsim.study.cache import Cache, link
from netsim.study.execution.progress import ProgressDisplay
from netsim.study.execution.work_unit import Failure, Kind, Outcome, WorkerLostError, WorkUnit
from netsim.study.execution.workers import Workers
from netsim.study.planning.heats import PlannedHeat
from netsim.study.planning.run import Run
from netsim.study.savepoints import Savepoints
from netsim.study.trials.environment import environment
from netsim.study.trials.trial import Trial
from netsim.trace.folder import SO_FAR, WEIGHTS

DETAILS = "error.txt"

_ATTEMPTS = 3
_POLL_S = 0.2
_LEG_S = 120.0
_LEG_OVER_REPLAY = 10
"""A leg lasts at least so many times as long as the replay of the rounds before it took."""


@dataclass(eq=False)
class _Assignment:
    """A work unit that awaits a worker, or is with one."""

    unit: WorkUnit
    runs: list[Run]
    """The one run that it is, all that await this training, or those that a heat is made of."""
    heat: PlannedHeat | None = None
    attempts: int = 0
    claim: BaseFileLock | None = None
    then: "_Assignment | None" = None
    """The next longer stretch of the same training, which goes on from this one."""

    @property
    def entry(self) -> tuple[str, str]:
        """Its section and name in the cache."""
        if self.heat:
            return "heats", self.heat.name
        run = self.runs[0]
        training = self.unit.kind == "training"
        return ("recordings", str(run.recording_id)) if training else ("runs", run.id)

    @property
    def claimed(self) -> str:
        """What no two commands may work on at once."""
        return str(self.runs[0].training_id) if self.unit.kind == "training" else self.entry[1]

    def release(self) -> None:
        if self.claim:
            self.claim.release()


def _unit(
    kind: Kind, run: Run, recording: Path | None = None, others: tuple[Trial, ...] = ()
) -> WorkUnit:
    return WorkUnit(
        kind, run.trial, run.id, recording, others, environment() | run.versions, (), _LEG_S
    )


class Scheduler:
    """Decides which worker does what, and when, until its runs and heats are done."""

    def __init__(self, cache: Cache, display: ProgressDisplay, cores: int) -> None:
        self._cache, self._display, self._cores = cache, display, cores
        self._savepoints = Savepoints(cache)
        self._learning: deque[_Assignment] = deque()
        self._replays: deque[_Assignment] = deque()
        self._running: dict[Future[Outcome], tuple[_Assignment, Path]] = {}
        self.failed: list[Run] = []
        self.failed_heats: list[PlannedHeat] = []

    def add_heats(self, heats: Iterable[PlannedHeat]) -> None:
        """Queues heats of a tuning."""
        for heat in heats:
            attempts, runs = tuple(each.attempt for each in heat.entrants), heat.runs
            unit = _unit("heat", runs[0], heat.recorded)
            unit = replace(unit, trial=attempts[0].trial, attempts=attempts)
            self._learning.append(_Assignment(unit, runs, heat))

    def add_runs(self, runs: Iterable[Run]) -> None:
        """Queues those of `runs` that the cache lacks."""
        cache = self._cache
        missing = {run.id: run for run in runs if not cache.finished(run.id)}
        awaiting: dict[str, list[Run]] = {}
        for run in missing.values():
            cache.drop("failed", run.id)
            if run.recording_id is None:
                self._learning.append(_Assignment(_unit("coupled", run), [run]))
            elif cache.recording(run.recording_id):
                self._queue_replay(run)
            else:
                awaiting.setdefault(run.recording_id, []).append(run)
        lengths: dict[str | None, list[_Assignment]] = {}
        for first, *rest in awaiting.values():
            timed = tuple(run.trial for run in rest if run.trial.scenario.stop.time)
            training = _Assignment(_unit("training", first, others=timed), [first, *rest])
            lengths.setdefault(first.training_id, []).append(training)
        for trainings in lengths.values():
            trainings.sort(key=lambda each: each.unit.trial.length.rounds)
            for shorter, longer in pairwise(trainings):
                shorter.then = longer
            self._learning.append(trainings[0])
        self._display.expect(trainings=len(awaiting), runs=len(missing))

    def complete(self, workers: Workers, meanwhile: Callable[[], None]) -> None:
        """Works until no run is left, calling `meanwhile` several times a second."""
        try:
            while self._learning or self._replays or self._running:
                while len(self._running) < workers.size() and (assignment := self._next()):
                    self._start(assignment, workers)
                if not self._running and (self._learning or self._replays):
                    time.sleep(_POLL_S)
                for future in wait(self._running, _POLL_S, FIRST_COMPLETED).done:
                    self._finish(future)
                self._display.raise_callback_error()
                meanwhile()
        finally:
            for assignment, _ in self._running.values():
                assignment.release()

    def _queue_replay(self, run: Run) -> None:
        unit = _unit("replay", run, self._cache.recording(run.recording_id))
        self._replays.append(_Assignment(unit, [run]))

    def _next(self) -> _Assignment | None:
        # One worker replays while the rest train, so the network is compiled once and meanwhile.
        if any(assignment.unit.kind == "replay" for assignment, _ in self._running.values()):
            return self._take(self._learning) or self._take(self._replays)
        return self._take(self._replays) or self._take(self._learning)

    def _take(self, queue: deque[_Assignment]) -> _Assignment | None:
        """The first assignment that no other command on this folder has done or is doing."""
        for _ in range(len(queue)):
            assignment = queue.popleft()
            if assignment.unit.kind != "replay":
                assignment.claim = self._cache.claim(assignment.claimed)
                if assignment.claim is None:
                    queue.append(assignment)
                    continue
            if not self._cache.entry(*assignment.entry):
                return assignment
            self._succeeded(assignment)
        return None

    def _start(self, assignment: _Assignment, workers: Workers) -> None:
        others = sum(other.unit.kind != "replay" for other, _ in self._running.values())
        sharing = min(workers.size(), 1 + others + len(self._learning))
        folder, report = self._cache.new_folder(), partial(self._report, assignment)
        assignment.attempts += 1
        function = assignment.runs[0].data_function
        try:
            if assignment.unit.kind == "training":
                assignment.unit = replace(assignment.unit, recording=self._start_for(assignment))
            if function and workers.are_other_processes and not function.is_shared:
                function.share_result(self._cache.scratch())
            future = workers.submit(assignment.unit, folder, report, max(1, self._cores // sharing))
        except BaseException:
            assignment.release()
            raise
        self._running[future] = assignment, folder

    def _start_for(self, training: _Assignment) -> Path | None:
        trial = training.unit.trial
        if trial.scheme.resumption == "never":
            return None
        infers = any(run.trial.scenario.inference for run in training.runs)
        return self._savepoints.start_for(training.claimed, trial.length, needs_weights=infers)

    def _report(self, assignment: _Assignment, progress: Progress) -> None:
        kind, run = assignment.unit.kind, assignment.runs[0]
        if (scores := progress.scoring) and kind in ("training", "coupled"):
            scenario = run.trial.scenario
            scoring = {
                "scheme": run.experiment.name,
                "seed": scenario.seed,
                "training": run.training_id or run.id,
                "round": round_of(scores["progress"]) if scores["progress"] else 0,
            }
            metric = scenario.judged_by or ("rmse" if "rmse" in scores else "accuracy")
            self._display.scored(kind, scoring | scores, metric)
        self._display.report(kind, assignment, progress.share)

    def _finish(self, future: Future[Outcome]) -> None:
        assignment, folder = self._running[future]
        run = assignment.runs[0]
        outcome: Outcome | None
        try:
            with run.locating():
                outcome = future.result()
        except WorkerLostError as error:
            advice = "if it ran out of memory, use fewer workers"
            lost = Failure(f"its worker died {_ATTEMPTS} times ({error}); {advice}")
            outcome = lost if assignment.attempts == _ATTEMPTS else None
        if isinstance(outcome, dict) and assignment.heat:
            for each in assignment.runs:
                each.require_unchanged_files()
            self._cache.commit(folder, *assignment.entry, assignment.heat.row(outcome))
            self._succeeded(assignment)
        elif isinstance(outcome, dict) and assignment.unit.kind == "training":
            run.require_unchanged_files()
            self._finish_leg(assignment, folder, outcome)
        elif isinstance(outcome, dict):
            run.require_unchanged_files()
            # A replay that a stop cut short never reached the recording's final weights.
            recording = None if outcome.get("cut_short") else assignment.unit.recording
            if recording and (recording / WEIGHTS).exists():
                link(recording / WEIGHTS, folder / WEIGHTS)
            self._cache.commit(folder, *assignment.entry, outcome | {"made_from": run.recording_id})
            self._cache.drop("running", run.id)
            self._succeeded(assignment)
        else:
            shutil.rmtree(folder, ignore_errors=True)
            if outcome:
                self._failed(assignment, outcome)
            else:
                queue = self._replays if assignment.unit.kind == "replay" else self._learning
                queue.append(assignment)
            assignment.release()
        del self._running[future]

    def _finish_leg(self, training: _Assignment, folder: Path, outcome: dict[str, Any]) -> None:
        cache, run = self._cache, training.runs[0]
        if "so_far" not in outcome:
            self._savepoints.keep(folder, training.claimed)
            cache.commit(folder, *training.entry, outcome)
            self._succeeded(training)
            return
        tables = (folder / SO_FAR).rename(cache.scratch())
        self._savepoints.keep(folder, training.claimed)
        shutil.rmtree(folder)
        with cache.lock:
            cache.drop("running", run.id)
            cache.commit(tables, "running", run.id, outcome["so_far"])
        leg_s = max(_LEG_S, _LEG_OVER_REPLAY * outcome["replay_s"])
        training.unit, training.attempts = replace(training.unit, leg_s=leg_s), 0
        training.release()
        self._learning.appendleft(training)

    def _ended(self, assignment: _Assignment) -> None:
        self._display.finish(assignment.unit.kind, assignment)
        if assignment.then:
            self._learning.appendleft(assignment.then)

    def _succeeded(self, assignment: _Assignment) -> None:
        assignment.release()
        self._ended(assignment)
        if assignment.unit.kind == "training":
            for run in assignment.runs:
                self._queue_replay(run)

    def _failed(self, assignment: _Assignment, failure: Failure) -> None:
        self._ended(assignment)
        if heat := assignment.heat:
            self._keep_failure(heat.name, heat.failure(failure.error), failure)
            self.failed_heats.append(heat)
            return
        for run in assignment.runs:
            scheme = run.trial.scheme
            row = {"scheme": scheme.name, "kind": scheme.kind_name, "status": "failed"}
            self._keep_failure(run.id, row | {"error": failure.error}, failure)
            self._cache.drop("running", run.id)
            self.failed.append(run)
            if assignment.unit.kind == "training":
                self._display.finish("replay", run)

    def _keep_failure(self, name: str, row: dict[str, Any], failure: Failure) -> None:
        folder = self._cache.new_folder()
        (folder / DETAILS).write_text(failure.details or failure.error, "utf-8", "replace")
        self._cache.commit(folder, "failed", name, row)
