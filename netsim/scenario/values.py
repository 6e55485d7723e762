"""Looks up a swept key in the validated settings, for its column in the `runs` table."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, get_args

from pydantic import BaseModel

from netsim.errors import Key
from netsim.scenario.settings import Scenario
from netsim.schemes import SCHEMES
from netsim.units import magnitude, unit_of


def resolved(scenario: Scenario, key: Key) -> tuple[Any, str | None]:
    """The validated value at `key` with its SI unit; (None, None) where there is no such value."""
    value: Any = scenario
    unit = None
    for part in key:
        if isinstance(value, BaseModel) and str(part) in _fields(type(value)):
            name, unit = _fields(type(value))[str(part)]
            value = getattr(value, name)
        elif isinstance(value, Mapping):
            value = value.get(part)
        elif isinstance(value, list | tuple) and str(part).isdecimal() and int(part) < len(value):
            value = value[int(part)]
        else:
            return None, None
    return value, unit


@cache
def unit_at(key: Key) -> str | None:
    """The SI unit of the setting at `key`, in whichever kind of block has it."""
    blocks: list[type[BaseModel]] = [Scenario]
    unit = None
    for part in map(str, key):
        # A part that no block knows is a name of the user's, such as a node's.
        if fields := [block.model_fields[part] for block in blocks if part in block.model_fields]:
            unit = next(filter(None, map(unit_of, fields)), None)
            blocks = [block for field in fields for block in _blocks(field.annotation)]
            blocks += SCHEMES if part == "schemes" else ()
    return unit


def _blocks(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _blocks(inner)


def si_unit(typed: str) -> str | None:
    """The SI unit of a quantity as it was typed, for a key whose own type does not tell."""
    for unit in ("bit/s", "s", "Hz", "m", "bit", "W", "J", "FLOP/s"):
        with suppress(ValueError):
            magnitude(typed, unit)
            return unit
    return None


@cache
def _fields(settings: type[BaseModel]) -> dict[str, tuple[str, str | None]]:
    """Each key's attribute and unit."""
    return {
        field.alias or name: (name, unit_of(field)) for name, field in settings.model_fields.items()
    }
