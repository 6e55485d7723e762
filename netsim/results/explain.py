"""Where a run's simulated time went, and which node or link held it up."""

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
from rich.console import Group, RenderableType
from rich.jupyter import JupyterMixin
from rich.table import Column, Table
from rich.text import Text

from netsim.errors import InputError, suggest
from netsim.results.critical import PARTS, query_steps, training_steps
from netsim.results.reading.quantities import describe
from netsim.results.reading.sweep_points import split
from netsim.results.results import Results
from netsim.units import readable

_PLACES_SHOWN, _BAR_WIDTH = 5, 30
_SHORT = ["comp", "queue", "slot", "tx", "prop", "retry", "window", "idle"]
_STEPS = {"training": training_steps, "inference": query_steps}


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

    def __rich__(self) -> RenderableType:
        return self._detail() if len(self.parts) == 1 else self._overview()

    def _detail(self) -> RenderableType:
        run = self.parts.iloc[0]
        total = run["time_s"]
        took = readable(total, "s")
        if self.phase == "inference":
            took = f"{run['answered']:.1%} of the queries answered, in {took} on average"
            took = took if run["answered"] else "no query answered"
        title = f"{self.results.title(run)}: {took} (run {run['run']})"
        if self.places.empty:
            return Text(title, style="bold")
        parts, places = _table("critical path", ""), _table("node or link", "mostly")
        for name, label in PARTS.items():
            bar = "█" * round(_BAR_WIDTH * run[name] / total)
            parts.add_row(label, readable(run[name], "s"), f"{run[name] / total:.1%}", bar)
        for _, place in self.places.head(_PLACES_SHOWN).iterrows():
            time, share = readable(place["time_s"], "s"), f"{place['time_s'] / total:.1%}"
            places.add_row(Text(place["place"]), time, share, _largest(place))
        rest = self.places["time_s"].iloc[_PLACES_SHOWN:]
        if len(rest):
            time, share = readable(rest.sum(), "s"), f"{rest.sum() / total:.1%}"
            places.add_row(f"{len(rest)} more", time, share, style="dim")
        verdict = (
            f"The bottleneck is {run['bottleneck']}, with {run['bottleneck_share']:.0%} of the "
            f"time. The largest part is {_largest(run)}."
        )
        return Group(Text(title, style="bold"), "", parts, "", places, "", Text(verdict))

    def _overview(self) -> RenderableType:
        used = {
            name: short
            for name, short in zip(PARTS, _SHORT, strict=True)
            if (self.parts[name] >= 0.005 * self.parts["time_s"])[self.parts["time_s"] > 0].any()
        }
        is_inference = self.phase == "inference"
        totals = ["answered", "latency"] if is_inference else ["time"]
        blocks: list[RenderableType] = []
        for point, runs in split(self.parts, list(self.results.keys)):
            numbers = [
                Column(name, justify="right", no_wrap=True) for name in (*totals, *used.values())
            ]
            names = [Column(name, overflow="fold") for name in ("scheme", "bottleneck")]
            columns = [Column("run", no_wrap=True), names[0], *numbers, names[1]]
            table = Table(*columns, box=None, pad_edge=False, header_style="dim")
            for run in runs.to_dict("records"):
                total, took = run["time_s"], run["time_s"] > 0
                shares = [f"{run[name] / total:.0%}" if took else "-" for name in used]
                place = f"{run['bottleneck']} ({run['bottleneck_share']:.0%})" if took else "-"
                answered = [f"{run['answered']:.1%}"] if is_inference else []
                name = ", ".join(filter(None, [run["scheme"], self.results.configuration(run)]))
                cells = [run["run"][:8], name, *answered, readable(total, "s")]
                cells += [*shares, place]
                table.add_row(*map(Text, cells))
            heading = describe(point, self.results.keys)
            if heading:
                blocks.append(Text(heading, style="bold"))
            blocks += [table, ""]
        key = ", ".join(
            f"{short}: {PARTS[name]}" for name, short in used.items() if name != "idle_s"
        )
        whole = "the answered queries' mean latency" if is_inference else "the critical path"
        note = f"Shares of {whole} at the first seed ({key}). Name a run for details."
        return Group(*blocks, Text(note, style="dim"))


def explain(results: Results, run: str | None = None, phase: str = "training") -> Explanation:
    """Explain the run whose hash starts with `run`, or a scheme's runs, or all schemes'.

    Where several seeds match, the first stands for them. The `phase` is "training" or "inference".
    """
    if phase not in _STEPS:
        raise InputError(f"{phase!r} is not a phase; {suggest(phase, _STEPS)}")
    runs = results.find(run)
    if phase == "inference":
        runs = runs.dropna(subset="on_time")
        if runs.empty:
            raise InputError("these runs have no inference phase")
    steps = _STEPS[phase]
    totals = [_by_place(steps(results, row), row["run"]) for row in runs.to_dict("records")]
    places = pa.concat_tables(totals).to_pandas()
    places.insert(2, "time_s", places[list(PARTS)].sum(axis=1))
    places = places.sort_values("time_s", ascending=False, kind="stable", ignore_index=True)

    parts = runs[["run", "scheme", *results.seeds, *results.swept, "time_s"]].set_index("run")
    if phase == "inference":
        queries = results.read("queries", runs["run"], ["run", "latency_s"]).to_pandas()
        latency_s = queries.groupby("run")["latency_s"]
        parts["time_s"], parts["answered"] = latency_s.mean(), latency_s.count() / latency_s.size()
    parts[list(PARTS)] = (
        places.groupby("run")[list(PARTS)].sum().reindex(parts.index, fill_value=0.0)
    )
    worst = places.drop_duplicates("run").set_index("run")
    parts["bottleneck"] = worst["place"]
    parts["bottleneck_share"] = worst["time_s"] / parts["time_s"]
    return Explanation(results, phase, parts.reset_index(), places)


def _by_place(steps: pa.Table, run: str) -> pa.Table:
    sums = steps.group_by("place", use_threads=False).aggregate([(part, "sum") for part in PARTS])
    parts = {part: sums[f"{part}_sum"] for part in PARTS}
    named = {"run": pa.repeat(run, len(sums)), "place": sums["place"]}
    return pa.table(named | parts).sort_by("place")


def _largest(row: pd.Series) -> str:
    return PARTS[max(PARTS, key=lambda name: row[name])]


def _table(first: str, last: str) -> Table:
    numbers = [Column(name, justify="right", min_width=7) for name in ("time", "share")]
    name = Column(first, min_width=18, overflow="fold")
    return Table(name, *numbers, last, box=None, pad_edge=False, header_style="dim")
