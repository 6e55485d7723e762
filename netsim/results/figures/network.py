"""A run's network, with the load on its links."""

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from netsim.errors import InputError
from netsim.results.charts.networks import HOST, drawing
from netsim.results.figures.paper import COLUMN_IN, PaperFigure, label_axis, set_title, styled
from netsim.results.reading.quantities import Quantity
from netsim.results.reading.traces import Traces

_MOST_LABELS = 40
_SHADES = ListedColormap(colormaps["viridis_r"](np.linspace(0.08, 1, 256)))


@styled()
def plot(results: Traces, run: str | None) -> Figure:
    """The figure of `Results.plot_network`."""
    row = results.one(run)
    nodes, links, on_the_ground = drawing(results, row["run"], ["airtime_s"])
    if nodes.empty:
        raise InputError(f"run {row['run']} left no table of nodes")
    at = nodes[["x", "y"]]
    few = len(nodes) <= _MOST_LABELS

    figure = PaperFigure(COLUMN_IN, 3.0)
    axes = figure.subplots()
    links["load"] = links["airtime_s"].fillna(0) / (row["time_s"] or 1)
    links = links.sort_values("load")
    start, end = (at.loc[links[side]].to_numpy() for side in ("src", "dst"))
    size = float(np.ptp(at.to_numpy(), axis=0).max()) or 1.0
    axes.add_collection(
        LineCollection(list(np.stack([start, end], 1)), color="0.85", linewidth=0.5, zorder=0)
    )
    length = np.linalg.norm(end - start, axis=1, keepdims=True)
    along = np.divide(end - start, length, out=np.zeros_like(start), where=length > 0)
    # Each direction keeps to its own right, and stops short of the nodes.
    clear = np.minimum(size * (0.055 if few else 0.01), length / 4)
    tail = start + clear * along + size * (0.014 if few else 0.003) * along[:, ::-1] * [1, -1]
    arrows = axes.quiver(
        *tail.T,
        *(along * (length - 2 * clear)).T,
        links["load"].where(links["load"] > 0),
        cmap=_SHADES,
        norm=Normalize(0, links["load"].max() or 1),
        angles="xy",
        scale_units="xy",
        scale=1,
        width=0.008 if few else 0.003,
        headwidth=3.5,
    )
    fill = np.where(nodes["role"].isin(["hub", HOST]), "0.8", "white")
    east, north = at.to_numpy().T
    size = 170 if few else 8
    axes.scatter(east, north, s=size, c=fill, edgecolors="0.2", linewidths=0.6, clip_on=False)
    if few:
        for node, (x, y) in at.iterrows():
            axes.text(x, y, node, ha="center", va="center", fontsize=6)
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.12)
    hosted = "\n(the grey node hosts the hub)" if (nodes["role"] == HOST).any() else ""
    set_title(axes, results.title(row) + hosted, COLUMN_IN)
    if on_the_ground:
        axes.set(xlabel="x (m)", ylabel="y (m)")
        axes.locator_params(nbins=5)
    else:
        axes.set_axis_off()
    bar = figure.colorbar(arrows, shrink=0.85)
    label_axis(bar.ax.yaxis, Quantity("share of the run that the link was busy", "%"))
    return figure
