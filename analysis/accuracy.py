"""Plots accuracy against simulated time and against bits, with nothing but pandas.

python analysis/accuracy.py out/quickstart accuracy.png
"""

import argparse
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

COSTS = {"time_s": "simulated time (s)", "payload_bits": "payload bits"}


def draw(folder: Path) -> Figure:
    metrics = pd.read_parquet(folder / "metrics").query("round > 0")
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    colours = {name: f"C{index}" for index, name in enumerate(sorted(set(metrics.scheme)))}
    for axes, (cost, label) in zip(figure.subplots(1, 2, sharey=True), COSTS.items(), strict=True):
        # A scheme that sends nothing has no place on a logarithmic axis of bits.
        for (scheme, _), run in metrics[metrics[cost] > 0].groupby(["scheme", "run"]):
            run.plot(
                x=cost, y="accuracy", ax=axes, color=colours[scheme], label=scheme, legend=False
            )
        axes.set(xscale="log", xlabel=label, ylabel="test accuracy")
        axes.grid(color="0.9")
    handles, names = figure.axes[0].get_legend_handles_labels()
    legend = dict(zip(names, handles, strict=True))
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=len(legend))
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what `netsim run --out` wrote")
    parser.add_argument("image", type=Path, help="the PNG or PDF file to write")
    arguments = parser.parse_args()
    draw(arguments.folder).savefig(arguments.image, dpi=150)
