"""Line charts: learning curves, latency distributions, and results against a swept key."""

from collections.abc import Iterator, Sequence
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
from netsim.results.reading.settings import setting, settings_of
from netsim.results.reading.sweep_points import runs_at_every_point, split, varying
from netsim.results.reading.traces import Traces
from netsim.results.statistics.summary import inference_criterion, standings
from netsim.results.text.answer import label
from netsim.trace.tables import COST_OF

_MOST_POINTS = 200
_TO_TARGET_OF = {cost: name for name, cost in COST_OF.items()} | {"progress": "rounds_to_target"}
_SHARES = np.unique([*np.linspace(0.02, 0.9, 45), *(1 - np.geomspace(0.1, 1e-4, 19)), 1.0])
"""Where a distribution of latencies is read: more closely in its tail."""


@dataclass(frozen=True)
class Line:
    """One scheme's typical value over seeds, between `low` and `high`."""

    scheme: str
    x: np.ndarray
    y: np.ndarray
    low: np.ndarray
    high: np.ndarray
    lower_bounds: tuple[tuple[Any, float, str], ...] = ()
    """(x, what was spent, "2/5") wherever too few seeds have a value."""
    reached: float = np.nan
    """On a learning curve, the median cost to the target."""
    remark: str = ""
    """The score that it shows, if that is not the chart's."""


@dataclass(frozen=True)
class Panel:
    """The lines at one combination of the swept keys that are not on an axis."""

    title: str
    lines: list[Line]
    target: float | None = None
    deadline_s: float | None = None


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


def learning_curves(
    results: Traces, costs: Sequence[str], score: str | None = None, points: int = _MOST_POINTS
) -> list[Chart]:
    """A score against each cost: the median over seeds of the score that so much had bought.

    It meets the target where half the seeds have, so it agrees with the ranking by medians. By
    default each scheme has the score that it is judged by. A run counts as untrained until it has
    been scored, keeps its last score once it has ended, and counts as the worst once it has broken
    off. A scheme that spends nothing is one point at zero. Time and energy start with the first bit
    on a wire, since what the hub's own node does before that would stretch the axis by decades.
    """
    runs, shown = results.runs, score or results.score
    assert shown is not None
    judged_by = runs["target_metric"].fillna(shown) if score is None else shown
    runs = runs.assign(judged_by=judged_by)
    columns = list(dict.fromkeys(["run", *COSTS, *costs, *runs["judged_by"].unique()]))
    metrics = results.read("metrics", runs["run"], columns).to_pandas()
    own = metrics["run"].map(runs.set_index("run")["judged_by"])
    metrics["score"] = np.nan
    for name in runs["judged_by"].unique():
        metrics["score"] = metrics["score"].mask(own == name, metrics[name])
    uses_wires = metrics.groupby("run")["wire_bits"].transform("max") > 0
    wired = metrics[~(only_over_free_links(metrics) & uses_wires)]
    charts = []
    for cost in costs:
        scorings = wired if cost in ("time_s", "energy_j", "device_energy_j") else metrics
        scorings = scorings[["run", cost, "score"]].dropna()
        charts.append(_curves(replace(results, runs=runs), scorings, cost, shown, points))
    return charts


def _curves(results: Traces, metrics: pd.DataFrame, cost: str, score: str, points: int) -> Chart:
    to_target = _TO_TARGET_OF.get(cost)
    # Of a scheme's configurations, the one that is best on this cost.
    by = to_target if results.rank_by in TO_TARGET and to_target in TO_TARGET else None
    runs = runs_at_every_point(results, by)
    runs = runs.assign(reached=runs[to_target].astype(float) if to_target else np.nan)
    spent, scores = metrics[cost].to_numpy(float), metrics["score"].to_numpy(float)
    rows_of, no_rows = metrics.groupby("run").indices, np.array([], int)
    worst = -np.inf if SCORES[score].higher_is_better else np.inf

    def line(scheme: str, seeds: list[dict[str, Any]]) -> Line:
        traces = [rows_of.get(seed["run"], no_rows) for seed in seeds]
        reached = np.median([np.nan_to_num(seed["reached"], nan=np.inf) for seed in seeds])
        metric = seeds[0]["judged_by"]
        is_marked = reached < np.inf and seeds[0]["target_metric"] == metric
        every = spent[np.concatenate(traces)]
        grid = _grid(every[every > 0] if every.any() and cost != "progress" else every, points)
        values = np.sort(
            [
                _scores_at(grid, spent[rows], scores[rows], seed["status"] == "ok", worst)
                for seed, rows in zip(seeds, traces, strict=True)
            ],
            axis=0,
        )
        middle, quarter = np.median(values, axis=0), (len(seeds) - 1) // 4
        drawn = np.array([grid, middle, values[quarter], values[-1 - quarter]])
        x, y, low, high = np.where(np.isfinite(drawn), drawn, np.nan)[:, np.isfinite(middle)]
        remark = SCORES[metric].label if metric != score else ""
        return Line(scheme, x, y, low, high, (), reached if is_marked else np.nan, remark)

    panels = []
    columns = ["run", "scheme", "status", "reached", "judged_by", "target_metric", "target_value"]
    for point, rows in _records_by_point(results, runs, columns, varying(results)):
        lines = [line(scheme, seeds) for scheme, seeds in _by_scheme(rows).items()]
        targets = {row["target_value"] for row in rows if row["target_metric"] == row["judged_by"]}
        panels.append(Panel(point, lines, targets.pop() if len(targets) == 1 else None))
    ends = metrics.groupby("run")[cost].max()
    logarithmic = cost != "progress" and bool(ends.max() > 5 * ends[ends > 0].min())
    return Chart(PROGRESS[cost], SCORES[score], logarithmic, False, panels)


def _scores_at(
    grid: np.ndarray, spent: np.ndarray, scores: np.ndarray, is_whole: bool, worst: float
) -> np.ndarray:
    """One run's scores, straight between its scorings once it has spent something."""
    if not len(spent):
        return np.full(len(grid), worst)
    first = np.searchsorted(spent, 0, side="right") if spent[-1] else len(spent) - 1
    before, after = scores[first - 1] if first else worst, scores[-1] if is_whole else worst
    return np.interp(grid, spent[first:], scores[first:], left=before, right=after)


def latency_distributions(results: Traces) -> Chart:
    """The share of all seeds' queries that was answered within each latency."""
    runs = runs_at_every_point(results, inference_criterion(results))
    queries = results.read("queries", runs["run"].unique(), ["run", "latency_s"]).to_pandas()
    latencies_s = queries["latency_s"].fillna(np.inf).to_numpy()
    rows_of, no_rows = queries.groupby("run").indices, np.array([], int)

    def line(scheme: str, seeds: list[dict[str, Any]], deadline_s: float | None) -> Line:
        own = np.concatenate([rows_of.get(seed["run"], no_rows) for seed in seeds])
        answered_s = np.sort(latencies_s[own][np.isfinite(latencies_s[own])])
        x = answered_s
        if len(answered_s) > len(_SHARES):
            x = np.quantile(answered_s, [0, *_SHARES], method="inverted_cdf")
            # The line crosses the deadline at the very share that was on time.
            x = np.concatenate([x, answered_s[answered_s <= (deadline_s or 0)][-1:]])
        x = np.unique(x)
        y = np.searchsorted(answered_s, x, side="right") / max(len(own), 1)
        x, y = np.concatenate([x[:1], x]), np.concatenate([y[:1] * 0, y])
        return Line(scheme, x, y, y, y)

    panels = []
    columns = ["run", "scheme", "on_time"]
    for point, rows in _records_by_point(results, runs, columns, varying(results)):
        asked = [row for row in rows if pd.notna(row["on_time"])]
        settings = settings_of(results, asked[0]["run"]) if asked else {}
        deadline_s = setting(settings, "inference", "deadline")
        lines = [line(scheme, seeds, deadline_s) for scheme, seeds in _by_scheme(asked).items()]
        panels.append(Panel(point, lines, deadline_s=deadline_s))
    finite_s = latencies_s[np.isfinite(latencies_s) & (latencies_s > 0)]
    logarithmic = len(finite_s) > 0 and bool(finite_s.max() > 10 * finite_s.min())
    axes = Quantity("latency", "s"), Quantity("queries answered", "%")
    return Chart(*axes, logarithmic, False, panels, lacking="no answer")


def _records_by_point(
    results: Traces, runs: pd.DataFrame, columns: list[str], keys: list[str]
) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    records = runs[columns].to_dict("records")
    for point, rows in split(runs[keys].reset_index(drop=True), keys):
        yield describe(point, results.keys), [records[row] for row in rows.index]


def _by_scheme(rows: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    schemes: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        schemes.setdefault(row["scheme"], []).append(row)
    return schemes


def against_key(results: Traces, key: str, name: str) -> Chart:
    """A column of the summary against a swept key."""
    table, categories = standings(results, name), None
    table["value"] = table["value"].replace(np.inf, np.nan)
    if is_numeric(table[key]) and table[key].notna().all():
        table["x"] = table[key].astype(float)
    else:
        table["x"], cases = pd.factorize(table[key], use_na_sentinel=False)
        # Schemes stand side by side at each case, so that their intervals can be seen.
        place = pd.factorize(table["scheme"])[0]
        table["x"] += (place - place.max() / 2) * 0.5 / (place.max() + 1)
        categories = [results.keys[key].text(case) for case in cases]
    columns = ["scheme", "x", "value", "low", "high", "spent", "have", "runs"]

    def line(scheme: str, rows: list[dict[str, Any]]) -> Line:
        lower_bounds = tuple(
            (row["x"], row["spent"], f"{row['have']}/{row['runs']}")
            for row in rows
            if name in TO_TARGET and row["have"] and np.isnan(row["value"])
        )
        x, y, low, high = np.array([[row[name] for name in columns[1:5]] for row in rows]).T
        return Line(scheme, x, y, low, high, lower_bounds)

    others = [other for other in varying(results) if other != key]
    panels = [
        Panel(point, [line(*scheme) for scheme in _by_scheme(rows).items()])
        for point, rows in _records_by_point(results, table, columns, others)
    ]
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


def _grid(spent: np.ndarray, points: int) -> np.ndarray:
    """The costs at which any seed was scored; if they are many, enough for a log or linear axis."""
    grid = np.unique(spent)
    if len(grid) > points:
        places = [spaced(1, len(grid), points // 2) for spaced in (np.geomspace, np.linspace)]
        grid = grid[np.unique(np.round(places).astype(int)) - 1]
    return grid
