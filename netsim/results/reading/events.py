"""A run's computing and messages as one index by time, to walk back through."""

import math
from bisect import bisect_left, bisect_right
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa

from netsim.results.reading.files import RunFiles

_COLUMNS = {
    "compute": ("node", "node", "start_s", "end_s"),
    "messages": ("src", "dst", "sent_s", "delivered_s"),
}


@dataclass
class Walk:
    """The events on a critical path, from the last to the first."""

    events: list[int] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    """How much of each event lies on the walk, which may begin in the middle of one."""
    waits: list[dict[str, Any]] = field(default_factory=list)
    """The idle gaps between the events."""

    def __iadd__(self, other: Self) -> Self:
        self.events += other.events
        self.shares += other.shares
        self.waits += other.waits
        return self


class Events:
    """Each event leads from (origin, start) to (node, end). They are kept in order of their ends.

    An event's number is its row of `compute`, or `compute_rows` more than its row of `messages`.
    """

    def __init__(self, files: RunFiles, run: str, prefix: str = "") -> None:
        self.run, self.prefix = run, prefix
        self._codes: dict[str, int] = {}
        compute, messages = (self._read(files, table, run) for table in _COLUMNS)
        self.compute_rows = sum(map(len, compute[0]))
        # Column by column from the last, so that only one is ever held twice.
        columns = (np.concatenate(compute.pop() + messages.pop()) for _ in range(4))
        self._end = next(columns)
        self._end[np.isnan(self._end)] = np.inf
        # Rows are written nearly in this order, which a stable sort is quick to finish.
        self._numbers = np.argsort(self._end, kind="stable")
        self._end = self._end[self._numbers]
        self._start, self._node, self._origin = (column[self._numbers] for column in columns)
        self._names = list(self._codes)
        self._action_times_s: dict[int, np.ndarray] = {}

    def _read(self, files: RunFiles, table: str, run: str) -> list[list[np.ndarray]]:
        origin, node, *times = columns = _COLUMNS[table]
        parts: list[list[np.ndarray]] = [[np.empty(0, kind)] for kind in ("i4", "i4", "f8", "f8")]
        wanted = list(dict.fromkeys(columns))
        for chunk in files.chunks(self.prefix + table, run, wanted, coded=[origin, node]):
            values = [self._coded(chunk[origin]), self._coded(chunk[node])]
            for part, column in zip(parts, values + [chunk[t] for t in times], strict=True):
                part.append(np.array(column))
        return parts

    def _coded(self, column: pa.ChunkedArray) -> np.ndarray:
        names = column.combine_chunks()
        codes = [self._codes.setdefault(n, len(self._codes)) for n in names.dictionary.to_pylist()]
        return np.array(codes, np.int32)[names.indices.to_numpy()]

    def active_at(self, time_s: float) -> str:
        """A node at which something ended then; else the one that was last to begin anything."""
        if not len(self._end):
            return ""
        ended = self._node[self._ending(time_s, time_s)]
        return self._names[ended[0] if len(ended) else self._origin[self._start.argmax()]]

    def busy_s(self) -> dict[str, float]:
        """How long each node computed."""
        jobs = self._numbers < self.compute_rows
        lengths_s = (self._end - self._start)[jobs]
        return dict(zip(self._names, np.bincount(self._node[jobs], lengths_s), strict=False))

    def nearest_end_s(self, time_s: float) -> float:
        """The exact instant that a rounded sum stands for, if something ended then."""
        slack_s = 2 * math.ulp(time_s)
        ended = self._end[self._ending(time_s - slack_s, time_s + slack_s)]
        return float(ended[-1]) if len(ended) else time_s

    def walk_back(
        self, last: str, now_s: float, issued_s: float | None = None, scripted: bool = False
    ) -> Walk:
        """The path that ends at `last` at `now_s`, back to time 0 or to a query's issue.

        `scripted` messages are sent at set times, whatever happens to arrive at that instant.
        """
        walk, first_s, name = Walk(), issued_s or 0.0, last
        while now_s > first_s:
            node = self._codes.get(name, -1)
            cause, node = (None, node) if scripted and walk.events else self._cause(node, now_s)
            if cause is None:
                from_the_start = scripted or issued_s is not None
                start_s = first_s if from_the_start else self._timer_set_s(node, now_s)
                name = self._names[node] if node >= 0 else name
                walk.waits.append(
                    {"node": name, "kind": "idle", "start_s": start_s, "end_s": now_s}
                )
            else:
                start_s, name = self._start.item(cause), self._names[self._origin.item(cause)]
                walk.events.append(self._numbers.item(cause))
                walk.shares.append((now_s - max(start_s, first_s)) / (now_s - start_s))
            now_s = start_s
        return walk

    def _ending(self, first_s: float, last_s: float) -> slice:
        """The events that end between two times."""
        # The walk is a Python loop, and a memoryview gives it numbers far faster than an array.
        low = bisect_left(self._end.data, first_s)
        return slice(low, bisect_right(self._end.data, last_s, low))

    def _cause(self, node: int, now_s: float) -> tuple[int | None, int]:
        """What took time and ended at `node` at `now_s`, looking through hops that took none."""
        instant = self._ending(now_s, now_s)
        nodes = self._node[instant]
        queue, seen = deque([node]), {node}
        while queue:
            node = queue.popleft()
            for place in (nodes == node).nonzero()[0].tolist():
                if self._start.item(event := instant.start + place) < now_s:
                    return event, node
                if (origin := self._origin.item(event)) not in seen:
                    seen.add(origin)
                    queue.append(origin)
        return None, node

    def _timer_set_s(self, node: int, now_s: float) -> float:
        """When `node` last finished computing, or answered a message, before `now_s`.

        A message that merely arrived while the timer ran did not hold anything up.
        """
        if node not in self._action_times_s:
            own = np.flatnonzero(self._origin == node)
            computed = self._end[own[self._numbers[own] < self.compute_rows]]
            answered = np.intersect1d(self._start[own], self._end[self._node == node])
            self._action_times_s[node] = np.unique(np.concatenate([[0.0], computed, answered]))
        times_s = self._action_times_s[node]
        return float(times_s[np.searchsorted(times_s, now_s) - 1])
