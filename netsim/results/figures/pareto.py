"""Each configuration's score against its costs, with the Pareto front."""

from math import ceil
from textwrap import fill
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from netsim.results.charts.colours import style_of
from netsim.results.figures.lines import look_of
from netsim.results.figures.paper import COLUMN_IN, PAGE_IN, PaperFigure, label_axis, styled
from netsim.results.reading.quantities import QUANTITIES, describe
from netsim.results.reading.sweep_points import split, varying
from netsim.results.reading.traces import Traces
from netsim.results.statistics import pareto
from netsim.results.statistics.summary import summarize

_FRONT: dict[str, Any] = {"color": "0.4", "linewidth": 0.8, "drawstyle": "steps-post", "zorder": 1}


@styled()
def plot(results: Traces, cost: str | None, score: str | None) -> Figure:
    """The figure of `Results.plot_pareto`: a panel for each sweep point and cost."""
    costs, score = pareto.axes(results, cost, score)
    summary, styles = summarize(results), style_of(results)
    on_front = {name: pareto.is_on_front(results, summary, name, score) for name in costs}
    cells = [(*at, name) for at in split(summary, varying(results)) for name in costs]
    columns = 2 if len(cells) == 4 else min(len(cells), 3)
    width_in = COLUMN_IN if columns == 1 else PAGE_IN
    figure = PaperFigure(width_in, 0.65 + 1.95 * ceil(len(cells) / columns))
    panels = figure.panels(len(cells), columns, sharey=True)
    for axes, (point, rows, name) in zip(panels, cells, strict=True):
        axes.set_title(fill(describe(point, results.keys), 34))
        shown = rows.assign(x=rows[name], y=rows[score], on_front=on_front[name])
        _draw(axes, shown.dropna(subset=["x", "y"]), styles)
        label_axis(axes.xaxis, QUANTITIES[name])
    for axes in panels:
        label_axis(axes.yaxis, QUANTITIES[score], ticks=6)
        axes.yaxis.label.set_visible(axes.yaxis.get_tick_params()["labelleft"])
    handles = [Line2D([], [], linestyle="", **look_of(styles[name])) for name in results.schemes]
    beaten = Line2D([], [], color="0.4", marker="o", markerfacecolor="white", linestyle="")
    labels = [*results.schemes, "Pareto front", "beaten on both"]
    figure.legend_above([*handles, Line2D([], [], **_FRONT), beaten], labels)
    return figure


def _draw(axes: Axes, rows: pd.DataFrame, styles: dict[str, int]) -> None:
    if rows["x"].max() > 10 * rows["x"].min() > 0:
        axes.set_xscale("log")
    axes.margins(0.08)
    axes.grid(True)
    axes.set_axisbelow(True)
    front = rows[rows["on_front"]].sort_values("x")
    axes.plot(front["x"], front["y"], gid="front", **_FRONT)
    for (scheme, is_on_front), marks in rows.groupby(["scheme", "on_front"]):
        look = look_of(styles[scheme])
        look["markerfacecolor"] = look["color"] if is_on_front else "white"
        axes.plot(marks["x"], marks["y"], linestyle="", zorder=2 + is_on_front, **look)
