"""Values that are missing: what marks one, and what takes its place."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, model_validator

from netsim.errors import InputError
from netsim.mapped import Array, blocks
from netsim.settings import ONE_OR_MORE, Settings

KEY = ("data", "missing")
ADVICE = (
    "fill it in, or set data.missing to drop, which leaves such samples out, or to {fill: mean}"
)
Fill = float | Literal["mean", "interpolate", "drop", "refuse"]


def _read_fill(value: Any) -> Any:
    is_number = type(value) in (int, float) and abs(value) <= np.finfo(np.float32).max
    if not (is_number or value in ("mean", "interpolate", "drop", "refuse")):
        raise ValueError(f"found {value!r}, expected a number, mean, interpolate, drop or refuse")
    return value


def _read_mark(value: Any) -> Any:
    if type(value) not in (int, float, str):
        raise ValueError(f"found {value!r}, expected a number, or text in quotation marks")
    return value


def _as_number(mark: float | str) -> float | None:
    with suppress(ValueError):
        number = float(mark)
        if not math.isnan(number):
            return number
    return None


Mark = Annotated[float | str, BeforeValidator(_read_mark)]


class Missing(Settings):
    """What marks a value as missing, and what becomes of it."""

    marks: Annotated[tuple[Mark, ...], ONE_OR_MORE] | None = None
    """Numbers or texts that stand for no value, such as -999 or "-". An empty cell always does."""
    fill: Annotated[Fill, BeforeValidator(_read_fill)] = "drop"
    """A number, the `mean` of the training samples, or `interpolate` inside a sensor window; or
    `drop` the sample, or `refuse` it."""

    @model_validator(mode="before")
    @classmethod
    def _word_is_the_fill(cls, value: Any) -> Any:
        """Setting a key inside `missing: drop` leaves that word behind as the block's `kind`."""
        if isinstance(value, Mapping) and "kind" in value:
            return {"fill": value["kind"]} | {key: value[key] for key in value if key != "kind"}
        return value

    @property
    def fills(self) -> bool:
        """Whether a sample that lacks a feature is kept, with another value in its place."""
        return self.fill not in ("drop", "refuse")

    @property
    def numbers(self) -> list[float]:
        """The marks that are numbers, in whichever way they are written."""
        return [number for number in map(_as_number, self.marks or ()) if number is not None]

    @property
    def texts(self) -> list[str]:
        """The other marks, in lower case."""
        return [str(mark).strip().lower() for mark in self.marks or () if _as_number(mark) is None]

    def in_features(self, values: np.ndarray) -> np.ndarray:
        """Where numbers are NaN or a mark."""
        with np.errstate(over="ignore"):
            # A file of float32 holds the nearest that it can to a mark such as -99.9.
            marks = [*self.numbers, *np.array(self.numbers, np.float32).tolist()]
        return np.isnan(values) | np.isin(values, marks)

    def in_labels(self, labels: np.ndarray, notes: list[str]) -> np.ndarray:
        """Where numeric labels are NaN, or a mark that lies far from all the other labels.

        A mark for the features, such as 0 or 100, may well be a true label.
        """
        marked = self.in_features(labels)
        missing, others = np.isnan(labels), np.unique(labels[~marked]).astype(float)
        widest_gap = np.diff(others).max(initial=0) or 1
        for mark in np.unique(labels[marked & ~missing]):
            if np.abs(others - mark).min(initial=math.inf) > 2 * widest_gap:
                missing |= labels == mark
            else:
                notes.append(f"the label {mark:g} is kept as a label, since it lies among the rest")
        return missing


REFUSE = Missing.model_construct(fill="refuse")


def fill_values(
    train: Array, axes: tuple[int, ...], missing: Missing, names: tuple[str, ...]
) -> np.ndarray:
    """What fills the gaps, which are NaN: a number, or the mean of `train` over `axes`."""
    if not isinstance(missing.fill, str):
        return np.full((1,) * train.ndim, missing.fill)
    present, total = np.zeros(1), np.zeros(1)
    for part in blocks(train):
        present = present + (~np.isnan(part)).sum(axes, keepdims=True)
        total = total + np.nansum(part, axes, np.float64, keepdims=True)
    if not present.all():
        place = int(present.argmin())
        name = names and names[place * len(names) // present.size]
        what = f"the column {name!r}" if name else f"feature or channel {place}"
        raise InputError(
            f"no training sample has a value in {what}, so it has no mean; leave it out, or fill "
            "in a number",
            (*KEY, "fill"),
        )
    return total / present


def filled(values: np.ndarray, fill: np.ndarray) -> np.ndarray:
    """`values`, which the caller gives up, with `fill` in their gaps."""
    if values.dtype.kind == "f":
        np.copyto(values, fill, "same_kind", np.isnan(values))
    return values


def interpolated(windows: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """`windows`, which the caller gives up, with a straight line across each gap in a channel.

    A gap at either end repeats the nearest reading. Nothing outside the window is used, so nothing
    passes between training and test samples. The last of `axes` is time.
    """
    if windows.ndim != 4 or 1 not in axes:
        raise InputError(
            "interpolate is for sensor windows; see data.window and data.channels", (*KEY, "fill")
        )
    series = np.moveaxis(windows, axes[-1], -1)
    gaps, times = np.isnan(series), np.arange(series.shape[-1])
    for at in zip(*np.nonzero(gaps.any(-1) & ~gaps.all(-1)), strict=True):
        series[at] = np.interp(times, times[~gaps[at]], series[at][~gaps[at]])
    return windows
