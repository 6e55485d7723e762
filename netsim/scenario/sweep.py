"""Expands lists, ranges and named cases into the points of a grid."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from pydantic import Field, ValidationError

from netsim.errors import InputError, Key
from netsim.scenario.settings import Scenario
from netsim.scenario.source import Assignment
from netsim.scenario.tree import Tree, dotted, split_key
from netsim.scenario.validate import TOP_KEYS, located
from netsim.settings import Count, Settings
from netsim.units import magnitude, typed_unit
from netsim.usercode import is_code

_TOPOLOGY = ("network", "topology")
MAX_POINTS = 100_000


@dataclass(frozen=True)
class Choice:
    """One value of a swept key."""

    axis: str
    position: int
    text: str
    assignments: tuple[Assignment, ...]
    named: bool = False


Point = tuple[Choice, ...]


class Range(Settings):
    """Evenly spaced values, both ends included, in the unit of `from`."""

    start: int | float | str = Field(alias="from")
    """The first value."""
    to: int | float | str
    """The last value."""
    points: Count | None = Field(None, le=MAX_POINTS)
    """How many values there are."""
    step: int | float | str | None = None
    """The distance between values on a linear scale; 1 if neither it nor `points` is given."""
    scale: Literal["linear", "log"] = "linear"
    """Whether neighbours differ by one amount or by one factor."""

    def values(self) -> list[int | float | str]:
        """The values, as they would be typed in a list."""
        unit = typed_unit(self.start)
        numbers = self._numbers(magnitude(self.start, unit), magnitude(self.to, unit), unit)
        # Twelve figures drop the arithmetic's noise, so that overlapping ranges share their runs.
        rounded = [float(f"{number:.12g}") for number in numbers]
        if unit:
            return [f"{number:.12g} {unit}" for number in rounded]
        return [int(number) if number.is_integer() else number for number in rounded]

    def _numbers(self, first: float, last: float, unit: str) -> list[float]:
        if self.points is None:
            if self.scale == "log" or (unit and self.step is None):
                raise ValueError("needs `points`, the number of values")
            # A step between levels in dBm is a ratio, in dB.
            in_db = self.step is not None and typed_unit(self.step) == "dB" and "dB" in unit
            step = magnitude(1 if self.step is None else self.step, "dB" if in_db else unit)
            if step == 0 or not 0 <= (last - first) / step < MAX_POINTS:
                raise ValueError(f"its step must reach `to` within {MAX_POINTS:,} values")
            steps = math.floor((last - first) / step + 1e-9)
            return [_between(first, first + steps * step, i, steps) for i in range(steps + 1)]
        if self.step is not None:
            raise ValueError("has both `points` and `step`; give one")
        steps = self.points - 1
        if self.scale == "linear":
            return [_between(first, last, i, steps) for i in range(self.points)]
        if min(first, last) <= 0:
            raise ValueError("a log scale needs both ends above zero")
        ends = math.log10(first), math.log10(last)
        return [10 ** _between(*ends, i, steps) for i in range(self.points)]


def _between(first: float, last: float, i: int, steps: int) -> float:
    offset = (last - first) * i / max(steps, 1)
    return 0.0 if math.isclose(offset, -first) else first + offset


def grid(block: Tree | None, key: Key) -> list[Point]:
    """Every combination of the values in a `sweep` block, the last key fastest."""
    return list(itertools.product(*axes_of(block, key)))


def axes_of(block: Tree | None, key: Key) -> list[list[Choice]]:
    """The values of each key in a `sweep` or `tune` block."""
    if block is None or block.value is None:
        return []
    if not block.is_block:
        message = f"found {block.text()}, expected a block such as {{train.lr: [1e-3, 3e-3]}}"
        raise block.error(message, key)
    axes = []
    for name, values in block.value.items():
        if values.value is not None:
            axes.append(_choices(str(name), values, (*key, name)))
        points = math.prod(map(len, axes))
        if points > MAX_POINTS:
            raise block.error(f"has {points:,} points or more; the limit is {MAX_POINTS:,}", key)
    return axes


def _choices(axis: str, values: Tree, key: Key) -> list[Choice]:
    target = split_key(axis, values)
    if values.is_block and values.value.keys() & {"from", "to"}:
        values = values.holding([values.holding(value) for value in _range(values, key)])
    if not values.members():
        expected = "a list of values, a range such as {from: 1, to: 5}, or named cases"
        raise values.error(f"found {values.text()}, expected {expected}", key)
    if values.is_list:
        listed = enumerate(zip(_texts(values), values.value, strict=True))
        return [Choice(axis, i, text, ((target, value),)) for i, (text, value) in listed]
    if _is_nested(axis, values):
        inner, first = assignments(values, target)[0]
        message = f"write a swept key on one line, as in {dotted(inner)}: {first.text()}"
        raise values.error(message, key)
    free = target[0] not in TOP_KEYS and all(map(_sets_other_keys, values.members()))
    return [
        Choice(axis, i, str(name), assignments(case) if free else ((target, case),), named=True)
        for i, (name, case) in enumerate(values.value.items())
    ]


def _texts(values: Tree) -> list[str]:
    """A list's members as text, with only as much of each absolute path as tells them apart."""
    typed = (str(leaf.value) for leaf in values.leaves() if isinstance(leaf.value, str | Path))
    paths = {text: Path(text).parts[1:] for text in typed if Path(text).is_absolute()}
    kept = 1
    while len({parts[-kept:] for parts in paths.values()}) < len(set(paths.values())):
        kept += 1

    def shortened(tree: Tree) -> Tree:
        if tree.is_block:
            return tree.holding({key: shortened(item) for key, item in tree.value.items()})
        if tree.is_list:
            return tree.holding([shortened(item) for item in tree.value])
        parts = paths.get(tree.text())
        return tree.holding("/".join(["...", *parts[-kept:]])) if parts else tree

    return [shortened(value).text() for value in values.value]


def _is_nested(axis: str, values: Tree) -> bool:
    """Whether what look like named cases are the keys of the block `axis`, with lists in them."""
    field = Scenario.model_fields.get(axis)
    classes = [field.annotation, *get_args(field.annotation)] if field else []
    keys = {key for block in classes for key in getattr(block, "model_fields", ())}
    return values.value.keys() <= keys and all(each.is_list for _, each in assignments(values))


def _range(block: Tree, key: Key) -> list[int | float | str]:
    try:
        return Range.model_validate(block.plain()).values()
    except ValidationError as error:
        found = located(error, block)
        raise InputError(found.message, (*key, *found.key), found.place) from None
    except ValueError as error:
        raise block.error(str(error), key) from None


def _sets_other_keys(case: Tree) -> bool:
    if not case.is_block:
        return False
    return not case.value or any(str(key).split(".")[0] in TOP_KEYS for key in case.value)


def assignments(block: Tree, prefix: Key = ()) -> tuple[Assignment, ...]:
    """What a block of keys, dotted or nested, sets. Only a block with a `kind` is set whole."""
    found: list[Assignment] = []
    for name, value in block.value.items():
        key = (*prefix, *split_key(name, value))
        nested = value.is_block and value.value and not value.get("kind")
        found += assignments(value, key) if nested else [(key, value)]
    return tuple(found)


def settings_at(point: Iterable[Choice]) -> list[Assignment]:
    """All that a point's choices set."""
    return [assignment for choice in point for assignment in choice.assignments]


def assign(tree: Tree, changes: Iterable[Assignment]) -> Tree:
    """`tree` with the changes made: whole blocks first, so that keys inside them survive."""
    for key, value in sorted(changes, key=lambda change: len(change[0])):
        # Another shape is meant for the same nodes, not for the default number of them.
        is_shape = key == _TOPOLOGY and isinstance(value.value, str) and not is_code(value.value)
        nodes = tree.get(*key, "nodes") if is_shape else None
        tree = tree.put(key, value)
        if nodes:
            tree = tree.put((*key, "nodes"), nodes)
    return tree


def describe(point: Iterable[Choice]) -> str:
    """A point as text, such as "seed=1, train.lr=0.1"."""
    return ", ".join(f"{choice.axis}={choice.text}" for choice in point)
