"""Data as the schemes get it: a grid of samples by views, and each node's share of the samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from netsim.learning.data.inputs import Inputs
from netsim.learning.data.labels import Task
from netsim.learning.data.tokens import Tokens
from netsim.learning.data.views import View
from netsim.mapped import Array


@dataclass(frozen=True, eq=False)
class Samples:
    """The training or the test samples. Runs share these arrays, so nobody may write to them."""

    views: tuple[Array, ...]
    """Each holds float32 values, or int64 ones, with the samples along its first axis."""
    labels: Array
    """Classes as int64 (samples,); targets, or several labels of 0 and 1, as float32 (samples,
    outputs); or next tokens as int64 (samples, places)."""

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False)
class Data:
    """A data set, split, standardized and shared out among the data nodes."""

    train: Samples
    test: Samples
    task: Task
    classes: int | None
    """The number of classes, of labels, or of tokens to choose from; None for regression."""
    inputs: Inputs
    """How the views and labels came from the source's."""
    layout: Literal["samples", "views"]
    train_shares: tuple[np.ndarray, ...]
    """For each node, the indices of its training samples. None is empty."""
    test_shares: tuple[np.ndarray, ...]
    """For each node, the test samples that resemble its training share. Some may be empty."""
    value_bits: tuple[np.ndarray, ...]
    """For each view, the bits of each value of a sample in its native encoding."""
    tokens: Tokens | None = None
    """Whether the views hold token ids, and what is known of them."""
    has_added_axis: bool = False
    """Whether samples have two axes in the source, and are held as (1, rows, columns)."""
    time_axis: int | None = None
    """For sensor windows, the axis of time, counted from the last."""
    may_hold_ids: bool = False
    """Whether whole numbers from the source were standardized only because that is the default."""
    notes: tuple[str, ...] = ()
    """Repairs that were made, which the user must be told of."""

    @property
    def pad_id(self) -> int | None:
        """What marks the padding in rows of token ids; `tokens.unpad` reads it."""
        return self.tokens.pad_id if self.tokens else None

    @property
    def outputs(self) -> int:
        """The number of classes, or of targets."""
        return self.classes or self.train.labels.shape[1]

    @property
    def views(self) -> list[View]:
        """Each view's training and test samples, with what is known of their values."""
        parts = (self.train.views, self.test.views, self.value_bits, self.inputs.places)
        return list(map(View, *parts))

    def with_views(self, views: Sequence[View]) -> "Data":
        """The same samples and labels, seen in other `views`."""
        return replace(
            self,
            train=Samples(tuple(view.train for view in views), self.train.labels),
            test=Samples(tuple(view.test for view in views), self.test.labels),
            value_bits=tuple(view.bits for view in views),
            inputs=replace(self.inputs, **layout_of(views)),
        )

    @property
    def label_scale(self) -> np.ndarray:
        """Each target's standard deviation in its own unit; a single 1 for classification."""
        return self.inputs.label_deviation

    @cached_property
    def native_bits(self) -> tuple[int, ...]:
        """For each view, the bits of one sample in its native encoding."""
        return tuple(int(bits.sum()) for bits in self.value_bits)


def layout_of(views: Sequence[View]) -> dict[str, Any]:
    """The fields of `Inputs` that describe `views`."""
    return {
        "places": tuple(view.places for view in views),
        "types": tuple(view.train.dtype for view in views),
    }
