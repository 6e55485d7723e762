"""The comparison of schemes as a table of text, for a terminal, a page or a paper."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from netsim.results.intervals import CONFIDENCE
from netsim.results.quantities import QUANTITIES, TO_TARGET, describe

if TYPE_CHECKING:
    from netsim.results.results import Results

_MATERIAL_GAP = 0.02
"""Local accuracy gets a column when it is this far from accuracy somewhere."""


def readable_summary(results: "Results") -> pd.DataFrame:
    """The summary in words and readable units, indexed by the sweep point."""
    summary = results.summary()
    columns = _columns(results, summary)
    rows = summary.to_dict("records")
    cells = [
        [row["scheme"], *(_cell(row, name, results.score) for name in columns)] for row in rows
    ]
    for row, line in zip(rows, cells, strict=True):
        if broken := [f"{row[s]}/{row['runs']} {s}" for s in ("diverged", "failed") if row[s]]:
            line[1] = ", ".join(broken).removeprefix("1/1 ")
    points = pd.Index([describe(row, results.keys) for row in rows], name="sweep point")
    return pd.DataFrame(cells, points, ["scheme", *(QUANTITIES[name].label for name in columns)])


def target_text(results: "Results") -> str:
    """The target in words, such as "85.0% accuracy"."""
    targets = results.runs[["target_metric", "target_value"]].dropna().drop_duplicates()
    if len(targets) != 1:
        return "the target"
    metric, value = targets.iloc[0]
    return f"{QUANTITIES[metric].text(value)} {QUANTITIES[metric].label}"


def footnote(results: "Results") -> str:
    """What a reader must know to read the table."""
    counts = results.runs.groupby([*results.keys, "scheme"], dropna=False).size()
    seeds = " to ".join(map(str, sorted({counts.min(), counts.max()})))
    note = f"Means of {seeds} seeds ± {CONFIDENCE:.0%} t-interval." if seeds != "1" else "One seed."
    target = target_text(results)
    return note if target == "the target" else f"Target: {target}. {note}"


def _columns(results: "Results", summary: pd.DataFrame) -> list[str]:
    scores = [name for name in ("accuracy", "rmse") if name in summary]
    if {"accuracy", "local_accuracy"} <= set(summary):
        gap = (summary["accuracy"] - summary["local_accuracy"]).abs().max()
        scores += ["local_accuracy"] * bool(gap >= _MATERIAL_GAP)
    scores += [results.score] if results.score else []
    target = ["time_to_target_s"] * results.has_target
    return [*dict.fromkeys(scores), "time_s", *target, "payload_bits", "energy_j"]


def _cell(row: Mapping[str, Any], name: str, score: str | None) -> str:
    if name in TO_TARGET and row["reached"] < row["runs"] and row["failed"] < row["runs"]:
        return f"{row['reached']}/{row['runs']} reached" if row["runs"] > 1 else "not reached"
    quantity, mean, half = QUANTITIES[name], row.get(name), row.get(f"{name}_ci")
    text = quantity.text(mean)
    if mean is None or half is None or pd.isna(half) or name not in (score, *TO_TARGET):
        return text
    if quantity.unit == "%":
        return f"{text} ±{100 * half:.1f}"
    return f"{text} ±{quantity.text(half)}"
