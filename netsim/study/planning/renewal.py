"""`--force`: takes out of the cache whatever a command's runs could be made from."""

from collections.abc import Iterable, Sequence

from netsim.study.cache import Cache
from netsim.study.planning.plan import PlannedRun, StudyPlan
from netsim.study.planning.run import Run


class Renewal:
    """Making one discards all that `planned` has led to so far. A new tuning may lead to other
    runs, so each must also be passed to `discard` before it is made."""

    def __init__(self, plan: StudyPlan, planned: Sequence[PlannedRun], cache: Cache) -> None:
        self._plan, self._cache = plan, cache
        self._gone: set[str] = set()
        cache.is_ignored = False
        plan.catch_up(cache)
        schemes = {each.first_run.experiment.name for each in planned if each.tuning}
        self.untuned = [each for each in plan.planned if each.first_run.experiment.name in schemes]
        """All runs whose tuning it discards, also those of other shards."""
        heats = plan.heats(cache).names("heats", schemes)
        self.discard((each.run or each.first_run for each in (*planned, *plan.added)), heats)
        plan.restart()

    def discard(self, runs: Iterable[Run], heats: Iterable[str] = ()) -> None:
        """Discards `runs` and their trainings, unless it has done so before."""
        names = {name for run in runs for name in (run.id, run.training_id) if name}
        if fresh := {*names, *heats} - self._gone:
            # Another shard's replays may already be of a training that it has made anew.
            spared = {(each.run or each.first_run).id for each in self._plan.planned}
            self._cache.discard(fresh, spared)
            self._gone |= fresh
