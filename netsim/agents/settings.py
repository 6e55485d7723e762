"""The scenario's `devices` and `stop` blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from netsim.settings import Settings
from netsim.units import Bits, FlopsPerSecond, Seconds, Watts


class Device(Settings):
    """What a node computes on."""

    speed: FlopsPerSecond = 10e9
    """Sustained floating-point operations per second."""
    step_overhead: Seconds = 0.0
    """Time that each training step takes besides its FLOPs."""
    compute_power: Watts = "2 W"  # type: ignore[assignment]
    """Power drawn while computing."""


class DeviceOverrides(Settings):
    """The keys of `devices`, for one node."""

    speed: FlopsPerSecond | None = None
    """This node's `devices.speed`."""
    step_overhead: Seconds | None = None
    """This node's `devices.step_overhead`."""
    compute_power: Watts | None = None
    """This node's `devices.compute_power`."""


@dataclass(frozen=True)
class Devices:
    """Every node's device, by the node's index."""

    speed: np.ndarray
    step_overhead: np.ndarray
    compute_power: np.ndarray

    @classmethod
    def of(cls, default: Device, overrides: Sequence[DeviceOverrides | None]) -> Self:
        def column(key: str) -> np.ndarray:
            own = (getattr(node, key, None) for node in overrides)
            return np.array([getattr(default, key) if value is None else value for value in own])

        return cls(column("speed"), column("step_overhead"), column("compute_power"))


def busy_s(flops: Any, steps: Any, speed: Any, step_overhead_s: Any) -> Any:
    return flops / speed + steps * step_overhead_s


class Stop(Settings):
    """Reasons to end a run before `train.rounds`. It then ends at its last whole scoring."""

    target: bool = False
    """Stop at the first scoring that meets the scenario's `target`."""
    time: Annotated[Seconds, Field(gt=0)] | None = None
    """The budget of simulated time."""
    bits: Annotated[Bits, Field(gt=0)] | None = None
    """The budget of payload bits."""
