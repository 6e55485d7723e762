"""The look that all figures share: column widths, small type and embedded fonts."""

from io import BytesIO
from math import ceil
from textwrap import fill
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from netsim.errors import InputError
from netsim.results.reading.quantities import Quantity

COLUMN_IN, PAGE_IN = 3.5, 7.16
"""The widths of one column and of two in an IEEE journal."""
_MOST_PANELS = 12
_TITLE_CHARACTER_IN = 0.075

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 2.6,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "0.9",
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "savefig.dpi": 300,
    # Publishers refuse the Type 3 fonts that matplotlib embeds by default.
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
}
# A name with dollar signs is a name.
_PLAIN_TEXT: dict[Any, Any] = {"text.parse_math": False, "text.usetex": False}


def styled(paper: bool = True) -> Any:
    """A context or decorator that applies the style, and leaves the user's own as it was.

    Without `paper`, as on the user's own axes, it only keeps names from being read as math.
    """
    return mpl.rc_context(_STYLE | _PLAIN_TEXT if paper else _PLAIN_TEXT)


class PaperFigure(Figure):
    """A figure that keeps its style when it is saved, and shows in a notebook without pyplot."""

    def __init__(self, width_in: float, height_in: float) -> None:
        super().__init__(figsize=(width_in, height_in), layout="constrained")

    def savefig(self, fname: Any, **options: Any) -> None:
        with styled():
            super().savefig(fname, **options)

    def draw(self, renderer: Any) -> None:
        # Tick labels are made as they are drawn, and take the style that holds then.
        with styled():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=150)
        return image.getvalue()

    def panels(self, count: int, columns: int, **options: Any) -> list[Axes]:
        """`count` axes in a grid."""
        if count > _MOST_PANELS:
            raise InputError(
                f"this figure would have {count} panels, and at most {_MOST_PANELS} are legible; "
                "choose some sweep points with where(), or put a swept key on an axis"
            )
        grid = self.subplots(ceil(count / columns), columns, squeeze=False, **options).flatten()
        for spare, above in zip(grid[count:], grid[count - columns :], strict=False):
            spare.remove()
            above.tick_params(labelbottom=True)
        return list(grid[:count])

    def legend_above(self, handles: list[Any], labels: list[str]) -> Legend:
        """A legend with as many columns as fit, in rows of even length."""
        widths_in = [0.46 + 0.055 * len(label) for label in labels]
        for rows in range(1, len(labels) + 1):
            columns = np.array_split(widths_in, ceil(len(labels) / rows))
            if sum(map(max, columns)) <= self.get_figwidth():
                break
        return self.legend(handles, labels, loc="outside upper center", ncols=len(columns))


def set_title(axes: Axes, title: str, width_in: float) -> None:
    """Give `axes` a title, in lines that fit. matplotlib's own wrapping takes dollars for math."""
    width = int(width_in / _TITLE_CHARACTER_IN)
    axes.set_title("\n".join(fill(line, width) for line in title.split("\n")))


def label_axis(axis: Axis, quantity: Quantity, ticks: int = 5) -> None:
    """Name an axis and give it about `ticks` round ticks. Call it once the limits are set."""
    low, high = axis.get_view_interval()
    if axis.get_scale() == "log":
        # At least three labels, whichever part of a decade the axis begins in.
        steps: tuple[int, ...] = (1, 2, 5)
        if high > 1000 * low:
            steps = (1,)
        elif high > 35 * low:
            steps = (1, 3)
        axis.set_major_locator(LogLocator(subs=steps, numticks=ticks + 2))
        axis.set_minor_formatter(NullFormatter())
    else:
        axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    axis.set_label_text(quantity.axis_label)
    if quantity.unit in (None, "%"):
        scale, sign = (100, "%") if quantity.unit else (1, "")
        axis.set_major_formatter(lambda value, _: f"{scale * value:.6g}{sign}")
    else:
        plain = quantity.unit in ("s", "dB") and 1e-3 <= max(abs(low), abs(high)) < 1e6
        # Labels such as 0.0001 run into each other.
        plain &= axis.get_scale() != "log" or low > 1e-4
        axis.set_major_formatter("{x:g}" if plain else EngFormatter(sep=""))
