"""One command's use of an output folder and of its workers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from netsim.errors import InputError, count
from netsim.learning.data import forget_data
from netsim.study.cache import Cache
from netsim.study.execution.cores import usable_cores
from netsim.study.execution.keeper import DETAILS
from netsim.study.execution.progress import ProgressDisplay
from netsim.study.execution.scheduler import Scheduler
from netsim.study.execution.workers import LocalWorkers, Workers
from netsim.study.planning.plan import PlannedRun, StudyPlan, candidates, tunings
from netsim.study.planning.renewal import Renewal
from netsim.study.planning.run import Run
from netsim.study.trials.memory import workers_that_fit


@dataclass(frozen=True)
class Session:
    """An open cache, with the workers that fill it."""

    cache: Cache
    workers: Workers
    display: ProgressDisplay
    cores: int

    @classmethod
    @contextmanager
    def open(
        cls,
        cache: Cache,
        name: str,
        display: ProgressDisplay,
        workers: int | None,
        scheduler: str | None,
    ) -> Iterator["Session"]:
        """Sessions of one `name` may share the folder; others take turns."""

        def waiting() -> None:
            display.say(f"Waiting for a command that is running another scenario in {cache.folder}")

        cores = usable_cores()
        pool = _workers(workers, scheduler, cores, display)
        # The workers end first, while the folders that they write to are still there.
        with closing(pool), cache.session(name, waiting), closing(pool), display:
            yield cls(cache, pool, display, cores)

    def complete(
        self,
        plan: StudyPlan,
        planned: Sequence[PlannedRun],
        meanwhile: Callable[[], None] = lambda: None,
        renewal: Renewal | None = None,
    ) -> list[Run]:
        """Tunes and runs what the cache lacks of `planned`, and then the repeats that the results
        call for. Returns the runs that failed."""
        plan.retry_tuning(planned, self.cache)
        if renewal:
            self._tune(plan, renewal.untuned, meanwhile)
        failed: list[Run] = []
        done: set[PlannedRun] = set()
        while True:
            waiting = [each for each in (*planned, *plan.added) if each not in done]
            if not waiting and plan.add_repeats(self.cache, despite_failures=True):
                self.display.expect_more_seeds()
                continue
            if not waiting:
                return failed
            self._tune(plan, waiting, meanwhile)
            runs = [run for each in waiting if (run := each.run)]
            if renewal:
                renewal.discard(runs)
            scheduler = self._scheduler([*runs, *(each.first_run for each in waiting)])
            scheduler.add_runs(runs)
            scheduler.complete(self.workers, meanwhile)
            failed += scheduler.failed
            done.update(waiting)

    def _tune(
        self, plan: StudyPlan, planned: Sequence[PlannedRun], meanwhile: Callable[[], None]
    ) -> None:
        searches = tunings(planned)
        scheduler = self._scheduler([*candidates(planned), *(each.first_run for each in planned)])
        while heats := plan.advance_tuning(searches, self.cache):
            waves = max(tuning.race.waves_left for tuning in searches)
            self.display.expect_heats(len(heats), later=waves * len(heats))
            scheduler.add_heats(heats)
            scheduler.complete(self.workers, meanwhile)
        by_scheme: dict[str, list[str]] = {}
        for heat in scheduler.failed_heats:
            by_scheme.setdefault(heat.runs[0].experiment.name, []).append(heat.name)
        for scheme, names in by_scheme.items():
            error = (self.cache.outcome(names[0]) or {}).get("error", "").partition("\n")[0]
            self.display.say(
                f"Note: in tuning {scheme}, {count(len(names), 'training')} failed and lost: "
                f"{error}\n  Details: {self.cache.path('failed', names[0]) / DETAILS}"
            )

    def _scheduler(self, checked: Sequence[Run]) -> Scheduler:
        """One whose workers leave room in memory for the largest of the `checked` runs."""
        if isinstance(self.workers, LocalWorkers):
            # The workers prepare the data for themselves.
            forget_data()
            self.workers.keep_to(workers_that_fit(run.id for run in checked))
        return Scheduler(self.cache, self.display, self.cores)

    def describe_failures(self, failed: Sequence[Run]) -> str:
        """What went wrong, once for each scheme and error."""
        by_error: dict[tuple[str, str], list[Run]] = {}
        for run in failed:
            error = (self.cache.outcome(run.id) or {}).get("error", "")
            by_error.setdefault((run.experiment.name, error.partition("\n")[0]), []).append(run)
        lines = []
        for (name, error), (first, *more) in by_error.items():
            where = first.experiment.where
            runs = f"{name} with {where}" if where else name
            if more:
                runs += f", and {count(len(more), 'more run')}"
            details = self.cache.path("failed", first.id) / DETAILS
            lines.append(f"Failed: {runs}: {error}\n  Details: {details}")
        return "\n".join(lines)


def _workers(
    workers: int | None, scheduler: str | None, cores: int, display: ProgressDisplay
) -> Workers:
    if workers is not None and (type(workers) is not int or workers < 1):
        raise InputError(f"found {workers!r}, expected 1 or more", place="--workers")
    if scheduler is None:
        processes = workers or cores
        return LocalWorkers(processes) if processes > 1 else Workers()
    if workers is not None:
        message = "is for this computer; a Dask cluster has the workers that you gave it"
        raise InputError(message, place="--workers")
    from netsim.study.execution.dask_workers import DaskWorkers

    return DaskWorkers(scheduler, display.say)
