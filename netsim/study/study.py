"""Runs a scenario into a folder: check everything, tune, execute what is missing, publish."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from netsim.errors import InputError
from netsim.scenario.source import Overrides, ScenarioLike, load_source
from netsim.study.display import Display
from netsim.study.execute import DETAILS, Execution
from netsim.study.plan import Plan, Work, candidates, count
from netsim.study.publish import publish, refuse_foreign_files
from netsim.study.runs import Run
from netsim.study.store import Store
from netsim.study.workers import LocalWorkers, Workers

if TYPE_CHECKING:
    from netsim.results import Results

_PUBLISH_EVERY_S = 30.0


def run(
    scenario: ScenarioLike,
    out: str | os.PathLike[str] | None = None,
    *,
    set: Overrides = (),
    workers: int | None = None,
    scheduler: str | None = None,
    shard: str | None = None,
    quiet: bool = False,
) -> "Results":
    """Run every scheme at every sweep point, skipping the runs that `out` already holds.

    Args:
        scenario: a file, the name of a shipped scenario, or a dict with a file's keys.
        out: the output folder; by default `out/<the scenario's name>`.
        set: settings that replace the scenario's, such as `{"train.lr": 1e-3}`.
        workers: how many processes work at once; by default one for each core. With 1, all work
            is done in this process.
        scheduler: the address of a Dask scheduler whose workers do the work instead.
        shard: "I/N", to do only the Ith of N parts.
        quiet: print neither notes nor progress.

    Raises:
        InputError: the scenario, or a file that it names, is wrong. A run that fails for another
            reason raises nothing; its row in `runs` has the status "failed".
    """
    from netsim.results import load

    study = Study(scenario, out, set, shard)
    return study.run(workers, scheduler, quiet).results or load(study.folder)


@dataclass(frozen=True)
class Ending:
    """What a command leaves behind."""

    failed: int
    """How many of its own runs failed."""
    results: "Results | None"
    """The folder's tables, unless they are still empty."""


class Study:
    """A scenario and its output folder. Making one checks both, and writes nothing."""

    def __init__(
        self,
        scenario: ScenarioLike,
        out: str | os.PathLike[str] | None = None,
        overrides: Overrides = (),
        shard: str | None = None,
    ) -> None:
        part = _read_shard(shard) if shard is not None else None
        self.plan = Plan(load_source(scenario, overrides))
        self.folder = Path("out", self.plan.name) if out is None else Path(out).expanduser()
        self._store = Store(self.folder)
        refuse_foreign_files(self._store)
        self._rows = self.plan.shard(*part) if part else self.plan.rows
        self._notes = self.plan.check(self._rows, self._store)
        self._publish_at_s = 0.0

    def summary(self) -> list[str]:
        """What the user should know, and what is left to do."""
        lines = [f"Note: {note}" for note in self._notes]
        if tried := candidates(self._rows):
            lines.append(f"Tuning, {Work.of(tried, self._store)}")
        return [*lines, f"{self.plan.name}, {self.plan.work(self._rows, self._store)}"]

    def run(self, workers: int | None, scheduler: str | None, quiet: bool) -> Ending:
        """Does what is left."""
        from joblib import cpu_count

        cores, store, display = cpu_count(), self._store, Display(quiet)
        for line in self.summary():
            display.say(line)

        def waiting() -> None:
            display.say(f"Waiting for a command that is running another scenario in {self.folder}")

        def execute(runs: Sequence[Run]) -> list[Run]:
            execution = Execution(runs, store, display, cores)
            execution.complete(pool, self._publish_when_due)
            return execution.failed

        pool = self._workers(workers, scheduler, cores, display)
        with closing(pool), store.session(self.plan.id, waiting):
            try:
                # The first showing hides the runs of whichever scenario was here before.
                self._publish()
                with display, closing(pool):
                    failed = execute(candidates(self._rows))
                    winners = self.plan.winners(store)
                    failed += execute([run for row in self._rows if (run := row.run(winners))])
                shown = self._publish()
            except BaseException:
                with suppress(OSError, InputError):
                    self._publish()
                raise
            from netsim.results import load

            for line in self._failures(failed):
                display.say(line)
            return Ending(len(failed), load(self.folder) if shown else None)

    def _workers(
        self, workers: int | None, scheduler: str | None, cores: int, display: Display
    ) -> Workers:
        if workers is not None and (type(workers) is not int or workers < 1):
            raise InputError(f"found {workers!r}, expected 1 or more", place="--workers")
        if scheduler is not None:
            if workers is not None:
                message = "is for this computer; a Dask cluster has the workers that you gave it"
                raise InputError(message, place="--workers")
            from netsim.study.cluster import DaskWorkers

            return DaskWorkers(scheduler, display.say)
        left = self.plan.work(self._rows, self._store)
        if workers is None and left.replays + left.coupled <= 1 and not candidates(self._rows):
            return Workers()
        return LocalWorkers(workers or cores) if (workers or cores) > 1 else Workers()

    def _publish(self) -> int:
        start_s = time.monotonic()
        shown = publish(self.plan, self._store)
        end_s = time.monotonic()
        self._publish_at_s = end_s + max(_PUBLISH_EVERY_S, 50 * (end_s - start_s))
        return shown

    def _publish_when_due(self) -> None:
        if time.monotonic() > self._publish_at_s:
            self._publish()

    def _failures(self, failed: Sequence[Run]) -> list[str]:
        by_error: dict[tuple[str, str], list[Run]] = {}
        for run in failed:
            error = (self._store.outcome(run.id) or {}).get("error", "")
            by_error.setdefault((run.experiment.name, error.partition("\n")[0]), []).append(run)
        lines = []
        for (name, error), (first, *more) in by_error.items():
            where = first.experiment.where
            runs = name + f" with {where}" * bool(where)
            runs += f", and {count(len(more), 'more run')}" * bool(more)
            details = self._store.path("failed", first.id) / DETAILS
            lines.append(f"Failed: {runs}: {error}\n  Details: {details}")
        return lines


def _read_shard(shard: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", str(shard))
    if not match or not 0 <= int(match[1]) <= int(match[2]) > 0:
        message = f"found {shard!r}, expected I/N, such as 3/8, with I from 1 to N"
        raise InputError(message, place="--shard")
    # Job arrays count from 0 or from 1; with shard N the same as shard 0, both cover every run.
    return (int(match[1]) - 1) % int(match[2]), int(match[2])
