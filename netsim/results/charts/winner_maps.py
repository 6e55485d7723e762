"""Winner maps: the winner at each value of two swept keys."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from netsim.errors import InputError
from netsim.results.reading.quantities import describe, is_geometric, is_numeric, pick
from netsim.results.reading.sweep_points import split, varying
from netsim.results.reading.traces import Traces
from netsim.results.statistics.crossovers import crossovers
from netsim.results.statistics.summary import criterion
from netsim.results.statistics.winner_rule import winners
from netsim.results.text.answer import is_alone, label, margin_text

_LABEL_COLUMNS = 0.25
VERDICTS = {
    "level": "level, within 10%",
    "tie": "undecided with these seeds",
    "coarse": "scorings too far apart",
    "none": "no winner",
}
"""What a map calls the points that no scheme wins."""


@dataclass(frozen=True)
class Cell:
    """One sweep point of a map, with the `lines` of text in it."""

    row: int
    column: int
    point: int
    """Its row in `winners`."""
    verdict: str
    winner: str | None
    lines: list[str]


@dataclass(frozen=True)
class Crossing:
    """A crossover on a map, between two columns. Its `text` is the key's value there."""

    row: int
    column: float
    text: str
    tentative: bool


@dataclass(frozen=True)
class WinnerMap:
    """A grid of sweep points, with the names of its `columns` and `rows`."""

    title: str
    x_label: str
    y_label: str
    columns: list[str]
    rows: list[str]
    cells: list[Cell]
    crossings: list[Crossing]


def winner_maps(
    results: Traces, x: str | None = None, y: str | None = None, by: str | None = None
) -> list[WinnerMap]:
    """A map over the keys `x` and `y` for each combination of the other swept keys."""
    by, swept = criterion(results, by), varying(results)
    if not swept:
        raise InputError("a winner map needs a swept key, and these results have one sweep point")
    x, y = (key and pick(key, swept, "a swept key") for key in (x, y))
    x = x or next((key for key in swept if key != y), y)
    y = y or next((key for key in swept if key != x), None)
    if x is None or x == y:
        raise InputError(f"found {y} on both axes, expected two swept keys")
    others = [key for key in swept if key not in (x, y)]

    verdicts = winners(results, by)
    changes = crossovers(results, x, by) if is_numeric(verdicts[x]) else pd.DataFrame()
    verdicts["column"], columns = pd.factorize(verdicts[x], use_na_sentinel=False)
    verdicts["row"], rows = pd.factorize(verdicts[y], use_na_sentinel=False) if y else (0, [])
    if len(changes):
        changes = changes.dropna(subset="at").rename(columns={"low": x})
        changes = changes.merge(verdicts.reset_index(), on=list(results.keys))

    subject = label(results, by)
    maps = []
    for point, part in split(verdicts, others):
        cells = [_cell(number, row, by) for number, row in part.to_dict("index").items()]
        crossings = [
            Crossing(
                change["row"],
                _position(change["at"], columns),
                results.keys[x].text(change["at"]),
                change["tentative"],
            )
            for change in changes.to_dict("records")
            if change["index"] in part.index
        ]
        title = f"Winner by {subject}"
        if (part["verdict"] == "lead").any():
            title += " (one seed)"
        if point:
            title += f": {describe(point, results.keys)}"
        names = [results.keys[x].text(value) for value in columns]
        row_names = [results.keys[y].text(value) for value in rows] if y else [""]
        labels = results.keys[x].label, results.keys[y].label if y else ""
        maps.append(WinnerMap(title, *labels, names, row_names, cells, apart(crossings)))
    return maps


def apart(crossings: list[Crossing]) -> list[Crossing]:
    """Those that are so close that one's label would hide the other's digits share one."""
    shown: list[Crossing] = []
    for each in sorted(crossings, key=lambda each: (each.row, each.column)):
        if shown and each.row == shown[-1].row and each.column - shown[-1].column < _LABEL_COLUMNS:
            last = shown.pop()
            text, tentative = f"{last.text}, {each.text}", last.tentative or each.tentative
            each = Crossing(last.row, last.column, text, tentative)
        shown.append(each)
    return shown


def _cell(point: int, row: dict[str, Any], by: str) -> Cell:
    winner, lines = None, []
    if row["verdict"] in ("tie", "coarse"):
        first, *more = row["tied"]
        lines = [f"{row['best']}?", f"or {first} +{len(more)}" if more else f"or {first}"]
    elif row["verdict"] == "level":
        lines = [row["best"], f"= {row['runner_up']}"]
    elif row["verdict"] != "none":
        winner = row["winner"]
        lines = [winner, "alone" if is_alone(row) else margin_text(row["margin"], by)]
    return Cell(row["row"], row["column"], point, row["verdict"], winner, lines)


def _position(value: float, columns: Any) -> float:
    swept = np.asarray(columns.dropna(), float)
    scale = np.log if is_geometric(swept) else np.asarray
    return float(np.interp(scale(value), scale(swept), range(len(swept))))
