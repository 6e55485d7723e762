"""Assembles a scenario from its file, the files that it extends, and the user's overrides."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from netsim.errors import InputError, Key
from netsim.scenario.device_profiles import making_way, named_profiles
from netsim.scenario.reader import read_file, read_text
from netsim.scenario.shipped import find
from netsim.scenario.tree import MAX_DEPTH, Tree, dotted, split_key
from netsim.settings import as_spelled

Assignment = tuple[Key, Tree]
ScenarioLike = str | os.PathLike[str] | Mapping[str, Any]
Overrides = Mapping[str, Any] | Iterable[str]

# The blocks whose keys are dotted paths to other settings.
SEARCHES = ("sweep", "tune")
AUTO = "auto"


@dataclass(frozen=True)
class Source:
    """A whole scenario, its sweep not yet expanded."""

    name: str
    tree: Tree
    overrides: list[Assignment]
    """Kept apart, so that they also reach into the blocks that a sweep replaces."""
    code: dict[Any, Any] = field(default_factory=dict)
    """The user's code, as it was when a sweep point first named it."""


def load_source(
    scenario: ScenarioLike, overrides: Overrides = (), device: str | None = None
) -> Source:
    """Read a file, a shipped name or a dict. `overrides` is a dict, or texts like "seed=1"."""
    if isinstance(scenario, Mapping):
        name, tree = "scenario", _extended(Tree.of(scenario), ())
    elif isinstance(scenario, str | os.PathLike):
        file = find(os.fspath(scenario))
        name, tree = file.stem, _extended(read_file(file), (file.resolve(),))
    else:
        raise InputError(f"found {scenario!r}, expected a scenario's file, name or dict")
    kept: list[Assignment] = [(("host", "device"), Tree.of(device, "--device"))] if device else []
    for key, value in _assignments(overrides):
        if key[0] == "extends":
            raise value.error("must be written in the file", key)
        scope = key[:2] if key[0] == "schemes" and key[2:] else ()
        for inner, new in _overriding(tree.get(*scope) or Tree(None), key[len(scope) :], value):
            if scope or inner[0] not in SEARCHES:
                kept.append(((*scope, *inner), new))
            else:
                tree = tree.put(inner, new)
    return Source(name, tree, kept)


def spelled_out(tune: Tree | None) -> Tree | None:
    """A `tune`, with the word `auto` as the block that it stands for."""
    is_word = tune and isinstance(tune.value, str) and tune.value.lower() == AUTO
    return tune.holding({"kind": tune}) if tune and is_word else tune


def _overriding(block: Tree, key: Key, value: Tree) -> list[Assignment]:
    """The changes that set `key` in a scenario or scheme, such that its searches cannot undo it."""
    if key[0] in SEARCHES:
        head = key[:2] if key[:2] == ("tune", "with") else key[:1]
        rest = key[len(head) :]
        return [((*head, dotted(rest)) if rest else head, value)]
    if axis := block.get("sweep", dotted(key)):
        return [(("sweep", dotted(key)), _pinned(axis, value))]
    if block.get("tune", dotted(key)):
        return [(("tune", dotted(key)), value.holding(None)), (key, value)]
    return [(key, value)]


def _assignments(overrides: Overrides) -> list[Assignment]:
    if isinstance(overrides, Mapping):
        pairs = [(key, Tree.of(value, "set")) for key, value in overrides.items()]
    else:
        pairs = []
        for text in [overrides] if isinstance(overrides, str) else overrides:
            key, _, value = text.partition("=")
            if not value.strip():
                message = "expected KEY=VALUE, such as train.lr=1e-3"
                raise InputError(message, place=f"--set {text}")
            pairs.append((key, read_text(value, f"--set {text}")))
    return [(split_key(key, value), value) for key, value in pairs]


def _pinned(axis: Tree, value: Tree) -> Tree:
    """The sweep of one value, which may be the name of one of the sweep's cases."""
    if axis.is_block and (case := axis.get(value.text())):
        return axis.holding({value.text(): case})
    return value.holding([value])


def _extended(tree: Tree, files: tuple[Path, ...]) -> Tree:
    """`tree` laid over the scenario that it extends. `files` are those that led here."""
    if not tree.is_block:
        found = "is empty" if tree.value is None else f"holds {tree.text()[:60]!r}"
        raise tree.error(f"{found}; a scenario is a block of keys, such as network and schemes")
    extends = tree.get("extends")
    if not extends:
        return tree
    try:
        if not isinstance(extends.value, str | Path):
            raise InputError(f"found {extends.text()}, expected a scenario's file or name")
        file = find(extends.value, extends.folder)
        if file.resolve() in files or len(files) > MAX_DEPTH:
            raise InputError(f"{file} extends itself, directly or through other files")
    except InputError as error:
        raise extends.error(error.message, ("extends",)) from None
    base = _extended(read_file(file), (*files, file.resolve()))
    base = making_way(base, named_profiles(tree))
    merged = _merge(base.without(*SEARCHES), tree.without("extends"))
    for search in SEARCHES:
        inherited, own = spelled_out(base.get(search)), tree.get(search)
        if inherited and inherited.is_block and (own is None or own.is_block):
            # A value that this file sets is no longer left to the base's search.
            settled = [key for key in inherited.value if tree.get(*str(key).split("."))]
            if search == "tune" and "seeds" in settled:  # There it is a count, and no setting.
                settled.remove("seeds")
            keys = inherited.without(*settled).value | (own.value if own else {})
            merged = merged.put((search,), (own or inherited).holding(keys))
    return merged


def _merge(base: Tree | None, over: Tree) -> Tree:
    if base is None or not (base.is_block and over.is_block):
        return over
    kinds = base.get("kind"), over.get("kind")
    if kinds[0] and kinds[1] and as_spelled(kinds[1].value, [kinds[0].value]) != kinds[0].value:
        return over
    for key, member in over.value.items():
        base = base.put((key,), _merge(base.get(key), member))
    return over.holding(base.value)
