"""Arrays of samples that are read when they are asked for, and so may be larger than memory.

The functions here take a `Mapped` or a NumPy array alike, and give back the kind that they got.
"""

import math
import mmap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from netsim.memory import limit_bytes

_BLOCK_VALUES = 2**17
_STRETCH_BYTES = 2**24
_SMALL_FILE_BYTES = 2**28
_GRANULE = mmap.ALLOCATIONGRANULARITY


class Mapped:
    """`length` samples, of which `read` gives those with the given numbers, in a fresh array."""

    def __init__(self, read: Callable[[np.ndarray], np.ndarray], length: int) -> None:
        self.read, first = read, read(np.zeros(1, np.int64))
        self.shape, self.dtype = (length, *first.shape[1:]), first.dtype
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice | np.ndarray) -> np.ndarray:
        if isinstance(rows, slice):
            return self.read(np.arange(*rows.indices(len(self))))
        if isinstance(rows, np.ndarray):
            return self.read(rows)
        return self.read(np.array([range(len(self))[rows]]))[0]

    def take(self, rows: np.ndarray) -> "Mapped":
        """The samples `rows`, still unread."""
        return Mapped(lambda at: self.read(rows[at]), len(rows))

    def whole(self) -> np.ndarray:
        """All the samples, in memory."""
        result = np.empty(self.shape, self.dtype)
        for span in spans(self):
            result[span] = self[span]
        return result


Array = np.ndarray | Mapped


def spans(values: Array) -> Iterator[slice]:
    """A few samples at a time, so that float64 working copies stay in the cache."""
    step = max(1, _BLOCK_VALUES // max(1, math.prod(values.shape[1:])))
    return (slice(start, start + step) for start in range(0, len(values), step))


def blocks(values: Array) -> Iterator[np.ndarray]:
    """The samples of each of `spans`."""
    return (values[span] for span in spans(values))


def unread(values: Array) -> Mapped:
    """`values` as a `Mapped`, so that what is made of them takes no memory."""
    return values if isinstance(values, Mapped) else Mapped(values.__getitem__, len(values))


def take(values: Array, rows: np.ndarray | slice) -> Array:
    """The samples `rows`."""
    if not isinstance(values, Mapped):
        return values[rows]
    return values.take(np.arange(*rows.indices(len(values))) if isinstance(rows, slice) else rows)


def each(change: Callable[..., np.ndarray], *arrays: Array) -> Array:
    """`change` of the `arrays`, which must treat each sample by itself."""
    if not any(isinstance(values, Mapped) for values in arrays):
        return change(*arrays)
    return Mapped(lambda rows: change(*(values[rows] for values in arrays)), len(arrays[0]))


def concatenate(parts: Sequence[Any]) -> Array:
    """The samples of all `parts`, one part after the other."""
    if len(parts) == 1:
        return parts[0]
    if not any(isinstance(part, Mapped) for part in parts):
        return np.concatenate(parts)
    starts, dtype = np.cumsum([0, *map(len, parts)]), np.result_type(*(p.dtype for p in parts))

    def read(rows: np.ndarray) -> np.ndarray:
        result = np.empty((len(rows), *parts[0].shape[1:]), dtype)
        owners = np.searchsorted(starts, rows, side="right") - 1
        for owner in np.unique(owners):
            result[owners == owner] = parts[owner][rows[owners == owner] - starts[owner]]
        return result

    return Mapped(read, int(starts[-1]))


def fits(size_bytes: float) -> bool:
    """Whether samples of this size leave room for their working copies and for training."""
    return size_bytes <= limit_bytes() / 4


def held_if_fitting(values: Array) -> Array:
    """`values` in memory, unless they are too large."""
    if isinstance(values, Mapped) and fits(values.size * values.dtype.itemsize):
        return values.whole()
    return values


@dataclass(frozen=True)
class FileArray:
    """Where an array lies in a file."""

    path: Path
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def of(cls, array: Any) -> Self | None:
        """That of a `numpy.memmap` or a view of one, if the file holds what the array does."""
        root = array
        while isinstance(getattr(root, "base", None), np.ndarray):
            root = root.base
        if not (isinstance(root, np.memmap) and root.filename and root.mode != "c"):
            return None
        if not (array.ndim and array.size and min(array.strides) > 0):
            return None
        path, offset = Path(root.filename), root.offset + array.ctypes.data - root.ctypes.data
        return cls(path, offset, array.dtype, array.shape, array.strides) if path.exists() else None

    def mapped(self) -> Mapped | None:
        """The array, unless it is small enough to load. All processes share the file's pages."""
        size_bytes = math.prod(self.shape) * self.dtype.itemsize
        if size_bytes <= _SMALL_FILE_BYTES and fits(size_bytes):
            return None
        return Mapped(self._read, self.shape[0])

    def _read(self, rows: np.ndarray) -> np.ndarray:
        """Maps a stretch at a time: pages that stayed mapped would count as this process's."""
        result = np.empty((len(rows), *self.shape[1:]), self.dtype.newbyteorder("="))
        stretches = rows // max(1, _STRETCH_BYTES // self.strides[0])
        order = np.argsort(stretches, kind="stable")
        with self.path.open("rb") as file:
            for places in np.split(order, np.flatnonzero(np.diff(stretches[order])) + 1):
                first, last = int(rows[places].min()), int(rows[places].max())
                shape = (last - first + 1, *self.shape[1:])
                size = int(np.dot(np.subtract(shape, 1), self.strides)) + self.dtype.itemsize
                page, skip = divmod(self.offset + first * self.strides[0], _GRANULE)
                pages = mmap.mmap(
                    file.fileno(), skip + size, access=mmap.ACCESS_READ, offset=page * _GRANULE
                )
                stretch: Any = np.ndarray(shape, self.dtype, pages, skip, self.strides)
                result[places] = stretch[rows[places] - first]
        return result
