"""What a paper may ask of a line chart: its size, scales, labels and legend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.legend import Legend

from netsim.errors import InputError
from netsim.results.charts.lines import Chart
from netsim.results.figures.paper import COLUMN_IN, PAGE_IN, PaperFigure
from netsim.results.text.options import Options

_WIDTHS_IN = {"column": COLUMN_IN, "page": PAGE_IN}
_SCALES = ("linear", "log")


@dataclass(frozen=True)
class PlotOptions(Options):
    """The keyword arguments of `Results.plot`. None leaves the choice to netsim."""

    ax: Axes | Sequence[Axes] | None = None
    """The user's own axes, one for each panel."""
    width: Literal["column", "page"] | float | None = None
    height: float | None = None
    """Both are in inches."""
    xscale: Literal["linear", "log"] | None = None
    yscale: Literal["linear", "log"] | None = None
    xlim: tuple[float, float] | None = None
    ylim: tuple[float, float] | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    title: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    """What the legend calls each scheme."""
    legend: bool | str = True
    """Whether there is one, or its place inside the first panel, such as "lower right"."""
    target: bool = True
    intervals: bool = True
    greyscale: bool = False

    WORDS: ClassVar = {
        "width": _WIDTHS_IN,
        "xscale": _SCALES,
        "yscale": _SCALES,
        "legend": Legend.codes,
    }

    def __post_init__(self) -> None:
        for name, inches in self.stated("width", "height").items():
            is_word = name == "width" and isinstance(inches, str)
            if not is_word and not (isinstance(inches, Real) and 0 < float(inches) < np.inf):
                raise InputError(f"found {inches!r}, expected a size in inches", place=name)

    def stated(self, *names: str) -> dict[str, Any]:
        """Those of these options that are not left to netsim."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def applied_to(self, chart: Chart) -> Chart:
        """The chart with the scales, order and target that were asked for."""
        if self.xscale == "log" and chart.categories:
            raise InputError(f"{chart.x.label} is not a number, so it has no logarithm")
        panels = [
            replace(
                panel,
                lines=sorted(panel.lines, key=lambda line: self.place(line.scheme)),
                target=panel.target if self.target else None,
            )
            for panel in chart.panels
        ]
        return replace(
            chart,
            log_x=self.xscale == "log" if self.xscale else chart.log_x,
            log_y=self.yscale == "log" if self.yscale else chart.log_y,
            panels=panels,
        )

    def panels(self, count: int, sharex: bool) -> list[Axes]:
        """The user's axes, or those of a new figure."""
        if self.ax is not None:
            own = list(np.ravel(np.array(self.ax, object)))
            if len(own) != count:
                raise InputError(
                    f"found {len(own)} axes, expected one for each of this figure's {count} "
                    "panels; choose some sweep points with where()",
                    place="ax",
                )
            return own
        width = self.width or ("column" if count == 1 else "page")
        width_in = _WIDTHS_IN[width] if isinstance(width, str) else width
        columns = min(2 if count == 4 else count, 3, max(int(width_in / 2.2), 1))
        figure = PaperFigure(width_in, self.height or 0.65 + 1.95 * ceil(count / columns))
        return figure.panels(count, columns, sharex=sharex, sharey=True)

    def add_labels(self, axes: Axes) -> None:
        """Unlike a scenario's names, these words were written for matplotlib, and may hold math."""
        texts = {"xlabel": axes.xaxis.label, "ylabel": axes.yaxis.label, "title": axes.title}
        for name, words in self.stated(*texts).items():
            texts[name].set(text=words, parse_math=True)

    def add_legend(self, axes: Axes, handles: list[Any], labels: list[str]) -> None:
        """Above a figure of netsim's, unless a place is named; else inside `axes`."""
        if not self.legend:
            return
        if self.legend is True and self.ax is None:
            assert isinstance(axes.figure, PaperFigure)
            legend = axes.figure.legend_above(handles, labels)
        else:
            place: Any = "best" if self.legend is True else self.legend
            legend = axes.legend(handles, labels, loc=place)
        for text in legend.get_texts():
            text.set_parse_math(text.get_text().startswith(tuple(self.labels.values())))
