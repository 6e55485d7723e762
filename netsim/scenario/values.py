"""Looks up a swept key in the validated settings, for its column in the `runs` table."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import BaseModel

from netsim.errors import Key
from netsim.scenario.settings import Scenario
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
