"""Where a run's simulated time went, and which keys of the scenario would shorten it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.jupyter import JupyterMixin
from rich.table import Column, Table
from rich.text import Text

from netsim.errors import InputError, suggest
from netsim.results.critical import PARTS, query_steps, training_steps
from netsim.results.equals import Places
from netsim.results.reading.events import Events
from netsim.results.reading.quantities import describe
from netsim.results.reading.settings import settings_of
from netsim.results.reading.sweep_points import split
from netsim.results.remedies import COLUMNS, remedies
from netsim.results.results import Results
from netsim.trace.tables import INFERENCE
from netsim.units import readable

_PHASES = {"training": "", "inference": INFERENCE}
_LINKS = ["src", "dst", "medium", "capacity_bps", "latency_s", "airtime_s", "snr_db"]
_LEAST_SHARE, _LEAST_SHARE_IN_OVERVIEW = 0.01, 0.2
_MOST_KEYS, _BAR_WIDTH = 3, 30


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(JupyterMixin):
    """The critical paths of some runs, added up. Print it with rich."""

    results: Results
    phase: str
    parts: pd.DataFrame
    """A row per run: `time_s`, the parts that add up to it, the `bottleneck` and its share.

    In inference, `time_s` is the mean latency of the `answered` share of the queries.
    """
    places: pd.DataFrame
    """A row per run and node or link on its path, the longest first: `time_s` and its parts."""
    remedies: pd.DataFrame
    """A row per run and `cause`, the longest first: `where` it lies, its `time_s` and `share`,
    and the scenario `keys` that would shorten it."""
    to_target: bool = False
    """Whether the runs that reached their target were followed only that far."""

    def __rich__(self) -> RenderableType:
        return self._detail() if len(self.parts) == 1 else self._overview()

    def _detail(self) -> RenderableType:
        run = self.parts.iloc[0]
        total = run["time_s"]
        took = readable(total, "s")
        if self.to_target:
            took += ", and the target not reached" if self._missed(run["run"]) else " to the target"
        if self.phase == "inference":
            took = f"{run['answered']:.1%} of the queries answered, in {took} on average"
            took = took if run["answered"] else "no query answered"
        title = Text(f"{self.results.title(run)}: {took} (run {run['run']})", style="bold")
        if self.remedies.empty:
            return title
        rows = self.remedies[self.remedies["share"] >= _LEAST_SHARE].to_dict("records")
        causes = _Causes(["cause", "time", "share", "where", "change"], [])
        for row in rows:
            numbers = readable(row["time_s"], "s"), f"{row['share']:.0%}"
            causes.rows.append([row["cause"], *numbers, row["where"], keys_text(row["keys"])])
        parts = _table(["critical path", "time", "share", ""])
        for name, label in PARTS.items():
            if run[name] >= 0.0005 * total:
                bar = "█" * round(_BAR_WIDTH * run[name] / total)
                parts.add_row(label, readable(run[name], "s"), f"{run[name] / total:.1%}", bar)
        return Group(title, Text(_advice(self.remedies.iloc[0])), "", causes, "", parts)

    def _overview(self) -> RenderableType:
        is_inference = self.phase == "inference"
        totals = ["answered", "latency"] if is_inference else ["time"]
        leading = self.remedies[
            (self.remedies["share"] >= _LEAST_SHARE_IN_OVERVIEW)
            | ~self.remedies["run"].duplicated()
        ]
        causes: dict[str, list[list[str]]] = {}
        for row in leading.to_dict("records"):
            cells = [row["cause"], f"{row['share']:.0%}", row["where"], keys_text(row["keys"], 1)]
            causes.setdefault(row["run"], []).append(cells)
        blocks: list[RenderableType] = []
        for point, runs in split(self.parts, list(self.results.keys)):
            table = _Causes(["run", "scheme", *totals, "cause", "share", "where", "change"], [])
            for run in runs.to_dict("records"):
                answered = [f"{run['answered']:.1%}"] if is_inference else []
                name = ", ".join(filter(None, [run["scheme"], self.results.configuration(run)]))
                name += " (not reached)" if self._missed(run["run"]) else ""
                start = [run["run"][:8], name, *answered, readable(run["time_s"], "s")]
                for cells in causes.get(run["run"], [[""] * 4]):
                    table.rows.append([*start, *cells])
                    start = [""] * len(start)
            heading = describe(point, self.results.keys)
            if heading:
                blocks.append(Text(heading, style="bold"))
            blocks += [table, ""]
        whole = "the answered queries' mean latency" if is_inference else "the critical path"
        whole += " to the target" if self.to_target else ""
        note = f"Shares of {whole} at the first seed. Name a run for details."
        return Group(*blocks, Text(note, style="dim"))

    def _missed(self, run: str) -> bool:
        runs = self.results.runs
        return self.to_target and runs["time_to_target_s"][runs["run"] == run].isna().all()


def explain(
    results: Results, run: str | None = None, phase: str = "training", to_target: bool = False
) -> Explanation:
    """Explain the run whose hash starts with `run`, or a scheme's runs, or all schemes'.

    Where several seeds match, the first stands for them. The `phase` is "training" or "inference".
    With `to_target`, a training that reached its target is followed only that far.
    """
    if phase not in _PHASES:
        raise InputError(f"{phase!r} is not a phase; {suggest(phase, _PHASES)}")
    runs = results.find(run)
    parts = runs[["run", "scheme", *results.seeds, *results.swept, "time_s"]].set_index("run")
    if phase == "inference":
        parts = parts[runs["on_time"].notna().to_numpy()]
        if parts.empty:
            raise InputError("these runs have no inference phase")
        queries = results.read("queries", parts.index, ["run", "latency_s"]).to_pandas()
        latency_s = queries.groupby("run")["latency_s"]
        parts["time_s"], parts["answered"] = latency_s.mean(), latency_s.count() / latency_s.size()
    elif to_target:
        parts["time_s"] = runs["time_to_target_s"].astype(float).fillna(runs["time_s"]).to_numpy()

    sums, causes, bottlenecks = [], [], {}
    for name, time_s in parts["time_s"].items():
        events = Events(results.files, name, _PHASES[phase])
        if phase == "inference":
            steps = query_steps(results, events)
        else:
            steps = training_steps(results, events, time_s)
        by_place, network = _by_place(steps), _places(results, events)
        sums += [{"run": name} | row for row in by_place]
        found = remedies(steps, by_place, network, settings_of(results, name), phase)
        causes += [{"run": name, "share": row["time_s"] / time_s} | row for row in found]
        if by_place:
            equals = network.equals(by_place[0]["place"])
            held_s = sum(row["time_s"] for row in by_place if row["place"] in equals)
            bottlenecks[name] = network.name(equals), held_s / time_s

    places = pd.DataFrame(sums, columns=["run", "place", "time_s", *PARTS])
    places = places.astype(dict.fromkeys(["time_s", *PARTS], float))
    places = places.sort_values("time_s", ascending=False, kind="stable", ignore_index=True)
    totals = places.groupby("run")[list(PARTS)].sum().reindex(parts.index, fill_value=0.0)
    worst = pd.DataFrame.from_dict(bottlenecks, "index", columns=["bottleneck", "bottleneck_share"])
    parts = parts.join([totals, worst]).rename_axis("run").reset_index()
    frame = pd.DataFrame(causes, columns=["run", *COLUMNS, "share"])
    to_target = to_target and phase == "training" and results.has_target
    return Explanation(results, phase, parts, places, frame, to_target)


def keys_text(keys: Sequence[str], most: int = _MOST_KEYS) -> str:
    """The first few of a remedy's keys."""
    more = f" (+{len(keys) - most})" if len(keys) > most else ""
    return ", ".join(keys[:most]) + more


def _by_place(steps: pa.Table) -> list[dict[str, Any]]:
    """The number of `steps` at each place, their `time_s` and its parts; the longest first."""
    wanted = [([], "count_all"), *((part, "sum") for part in PARTS)]
    rows = []
    for sums in steps.group_by("place", use_threads=False).aggregate(wanted).to_pylist():
        parts = {part: sums[f"{part}_sum"] for part in PARTS}
        own = {"place": sums["place"], "steps": sums["count_all"], "time_s": sum(parts.values())}
        rows.append(own | parts)
    return sorted(rows, key=lambda row: (-row["time_s"], row["place"]))


def _places(results: Results, events: Events) -> Places:
    links = results.read(events.prefix + "links", [events.run], _LINKS).to_pylist()
    nodes = results.read("nodes", [events.run], ["node", "role"]).to_pylist()
    busy_s = events.busy_s()
    return Places(
        {f"link {link['src']}->{link['dst']}": link for link in links},
        {f"node {row['node']}": row | {"busy_s": busy_s.get(row["node"])} for row in nodes},
    )


def _advice(remedy: Mapping[str, Any] | pd.Series) -> str:
    change = f" Change {remedy['keys'][0]}." if remedy["keys"] else ""
    return f"{remedy['share']:.0%} is down to {remedy['cause']}, at {remedy['where']}.{change}"


@dataclass(frozen=True)
class _Causes:
    """A table of causes. On a narrow terminal its words share a column, so that no key is split."""

    names: list[str]
    rows: list[list[str]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widths = [max(map(cell_len, column)) for column in zip(self.names, *self.rows, strict=True)]
        names, rows = self.names, [dict(zip(self.names, row, strict=True)) for row in self.rows]
        if sum(widths) + 2 * (len(widths) - 1) > options.max_width:
            names = [*(name for name in names if name not in ("cause", "where", "change")), "cause"]
            for row in rows:
                row["cause"] += f", at {row['where']}" if row["where"] else ""
                row["cause"] += f": change {row['change']}" if row["change"] else ""
        table = _table(names)
        for row in rows:
            table.add_row(*(Text(row[name]) for name in names))
        yield table


def _table(names: list[str]) -> Table:
    numbers = ("time", "share", "answered", "latency")
    columns = [
        Column(name, justify="right", no_wrap=True)
        if name in numbers
        else Column(name, overflow="fold", no_wrap=name == "run")
        for name in names
    ]
    return Table(*columns, box=None, pad_edge=False, header_style="dim")
