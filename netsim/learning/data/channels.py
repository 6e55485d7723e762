"""Which values of a sample share a scale: a column's, an image channel's, or a sensor's."""

from typing import Literal

import numpy as np

from netsim.errors import InputError
from netsim.learning.data.features import is_image
from netsim.mapped import Array

Channels = Literal["first", "last", "none"]
IMAGE_AXES = (0, 2, 3)
_AXES = {"first": (0, 1, 3), "last": (0, 1, 2), "none": IMAGE_AXES}
_JUDGED_VALUES = 2**20
_FEW_CHANNELS = 12


def scale_axes(train: Array, channels: Channels | None, notes: list[str]) -> tuple[int, ...]:
    """The axes of `train` over which one mean and one deviation hold.

    A sample with two axes, held as (1, rows, columns), is a grey image or a window of sensors.
    """
    if not is_image(train) or train.shape[1] > 1:
        if channels:
            shape = " x ".join(map(str, train.shape[1:]))
            raise InputError(f"is for samples with two axes, not {shape}", ("data", "channels"))
        return IMAGE_AXES if is_image(train) else (0,)
    if channels is None:
        channels = _evident_channels(train[: max(1, _JUDGED_VALUES // train[0].size)][:, 0])
        if channels != "none":
            rows, columns = train.shape[2:]
            notes.append(
                f"samples of {rows} x {columns} are taken as sensor windows with their channels "
                f"{channels}, and standardized channel by channel; data.channels can say otherwise"
            )
    return _AXES[channels]


def _evident_channels(samples: np.ndarray) -> Channels:
    rows, columns = samples.shape[1:]
    short, long = sorted((rows, columns))
    if samples.dtype == np.uint8 and long < 4 * short:
        return "none"
    values = np.ma.masked_invalid(samples.astype(np.float64))
    # Each row and column of a drawing touches its background, and those at the edge hardly vary.
    on_background = all(np.ptp(values.min((0, axis))) == 0 for axis in (1, 2))
    if on_background and long < 2 * short:
        return "none"

    def squashing(over: int) -> float:
        """By how much one shared deviation would flatten the row or column that varies least."""
        deviations = values.std((0, over)).compressed()
        return float(values.std() / deviations[deviations > 0].min(initial=np.inf))

    first, last = squashing(2), squashing(1)
    if max(first, last) > 2 and max(first, last) > 1.2 * min(first, last):
        return "first" if first > last else "last"
    if short <= _FEW_CHANNELS and long >= 2 * short:
        return "first" if rows < columns else "last"
    return "none"
