"""The scenario's `stop`, `events` and `inference` blocks."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from netsim.errors import InputError
from netsim.settings import Count, InputPath, NodeName, Settings, kinds
from netsim.streams import generator
from netsim.units import Bits, Delay, Hertz, Seconds

Phase = Literal["training", "inference"]
Span = Annotated[Seconds, Field(gt=0)]


class Stop(Settings):
    """Reasons to end a run before `train.rounds`. It then ends at its last whole scoring."""

    target: bool = False
    """Stop once the scenario's `target` is reached, and has held for a quarter as long again."""
    time: Span | None = None
    """The budget of simulated time."""
    bits: Annotated[Bits, Field(gt=0)] | None = None
    """The budget of payload bits."""


class Event(Settings):
    """A node or a link goes down, or comes back."""

    at: Seconds
    """When, counted from the start of the phase."""
    state: Literal["down", "up"]
    """What it is from then on."""
    node: NodeName | None = None
    """The node, which then neither computes, sends nor relays."""
    link: tuple[NodeName, NodeName] | None = None
    """Or the two ends of the link."""
    phase: Phase = "training"
    """Each phase starts with everything up."""

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if (self.node is None) == (self.link is None):
            raise ValueError("an event needs either a node or a link")
        return self

    def events(self) -> list["Event"]:
        return [self]


class Availability(Settings):
    """Events from a CSV file: a row has the time, a node or a link's two ends, and the state."""

    file: InputPath
    """The file."""
    phase: Phase = "training"
    """The phase that its times count from."""

    def events(self) -> list[Event]:
        # Arrow is slow to import, and most scenarios have no such file.
        from netsim.agents.timetable import read_events

        return read_events(self.file, TypeAdapter(Event), self.phase)


def _event_or_file(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, Event | Availability):
        return value
    cls = Availability if isinstance(value, Mapping) and "file" in value else Event
    return cls.model_validate(value, context=info.context)


AnyEvent = Annotated[Event | Availability, BeforeValidator(_event_or_file)]


class Periodic(Settings):
    """Evenly spaced queries."""

    kind: Literal["periodic"] = "periodic"
    rate: Annotated[Hertz, Field(gt=0)] = 10.0
    """Queries a second, the first at time 0."""

    def times_s(self, count: int, seed: int) -> np.ndarray:
        return np.arange(count) / self.rate


class Poisson(Settings):
    """Queries with independent, exponential gaps."""

    kind: Literal["poisson"] = "poisson"
    rate: Annotated[Hertz, Field(gt=0)] = 10.0
    """Mean queries a second."""

    def times_s(self, count: int, seed: int) -> np.ndarray:
        return generator(seed, "queries").exponential(1 / self.rate, count).cumsum()


class Logged(Settings):
    """Queries at the times that a file lists."""

    kind: Literal["file"] = "file"
    file: InputPath
    """A file with a time on each line, in seconds unless it has a unit."""

    def times_s(self, count: int | None, seed: int) -> np.ndarray:
        from netsim.agents.timetable import read_times_s

        times_s = read_times_s(self.file)
        if count and len(times_s) < count:
            raise InputError(f"{self.file} has {len(times_s)} times, fewer than {count} queries")
        return np.sort(times_s)[:count]


class Inference(Settings):
    """After training, the nodes observe test samples and the hub must have an answer for each."""

    queries: Annotated[Count, Field(le=10_000_000)] | None = None
    """How many: by default 1,000, or all that a file lists."""
    arrivals: Annotated[
        Periodic | Poisson | Logged, kinds(Periodic, Poisson, Logged, default="periodic")
    ] = Periodic()
    """When they are issued."""
    deadline: Annotated[Delay, Field(gt=0)] | None = None
    """The latency within which an answer is on time; by default any answer is."""
    wait: Delay | None = None
    """How long after a query the hub waits for views; by default until all have come."""

    @model_validator(mode="after")
    def _leaves_time(self) -> Self:
        if self.wait is not None and self.deadline and self.wait >= self.deadline:
            raise InputError("an answer after so long a wait always misses the deadline", ("wait",))
        return self

    def times_s(self, seed: int) -> np.ndarray:
        if isinstance(self.arrivals, Logged):
            return self.arrivals.times_s(self.queries, seed)
        return self.arrivals.times_s(self.queries or 1000, seed)
