"""Ways to make several views of each sample."""

import math
import re
import textwrap
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import cycle, islice
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from netsim.errors import InputError, Key, suggest
from netsim.learning.data.features import REAL_BITS, is_image, require_images, require_memory
from netsim.settings import Count, Number, Settings, kinds
from netsim.streams import generator

KEY = ("data", "views")


@dataclass(frozen=True)
class View:
    """One view of the training and test samples, and the bits of each value of a sample."""

    train: np.ndarray
    test: np.ndarray
    bits: np.ndarray

    def cut(self, *where: slice | np.ndarray) -> "View":
        """The part at index `where` of each sample."""
        return View(
            np.ascontiguousarray(self.train[:, *where]),
            np.ascontiguousarray(self.test[:, *where]),
            self.bits[where],
        )

    def flat(self) -> "View":
        train, test = (values.reshape(len(values), -1) for values in (self.train, self.test))
        return View(train, test, self.bits.ravel())

    def parts(self, count: int, key: Key) -> list["View"]:
        """`count` contiguous parts: strips of an image if it has enough rows, else columns."""
        if is_image(self.train) and count <= (height := self.train.shape[2]):
            return [self.cut(slice(None), rows) for rows in _spans(height, count)]
        if count > self.bits.size:
            raise InputError(
                f"a sample has {self.bits.size} features, too few to cut into {count} views; "
                "use fewer nodes, or noisy views",
                key,
            )
        return [self.flat().cut(columns) for columns in _spans(self.bits.size, count)]


def join(views: Sequence[View]) -> View:
    """`views` side by side, as one."""
    if len(views) == 1:
        return views[0]
    flat = [view.flat() for view in views]
    return View(
        np.hstack([view.train for view in flat]),
        np.hstack([view.test for view in flat]),
        np.hstack([view.bits for view in flat]),
    )


def _spans(length: int, count: int) -> list[slice]:
    return [slice(part[0], part[-1] + 1) for part in np.array_split(np.arange(length), count)]


def listed(value: Any) -> Any:
    """A single value is short for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


class Noisy(Settings):
    """Each node sees the whole standardized sample plus its own Gaussian noise, drawn once."""

    kind: Literal["noisy"] = "noisy"
    std: Annotated[
        tuple[Annotated[Number, Field(ge=0)], ...], BeforeValidator(listed), Field(min_length=1)
    ] = (0.4, 1, 2, 3, 4)
    """The noise's standard deviation at each node. The list repeats if there are more nodes."""

    def make(self, clean: View, names: Sequence[str], nodes: int, seed: int) -> list[View]:
        stds = list(islice(cycle(self.std), nodes))
        copies = 1 + sum(std > 0 for std in stds)
        require_memory(
            copies * (clean.train.nbytes + clean.test.nbytes),
            f"{nodes} noisy views, one for each node,",
            "use fewer nodes, fewer samples (data.limit) or smaller images (data.downsample)",
            KEY,
        )

        def disturb(values: np.ndarray, node: int, split: str) -> np.ndarray:
            rng = generator(seed, "data", "noise", node, split)
            noisy = rng.standard_normal(values.shape, np.float32)
            noisy *= stds[node]
            noisy += values
            return noisy

        def view(node: int) -> View:
            if stds[node] == 0:
                return clean
            train, test = disturb(clean.train, node, "train"), disturb(clean.test, node, "test")
            return View(train, test, np.full_like(clean.bits, REAL_BITS))

        with ThreadPoolExecutor() as pool:
            return list(pool.map(view, range(nodes)))


Groups = Literal["each", "prefix"] | int | tuple[tuple[str, ...], ...]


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
    """Each view is a group of columns. Images are flattened first."""

    kind: Literal["columns"] = "columns"
    groups: Annotated[Groups, BeforeValidator(_read_groups)] | None = None
    """`each` column alone; columns with the same `prefix` together; a number of contiguous
    groups; or a list of groups, each of names, prefixes or patterns such as `ap[1-3]`. Columns
    without names are numbered from 0. By default, one contiguous group for each node."""

    def make(self, clean: View, names: Sequence[str], nodes: int, seed: int) -> list[View]:
        clean = clean.flat()
        if self.groups is None or isinstance(self.groups, int):
            return clean.parts(self.groups or nodes, (*KEY, "groups"))
        names = names or [str(column) for column in range(clean.bits.size)]
        return [clean.cut(np.array(group)) for group in self._find(names)]

    def _find(self, names: Sequence[str]) -> list[list[int]]:
        if isinstance(self.groups, tuple):
            return [
                find_columns(group, names, (*KEY, "groups", index))
                for index, group in enumerate(self.groups)
            ]
        found: dict[str, list[int]] = {}
        for column, name in enumerate(names):
            prefix = re.split(r"[\W_]" if re.search(r"[\W_]", name) else r"\d", name)[0]
            group = name if self.groups == "each" else prefix
            found.setdefault(group, []).append(column)
        return list(found.values())


def match_columns(word: str, names: Sequence[str]) -> list[int]:
    """The columns that `word` means: a name, in any letter case, or else a pattern or a prefix."""
    if word in names:
        return [names.index(word)]
    word, names = word.casefold(), [name.casefold() for name in names]
    # A prefix ends where a word or a number does, so that `ap1` never means `ap10`.
    prefix = re.compile(re.escape(word) + (r"[\W_]" if word[-1:].isdigit() else r"[\W\d_]"))
    return [place for place, name in enumerate(names) if name == word] or [
        place for place, name in enumerate(names) if fnmatchcase(name, word) or prefix.match(name)
    ]


def find_columns(wanted: Sequence[str], names: Sequence[str], key: Key) -> list[int]:
    """The columns that the words `wanted` mean, each once. Every word must mean some."""
    found = []
    for word in wanted:
        if not (columns := match_columns(word, names)):
            raise no_column(word, names, key)
        found += columns
    return list(dict.fromkeys(found))


def no_column(word: str, names: Sequence[str], key: Key) -> InputError:
    hint = textwrap.shorten(suggest(word, names), 200, placeholder=" ...")
    return InputError(f"there is no column {word!r}; {hint}", key)


class Patches(Settings):
    """Each view is one rectangle of the image, in reading order."""

    kind: Literal["patches"] = "patches"
    grid: tuple[Count, Count] | None = None
    """The rows and columns of patches. By default, the squarest grid with one for each node."""

    def make(self, clean: View, names: Sequence[str], nodes: int, seed: int) -> list[View]:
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
