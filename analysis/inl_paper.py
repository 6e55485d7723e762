"""Runs the small studies of the INL paper, judges its claims and draws the page's figures.

python analysis/inl_paper.py [STUDY ...]
"""

import sys
from pathlib import Path

import pandas as pd
from claims import ahead, by_seed, cheaper, cost_to, print_summary

import netsim
from netsim.results import Results
from netsim.results.charts.colours import colour
from netsim.results.figures.paper import PAGE_IN, PaperFigure, label_axis, styled
from netsim.results.reading.quantities import Quantity

FIGURES = Path(__file__).parents[1] / "docs" / "figures"
TARGETS = 0.35, 0.45, 0.55
"""The accuracies at which costs are compared."""
EARLY_TARGET = 0.45
"""That of `inl/experiment-1-early`, whose trainings stop there."""


def run(name: str, **changes) -> Results:
    results = netsim.run(f"inl/{name}", f"out/inl-{name}", set=changes, quiet=True)
    print(f"\n{name}")
    print_summary(results, "accuracy", "log_loss", "payload_bits", "time_s")
    return results


def experiment_1(results: Results, early: Results) -> None:
    accuracy = by_seed(results, "accuracy")
    for scheme in ("inl", "sl"):
        ahead(f"{scheme} ends above fl", accuracy[scheme] - accuracy["fl"])
    leads = []
    for target in TARGETS:
        rounds, bits = (cost_to(results, target, cost) for cost in ("progress", "payload_bits"))
        for scheme in ("inl", "sl"):
            cheaper(f"{scheme}: fewer rounds than fl to {target}", rounds[scheme], rounds["fl"])
            cheaper(f"{scheme}: fewer bits than fl to {target}", bits[scheme], bits["fl"])
        if target <= EARLY_TARGET:
            bits = pd.concat([bits, cost_to(early, target, "payload_bits")])
        cheaper(f"inl: fewer bits than sl to {target}", bits["inl"], bits["sl"])
        leads.append(bits["sl"] / bits["inl"])
    cheaper("inl: a larger lead over sl at the lower budget", leads[1], leads[0])


def experiment_2(inl: Results, results: Results) -> None:
    accuracy = by_seed(results, "accuracy")
    own = by_seed(inl, "accuracy")["inl"]
    best = results.metrics.pivot_table("accuracy", "seed", "scheme", "max")
    for rival in accuracy:
        ahead(f"inl ends above {rival}", own - accuracy[rival])
        ahead(f"inl ends above the best scoring of {rival}", own - best[rival])
    for target in TARGETS:
        bits = pd.concat([cost_to(each, target, "payload_bits") for each in (inl, results)], axis=1)
        print(f"seeds that hold {target}: {bits.count().to_dict()}")
        for rival in accuracy:
            cheaper(f"inl: fewer bits than {rival} to {target}", bits["inl"], bits[rival])


@styled()
def experiments() -> None:
    """INL trains alike in both, so the second borrows it from the first."""
    first = run("experiment-1-small")
    experiment_1(first, run("experiment-1-early"))
    second, inl = run("experiment-2-small", schemes=["fl", "sl"]), first.where(scheme="inl")
    experiment_2(inl, second)

    figure = PaperFigure(PAGE_IN, 4.4)
    rows = {"experiment 1": [first], "experiment 2": [inl, second]}
    for row, (name, parts) in zip(figure.subplots(2, 2, sharey=True), rows.items(), strict=True):
        metrics = pd.concat([part.metrics for part in parts]).query("progress > 0")
        curves = metrics.groupby(["scheme", "progress"], as_index=False).mean(numeric_only=True)
        for style, scheme in enumerate(("inl", "fl", "sl")):
            curve = curves[curves["scheme"] == scheme]
            look = {"color": colour(style), "linestyle": ["-", "--", "-."][style], "label": scheme}
            row[0].plot(curve["progress"], 100 * curve["accuracy"], **look)
            row[1].semilogx(curve["payload_bits"], 100 * curve["accuracy"], **look)
        row[0].set(xlabel="epochs", ylabel=f"{name}: accuracy (%)")
        label_axis(row[1].xaxis, Quantity("payload", "bit"))
    figure.legend_above(*figure.axes[0].get_legend_handles_labels())
    figure.savefig(FIGURES / "inl-experiments.png", dpi=150)


def scarce_data() -> None:
    accuracy = by_seed(run("scarce-data"), "accuracy")
    for rival in accuracy.columns.drop("priced"):
        ahead(f"s > 0 beats {rival}", accuracy["priced"] - accuracy[rival])


@styled()
def compression() -> None:
    results = run("compression")
    summary = results.summary()
    figure = PaperFigure(PAGE_IN, 2.6)
    costs = {"inference_bits": "bits per sample, forward", "payload_bits": "bits in training"}
    for axes, (cost, label) in zip(figure.subplots(1, 2, sharey=True), costs.items(), strict=True):
        for style, (scheme, rows) in enumerate(summary.groupby("scheme", sort=False)):
            accuracy, half = 100 * rows["accuracy"], 100 * rows["accuracy_ci"]
            look = {"color": colour(style), "marker": "osD^"[style], "elinewidth": 0.6}
            axes.errorbar(rows[cost], accuracy, half, label=scheme, **look)
        reference = 100 * summary.set_index("scheme")["accuracy"]["float32"]
        axes.axhspan(reference - 1, reference, color="0.92", label="within a point of float32")
        axes.set_xscale("log")
        label_axis(axes.xaxis, Quantity(label, "bit"))
    for row in summary.dropna(subset="s").itertuples():
        place = (row.inference_bits, 100 * row.accuracy)
        figure.axes[0].annotate(
            f"s = {row.s:g}",
            place,
            (4, 3 if row.s == 0 else -9),
            textcoords="offset points",
            size=6,
        )
    figure.axes[0].set_ylabel("accuracy (%)")
    figure.legend_above(*figure.axes[0].get_legend_handles_labels())
    figure.savefig(FIGURES / "inl-compression.png", dpi=150)
    print(summary[["scheme", "s", "accuracy", "accuracy_ci", *costs]].to_string())


STUDIES = {"experiments": experiments, "scarce-data": scarce_data, "compression": compression}

if __name__ == "__main__":
    for study in sys.argv[1:] or STUDIES:
        STUDIES[study]()
