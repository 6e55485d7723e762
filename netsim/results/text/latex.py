"""The comparison of schemes as a table for a paper."""

from textwrap import wrap
from typing import Any

import pandas as pd

from netsim.results.reading.traces import Traces
from netsim.results.text import caveats
from netsim.results.text.tables import footnote, readable_tables

_NOTE_WIDTH = 90
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    # Braces keep a name that starts a row from being read as an argument of the line break.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
    | {"±": r"$\pm$", "µ": r"$\mu$"}
)


def latex(results: Traces) -> str:
    """The comparison as booktabs tabulars."""
    note = " ".join([footnote(results), *caveats.unfinished(results)])
    return "\n".join(_tabular(cells, note) for cells in readable_tables(results))


def _tabular(cells: pd.DataFrame, note: str) -> str:
    width = len(cells.columns)

    def line(texts: Any) -> str:
        return " & ".join(text.translate(_LATEX) for text in texts) + r" \\"

    lines = [rf"\begin{{tabular}}{{l{'r' * (width - 1)}}}", r"\toprule", line(cells.columns)]
    for point, rows in cells.groupby(level=0, sort=False):
        heading = rf"\multicolumn{{{width}}}{{l}}{{\emph{{{point.translate(_LATEX)}}}}} \\"
        lines += [r"\midrule", heading] if point else [r"\midrule"]
        lines += map(line, rows.to_numpy())
    lines.append(r"\bottomrule")
    for part in wrap(note, _NOTE_WIDTH):
        lines.append(rf"\multicolumn{{{width}}}{{l}}{{\footnotesize {part.translate(_LATEX)}}} \\")
    return "\n".join([*lines, r"\end{tabular}", ""])
