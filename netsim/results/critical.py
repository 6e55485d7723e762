"""The chain of computing and messages that decided when a run ended.

A node acts only at time 0, at the very instant at which a stretch of its computing ends or a
message reaches it, or when a timer fires. So the chain is found by walking back from the end of the
run, each time to whatever ended at the instant at which the later step began.
"""

from bisect import bisect_left, bisect_right
from collections import deque
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    from netsim.results.results import Results

PARTS = {
    "compute_s": "compute",
    "queueing_s": "queueing",
    "slot_wait_s": "waiting for a slot",
    "transmission_s": "transmission",
    "propagation_s": "propagation",
    "retry_s": "retries",
    "idle_s": "idle",
}
_MESSAGE_PARTS = list(PARTS)[1:-1]


def critical_path(results: "Results", run: pd.Series) -> pd.DataFrame:
    """The steps of the run's critical path in order of time, each split into `PARTS`.

    A step's `place` is the node that computed, a message's slowest link, or a node's timer.
    """
    name = [run["run"]]
    compute = results.read("compute", name, ["node", "start_s", "end_s", "kind", "round"])
    messages = results.read("messages", name, ["src", "dst", "sent_s", "delivered_s"])
    last = results.read("metrics", name, ["last_node"])["last_node"]
    last_node, scripted = last[-1].as_py() if len(last) else None, run["kind"] == "traffic"
    steps, waits = _Events(compute, messages).walk_back(last_node, run["time_s"], scripted)

    rows = steps[steps >= len(compute)] - len(compute)
    sent = messages.take(rows).rename_columns(["src", "dst", "start_s", "end_s"])
    details = ["kind", "round", *_MESSAGE_PARTS, "slowest_link"]
    details_of = results.read("messages", name, details).take(rows)
    for column in details[:-1]:
        sent = sent.append_column(column, details_of[column])
    sent = sent.append_column("place", _prefixed("link", details_of["slowest_link"]))
    computed = _at_nodes(compute.take(steps[steps < len(compute)]), "node", "compute_s")
    idle = _at_nodes(pa.Table.from_pylist(waits, compute.schema), "timer at", "idle_s")

    path = pa.concat_tables([computed, sent, idle], promote_options="default").sort_by("start_s")
    columns = {
        key: path[key] for key in ("start_s", "end_s", "place", "kind", "round", "src", "dst")
    }
    return pa.table(columns | {part: path[part].fill_null(0.0) for part in PARTS}).to_pandas()


def _at_nodes(spans: pa.Table, word: str, part: str) -> pa.Table:
    node, length = spans["node"], pc.subtract(spans["end_s"], spans["start_s"])
    more = {"src": node, "dst": node, "place": _prefixed(word, node), part: length}
    return pa.table(dict(zip(spans.column_names, spans.columns, strict=True)) | more)


def _prefixed(word: str, names: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(word, names, " ")


def _wait(node: str, start_s: float, end_s: float) -> dict[str, Any]:
    return {"node": node, "start_s": start_s, "end_s": end_s, "kind": "idle"}


class _Events:
    """Stretches of computing, then messages: each leads from (origin, start) to (node, end)."""

    def __init__(self, compute: pa.Table, messages: pa.Table) -> None:
        def both(of_compute: str, of_messages: str) -> pa.ChunkedArray:
            chunks = compute[of_compute].chunks + messages[of_messages].chunks
            return pa.chunked_array(chunks, compute[of_compute].type)

        origin, node = both("node", "src"), both("node", "dst")
        names = pc.unique(pa.concat_arrays([pc.unique(origin), pc.unique(node)]))
        self.names: list[str] = names.to_pylist()
        self.origin, self.node = (pc.index_in(c, names).to_numpy() for c in (origin, node))
        self.start = both("start_s", "sent_s").to_numpy()
        self.end = np.nan_to_num(both("end_s", "delivered_s").to_numpy(), nan=np.inf)
        self.stretches = len(compute)

        # The walk is a Python loop, and memoryviews give it plain numbers far faster than arrays.
        order = np.lexsort((self.end, self.node))
        self._order, self._ends = order.data, self.end[order].data
        self._origins, self._starts = self.origin[order].data, self.start[order].data
        self._first = np.searchsorted(self.node[order], range(len(names) + 1)).tolist()
        self._acts: dict[int, np.ndarray] = {}

    def walk_back(
        self, last: str | None, now: float, scripted: bool
    ) -> tuple[np.ndarray, list[dict[str, Any]]]:
        """The events on the path that ends at `last` at `now`, and the idle gaps between them.

        `scripted` messages are sent at set times, whatever happens to arrive at that instant.
        """
        if last is None and len(self.end):
            ended = np.flatnonzero(self.end == now)
            last = self.names[
                self.node[ended[0]] if len(ended) else self.origin[self.start.argmax()]
            ]
        if last not in self.names:
            return np.array([], int), [_wait(last or "", 0.0, now)] * bool(now > 0)
        steps: list[int] = []
        node, waits = self.names.index(last), []
        while now > 0:
            cause, node = (None, node) if scripted and steps else self._cause(node, now)
            if cause is None:
                since = 0.0 if scripted else self._timer_set(node, now)
                waits.append(_wait(self.names[node], since, now))
                now = since
            else:
                steps.append(self._order[cause])
                node, now = self._origins[cause], self._starts[cause]
        return np.array(steps, int), waits

    def _cause(self, node: int, now: float) -> tuple[int | None, int]:
        """What took time and ended at `node` at `now`, looking through hops that took none."""
        queue, seen = deque([node]), {node}
        while queue:
            node = queue.popleft()
            stop = self._first[node + 1]
            first = bisect_left(self._ends, now, self._first[node], stop)
            for event in range(first, bisect_right(self._ends, now, first, stop)):
                if self._starts[event] < now:
                    return event, node
                if (origin := self._origins[event]) not in seen:
                    seen.add(origin)
                    queue.append(origin)
        return None, node

    def _timer_set(self, node: int, now: float) -> float:
        """When `node` last finished computing, or answered a message, before `now`.

        A message that merely arrived while the timer ran did not hold anything up.
        """
        if node not in self._acts:
            own = np.flatnonzero(self.origin == node)
            computed = self.end[own[own < self.stretches]]
            answered = np.intersect1d(self.start[own], self.end[self.node == node])
            self._acts[node] = np.unique(np.concatenate([[0.0], computed, answered]))
        acts = self._acts[node]
        return float(acts[np.searchsorted(acts, now) - 1])
