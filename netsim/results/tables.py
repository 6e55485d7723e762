"""The comparison of schemes as a table of text, for a terminal, a page or a paper."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from netsim.errors import InputError
from netsim.results.answer import overall, target_text
from netsim.results.intervals import CONFIDENCE
from netsim.results.quantities import QUANTITIES, TO_TARGET, describe

if TYPE_CHECKING:
    from netsim.results.results import Results

_MATERIAL_GAP = 0.02
"""Local accuracy gets a column when it is this far from accuracy somewhere."""

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    # Braces keep a name that starts a row from being read as an argument of the line break.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
    | {"±": r"$\pm$", "µ": r"$\mu$"}
)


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


def footnote(results: "Results") -> str:
    """What a reader must know to read the table."""
    counts = results.runs.groupby([*results.keys, "scheme"], dropna=False).size()
    seeds = " to ".join(map(str, sorted({counts.min(), counts.max()})))
    note = f"Means of {seeds} seeds ± {CONFIDENCE:.0%} t-interval." if seeds != "1" else "One seed."
    target = target_text(results)
    return note if target == "the target" else f"Target: {target}. {note}"


def csv(results: "Results") -> str:
    def as_text(value: Any) -> Any:
        # A spreadsheet would run a name such as "=1+1" as a formula.
        risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if risky else value

    return results.summary().map(as_text).to_csv(index=False, lineterminator="\n")


def latex(results: "Results") -> str:
    cells = readable_summary(results)
    width = len(cells.columns)

    def line(texts: Any) -> str:
        return " & ".join(text.translate(_LATEX) for text in texts) + r" \\"

    lines = [rf"\begin{{tabular}}{{l{'r' * (width - 1)}}}", r"\toprule", line(cells.columns)]
    for point, rows in cells.groupby(level=0, sort=False):
        heading = rf"\multicolumn{{{width}}}{{l}}{{\emph{{{point.translate(_LATEX)}}}}} \\"
        lines += [r"\midrule", *[heading] * bool(point), *map(line, rows.to_numpy())]
    note = footnote(results).translate(_LATEX)
    lines += [r"\bottomrule", rf"\multicolumn{{{width}}}{{l}}{{\footnotesize {note}}}"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def html(results: "Results") -> str:
    """The answer and the table, for a notebook."""
    cells = readable_summary(results).set_index("scheme", append=bool(results.keys))
    sentences = "".join(f"<p>{escape(sentence)}</p>" for sentence in overall(results))
    # These classes keep MathJax away from names with dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><h4>{escape(results.name)}</h4>{sentences}'
        f"{cells.to_html(max_rows=60, border=0)}<p>{escape(footnote(results))}</p></div>"
    )


def save(text: str, path: str | Path | None) -> str:
    """Write `text` to `path`, if there is one, and give it back."""
    if path is not None:
        try:
            Path(path).write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror}", place=str(path)) from None
    return text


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
    if name in TO_TARGET:
        return f"{text} ±{half / mean:.0%}" if mean else text
    return f"{text} ±{half:.2g}"
