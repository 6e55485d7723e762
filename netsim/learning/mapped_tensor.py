"""Samples that stay in their file, for code that takes tensors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from netsim.mapped import Array, Mapped


class MappedTensor:
    """Stands in for a tensor that is only ever indexed by sample. Indexing gives a real one."""

    def __init__(self, values: Mapped, device: torch.device | None = None) -> None:
        self.values, self.device = values, device or torch.device("cpu")
        self.shape, self.dtype = torch.Size(values.shape), self[:1].dtype

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: int | slice | np.ndarray | Tensor) -> Tensor:
        found = self.values[rows.cpu().numpy() if isinstance(rows, Tensor) else rows]
        return torch.from_numpy(found).to(self.device)

    def index_select(self, dim: int, rows: Tensor) -> Tensor:
        """The samples `rows`."""
        assert dim == 0
        return self[rows]

    def to(self, device: torch.device) -> "MappedTensor":
        """The same, for which what is read goes to `device`."""
        return self if device == self.device else MappedTensor(self.values, device)


def as_tensor(values: Array) -> Any:
    """A tensor on the memory of `values`, or its stand-in."""
    return MappedTensor(values) if isinstance(values, Mapped) else torch.from_numpy(values)


def as_array(values: Tensor | MappedTensor) -> Array:
    """The reverse of `as_tensor`."""
    return values.values if isinstance(values, MappedTensor) else values.numpy()


def stretch_of(values: Tensor | MappedTensor, first: int, most: int) -> Any:
    """At `most` so many samples from `first` on, unread if `values` are."""
    if isinstance(values, MappedTensor):
        rows = np.arange(first, min(first + most, len(values)))
        return MappedTensor(values.values.take(rows), values.device)
    return values[first : first + most]
