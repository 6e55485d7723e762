"""Small result folders whose every number the tests choose."""

import json
import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from netsim.results import load
from netsim.trace.tables import FORMAT_VERSION
from netsim.trace.writer import TraceWriter

CAPACITY, TOPOLOGY = "network.link.capacity", "network.topology"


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


def write(folder, runs, swept=None, name="study"):
    """Write and load `runs`: dicts of run columns, swept keys, and lists of rows by table."""
    swept = swept or {}
    points = pa.table({key: [run.get(key) for run in runs] for key in swept if key != "seed"})
    for number, run in enumerate(runs):
        # Like hashes, these names do not sort in the order of the sweep.
        label, scratch = f"{(number + 1) * 2654435761 % 2**32:08x}", folder / "scratch"
        scratch.mkdir(parents=True)
        own = {k: v for k, v in run.items() if k not in points.column_names}
        tables = {key: own.pop(key) for key in list(own) if isinstance(own[key], list)}
        with TraceWriter(scratch, label) as writer:
            for table, rows in (tables | {"runs": [own]}).items():
                writer.write(table, pd.DataFrame(rows, dtype=object).to_dict("list"))
        row = pq.read_table(scratch / "runs.parquet")
        for key in points.column_names:
            row = row.append_column(key, points[key].slice(number, 1))
        pq.write_table(row, scratch / "runs.parquet")
        for file in scratch.iterdir():
            (folder / file.stem).mkdir(exist_ok=True)
            shutil.move(file, folder / file.stem / f"{label}.parquet")
        scratch.rmdir()
    named = ["scheme", *(key for key in swept if any(isinstance(r.get(key), str) for r in runs))]
    about = {
        "format": FORMAT_VERSION,
        "versions": {"netsim": "0.1.0"},
        "name": name,
        "swept": swept,
        "tuned": [],
        "order": {key: list(dict.fromkeys(run.get(key) for run in runs)) for key in named},
    }
    (folder / "netsim.json").write_text(json.dumps(about))
    return load(folder)
