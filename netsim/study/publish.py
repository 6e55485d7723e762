"""Makes the visible part of the output folder show one scenario's runs, and no others.

Files there are further names for files of the cache, so showing and hiding a run moves no data.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from netsim.errors import InputError
from netsim.settings import fingerprint
from netsim.study.execute import SCENARIO
from netsim.study.jobs import versions
from netsim.study.plan import Plan, labels
from netsim.study.runs import Run
from netsim.study.store import Store, link
from netsim.study.trial import WEIGHTS
from netsim.study.tuning import Tuning
from netsim.trace.tables import FORMAT_VERSION, TABLES

ABOUT = "netsim.json"

_WHOLE = "all.parquet"
_OURS = re.compile(r"[0-9a-f]{16}\.(parquet|safetensors|json)")
_FOLDERS = {f"{table}.parquet": table for table in TABLES} | {
    WEIGHTS: "weights",
    SCENARIO: "settings",
}


def refuse_foreign_files(store: Store) -> None:
    """Raises InputError if running here would overwrite a file of the user's, or mix it in."""
    folder, about = store.folder, store.folder / ABOUT
    for path in (folder, *folder.parents, store.root, *map(folder.joinpath, _FOLDERS.values())):
        if (path.exists() or path.is_symlink()) and not path.is_dir():
            raise _in_the_way(path, "is not a folder")
    if about.exists() and not _read_about(folder):
        raise _in_the_way(about, "was not written by netsim")
    used = store.root.exists() or about.exists()
    for name in _FOLDERS.values():
        for file in (folder / name).glob("[!._]*"):
            if used and _is_ours(file):
                continue
            if name in TABLES:
                raise _in_the_way(file, "is not netsim's, and would be read as part of a table")
            if _is_ours(file):
                raise _in_the_way(file, "was not written by netsim")


def _in_the_way(path: Path, why: str) -> InputError:
    return InputError(f"{why}; move it, or choose another output folder", place=str(path))


def _read_about(folder: Path) -> dict[str, Any]:
    """The folder's netsim.json; nothing if it is absent, or someone else's."""
    try:
        about = json.loads((folder / ABOUT).read_bytes())
    except (OSError, ValueError):
        return {}
    return about if isinstance(about, dict) and about.keys() >= {"format", "swept"} else {}


def _is_ours(file: Path) -> bool:
    return bool(_OURS.fullmatch(file.name)) or (file.name == _WHOLE and file.parent.name in TABLES)


def publish(plan: Plan, store: Store) -> int:
    """Shows the plan's runs that the cache holds, whichever command ran them. Returns how many."""
    with store.lock:
        winners = plan.winners(store)
        rows, files = _gather(plan, store, winners)
        tried = [row for tuning in winners for row in _candidates(tuning, winners[tuning], store)]
        keys = dict.fromkeys(plan.swept) | {key: None for row in tried for key in row["labels"]}
        whole = {"runs": _table("runs", rows, keys), "tuning": _table("tuning", tried, keys)}
        for name in TABLES:
            if not files[name]:
                files[name][_WHOLE] = store.scratch()
                pq.write_table(whole.get(name, TABLES[name].empty_table()), files[name][_WHOLE])
        about = store.scratch()
        about.write_text(json.dumps(_about(plan, keys, rows), indent=2) + "\n", "utf-8")
        # `runs` goes first and comes last, so that it never stands beside another scenario's rows.
        if _read_about(store.folder).get("scenario") != plan.id:
            (store.folder / "runs" / _WHOLE).unlink(missing_ok=True)
        about.replace(store.folder / ABOUT)
        for name in sorted(files, key=lambda name: name == "runs"):
            _mirror(files[name], store.folder / name, store)
    return len(rows)


def _gather(
    plan: Plan, store: Store, winners: dict[Tuning, int]
) -> tuple[list[dict[str, Any]], dict[str, dict[str, Path]]]:
    """The rows of `runs`, and for each visible folder its files' names and sources."""
    settled = [(row, run) for row in plan.rows if (run := row.run(winners))]
    uses = Counter(run.id for _, run in settled)
    rows = []
    files: dict[str, dict[str, Path]] = {folder: {} for folder in _FOLDERS.values()}
    for row, run in settled:
        if not (outcome := store.outcome(run.id)):
            continue
        values, shelf = labels(run.experiment), "runs" if store.finished(run.id) else "failed"
        name = run.id if uses[run.id] == 1 else fingerprint(run.id, values)
        source = name if shelf == "runs" else run.id
        if not store.entry(shelf, source):
            _copy_run(run, name, store)
        for file in _FOLDERS.keys() & (store.entry(shelf, source) or {}).get("files", {}).keys():
            visible = f"{name}.{file.rpartition('.')[2]}"
            files[_FOLDERS[file]][visible] = store.path(shelf, source) / file
        own = {"run": name, "seed": run.trial.scenario.seed, "labels": values}
        rows.append(outcome | own | {"tuning": row.tuning and row.tuning.id})
    return rows, files


def _copy_run(run: Run, name: str, store: Store) -> None:
    """Sweep points that make no difference to a scheme share a run, but each has its own `run`."""
    folder, original = store.new_folder(), store.path("runs", run.id)
    for file in original.glob("*.parquet"):
        with pq.ParquetFile(file) as source:
            schema = source.schema_arrow
            with pq.ParquetWriter(folder / file.name, schema) as copy:
                for batch in source.iter_batches():
                    copy.write(batch.set_column(0, schema.field(0), pa.repeat(name, len(batch))))
    if (original / WEIGHTS).exists():
        link(original / WEIGHTS, folder / WEIGHTS)
    link(original / SCENARIO, folder / SCENARIO)
    store.commit(folder, "runs", name, {})


def _candidates(tuning: Tuning, winner: int, store: Store) -> Iterator[dict[str, Any]]:
    outcomes = [store.outcome(run.id) or {} for run in tuning.candidates]
    metric = tuning.metric(outcomes)
    for position, (run, outcome) in enumerate(zip(tuning.candidates, outcomes, strict=True)):
        judged = {"metric": metric, "score": outcome.get(metric), "chosen": position == winner}
        own = {"run": run.id, "tuning": tuning.id, "labels": labels(run.experiment)}
        yield outcome | judged | own


def _table(name: str, rows: Sequence[Mapping[str, Any]], keys: Mapping[str, None]) -> pa.Table:
    schema = TABLES[name]
    arrays = [pa.array([row.get(f.name) for row in rows], f.type, from_pandas=True) for f in schema]
    table = pa.Table.from_arrays(arrays, schema=schema)
    for key in keys:
        if key != "seed":
            table = table.append_column(key, _column([row["labels"].get(key) for row in rows]))
    return table


def _column(values: list[Any]) -> pa.Array:
    types = {type(value) for value in values} - {type(None)}
    if types == {bool} or (types and types <= {int, float}):
        try:
            return pa.array(values)
        except (OverflowError, pa.ArrowInvalid):
            pass
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _mirror(sources: Mapping[str, Path], folder: Path, store: Store) -> None:
    if sources:
        folder.mkdir(exist_ok=True)
    present = {file.name: file for file in folder.glob("*") if _is_ours(file)}
    for name, file in present.items():
        if name not in sources:
            file.unlink()
    for name, source in sources.items():
        if name not in present or _stamp(present[name]) != _stamp(source):
            link(source, fresh := store.scratch())
            fresh.replace(folder / name)


def _stamp(file: Path) -> tuple[int, int]:
    stat = file.stat()
    return stat.st_size, stat.st_mtime_ns


def _about(
    plan: Plan, keys: Mapping[str, None], rows: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    return {
        "format": FORMAT_VERSION,
        "name": plan.name,
        "scenario": plan.id,
        "runs": len(rows),
        "planned": len(plan.rows),
        "swept": plan.swept,
        "tuned": [key for key in keys if key not in plan.swept],
        "order": {column: list(names) for column, names in plan.order.items()},
        "versions": _versions(rows),
    }


def _versions(rows: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """Those of the libraries that made the runs; several for one, if the runs differ."""
    used = [row["versions"] for row in rows if "versions" in row] or [versions()]
    return {name: ", ".join(sorted({each[name] for each in used})) for name in used[0]}
