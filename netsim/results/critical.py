"""The chain of computing and messages that decided when a run ended, or a query was answered.

A node acts only at time 0, at the very instant at which a stretch of its computing ends or a
message reaches it, or when a timer fires. So the chain is found by walking back from its end, each
time to whatever ended at the instant at which the later step began.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from netsim.results import bursts
from netsim.results.reading.events import Events, Walk
from netsim.results.reading.files import RunFiles, empty
from netsim.results.reading.traces import Traces
from netsim.trace.tables import TABLES

PARTS = {
    "compute_s": "compute",
    "queueing_s": "queueing behind others",
    "slot_wait_s": "waiting for a slot",
    "transmission_s": "sending",
    "propagation_s": "propagation",
    "retry_s": "retries",
    "window_s": "waiting for TCP's window",
    "idle_s": "idle",
}
_MESSAGE_PARTS = list(PARTS)[1:-1]
_LABELS = ["start_s", "end_s", "place", "kind", "round", "src", "dst"]

RunRow: TypeAlias = Mapping[str, Any] | pd.Series


def critical_path(results: Traces, run: RunRow) -> pd.DataFrame:
    """The steps of the run's critical path in order of time, each split into `PARTS`.

    A step's `place` is the node that computed, a message's slowest link, or a node's timer.
    """
    steps = training_steps(results, Events(results.files, run["run"]), run["time_s"])
    return steps.drop_columns("flops").sort_by("start_s").to_pandas()


def training_steps(results: Traces, events: Events, until_s: float) -> pa.Table:
    """The rows of `critical_path` up to a time, in no order, and each one's `flops`.

    The path is the one that leads to the first scoring from then on.
    """
    metrics = results.read("metrics", [events.run], ["time_s", "last_node"])
    holders = dict(zip(*metrics.to_pydict().values(), strict=True))
    end_s = min((time_s for time_s in holders if time_s >= until_s), default=until_s)
    holder = holders.get(end_s)  # a run that only loads the network has none
    walk = events.walk_back(holder or events.active_at(end_s), end_s, scripted=holder is None)
    steps = _steps(results.files, events, walk)
    if end_s == until_s:
        return steps
    steps = steps.filter(pc.field("start_s") < until_s)
    start_s, stop_s = steps["start_s"].to_numpy(), steps["end_s"].to_numpy()
    shares = np.minimum((until_s - start_s) / (stop_s - start_s), 1)
    return _split(_columns(steps), shares)


def query_steps(results: Traces, events: Events) -> pa.Table:
    """The steps on the way to every answer, each split into its parts of the mean latency."""
    name = [events.run]
    nodes = results.read("nodes", name, ["node", "role"])
    hub = nodes["node"][pc.index(nodes["role"], "hub").as_py()].as_py()
    answered = results.read("queries", name, ["issued_s", "latency_s"]).drop_null()
    walk = Walk()
    for issued_s, latency_s in zip(*answered.to_pydict().values(), strict=True):
        walk += events.walk_back(hub, events.nearest_end_s(issued_s + latency_s), issued_s)
    return _steps(results.files, events, walk, 1 / max(len(answered), 1))


def _steps(files: RunFiles, events: Events, walk: Walk, weight: float = 1) -> pa.Table:
    taken, shares = np.array(walk.events, int), weight * np.array(walk.shares, float)
    computed = taken < events.compute_rows

    def details(table: str, rows: np.ndarray, *columns: str) -> dict[str, Any]:
        wanted = ["kind", "round", *columns]
        return _columns(_take(files, events.prefix + table, events.run, wanted, rows))

    computing = details("compute", taken[computed], "node", "start_s", "end_s", "flops")
    columns = ("src", "dst", "sent_s", "delivered_s", "slowest_link", *_MESSAGE_PARTS)
    rows = taken[~computed] - events.compute_rows
    sent = details("messages", rows, *columns)
    if any(pc.max(sent[part]).as_py() for part in ("queueing_s", "window_s")):
        sent |= _in_bursts(files, events, rows, sent["src"].unique())
    sent |= {"start_s": sent["sent_s"], "end_s": sent["delivered_s"]}
    sent["place"] = _prefixed("link", sent["slowest_link"])
    waits = _columns(pa.Table.from_pylist(walk.waits, TABLES["compute"]))
    return pa.concat_tables(
        [
            _split(_at_nodes(computing, "node", "compute_s"), shares[computed]),
            _split(sent, shares[~computed]),
            _split(_at_nodes(waits, "timer at", "idle_s"), np.full(len(walk.waits), weight, float)),
        ]
    )


def _in_bursts(
    files: RunFiles, events: Events, rows: np.ndarray, senders: pa.Array
) -> dict[str, Any]:
    """The parts of some rows of `messages`, seen beside the rest that their `senders` sent."""
    name = events.prefix + "messages"
    kept, numbers, first = [empty(name, tuple(bursts.COLUMNS))], [], 0
    for chunk in files.chunks(name, events.run, bursts.COLUMNS):
        wanted = pc.and_(pc.is_in(chunk["src"], senders), chunk["delivered_s"].is_valid())
        kept.append(chunk.filter(wanted))
        numbers.append(first + np.flatnonzero(wanted))
        first += len(chunk)
    messages = pa.concat_tables(kept, promote_options="default")
    return bursts.with_own_sending(messages, np.searchsorted(np.concatenate(numbers), rows))


def _columns(table: pa.Table) -> dict[str, Any]:
    return dict(zip(table.column_names, table.columns, strict=True))


def _take(
    files: RunFiles, name: str, run: str, columns: Sequence[str], rows: np.ndarray
) -> pa.Table:
    """Some rows of a table that may be too long to hold."""
    wanted, places = np.unique(rows, return_inverse=True)
    found, first = [empty(name, tuple(columns))], 0
    text = [field.name for field in found[0].schema if field.type == pa.string()]
    for chunk in files.chunks(name, run, columns, coded=text) if len(rows) else ():
        low, high = np.searchsorted(wanted, [first, first + len(chunk)])
        schema = empty(name, tuple(chunk.column_names)).schema
        found.append(chunk.take(wanted[low:high] - first).cast(schema))
        first += len(chunk)
    # An earlier release's trace lacks the columns that were added since.
    return pa.concat_tables(found, promote_options="default").take(places)


def _at_nodes(spans: dict[str, Any], word: str, part: str) -> dict[str, Any]:
    node, length_s = spans["node"], pc.subtract(spans["end_s"], spans["start_s"])
    return spans | {"src": node, "dst": node, "place": _prefixed(word, node), part: length_s}


def _split(steps: dict[str, Any], shares: np.ndarray) -> pa.Table:
    parts = {
        part: shares * np.nan_to_num(steps[part].to_numpy()) if part in steps else 0.0 * shares
        for part in (*PARTS, "flops")
    }
    return pa.table({label: steps[label] for label in _LABELS} | parts)


def _prefixed(word: str, names: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(word, names, " ")
