"""The page's data for its charts, at every sweep point."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from netsim.results.charts.lines import Chart, Line, legend_note
from netsim.results.charts.networks import HOST, drawing
from netsim.results.explain import explain, keys_text
from netsim.results.reading.quantities import QUANTITIES, Quantity
from netsim.results.reading.sweep_points import numbered, runs_at_every_point
from netsim.results.remedies import CAUSES
from netsim.results.report.rounding import numbers
from netsim.results.results import Results
from netsim.results.statistics import pareto
from netsim.results.statistics.summary import inference_criterion
from netsim.results.text.answer import label
from netsim.results.text.tables import heading

# Slates for the network and browns for the devices, so that no cause is taken for a scheme.
_SLATES = ["#4A6280", "#9DB4CE", "#7C6F9B", "#5E8F8F", "#C3D6D2"]
_BROWNS = ["#8A5A34", "#D2B48C", "#A39148", "#B9826F"]
CAUSE_COLOURS = dict(zip(CAUSES, [*_SLATES, *_BROWNS, "#8B8F96"], strict=True))
_LINK = ["capacity_bps", "latency_s", "snr_db"]
_MOST_LINKS = 4000


def lines(chart: Chart) -> dict[str, Any]:
    """A line chart."""

    def line(line: Line) -> dict[str, Any]:
        note = legend_note(chart, [line])
        values = {
            name: numbers(getattr(line, name).tolist(), 4) for name in ("x", "y", "low", "high")
        }
        return values | {
            "scheme": line.scheme,
            "note": note or line.remark,
            "isLevel": bool(note),
            "floors": [[*numbers([x, y]), share] for x, y, share in line.lower_bounds],
            "reached": numbers([line.reached])[0],
        }

    panels = [
        {
            "title": panel.title,
            "target": panel.target,
            "deadline": panel.deadline_s,
            "lines": list(map(line, panel.lines)),
        }
        for panel in chart.panels
    ]
    axes = {"x": _axis(chart.x, chart.log_x), "y": _axis(chart.y, chart.log_y)}
    return axes | {"categories": chart.categories, "panels": panels}


def _axis(quantity: Quantity, log: bool = False) -> dict[str, Any]:
    return {"name": quantity.label, "label": quantity.axis_label, "unit": quantity.unit, "log": log}


def fronts(results: Results, summary: pd.DataFrame) -> dict[str, Any]:
    """For each cost, every configuration at each point, and whether it is on the Pareto front.

    Runs that stop at the target have none: their scores only show how far they overshot it.
    """
    if (
        results.score is None
        or results.stops_at_target
        or summary.groupby(numbered(summary, [*results.keys])).size().max() < 2
    ):
        return {}
    costs, score = pareto.axes(results, None, None)
    points, rows = numbered(summary, list(results.keys)), summary.to_dict("records")
    charts = {}
    for cost in costs:
        panels: list[list[dict[str, Any]]] = [[] for _ in range(points.max() + 1)]
        on_front = pareto.is_on_front(results, summary, cost, score)
        for point, row, is_on_front in zip(points, rows, on_front, strict=True):
            x, y = numbers([row[cost], row[score]])
            names = {"scheme": row["scheme"], "configuration": results.configuration(row)}
            if x is not None and y is not None:
                panels[point].append(names | {"x": x, "y": y, "onFront": is_on_front})
        x_axis = _axis(replace(QUANTITIES[cost], label=heading(cost)))
        charts[cost] = {"x": x_axis, "y": _axis(QUANTITIES[score]), "panels": panels}
    return charts


def times(results: Results) -> dict[str, Any]:
    """For each phase and point, a bar for each scheme: its median seed's time, by cause."""
    to_target = results.has_target and results.runs["time_to_target_s"].notna().any()
    by = "time_to_target_s" if to_target else "time_s"
    phases: dict[str, tuple[str, str | None, str]] = {}
    phases["training"] = by, None, f"{label(results, by)} (s)"
    if inference_criterion(results):
        phases["inference"] = "latency_p50_s", inference_criterion(results), "mean latency (s)"
    found = {}
    for phase, (by, ranked_by, axis_label) in phases.items():
        runs = runs_at_every_point(results, ranked_by)
        points = numbered(runs, list(results.keys))
        traced = runs["time_s" if phase == "training" else "on_time"].notna()
        if not traced.any():
            continue
        by_value = runs[traced].sort_values(by, kind="stable")
        seeds = by_value.groupby([points[by_value.index], by_value["scheme"]])["run"]
        medians = by_value[seeds.cumcount() == seeds.transform("size") // 2].sort_index()
        explained = explain(replace(results, runs=medians), phase=phase, to_target=True)
        causes: dict[str, list[dict[str, Any]]] = {}
        for row in explained.remedies.to_dict("records"):
            own = {"time_s": numbers([row["time_s"]], 4)[0], "keys": keys_text(row["keys"], 2)}
            causes.setdefault(row["run"], []).append(
                {"cause": row["cause"], "where": row["where"]} | own
            )
        totals_s = dict(explained.parts[["run", "time_s"]].to_numpy())
        bars: list[list[dict[str, Any]]] = [[] for _ in range(points.max() + 1)]
        for row, (run, scheme, value) in zip(
            medians.index, medians[["run", "scheme", by]].to_numpy(), strict=True
        ):
            if run in causes:
                total = {"time_s": numbers([totals_s[run]])[0], "missed": bool(pd.isna(value))}
                bars[points[row]].append({"scheme": scheme, "causes": causes[run]} | total)
        found[phase] = {"label": axis_label, "points": bars}
    return found


def networks(
    results: Results, points: Sequence[pd.DataFrame]
) -> tuple[list[Any], list[int | None]]:
    """The networks of the points' first runs, and each point's place in that list."""
    found: list[dict[str, Any]] = []
    places: list[int | None] = []
    for runs in points:
        traced = [run for run in runs["run"] if "nodes" in results.files.checksums[run]]
        places.append(len(found) if traced else None)
        found += [_network(results, run) for run in traced[:1]]
    return found, places


def _network(results: Results, run: str) -> dict[str, Any]:
    nodes, links, on_the_ground = drawing(results, run, [*_LINK, "airtime_s"])
    notes = ["As in the first seed. A link has the colour of its weaker direction."]
    if on_the_ground:
        notes.append("A radio's rate is that on the whole band, at its mean SNR.")
    if (nodes["role"] == HOST).any():
        notes.append("The square node hosts the hub.")
    if len(links) > _MOST_LINKS:
        notes.append(f"Of {len(links):,} links, the {_MOST_LINKS:,} busiest are drawn.")
        links = links.nlargest(_MOST_LINKS, "airtime_s")
    number = {name: number for number, name in enumerate(nodes.index)}
    rows = zip(
        links["src"], links["dst"], *(numbers(links[name], 4) for name in _LINK), strict=True
    )
    places = zip(nodes.index, nodes["role"], numbers(nodes["x"]), numbers(nodes["y"]), strict=True)
    return {
        "nodes": [{"name": name, "role": role, "x": x, "y": y} for name, role, x, y in places],
        "links": [
            {"src": number[src], "dst": number[dst]} | dict(zip(_LINK, values, strict=True))
            for src, dst, *values in rows
        ],
        "isPlaced": on_the_ground,
        "note": " ".join(notes),
    }


def quality(networks: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What colours the links, on one scale for all points: the SNR, if all have one."""
    links = [link for network in networks for link in network["links"]]
    column, quantity = "capacity_bps", Quantity("capacity", "bit/s")
    if all(link["snr_db"] is not None for link in links):
        column, quantity = "snr_db", Quantity("SNR", "dB")
    is_log = column == "capacity_bps"
    weaker: dict[Any, float] = {}
    for number, network in enumerate(networks):
        for link in network["links"]:
            pair = number, frozenset([link["src"], link["dst"]])
            weaker[pair] = np.fmin(weaker.get(pair, np.nan), np.array(link[column], float))
    values = np.array([*weaker.values()])
    values = values[values > 0] if is_log else values[np.isfinite(values)]
    ends = [values.min(), values.max()] if len(values) else []
    return _axis(quantity, is_log) | {"label": quantity.label, "column": column, "range": ends}
