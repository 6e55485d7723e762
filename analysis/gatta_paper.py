"""Runs the small studies of the GATTA paper, draws their figures and prints their tables.

python analysis/gatta_paper.py [STUDY ...]
"""

import sys
from pathlib import Path

import netsim
from netsim.results import Results
from netsim.results.figures.paper import COLUMN_IN, PaperFigure, styled

FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def table(results: Results, *columns: str) -> None:
    summary = results.summary().set_index([*results.keys, "scheme"])
    print(summary[[name + suffix for name in columns for suffix in ("", "_ci")]].to_string())


def curves(results: Results, name: str) -> None:
    results.plot("round").savefig(FIGURES / f"gatta-{name}.png", dpi=150)
    table(results, "local_accuracy", "payload_bits")


def label_skew(results: Results, name: str) -> None:
    curves(results, name)
    attention(results.where(scheme="gatta", per_node=3, seed=0))


@styled()
def attention(results: Results, node: str = "1") -> None:
    """One node's weights over time, against the threshold at which CE-GATTA would prune."""
    rows = results.attention.query("node == @node")
    weights = rows.pivot(index="round", columns="neighbour", values="weight")
    figure = PaperFigure(COLUMN_IN, 2.4)
    axes = figure.subplots()
    axes.plot(weights, linewidth=0.9)
    axes.axhline(0.25 / weights.shape[1], color="0.3", linestyle=":", label="tau = 1 / (4 degree)")
    axes.set(xlabel="round", ylabel=f"weight of each of node {node}'s neighbours", ylim=(0, None))
    axes.legend()
    figure.savefig(FIGURES / "gatta-attention.png", dpi=150)


def topology(results: Results, name: str) -> None:
    results.plot("topology", "local_accuracy").savefig(FIGURES / f"gatta-{name}.png", dpi=150)
    table(results, "local_accuracy")


def bits_to_target(results: Results, name: str) -> None:
    results.plot("bits").savefig(FIGURES / f"gatta-{name}.png", dpi=150)
    table(results, "bits_to_target", "time_to_target_s", "time_s")


def threshold(results: Results, name: str) -> None:
    results.plot("tau", "local_accuracy").savefig(FIGURES / f"gatta-{name}.png", dpi=150)
    table(results, "local_accuracy", "payload_bits", "bits_to_target")
    last = results.attention.query("round == round.max()")
    print("share of heads pruned by", last.groupby("tau")["pruned"].mean())


STUDIES = {
    "label-skew": label_skew,
    "feature-skew": curves,
    "topology": topology,
    "architectures": curves,
    "bits-to-target": bits_to_target,
    "threshold": threshold,
}

if __name__ == "__main__":
    for study in sys.argv[1:] or STUDIES:
        STUDIES[study](netsim.run(f"gatta/{study}-small", out=f"out/{study}-small"), study)
