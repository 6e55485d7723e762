"""A sweep's winners as a few lines of text."""

from itertools import groupby

import pandas as pd
from rich.cells import cell_len, set_cell_size

from netsim.results.reading.quantities import describe, is_numeric
from netsim.results.reading.sweep_points import split, varying
from netsim.results.reading.traces import Traces
from netsim.results.statistics.winner_rule import winners

_MOST_LINES = 20
_MARKS = {"level": "= level", "tie": "? undecided", "coarse": "? undecided", "none": "- no winner"}


def text_map(results: Traces, width: int) -> list[str]:
    """A row for each value of the main swept key, and a column for each case of the others.

    Neighbouring rows that are alike become one. A map too large to take in is left to the report.
    """
    if len(results.schemes) < 2 or not (swept := varying(results)):
        return []
    main, *others = swept
    verdicts = winners(results)
    verdicts["cell"] = [*map(_cell, verdicts.to_dict("records"))]
    key = results.keys[main]
    columns: dict[str, dict[str, str]] = {}
    for point, rows in split(verdicts, others):
        names = [results.keys[other].text(point[other]) for other in others]
        heading = ", ".join(names) if len(others) < 2 else describe(point, results.keys)
        columns[heading or "winner"] = dict(
            zip(map(key.text, rows[main]), rows["cell"], strict=True)
        )
    cells = pd.DataFrame(columns, [*dict.fromkeys(map(key.text, verdicts[main]))]).fillna("")
    if is_numeric(verdicts[main]):
        cells = _merged(cells)

    corner = (
        " \\ ".join(results.keys[name].label for name in swept) if len(swept) < 3 else key.label
    )
    lines = _aligned([[corner, *cells], *cells.reset_index().to_numpy()])
    if max(map(cell_len, lines)) > width:
        lines = _aligned([["", *cells.index], *cells.T.reset_index().to_numpy()])
    if len(lines) > _MOST_LINES or max(map(cell_len, lines)) > width:
        return ["The map is too large for a terminal; `netsim report` draws it."]
    marks = dict.fromkeys(_MARKS[name] for name in _MARKS if name in set(verdicts["verdict"]))
    return [*lines, "   ".join(marks)] if marks else lines


def _cell(row: dict[str, str]) -> str:
    if row["verdict"] == "level":
        return f"{row['best']}={row['runner_up']}"
    if row["verdict"] in ("tie", "coarse"):
        return f"{row['best']}?"
    return "-" if row["verdict"] == "none" else row["winner"]


def _merged(cells: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for alike, values in groupby(cells.index, key=lambda value: tuple(cells.loc[value])):
        first, *rest = values
        rows[f"{first} to {rest[-1]}" if rest else first] = alike
    return pd.DataFrame.from_dict(rows, orient="index", columns=cells.columns)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
