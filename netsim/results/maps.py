"""What a winner map shows, whether matplotlib or the report draws it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from netsim.errors import InputError
from netsim.results.answer import label, margin_text
from netsim.results.quantities import describe, is_geometric, is_numeric, pick
from netsim.results.ranking import crossovers, split, varying, winners
from netsim.results.summary import criterion

if TYPE_CHECKING:
    from netsim.results.results import Results

VERDICTS = {
    "tie": "undecided with these seeds",
    "coarse": "scorings too far apart",
    "none": "no winner",
}
"""What a map calls the points that no scheme wins."""


@dataclass(frozen=True)
class Cell:
    row: int
    column: int
    point: int
    """Its row in `winners`."""
    verdict: str
    winner: str | None
    lines: list[str]


@dataclass(frozen=True)
class WinnerMap:
    title: str
    x_label: str
    y_label: str
    columns: list[str]
    rows: list[str]
    cells: list[Cell]
    crossings: list[tuple[int, float, str]]
    """(row, fractional column, the key's value there) of each crossover."""


def winner_maps(
    results: "Results", x: str | None = None, y: str | None = None, by: str | None = None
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
            (change["row"], _position(change["at"], columns), results.keys[x].text(change["at"]))
            for change in changes.to_dict("records")
            if change["index"] in part.index
        ]
        title = f"Winner by {subject}"
        title += " (one seed)" * bool((part["verdict"] == "lead").any())
        title += f": {describe(point, results.keys)}" * bool(point)
        names = [results.keys[x].text(value) for value in columns]
        row_names = [results.keys[y].text(value) for value in rows] if y else [""]
        labels = results.keys[x].label, results.keys[y].label if y else ""
        maps.append(WinnerMap(title, *labels, names, row_names, cells, crossings))
    return maps


def _cell(point: int, row: dict[str, Any], by: str) -> Cell:
    winner, lines = None, []
    if row["verdict"] in ("tie", "coarse"):
        first, *more = row["tied"]
        lines = [f"{row['best']}?", f"or {first}" + f" +{len(more)}" * bool(more)]
    elif row["verdict"] != "none":
        winner = row["winner"]
        floor = "≥" * (row["runner_up"] in row["missed"])
        lines = [
            winner,
            "alone" if pd.isna(row["margin"]) else floor + margin_text(row["margin"], by),
        ]
    return Cell(row["row"], row["column"], point, row["verdict"], winner, lines)


def _position(value: float, columns: Any) -> float:
    swept = np.asarray(columns.dropna(), float)
    scale = np.log if is_geometric(swept) else np.asarray
    return float(np.interp(scale(value), scale(swept), range(len(swept))))
