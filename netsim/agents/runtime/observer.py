"""Collects checkpoints, has them scored, and decides where a run ends."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from netsim.errors import SimulationError
from netsim.learning.settings import Target
from netsim.learning.training.thread_pool import ThreadPool
from netsim.trace.writer import TraceWriter

if TYPE_CHECKING:
    from netsim.learning.evaluation.judge import Judge

_DIVERGED_LOG_LOSS = 1e8


@dataclass(frozen=True)
class RunLength:
    """How long a run goes on, as far as that does not depend on time."""

    rounds: int = 1
    score_every_rounds: int = 1
    stop_at: Target | None = None
    stop_bits: float | None = None


class Observer:
    """Scores with `judge`, if there is one, and tells `report` how much of the run is done."""

    def __init__(
        self,
        judge: "Judge | None",
        length: RunLength,
        writer: TraceWriter,
        pool: ThreadPool,
        report: Callable[[float], None],
    ) -> None:
        self.judge, self.rounds, self.pool = judge, length.rounds, pool
        self._length, self._writer, self._report = length, writer, report
        self.final = float(length.rounds)
        """The progress at which the run ends."""
        self.scores: list[dict[str, float]] = []
        self.states: dict[str, Any] = {}
        """Those of the last scoring."""
        self.diverged = False
        self.offers: dict[str, Callable[[], Any]] = {}
        """The holders that no scoring waits for, and how to get each one's state."""
        self.latest: dict[str, Any] = dict(judge.start) if judge else {}
        self._handed_in: defaultdict[float, dict[str, Any]] = defaultdict(dict)
        self._unscored_bits: Counter[float] = Counter()
        self._scored_bits = 0
        self._down: set[str] = set()
        self.updates: Counter[str] = Counter()
        """How many awaited updates have been `used` and `missed`."""
        self._crossing = length.stop_at.crossing() if length.stop_at else None
        self.guess = judge.guess() if judge else {}
        """The scores of a constant answer."""
        if judge:
            self._score(judge, 0.0, judge.start)

    @property
    def finished(self) -> bool:
        return bool(self.scores) and self.scores[-1]["progress"] >= self.final

    @property
    def scored(self) -> float:
        """The progress of the latest scoring."""
        return self.scores[-1]["progress"] if self.scores else 0.0

    def count_bits(self, progress: float, bits: int) -> None:
        """Count `bits` against the budget, from the scoring at `progress` on."""
        self._unscored_bits[progress] += bits

    def wants(self, progress: float) -> bool:
        """Whether there is a scoring at `progress`."""
        skipped = progress % 1 == 0 and progress % self._length.score_every_rounds != 0
        return self.scored < progress <= self.final and (not skipped or progress == self.rounds)

    def hand_in(self, node: str, progress: float, state: Any) -> None:
        """Take `node`'s checkpoint, and score once all holders have made theirs."""
        if self.judge is None or node in self._handed_in[progress]:
            raise SimulationError(f"node {node} made a checkpoint too many in round {progress:g}")
        self._handed_in[progress][node] = state
        if self._is_whole(self.judge, progress):
            self.score_now(progress)

    def note_routes(self, reaches: Callable[[str, str], bool]) -> None:
        """Nodes or links have gone down or up, and `reaches` says who is still joined to whom."""
        if self.judge:
            hub = self.judge.problem.hub
            senders = {*self.judge.problem.nodes, *self.judge.start} - {hub}
            self.judge.cut_off = {node for node in senders if not reaches(node, hub)}

    def set_up(self, node: str, up: bool) -> list[float]:
        """No scoring waits for a holder that is down. Gives those that its going down completes."""
        judge = self.judge
        if judge is None or node == judge.problem.hub:
            return []
        if up:
            self._down.discard(node)
        else:
            self._down.add(node)
        completed = []
        for progress in sorted(self._handed_in):
            if self.wants(progress) and self._is_whole(judge, progress):
                self.score_now(progress)
                completed.append(progress)
        return completed

    def _is_whole(self, judge: "Judge", progress: float) -> bool:
        handed_in = self._handed_in[progress]
        excused = (self._down & judge.start.keys() | self.offers.keys()) - handed_in.keys()
        return len(handed_in) + len(excused) >= judge.holders

    def score_now(self, progress: float) -> None:
        """Score at `progress`, with the latest that is known of each holder that is not there."""
        assert self.judge is not None
        states = self._handed_in.pop(progress)
        if len(states) < self.judge.holders:
            states = self.latest | {node: state() for node, state in self.offers.items()} | states
        for stage in [stage for stage in self._unscored_bits if stage <= progress]:
            self._scored_bits += self._unscored_bits.pop(stage)
        if self._scored_bits > (self._length.stop_bits or math.inf):
            self.final = self.scored
        else:
            self._score(self.judge, progress, states)

    def _score(self, judge: "Judge", progress: float, states: Any) -> None:
        score = judge.score(states, self.pool.parallel_map)
        self.states = states
        self.diverged = not score.metrics["log_loss"] < _DIVERGED_LOG_LOSS
        if self.diverged:
            score.metrics, score.tables = {}, {}
        row = {"progress": progress, **score.metrics}
        if self.updates:
            row["missed_updates"] = self.updates["missed"] / self.updates.total()
        self.scores.append(row)
        for table, columns in score.tables.items():
            rows = len(columns["node"])
            stamp = {"round": [math.ceil(progress)] * rows, "progress": [progress] * rows}
            self._writer.write(table, stamp | columns)
        if self._crossing:
            self._crossing.add(row)
        if self.diverged or (self._crossing and self._crossing.is_settled):
            self.final = progress
        self._report(progress / self.rounds)
