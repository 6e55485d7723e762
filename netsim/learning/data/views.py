"""Ways to make several views of each sample."""

import math
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from netsim.errors import InputError, Key
from netsim.learning.data.columns import ColumnFinder, places_of
from netsim.learning.data.features import REAL_BITS, is_image, require_images
from netsim.learning.data.partitions import members
from netsim.mapped import Array, Mapped, blocks, each
from netsim.settings import ONE_OR_MORE, Count, NodeName, Number, Settings, kinds, listed
from netsim.streams import generator

KEY = ("data", "views")
_VALUES_A_STATE = 2**13
_Deviation = Annotated[Number, Field(ge=0, le=1e6)]


@dataclass(frozen=True)
class View:
    """One view of the training and test samples, and the bits of each value of a sample."""

    train: Array
    test: Array
    bits: np.ndarray
    """A category is paid for in its first indicator; the others have none, and stay with it."""
    places: np.ndarray
    """Which of the source's features each value is."""

    def cut(self, *where: slice | np.ndarray) -> "View":
        """The part at index `where` of each sample."""
        return self.arranged(lambda values: np.ascontiguousarray(values[:, *where]))

    def arranged(self, arrange: Callable[[np.ndarray], np.ndarray]) -> "View":
        """With the values of each sample picked or moved by `arrange`, which takes many."""
        bits, places = (arrange(facts[None])[0] for facts in (self.bits, self.places))
        return View(each(arrange, self.train), each(arrange, self.test), bits, places)

    def flat(self) -> "View":
        """The view with each sample as one row of features."""
        return self.arranged(lambda values: values.reshape(len(values), -1))

    def parts(self, count: int, key: Key) -> list["View"]:
        """`count` contiguous parts: strips of an image if it has enough rows, else columns."""
        if is_image(self.train) and count <= self.train.shape[2]:
            return [self.cut(slice(None), rows) for rows in _spans(self.train.shape[2], count)]
        flat = self.flat()
        starts = [*np.flatnonzero(flat.bits), flat.bits.size]
        columns = len(starts) - 1
        if count > columns:
            raise InputError(
                f"{count} views need a feature each, and a sample has {columns}; "
                "use fewer nodes, or noisy views",
                key,
            )
        return [flat.cut(slice(starts[at.start], starts[at.stop])) for at in _spans(columns, count)]


def join(views: Sequence[View]) -> View:
    """`views` side by side, as one."""
    if len(views) == 1:
        return views[0]
    flat = [view.flat() for view in views]
    return View(
        each(lambda *parts: np.hstack(parts), *(view.train for view in flat)),
        each(lambda *parts: np.hstack(parts), *(view.test for view in flat)),
        np.hstack([view.bits for view in flat]),
        np.hstack([view.places for view in flat]),
    )


def _spans(length: int, count: int) -> list[slice]:
    return [slice(part[0], part[-1] + 1) for part in np.array_split(np.arange(length), count)]


class Noisy(Settings):
    """Each node sees the whole standardized sample plus its own Gaussian noise, drawn once."""

    kind: Literal["noisy"] = "noisy"
    std: Annotated[tuple[_Deviation, ...], ONE_OR_MORE, Field(min_length=1)] = (0.4, 1, 2, 3, 4)
    """The noise's standard deviation at each node. The list repeats if there are more nodes."""

    def copies(self, nodes: int) -> int:
        """How many times the samples are held. Nodes without noise share one copy."""
        stds = self._stds(nodes)
        noisy = len(stds) - stds.count(0)
        return noisy + 1 if 0 in stds else noisy

    def _stds(self, nodes: int) -> list[float]:
        return list(islice(cycle(self.std), nodes))

    def make(self, clean: View, names: Sequence[str], nodes: int, seed: int) -> list[View]:
        """The last view takes the place of `clean`, unless a node is to see that."""
        stds = self._stds(nodes)

        def disturb(values: Array, node: int, split: str) -> Array:
            rng = generator(seed, "data", "noise", node, split)
            if isinstance(values, Mapped):
                return _disturbed_when_read(values, stds[node], rng)
            in_place = node == nodes - 1 and all(stds) and values.dtype == np.float32
            noisy = values if in_place else np.empty(values.shape, np.float32)
            for part, into in zip(blocks(values), blocks(noisy), strict=True):
                np.add(rng.standard_normal(part.shape, np.float32) * stds[node], part, out=into)
            return noisy

        def view(node: int) -> View:
            if stds[node] == 0:
                return clean
            train, test = disturb(clean.train, node, "train"), disturb(clean.test, node, "test")
            return View(train, test, np.full_like(clean.bits, REAL_BITS), clean.places)

        with ThreadPoolExecutor() as pool:
            return [*pool.map(view, range(nodes - 1)), view(nodes - 1)]


def _disturbed_when_read(values: Mapped, std: float, rng: np.random.Generator) -> Mapped:
    """With the noise that `values` would get in memory: `rng` is run through once, and its state
    is noted every few samples."""
    shape, states = values.shape[1:], []
    stride = max(1, _VALUES_A_STATE // math.prod(shape))
    for _ in range(0, len(values), stride):
        states.append(rng.bit_generator.state)
        rng.standard_normal((stride, *shape), np.float32)

    def read(rows: np.ndarray) -> np.ndarray:
        noise, own = np.empty((len(rows), *shape), np.float32), np.random.default_rng(0)
        strides, numbers = np.unique(rows // stride, return_inverse=True)
        for number, places in zip(strides, members(numbers, len(strides)), strict=True):
            own.bit_generator.state = states[number]
            noise[places] = own.standard_normal((stride, *shape), np.float32)[rows[places] % stride]
        return (noise * std + values[rows]).astype(np.float32, copy=False)

    return Mapped(read, len(values))


Groups = Literal["each", "prefix"] | int | tuple[tuple[str, ...], ...]
_TypedGroups = Literal["each", "prefix"] | Count | list[NodeName | list[NodeName]]


def _read_groups(value: Any) -> Groups:
    if value in ("each", "prefix") or (type(value) is int and value > 0):
        return value
    if isinstance(value, list | tuple) and value:
        groups = [listed(group) for group in value]
        if all(group and all(type(name) in (str, int) for name in group) for group in groups):
            return tuple(tuple(map(str, group)) for group in groups)
    raise ValueError(
        f"found {value!r}, expected each, prefix, a number of groups, "
        "or lists of columns such as [[a], [b, c]]"
    )


class Columns(Settings):
    """Each view is a group of columns. Images are flattened first; windows keep their time."""

    kind: Literal["columns"] = "columns"
    groups: Annotated[Groups, BeforeValidator(_read_groups, _TypedGroups)] | None = None
    """`each` column alone; columns with the same `prefix` together; a number of contiguous
    groups; or a list of groups, each of names, prefixes or patterns such as `ap[1-3]`. Columns
    without names are numbered from 0. By default, one contiguous group for each node."""

    def make(self, clean: View, names: Sequence[str], nodes: int, seed: int) -> list[View]:
        """A view for each group of the columns of `clean`, which are called `names`."""
        if is_image(clean.train) and names:  # windows, whose channels are a table's columns
            channels = names[:: clean.train.shape[3]]
            if self.groups is None or isinstance(self.groups, int):
                return clean.parts(self.groups or nodes, (*KEY, "groups"))
            return [clean.cut(slice(None), np.array(group)) for group in self.find(channels)]
        clean = clean.flat()
        if self.groups is None or isinstance(self.groups, int):
            return clean.parts(self.groups or nodes, (*KEY, "groups"))
        names = names or [str(column) for column in range(clean.bits.size)]
        return [clean.cut(np.array(group)) for group in self.find(names)]

    def find(self, names: Sequence[str]) -> list[list[int]]:
        """The places in `names` of each group's columns."""
        if isinstance(self.groups, tuple):
            finder, groups = ColumnFinder(names), enumerate(self.groups)
            return [finder.find(group, (*KEY, "groups", index)) for index, group in groups]
        return list(places_of(names if self.groups == "each" else map(_prefix, names)).values())


def _prefix(name: str) -> str:
    return re.split(r"[\W_]" if re.search(r"[\W_]", name) else r"\d", name)[0]


class Patches(Settings):
    """Each view is one rectangle of the image, in reading order."""

    kind: Literal["patches"] = "patches"
    grid: tuple[Count, Count] | None = None
    """The rows and columns of patches. By default, the squarest grid with one for each node."""

    def make(self, clean: View, names: Sequence[str], nodes: int, seed: int) -> list[View]:
        """A view for each patch of the images of `clean`."""
        require_images(clean.train, KEY)
        across = max(count for count in range(1, math.isqrt(nodes) + 1) if nodes % count == 0)
        down, across = self.grid or (nodes // across, across)
        height, width = clean.train.shape[2:]
        if down > height or across > width:
            raise InputError(
                f"images of {height} by {width} pixels cannot give {down} by {across} patches",
                (*KEY, "grid"),
            )
        return [
            clean.cut(slice(None), rows, columns)
            for rows in _spans(height, down)
            for columns in _spans(width, across)
        ]


Views = Annotated[Noisy | Columns | Patches, kinds(Noisy, Columns, Patches)]
