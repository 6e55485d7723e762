"""Random changes to each batch of training samples."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from netsim.errors import InputError
from netsim.learning import randomness
from netsim.learning.data import Data
from netsim.learning.stateful import Stateful
from netsim.streams import derive
from netsim.usercode import Code

KEY = ("train", "augment")
Change = Callable[[Tensor], Tensor]
"""Takes a batch of one view, which it may overwrite, and draws from torch's global generator."""


def crop(batch: Tensor, axes: Sequence[int]) -> Tensor:
    """Each sample padded with zeros by an eighth of each of `axes`, and cut back at random."""
    for axis in axes:
        size = batch.shape[axis]
        margin = round(size / 8)
        padded = functional.pad(batch.movedim(axis, -1), (margin, margin))
        starts = torch.randint(2 * margin + 1, (len(batch),))
        batch = padded.unfold(-1, size, 1)[torch.arange(len(batch)), ..., starts, :].movedim(
            -1, axis
        )
    return batch.contiguous()


def flip(batch: Tensor) -> Tensor:
    """Each image mirrored left to right, by an even chance."""
    chosen = torch.rand(len(batch)) < 0.5
    batch[chosen] = batch[chosen].flip(-1)
    return batch


class Augmenter(Stateful):
    """Applies `changes` to a node's batches. The n-th batch draws from the stream (name, n), and
    all its views from the same numbers, so that they stay aligned."""

    lasting = ("_batches",)

    def __init__(self, changes: Sequence[Change], seed: int, name: str) -> None:
        self._changes, self._stream, self._batches = changes, (seed, "augment", name), 0

    def __call__(self, views: Sequence[Tensor], number: int | None = None) -> list[Tensor]:
        self._batches = self._batches + 1 if number is None else number
        return [self._changed(view) for view in views]

    def _changed(self, batch: Tensor) -> Tensor:
        with randomness.seeded(derive(*self._stream, self._batches)), torch.no_grad():
            for change in self._changes:
                batch = change(batch)
        return batch


def changes_for(names: Sequence[str | Code], data: Data) -> list[Change]:
    """The changes that `train.augment` names, each tried on a few samples of every view."""
    views = {view.shape[1:]: torch.from_numpy(view[:4]) for view in data.train.views if names}
    changes = []
    for place, name in enumerate(names):
        try:
            changes.append(_change(name, data))
            for batch in views.values():
                _try(name, changes[-1], batch)
        except InputError as error:
            raise InputError(error.message, (*KEY, place)) from None
        except Exception as error:
            fault = f"{name} raised {type(error).__name__}: {error}"
            raise InputError(fault, (*KEY, place)) from error
    return changes


def _change(name: str | Code, data: Data) -> Change:
    if isinstance(name, Code):
        return name.load()
    if any(view.ndim < 3 for view in data.train.views):
        raise InputError(f"{name} is for images or sensor windows, but a view is a row of values")
    if name == "crop":
        return partial(crop, axes=(data.time_axis,) if data.time_axis else (-2, -1))
    if data.time_axis:
        raise InputError(
            "flip would run the sensor windows backwards; for images, see data.channels"
        )
    return flip


def _try(name: str | Code, change: Change, batch: Tensor) -> None:
    once, again = (Augmenter([change], 0, "")([batch.clone()])[0] for _ in range(2))
    if not isinstance(once, Tensor) or (once.shape, once.dtype) != (batch.shape, batch.dtype):
        found = f"{tuple(once.shape)} of {once.dtype}" if hasattr(once, "shape") else repr(once)
        raise InputError(
            f"{name} gave {found[:60]}, expected a tensor like the batch that it got: "
            f"{tuple(batch.shape)} of {batch.dtype}"
        )
    if not torch.equal(once, again):
        raise InputError(f"{name} cannot be repeated from a seed; draw random numbers from torch")
