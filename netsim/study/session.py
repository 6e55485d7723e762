"""One command's use of an output folder and of its workers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from netsim.errors import InputError, count
from netsim.learning.data import forget_data
from netsim.study.display import Display
from netsim.study.execute import DETAILS, Execution
from netsim.study.memory import workers_that_fit
from netsim.study.plan import Plan, Row, candidates
from netsim.study.runs import Run
from netsim.study.store import Store
from netsim.study.workers import LocalWorkers, Workers


@dataclass(frozen=True)
class Session:
    store: Store
    workers: Workers
    display: Display
    cores: int

    @classmethod
    @contextmanager
    def open(
        cls, store: Store, name: str, display: Display, workers: int | None, scheduler: str | None
    ) -> Iterator["Session"]:
        """Sessions of one `name` may share the folder; others take turns."""
        from joblib import cpu_count

        def waiting() -> None:
            display.say(f"Waiting for a command that is running another scenario in {store.folder}")

        cores = cpu_count()
        pool = _workers(workers, scheduler, cores, display)
        # The workers end first, while the folders that they write to are still there.
        with closing(pool), store.session(name, waiting), closing(pool), display:
            yield cls(store, pool, display, cores)

    def complete(
        self, plan: Plan, rows: Sequence[Row], meanwhile: Callable[[], None] = lambda: None
    ) -> list[Run]:
        """Tunes and runs what the cache lacks of `rows`. Returns the runs that failed."""

        def execute(runs: Sequence[Run]) -> list[Run]:
            if isinstance(self.workers, LocalWorkers):
                # The workers prepare the data for themselves.
                forget_data()
                self.workers.keep_to(workers_that_fit(run.trial for run in runs))
            execution = Execution(runs, self.store, self.display, self.cores)
            execution.complete(self.workers, meanwhile)
            return execution.failed

        failed = execute(candidates(rows))
        winners = plan.winners(self.store)
        return failed + execute([run for row in rows if (run := row.run(winners))])

    def account(self, failed: Sequence[Run]) -> str:
        """What went wrong, once for each scheme and error."""
        by_error: dict[tuple[str, str], list[Run]] = {}
        for run in failed:
            error = (self.store.outcome(run.id) or {}).get("error", "")
            by_error.setdefault((run.experiment.name, error.partition("\n")[0]), []).append(run)
        lines = []
        for (name, error), (first, *more) in by_error.items():
            where = first.experiment.where
            runs = name + f" with {where}" * bool(where)
            runs += f", and {count(len(more), 'more run')}" * bool(more)
            details = self.store.path("failed", first.id) / DETAILS
            lines.append(f"Failed: {runs}: {error}\n  Details: {details}")
        return "\n".join(lines)


def _workers(workers: int | None, scheduler: str | None, cores: int, display: Display) -> Workers:
    if workers is not None and (type(workers) is not int or workers < 1):
        raise InputError(f"found {workers!r}, expected 1 or more", place="--workers")
    if scheduler is None:
        return LocalWorkers(workers or cores) if (workers or cores) > 1 else Workers()
    if workers is not None:
        message = "is for this computer; a Dask cluster has the workers that you gave it"
        raise InputError(message, place="--workers")
    from netsim.study.cluster import DaskWorkers

    return DaskWorkers(scheduler, display.say)
