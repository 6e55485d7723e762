"""The winner map."""

from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from netsim.results.charts.colours import colour, is_dark, style_of
from netsim.results.charts.winner_maps import VERDICTS, Cell, WinnerMap, winner_maps
from netsim.results.figures.paper import COLUMN_IN, PAGE_IN, PaperFigure, set_title, styled
from netsim.results.reading.traces import Traces

_UNDECIDED: dict[str, dict[str, Any]] = {
    "tie": {"facecolor": "#E6E6E6"},
    "level": {"facecolor": "#DCEBF7"},
    "coarse": {"facecolor": "#FFF3C4"},
    "none": {"facecolor": "#FFFFFF", "hatch": "////", "hatchcolor": "0.75"},
}
_CHARACTER_IN, _ROW_IN, _LEAST_CHARACTERS = 0.056, 0.52, 6


@styled()
def plot(results: Traces, x: str | None, y: str | None, by: str | None) -> Figure:
    """The figure of `Results.plot_winners`."""
    maps, styles = winner_maps(results, x, y, by), style_of(results)
    columns, rows = len(maps[0].columns), len(maps[0].rows)
    width = COLUMN_IN if columns <= 3 else PAGE_IN
    height = 0.3 + len(maps) * (0.6 + rows * min(_ROW_IN, 6 / rows))
    figure = PaperFigure(width, height)
    characters = int((width - 0.9) / columns / _CHARACTER_IN) if rows <= 14 else 0
    for axes, grid in zip(figure.panels(len(maps), 1), maps, strict=True):
        _draw(axes, grid, styles, characters)
        set_title(axes, grid.title, width)

    cells = [cell for grid in maps for cell in grid.cells]
    won = sorted({cell.winner for cell in cells if cell.winner}, key=styles.__getitem__)
    legend: list[tuple[str, Any]] = [(name, Patch(facecolor=colour(styles[name]))) for name in won]
    for verdict, look in _UNDECIDED.items():
        if any(cell.verdict == verdict for cell in cells):
            legend.append((VERDICTS[verdict], Patch(**look)))
    for tentative in sorted({crossing.tentative for grid in maps for crossing in grid.crossings}):
        name = "tentative crossover" if tentative else "crossover"
        legend.append((name, Line2D([], [], **_mark(tentative))))
    if won and characters >= _LEAST_CHARACTERS:
        legend.append(("numbers: lead over the runner-up", Patch(visible=False)))
    figure.legend_above([handle for _, handle in legend], [label for label, _ in legend])
    return figure


def _mark(tentative: bool) -> dict[str, Any]:
    face, edge = ("white", "black") if tentative else ("black", "white")
    return {"marker": "D", "markersize": 4.5, "mfc": face, "mec": edge, "mew": 0.6, "linestyle": ""}


def _draw(axes: Axes, grid: WinnerMap, styles: dict[str, int], characters: int) -> None:
    """`characters` is how many fit in a cell."""
    for cell in grid.cells:
        look = _UNDECIDED.get(cell.verdict) or {"facecolor": colour(styles[cell.lines[0]])}
        corner = (cell.column - 0.5, cell.row - 0.5)
        axes.add_patch(Rectangle(corner, 1, 1, edgecolor="white", linewidth=0.8, **look))
        if characters >= _LEAST_CHARACTERS:
            _write(axes, cell, characters, is_dark(look["facecolor"]))
    for crossing in grid.crossings:
        row, position, text = crossing.row, crossing.column, crossing.text
        axes.plot(position, row + 0.33, **_mark(crossing.tentative))
        box = {"facecolor": "white", "edgecolor": "none", "boxstyle": "round,pad=0.15"}
        side = 1 if position < len(grid.columns) - 1.5 else -1
        label = axes.annotate(
            text, (position, row + 0.33), (5 * side, 0), textcoords="offset points"
        )
        label.set(size=6, bbox=box, ha="left" if side > 0 else "right", va="center")
    step = ceil((max(map(len, grid.columns)) + 1) / max(characters, 1))
    axes.set_xticks(range(0, len(grid.columns), step), grid.columns[::step])
    axes.set_yticks(range(len(grid.rows)), grid.rows)
    axes.set(xlim=(-0.5, len(grid.columns) - 0.5), ylim=(len(grid.rows) - 0.5, -0.5))
    axes.set(xlabel=grid.x_label, ylabel=grid.y_label)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _write(axes: Axes, cell: Cell, characters: int, dark: bool) -> None:
    lines = [
        line if len(line) <= characters else f"{line[: characters - 1]}…" for line in cell.lines
    ]
    label = axes.text(cell.column, cell.row - 0.08, "\n".join(lines), ha="center", va="center")
    label.set(size=6.5, color="white" if dark else "black")
