"""A scenario as plain data in which every value remembers where it was written.

Sweeps, `extends` and `--set` graft values from one place onto another. Since a value keeps its
origin, an error found long afterwards still names the line that the user has to edit.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from netsim.errors import InputError, Key, suggest

MAX_DEPTH = 40


@dataclass(frozen=True)
class Tree:
    """A value with its origin. The members of a block (dict) or a list are trees too."""

    value: Any
    place: str = ""
    folder: Path = field(default_factory=Path)
    """What a path written here is relative to."""

    @classmethod
    def of(cls, value: Any, place: str = "", depth: int = 0) -> "Tree":
        """The tree of Python data. Objects, such as a graph or a function, stay as they are."""
        if depth > MAX_DEPTH:
            raise InputError(f"nested more than {MAX_DEPTH} levels deep", place=place)
        if type(value).__module__ == "numpy":
            value = value.tolist()
        if isinstance(value, Mapping):
            value = {key: cls.of(item, place, depth + 1) for key, item in value.items()}
        elif isinstance(value, list | tuple | range):
            value = [cls.of(item, place, depth + 1) for item in value]
        return cls(value, place)

    @property
    def is_block(self) -> bool:
        """Whether it has keys."""
        return isinstance(self.value, dict)

    @property
    def is_list(self) -> bool:
        """Whether it has numbered members."""
        return isinstance(self.value, list)

    def plain(self) -> Any:
        """The value as Python data, without origins."""
        if self.is_block:
            return {key: item.plain() for key, item in self.value.items()}
        return [item.plain() for item in self.value] if self.is_list else self.value

    def text(self) -> str:
        """The value on one line, much as it was typed."""
        if self.is_block:
            return "{" + ", ".join(f"{k}: {item.text()}" for k, item in self.value.items()) + "}"
        if self.is_list:
            return "[" + ", ".join(item.text() for item in self.value) + "]"
        if self.value is None or isinstance(self.value, bool):
            return {None: "null", True: "true", False: "false"}[self.value]
        return getattr(self.value, "__name__", None) or str(self.value)

    def holding(self, value: Any) -> "Tree":
        """Another value, from the same origin."""
        return replace(self, value=value)

    def members(self) -> list["Tree"]:
        """The values of a block or list."""
        if self.is_block:
            return list(self.value.values())
        return self.value if self.is_list else []

    def leaves(self) -> Iterator["Tree"]:
        """The values, at any depth, that have no members."""
        if not (self.is_block or self.is_list):
            yield self
        for member in self.members():
            yield from member.leaves()

    def name(self) -> str | None:
        """What a list's member answers to: its `name`, or else its kind."""
        known = self.get("name") or self.get("kind") or self
        return str(known.value) if isinstance(known.value, str | int) else None

    def index(self, part: str | int) -> Any:
        """The key or position of the member that `part` names, or None."""
        if self.is_block:
            if part in self.value:
                return part
            return next((key for key in self.value if str(key) == str(part)), None)
        if not self.is_list:
            return None
        if str(part).isdecimal():
            return int(part) if int(part) < len(self.value) else None
        return next((i for i, item in enumerate(self.value) if item.name() == part), None)

    def get(self, *key: str | int) -> "Tree | None":
        """The member at `key`, or None."""
        tree = self
        for part in key:
            index = tree.index(part)
            if index is None:
                return None
            tree = tree.value[index]
        return tree

    def without(self, *parts: str) -> "Tree":
        """A copy that lacks some keys."""
        if not self.is_block:
            return self
        return self.holding({key: item for key, item in self.value.items() if key not in parts})

    def put(self, key: Key, new: "Tree", depth: int = 0) -> "Tree":
        """A copy that has `new` at `key`. Blocks on the way are made where they are missing."""
        if depth == len(key):
            return new
        part = key[depth]
        index = self.index(part)
        if self.is_list:
            if index is None:
                names = [item.name() or str(i) for i, item in enumerate(self.value)]
                raise new.error(f"not in the list; {suggest(part, names)}", key[: depth + 1])
            items = list(self.value)
            items[index] = items[index].put(key, new, depth + 1)
            return self.holding(items)
        if self.is_block:
            block = self.value
        elif self.value is None:
            block = {}
        elif isinstance(self.value, str) or callable(self.value):
            block = {"kind": self}
        else:
            blamed = new if new.place else self  # netsim's own changes have no place
            raise blamed.error(f"is {self.text()}, which has no key {part!r}", key[:depth])
        if index is None:
            index = part
        member = block.get(index) or new.holding(None)
        return self.holding({**block, index: member.put(key, new, depth + 1)})

    def error(self, message: str, key: Key = ()) -> InputError:
        """An error about this value, which is the setting `key`."""
        return InputError(message, key, self.place)


def split_key(dotted: object, where: Tree) -> Key:
    """The parts of a key such as `network.link.capacity`."""
    parts = tuple(part.strip() for part in str(dotted).split("."))
    if not all(parts) or len(parts) > MAX_DEPTH:
        raise where.error(f"found the key {dotted!r}, expected one such as network.link.capacity")
    return parts


def dotted(key: Key) -> str:
    """A key as it is typed, such as `network.link.capacity`."""
    return ".".join(map(str, key))
