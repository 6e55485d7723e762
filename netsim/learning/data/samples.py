"""Data as the schemes get it: a grid of samples by views, and each node's share of the samples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from netsim.learning.data.inputs import Inputs


@dataclass(frozen=True, eq=False)
class Samples:
    """The training or the test samples. Runs share these arrays, so nobody may write to them."""

    views: tuple[np.ndarray, ...]
    """Standardized float32 arrays, each (samples, features) or (samples, channels, rows, cols)."""
    labels: np.ndarray
    """Classes as int64 (samples,), or standardized targets as float32 (samples, targets)."""

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False)
class Data:
    """A data set, split, standardized and shared out among the data nodes."""

    train: Samples
    test: Samples
    classes: int | None
    """The number of classes; None for regression."""
    inputs: Inputs
    """How the views and labels came from the source's."""
    layout: Literal["samples", "views"]
    train_shares: tuple[np.ndarray, ...]
    """For each node, the indices of its training samples. None is empty."""
    test_shares: tuple[np.ndarray, ...]
    """For each node, the test samples that resemble its training share. Some may be empty."""
    value_bits: tuple[np.ndarray, ...]
    """For each view, the bits of each value of a sample in its native encoding."""
    notes: tuple[str, ...] = ()
    """Repairs that were made, which the user must be told of."""

    @property
    def label_scale(self) -> np.ndarray:
        """Each target's standard deviation in its own unit; a single 1 for classification."""
        return self.inputs.label_deviation

    @cached_property
    def native_bits(self) -> tuple[int, ...]:
        """For each view, the bits of one sample in its native encoding."""
        return tuple(int(bits.sum()) for bits in self.value_bits)
