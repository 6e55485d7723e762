"""A fixed mean and deviation, in place of those of the training samples."""

from typing import Annotated

import numpy as np
from pydantic import Field

from netsim.errors import InputError, count
from netsim.learning.data import features
from netsim.learning.data.channels import IMAGE_AXES
from netsim.mapped import Array, blocks
from netsim.settings import ONE_OR_MORE, Number, Settings

KEY = ("data", "standardize")
_BYTE = 255


class Normalization(Settings):
    """A fixed (x - mean) / std, such as a pretrained net expects.

    If none of the numbers is above 1, pixels from 0 to 255 are first scaled to run from 0 to 1.
    """

    mean: Annotated[tuple[Number, ...], ONE_OR_MORE, Field(min_length=1)]
    """One number, or one for each channel or column."""
    std: Annotated[tuple[Annotated[Number, Field(gt=0)], ...], ONE_OR_MORE, Field(min_length=1)]
    """Likewise."""


IMAGENET = Normalization.model_construct(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


def fixed_moments(
    given: Normalization, values: Array, axes: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation that `given` stands for, in the unit of `values`."""
    if given is IMAGENET:
        features.require_images(values, KEY)
    shape = [1 if axis in axes else size for axis, size in enumerate(values.shape)]
    channels = int(np.prod(shape))
    if {len(given.mean), len(given.std)} - {1, channels}:
        found = max(len(given.mean), len(given.std))
        raise InputError(
            f"is for {count(found, 'channel')}, but a sample has {channels} channels or columns",
            KEY,
        )
    unit = 1
    if axes == IMAGE_AXES and max(*given.mean, *given.std) <= 1:
        unit = _full_brightness(values)
    mean, std = (np.resize(numbers, channels).reshape(shape) for numbers in (given.mean, given.std))
    return unit * mean, unit * std


def _full_brightness(images: Array) -> int:
    if images.dtype == np.uint8:
        return _BYTE
    ranges = np.array([(part.min(), part.max()) for part in blocks(images)])
    low, high = ranges[:, 0].min(), ranges[:, 1].max()
    if low < 0 or high > _BYTE:
        raise InputError(
            f"is for pixels from 0 to 1 or to 255, and these run from {low:g} to {high:g}; if they "
            "are normalized already, set it to false",
            KEY,
        )
    return _BYTE if high > 1 else 1
