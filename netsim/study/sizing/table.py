"""What `netsim size` prints."""

import math

import pandas as pd
from rich.console import Group
from rich.table import Table
from rich.text import Text

from netsim.study.sizing.requirement import repeats_needed


def table(found: pd.DataFrame, required: str, coverage: float, confidence: float) -> Group:
    """The frame that `size` returned, with what a reader must know to trust it."""
    key = found.columns[found.columns.get_loc("least") - 1]
    cells = {
        "at": found["point"],
        "scheme": found["scheme"],
        "least": found["least"].fillna("none suffices"),
        "too little": found["too_little"].fillna("-"),
        "met in": [f"{row.met} of {row.placements}" for row in found.itertuples()],
        "coverage": [_at_least(share) for share in found["coverage"]],
        "runs": found["runs"],
    }
    if not found["point"].any():
        del cells["at"]
    grid = Table(*cells, box=None, pad_edge=False)
    for row in zip(*cells.values(), strict=True):
        grid.add_row(*(Text(str(cell)) for cell in row))
    needed, sized = repeats_needed(coverage, confidence), found[found["least"].notna()]
    notes = {
        f"Coverage is the share of all placements that meet it, with {confidence * 100:g}% "
        "confidence.": (found["placements"] > 1).any(),
        f"To show a coverage of {coverage * 100:g}%, use --placements {needed} or more.": (
            sized["placements"].between(2, needed - 1).any()
        ),
        "One placement gives no bound. By default it means that the first three gave identical "
        "results; --placements N tries N regardless.": (found["placements"] == 1).any(),
        "Where nothing is too little, even the lowest value searched suffices.": (
            sized["too_little"].isna().any()
        ),
        "Where none suffices, the counts are for the highest value.": len(sized) < len(found),
    }
    lines = (Text(note) for note, applies in notes.items() if applies)
    return Group(Text(f"Least {key} with {required}\n"), grid, Text(), *lines)


def _at_least(share: float | None) -> str:
    # A lower bound is rounded down, so that it stays one.
    return "-" if share is None or math.isnan(share) else f"≥ {math.floor(share * 1000) / 10:g}%"
