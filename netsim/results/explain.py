"""Where a run's simulated time went, and which node or link held it up."""

from dataclasses import dataclass

import pandas as pd
from rich.console import Group, RenderableType
from rich.jupyter import JupyterMixin
from rich.table import Column, Table
from rich.text import Text

from netsim.results.critical import PARTS, critical_path
from netsim.results.quantities import describe
from netsim.results.ranking import split
from netsim.results.results import Results
from netsim.units import readable

_PLACES_SHOWN, _BAR_WIDTH = 5, 30
_SHORT = ["comp", "queue", "slot", "tx", "prop", "retry", "idle"]


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(JupyterMixin):
    """The critical paths of some runs, added up. Print it with rich."""

    results: Results
    parts: pd.DataFrame
    """A row per run: `time_s`, the parts that add up to it, the `bottleneck` and its share."""
    places: pd.DataFrame
    """A row per run and node or link on its path, the longest first: `time_s` and its parts."""

    def __rich__(self) -> RenderableType:
        return self._detail() if len(self.parts) == 1 else self._overview()

    def _detail(self) -> RenderableType:
        run = self.parts.iloc[0]
        total = run["time_s"]
        title = f"{self.results.title(run)}: {readable(total, 's')} (run {run['run']})"
        if self.places.empty:
            return Text(title, style="bold")
        parts, places = _table("critical path", ""), _table("node or link", "mostly")
        for name, label in PARTS.items():
            bar = "█" * round(_BAR_WIDTH * run[name] / total)
            parts.add_row(label, readable(run[name], "s"), f"{run[name] / total:.1%}", bar)
        for _, place in self.places.head(_PLACES_SHOWN).iterrows():
            time, share = readable(place["time_s"], "s"), f"{place['time_s'] / total:.1%}"
            places.add_row(Text(place["place"]), time, share, _largest(place))
        if len(rest := self.places["time_s"].iloc[_PLACES_SHOWN:]):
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
        blocks: list[RenderableType] = []
        for point, runs in split(self.parts, list(self.results.keys)):
            numbers = [
                Column(name, justify="right", no_wrap=True) for name in ("time", *used.values())
            ]
            names = [Column(name, overflow="fold") for name in ("scheme", "bottleneck")]
            columns = [Column("run", no_wrap=True), names[0], *numbers, names[1]]
            table = Table(*columns, box=None, pad_edge=False, header_style="dim")
            for run in runs.to_dict("records"):
                total = run["time_s"]
                shares = [f"{run[name] / total:.0%}" if total else "-" for name in used]
                place = f"{run['bottleneck']} ({run['bottleneck_share']:.0%})" if total else "-"
                cells = [run["run"][:8], run["scheme"], readable(total, "s"), *shares, place]
                table.add_row(*map(Text, cells))
            heading = describe(point, self.results.keys)
            blocks += [Text(heading, style="bold")] * bool(heading) + [table, ""]
        key = ", ".join(
            f"{short}: {PARTS[name]}" for name, short in used.items() if name != "idle_s"
        )
        note = f"Shares of the critical path at the first seed ({key}). Name a run for details."
        return Group(*blocks, Text(note, style="dim"))


def explain(results: Results, run: str | None = None) -> Explanation:
    """Explain the run whose hash starts with `run`, or a scheme's runs, or all schemes'.

    Where several seeds match, the first stands for them.
    """
    runs = results.find(run)
    totals = [
        critical_path(results, row).groupby("place")[list(PARTS)].sum()
        for _, row in runs.iterrows()
    ]
    places = pd.concat(totals, keys=runs["run"]).reset_index()
    places.insert(2, "time_s", places[list(PARTS)].sum(axis=1))
    places = places.sort_values("time_s", ascending=False, kind="stable", ignore_index=True)

    parts = runs[["run", "scheme", *results.seeds, *results.keys, "time_s"]].set_index("run")
    parts[list(PARTS)] = (
        places.groupby("run")[list(PARTS)].sum().reindex(parts.index, fill_value=0.0)
    )
    worst = places.drop_duplicates("run").set_index("run")
    parts["bottleneck"] = worst["place"]
    parts["bottleneck_share"] = worst["time_s"] / parts["time_s"]
    return Explanation(results, parts.reset_index(), places)


def _largest(row: pd.Series) -> str:
    return PARTS[max(PARTS, key=lambda name: row[name])]


def _table(first: str, last: str) -> Table:
    numbers = [Column(name, justify="right", min_width=7) for name in ("time", "share")]
    name = Column(first, min_width=18, overflow="fold")
    return Table(name, *numbers, last, box=None, pad_edge=False, header_style="dim")
