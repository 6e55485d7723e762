"""What the columns of a trace are called, and how their values read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import pandas as pd

from netsim.errors import InputError, suggest
from netsim.units import readable


@dataclass(frozen=True)
class Quantity:
    """A column's name in words, and its unit: an SI unit, "%" for a share, or None."""

    label: str
    unit: str | None = None
    higher_is_better: bool = False

    def text(self, value: Any) -> str:
        if pd.isna(value):
            return "-"
        if isinstance(value, bool) or not isinstance(value, Real):
            return str(value)
        number = float(value)
        if self.unit == "%":
            return f"{number:.1%}"
        if self.unit is None:
            return f"{number:.0f}" if abs(number) >= 1000 else f"{number:.3g}"
        return f"{number:.3g} dB" if self.unit == "dB" else readable(number, self.unit)


SCORES = {
    "accuracy": Quantity("accuracy", "%", higher_is_better=True),
    "local_accuracy": Quantity("local accuracy", "%", higher_is_better=True),
    "log_loss": Quantity("log loss"),
    "relevance_bits": Quantity("relevance in bits", higher_is_better=True),
    "rmse": Quantity("RMSE"),
    "inference_bits": Quantity("bits per inference"),
}
COSTS = {
    "time_s": Quantity("simulated time", "s"),
    "payload_bits": Quantity("payload bits", "bit"),
    "wire_bits": Quantity("wire bits", "bit"),
    "energy_j": Quantity("energy", "J"),
}
TO_TARGET = {
    "time_to_target_s": Quantity("time to target", "s"),
    "bits_to_target": Quantity("bits to target", "bit"),
    "energy_to_target_j": Quantity("energy to target", "J"),
}
QUANTITIES = SCORES | COSTS | TO_TARGET

COST_OF = {
    "time_to_target_s": "time_s",
    "bits_to_target": "payload_bits",
    "energy_to_target_j": "energy_j",
}
"""The column of `metrics` that each cost to target is read from."""


def pick(name: str, options: Iterable[str], what: str) -> str:
    """The option called `name`, or the only one that ends in it: `capacity` for a dotted key."""
    options = list(options)
    found = [name] if name in options else [key for key in options if key.endswith(f".{name}")]
    if len(found) > 1:
        raise InputError(f"{name!r} could be any of: {', '.join(found)}")
    if not found:
        hint = suggest(name, options) if options else "these results have none"
        raise InputError(f"{name!r} is not {what}; {hint}")
    return found[0]


def short_key(key: str, keys: Iterable[str]) -> str:
    """The shortest ending of a dotted key that tells it from the other `keys`."""
    parts = key.split(".")
    others = [f".{other}" for other in keys if other != key]
    endings = (".".join(parts[-count:]) for count in range(1, len(parts)))
    for ending in endings:
        vague = ending in ("kind", "value", "name")
        if not vague and not any(other.endswith(f".{ending}") for other in others):
            return ending
    return key


def describe(point: Mapping[str, Any], keys: Mapping[str, Quantity]) -> str:
    """A sweep point in words, such as "capacity 1 Mbit/s, topology ring"."""
    given = [(keys[key], point[key]) for key in keys if key in point and not pd.isna(point[key])]
    return ", ".join(f"{key.label} {key.text(value)}" for key, value in given)
