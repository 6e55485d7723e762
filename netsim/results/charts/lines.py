"""Line charts: learning curves, and results against a swept key."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from netsim.results.reading.quantities import (
    BY_DIFFERENCE,
    COSTS,
    PROGRESS,
    QUANTITIES,
    SCORES,
    TO_TARGET,
    Quantity,
    describe,
    is_geometric,
    is_numeric,
    only_over_free_links,
)
from netsim.results.reading.sweep_points import runs_at_every_point, split, varying
from netsim.results.reading.traces import Traces
from netsim.results.statistics.intervals import mean_interval
from netsim.results.statistics.summary import standings
from netsim.results.text.answer import label

_MOST_POINTS = 200


@dataclass(frozen=True)
class Line:
    """One scheme's mean over seeds, and the half-width of its interval."""

    scheme: str
    x: np.ndarray
    y: np.ndarray
    half: np.ndarray
    lower_bounds: tuple[tuple[Any, float, str], ...] = ()
    """(x, least possible mean, "3/5") wherever only some seeds have a value."""


@dataclass(frozen=True)
class Panel:
    """The lines at one combination of the swept keys that are not on an axis."""

    title: str
    lines: list[Line]
    target: float | None = None


@dataclass(frozen=True)
class Chart:
    """A line chart, with a panel for each combination of the other swept keys."""

    x: Quantity
    y: Quantity
    log_x: bool
    log_y: bool
    panels: list[Panel]
    categories: list[str] | None = None
    """The names at x = 0, 1, ..., if the swept key is not a number."""
    lacking: str = "no result"
    """What the legend says of a scheme that has no value."""


def learning_curves(results: Traces, costs: Sequence[str], score: str) -> list[Chart]:
    """A score against each cost: the mean over seeds of the score that so much had bought.

    A line starts once every seed has been scored after spending something. A run that has ended
    keeps its last score; one that broke off has none, and ends the line. A scheme that spends
    nothing is one point at zero. Time and energy start with the first bit on a wire, since what
    the hub's own node does before that would stretch the axis by decades.
    """
    columns = list(dict.fromkeys(["run", *COSTS, *costs, score]))
    metrics = results.read("metrics", results.runs["run"], columns).to_pandas()
    uses_wires = metrics.groupby("run")["wire_bits"].transform("max") > 0
    wired = metrics[~(only_over_free_links(metrics) & uses_wires)]
    shown = {
        cost: wired if cost in ("time_s", "energy_j", "device_energy_j") else metrics
        for cost in costs
    }
    return [_curves(results, shown[c][["run", c, score]].dropna(), c, score) for c in costs]


def _curves(results: Traces, metrics: pd.DataFrame, cost: str, score: str) -> Chart:
    runs, others = runs_at_every_point(results), varying(results)
    ends = metrics.groupby("run")[cost].transform("max")
    metrics = metrics[(metrics[cost] > 0) | (ends == 0) | (cost == "progress")]
    spent, scores = metrics[cost].to_numpy(float), metrics[score].to_numpy(float)
    rows_of = metrics.groupby("run").indices
    runs["line"] = runs.groupby([*others, "scheme"], dropna=False, sort=False).ngroup()

    samples = []
    for _, seeds in runs.groupby("line")[["run", "status"]]:
        traces = [rows_of.get(run, np.array([], int)) for run in seeds["run"]]
        grid = _grid(spent[np.concatenate(traces)])
        for entry, status, rows in zip(seeds.index, seeds["status"], traces, strict=True):
            values, after = np.full(len(grid), np.nan), None if status == "ok" else np.nan
            if len(rows):
                values = np.interp(grid, spent[rows], scores[rows], left=np.nan, right=after)
            samples.append(np.column_stack([np.full(len(grid), entry), grid, values]))
    entry, x, y = np.concatenate(samples).T
    frame = runs[["line", *results.seeds]].iloc[entry.astype(int)].assign(x=x, y=y)
    mean, half = mean_interval(frame.reset_index(), ["line", "x"], results.seeds, ["y"])
    curves = mean.assign(half=half["y"]).dropna(subset="y").reset_index()
    points, values = curves.groupby("line").indices, curves[["x", "y", "half"]].to_numpy()

    panels = []
    for point, rows in split(runs, others):
        schemes = dict(zip(rows["scheme"], rows["line"], strict=True))
        lines = [Line(name, *values[points.get(line, [])].T) for name, line in schemes.items()]
        targets = rows["target_value"][rows["target_metric"] == score].unique()
        target = float(targets[0]) if len(targets) == 1 else None
        panels.append(Panel(describe(point, results.keys), lines, target))
    logarithmic = cost != "progress" and bool(ends.max() > 5 * ends[ends > 0].min())
    return Chart(PROGRESS[cost], SCORES[score], logarithmic, False, panels)


def against_key(results: Traces, key: str, name: str) -> Chart:
    """A column of the summary against a swept key."""
    table, categories = standings(results, name), None
    table = table.replace(np.inf, np.nan)
    if is_numeric(table[key]) and table[key].notna().all():
        table["x"] = table[key].astype(float)
    else:
        table["x"], cases = pd.factorize(table[key], use_na_sentinel=False)
        # Schemes stand side by side at each case, so that their intervals can be seen.
        place = pd.factorize(table["scheme"])[0]
        table["x"] += (place - place.max() / 2) * 0.5 / (place.max() + 1)
        categories = [results.keys[key].text(case) for case in cases]
    panels = []
    for point, rows in split(table, [other for other in varying(results) if other != key]):
        lines = []
        for scheme, means in rows.groupby("scheme", sort=False):
            partial = means[means["value"].isna() & (means["have"] > 0)].dropna(subset="spent")
            lower_bounds = [(r.x, r.spent, f"{r.have}/{r.runs}") for r in partial.itertuples()]
            x, y, low = means[["x", "value", "low"]].to_numpy().T
            half = y - low
            lines.append(Line(scheme, x, y, half, tuple(lower_bounds)))
        panels.append(Panel(describe(point, results.keys), lines))
    values = table["value"][table["value"] > 0]
    log_y = name not in BY_DIFFERENCE and len(values) > 0 and bool(values.max() > 10 * values.min())
    log_x = not categories and is_geometric(table["x"])
    quantity = replace(QUANTITIES[name], label=label(results, name))
    lacking = "not reached" if name in TO_TARGET else "no result"
    return Chart(results.keys[key], quantity, log_x, log_y, panels, categories, lacking)


def legend_note(chart: Chart, lines: list[Line]) -> str:
    """Why a scheme's lines do not show as the others' do, for the legend; mostly nothing."""
    if all(np.isnan(line.y).all() and not line.lower_bounds for line in lines):
        return chart.lacking
    if chart.x in PROGRESS.values() and not any(line.x.any() for line in lines):
        return f"no {chart.x.label}"
    if chart.log_y and not any((line.y > 0).any() or line.lower_bounds for line in lines):
        return "zero"
    return ""


def _grid(spent: np.ndarray) -> np.ndarray:
    """The costs at which any seed was scored, thinned evenly on a log scale if they are many."""
    grid = np.unique(spent)
    if len(grid) > _MOST_POINTS:
        grid = grid[np.unique(np.geomspace(1, len(grid), _MOST_POINTS).round().astype(int)) - 1]
    return grid
