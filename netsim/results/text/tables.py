"""The comparison of schemes as a table of text, for a terminal or a page."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from netsim.errors import InputError
from netsim.results.reading.quantities import INFERENCE_METRICS, QUANTITIES, TO_TARGET, describe
from netsim.results.reading.traces import Traces, not_applicable
from netsim.results.statistics.intervals import CONFIDENCE
from netsim.results.statistics.summary import inference_criterion, summarize
from netsim.results.text import caveats
from netsim.results.text.answer import overall, target_text

_MATERIAL_GAP = 0.02
"""Local accuracy gets a column when it is this far from accuracy somewhere."""

_TOTALS = {
    "time_s": "total time",
    "payload_bits": "total payload",
    "device_energy_j": "total device energy",
    "energy_j": "total energy",
}
"""The headings of the whole run's costs, which must not be read as costs to the target."""


def readable_tables(results: Traces) -> list[pd.DataFrame]:
    """The summary of the training, then of any inference phase, in words and readable units."""
    summary = summarize(results)
    inference = [name for name in INFERENCE_METRICS if name in summary and name != "latency_p95_s"]
    training = _readable(results, summary, _columns(results, summary))
    return [training, _readable(results, summary, inference)] if inference else [training]


def _readable(results: Traces, summary: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Indexed by the sweep point. A key swept for only some schemes stands beside their names."""
    keys, judged = results.swept, (results.score, inference_criterion(results), *TO_TARGET)
    own = {
        key: keys[key]
        for key in keys
        if key in results.own_keys or not_applicable(summary, key).any()
    }
    shared = {key: keys[key] for key in keys if key not in own}
    lines, points = [], []
    for row in summary.to_dict("records"):
        variant = describe(row, own)
        cells = [_cell(row, name, name in judged) for name in columns]
        if broken := [f"{row[s]}/{row['runs']} {s}" for s in ("diverged", "failed") if row[s]]:
            cells[0] = ", ".join(broken).removeprefix("1/1 ")
        lines.append([f"{row['scheme']} ({variant})" if variant else row["scheme"], *cells])
        points.append(describe(row, shared))
    labels = ["scheme", *(_TOTALS.get(name, QUANTITIES[name].label) for name in columns)]
    return pd.DataFrame(lines, pd.Index(points, name="sweep point"), labels)


def footnote(results: Traces) -> str:
    """What a reader must know to read the table."""
    counts = results.runs.groupby([*results.swept, "scheme"], dropna=False).size()
    seeds = " to ".join(map(str, sorted({counts.min(), counts.max()})))
    note = f"Means of {seeds} seeds ± {CONFIDENCE:.0%} t-interval, in points after a percentage."
    note = note if seeds != "1" else "One seed."
    target = target_text(results)
    note = note if target == "the target" else f"Target: {target}. {note}"
    return " ".join(
        [note, *caveats.of_tuning(results), *caveats.of_runs(results), *caveats.of_ideals(results)]
    )


def csv(results: Traces) -> str:
    """The summary as CSV, in SI units."""

    def as_text(value: Any) -> Any:
        # A spreadsheet would run a name such as "=1+1" as a formula.
        risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if risky else value

    cells = summarize(results).map(as_text).rename(columns=as_text)
    return cells.to_csv(index=False, lineterminator="\n")


def html(results: Traces) -> str:
    """The answer and the table, for a notebook."""
    frames = [
        cells.set_index("scheme", append=bool(results.keys)) for cells in readable_tables(results)
    ]
    body = "".join(frame.to_html(max_rows=60, border=0) for frame in frames)
    sentences = "".join(f"<p>{escape(sentence)}</p>" for sentence in overall(results))
    # These classes keep MathJax away from names with dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><h4>{escape(results.name)}</h4>{sentences}'
        f"{body}<p>{escape(footnote(results))}</p></div>"
    )


def save(text: str, path: str | Path | None) -> str:
    """Write `text` to `path`, if there is one, and give it back."""
    if path is not None:
        try:
            Path(path).write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror}", place=str(path)) from None
    return text


def _columns(results: Traces, summary: pd.DataFrame) -> list[str]:
    scores = [name for name in ("accuracy", "rmse") if name in summary]
    if {"accuracy", "local_accuracy"} <= set(summary):
        gap = (summary["accuracy"] - summary["local_accuracy"]).abs().max()
        if gap >= _MATERIAL_GAP:
            scores.append("local_accuracy")
    scores += [results.score] if results.score else []
    target = ["time_to_target_s"] if results.has_target else []
    return [*dict.fromkeys(scores), *target, "time_s", "payload_bits", results.leading_energy]


def _cell(row: Mapping[str, Any], name: str, with_interval: bool) -> str:
    if name in TO_TARGET and row["reached"] < row["runs"] and row["failed"] < row["runs"]:
        return f"{row['reached']}/{row['runs']} reached" if row["runs"] > 1 else "not reached"
    quantity, mean, half = QUANTITIES[name], row.get(name), row.get(f"{name}_ci")
    text = quantity.text(mean)
    if mean is None or half is None or pd.isna(half) or not with_interval:
        return text
    if quantity.unit == "%":
        return f"{text} ±{100 * half:.1f}"
    if name in TO_TARGET:
        return f"{text} ±{quantity.text(float(f'{half:.2g}'))}"
    return f"{text} ±{half:.2g}"
