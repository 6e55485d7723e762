"""Small result folders whose every number the tests choose."""

import json
import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from rich.console import Console

from netsim.results import load
from netsim.trace.folder import file_checksum, sealed
from netsim.trace.tables import FORMAT_VERSION, TABLES
from netsim.trace.writer import TraceWriter

CAPACITY, TOPOLOGY = "network.link.capacity", "network.topology"
MISS = (0.1, 0.5, 0.6)


def learning(
    scheme, seconds, seed=0, scores=(0.1, 0.6, 0.9), metric="accuracy", target=0.8, **more
):
    """A run whose rounds each take `seconds`, 1 Mbit and 2 J."""
    metrics = [
        {"scheme": scheme, "round": k, "progress": float(k), "time_s": k * seconds, metric: score}
        | {"payload_bits": k * 10**6, "wire_bits": k * 11 * 10**5, "energy_j": 2.0 * k}
        for k, score in enumerate(scores)
    ]
    run = {key: value for key, value in metrics[-1].items() if key not in ("round", "progress")}
    run |= {"seed": seed, "status": "ok", "metrics": metrics}
    if target is not None:
        run |= {"target_metric": metric, "target_value": target}
        sign = 1 if metric.endswith("accuracy") else -1
        if hit := next((row for row in metrics if sign * row[metric] >= sign * target), None):
            run["time_to_target_s"] = hit["time_s"]
            run["bits_to_target"], run["energy_to_target_j"] = hit["payload_bits"], hit["energy_j"]
    return run | more


def write(folder, runs, swept=None, name="study", planned=None):
    """Write and load `runs`: dicts of run columns, swept keys, settings, and rows by table."""
    swept = swept or {}
    points = pa.table({key: [run.get(key) for run in runs] for key in swept if key != "seed"})
    outcomes, files = [], {}
    for number, run in enumerate(runs):
        # Like hashes, these names do not sort in the order of the sweep.
        label, scratch = f"{(number + 1) * 2654435761 % 2**32:08x}", folder / "scratch"
        scratch.mkdir(parents=True)
        own = {k: v for k, v in run.items() if k not in points.column_names}
        tables = {key: own.pop(key) for key in list(own) if isinstance(own[key], list)}
        if "settings" in own:
            (scratch / "settings.json").write_text(json.dumps(own.pop("settings")))
        with TraceWriter(scratch, label) as writer:
            for table, rows in (tables | {"runs": [own]}).items():
                writer.write(table, pd.DataFrame(rows, dtype=object).to_dict("list"))
        row = pq.read_table(scratch / "runs.parquet")
        for key in points.column_names:
            row = row.append_column(key, points[key].slice(number, 1))
        outcomes.append(row)
        (scratch / "runs.parquet").unlink()
        files[label] = {file.stem: file_checksum(file) for file in scratch.iterdir()}
        for file in scratch.iterdir():
            (folder / file.stem).mkdir(exist_ok=True)
            shutil.move(file, folder / file.stem / f"{label}{file.suffix}")
        scratch.rmdir()
    named = ["scheme", *(key for key in swept if any(isinstance(r.get(key), str) for r in runs))]
    about = {
        "format": FORMAT_VERSION,
        "versions": {"netsim": "0.1.0"},
        "name": name,
        "swept": swept,
        "tuned": [],
        "runs": len(runs),
        "planned": planned or len(runs),
        "order": {key: list(dict.fromkeys(run.get(key) for run in runs)) for key in named},
    }
    (folder / "netsim.json").write_text(json.dumps(about))
    whole = {
        "runs": sealed(pa.concat_tables(outcomes), {"about": about, "files": files}),
        "tuning": sealed(TABLES["tuning"].empty_table(), {}),
    }
    for table, rows in whole.items():
        (folder / table).mkdir()
        pq.write_table(rows, folder / table / "all.parquet")
    return load(folder)


def message(src, dst, sent_s, delivered_s, **parts):
    """What `parts` leave of its time is transmission."""
    row = {"message": 0, "src": src, "dst": dst, "kind": "weights", "round": 1, "sent_s": sent_s}
    if delivered_s is None:
        return row
    row |= {"delivered_s": delivered_s, "slowest_link": f"{src}->{dst}"}
    return row | parts | {"transmission_s": delivered_s - sent_s - sum(parts.values())}


def stretch(node, start_s, end_s):
    return {"node": node, "kind": "train", "round": 1, "start_s": start_s, "end_s": end_s}


def timed(last_node, time_s, messages=(), compute=(), scheme="fl"):
    """A run of one round that `last_node` finished at `time_s`."""
    run = learning(scheme, time_s, scores=(0.1, 0.9))
    run["metrics"][-1]["last_node"] = last_node
    numbered = [row | {"message": number} for number, row in enumerate(messages)]
    tables = {"messages": numbered, "compute": list(compute)}
    return run | {name: rows for name, rows in tables.items() if rows}


def federated_round(scheme="fl"):
    """Node 1 computes longest, but the hub waits for node 2, whose uplink is slow."""
    messages = [
        message("hub", "1", 0, 1),
        message("hub", "2", 0, 2, queueing_s=1),
        message("1", "hub", 5, 6),
        message("2", "hub", 3, 9, propagation_s=0.5, retry_s=2),
    ]
    compute = [stretch("1", 1, 5), stretch("2", 2, 3), stretch("hub", 9, 10)]
    airtime_s = {("hub", "1"): 1.0, ("hub", "2"): 1.0, ("1", "hub"): 1.0, ("2", "hub"): 5.5}
    return timed("hub", 10, messages, compute, scheme) | {
        "links": [{"src": a, "dst": b, "airtime_s": busy} for (a, b), busy in airtime_s.items()],
        "nodes": [{"node": n, "role": "hub" if n == "hub" else "data"} for n in ("1", "2", "hub")],
    }


def seeded(scheme, seconds, **more):
    """A run per seed that reaches the target after the given time, or with None, never in 2 s."""
    return [
        learning(scheme, s / 2, seed, **more) if s else learning(scheme, 1, seed, MISS, **more)
        for seed, s in enumerate(seconds)
    ]


def crossing_study(folder, talker="talker", star="star"):
    """talker takes 3e5 / capacity on a star and twice that on a ring; thinker takes 1 s."""
    runs = []
    for capacity in (1e4, 1e5, 1e6, 1e7):
        for topology, hops in ((star, 1), ("ring", 2)):
            point = {CAPACITY: capacity, TOPOLOGY: topology}
            runs += seeded(talker, [3e5 * hops / capacity] * 2, **point)
            runs += seeded("thinker", [1, 1], **point)
    return write(folder, runs, {CAPACITY: "bit/s", TOPOLOGY: None, "seed": None})


def printed(renderable, width=80):
    console = Console(width=width, color_system=None)
    with console.capture() as capture:
        console.print(renderable)
    return capture.get()
