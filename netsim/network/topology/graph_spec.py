"""A graph as a topology's settings describe it, before it has a hub, capacities or a channel."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from netsim.errors import InputError, Key, suggest
from netsim.network.link import Link
from netsim.radio.cells.sites import CellPlan
from netsim.settings import Count
from netsim.units import Meters

HUB = "hub"
NO_NODE = "the topology has no node"
MOST_NODES, MOST_LINKS = 1_000_000, 2_000_000
MediumName = Literal["wired", "cell", "d2d", "free"]
Length = Annotated[Meters, Field(gt=0)]
Nodes = Annotated[Count, Field(le=MOST_NODES)]


class EdgeSpec(NamedTuple):
    """A link in both directions. In a cell, `a` is the terminal and `b` the base station."""

    a: str
    b: str
    medium: MediumName | None = None
    link: Link | None = None
    key: Key = ()
    """Where the scenario lists this link. Only then is `a` to `b` its forward direction."""


@dataclass
class GraphSpec:
    """Nodes in order, their links, and where the shape puts them on the ground."""

    nodes: list[str]
    edges: list[EdgeSpec]
    places_m: dict[str, tuple[float, float]] = field(default_factory=dict)
    scattered: set[str] = field(default_factory=set)
    """The nodes whose place was drawn at random."""
    labels: set[str] = field(default_factory=set)
    """What a file calls its nodes, beside their names."""
    relays: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    needs_latency: bool = False
    """Whether the graph gives latencies, so that a link without one is a gap, and not instant."""
    cells: CellPlan | None = None
    """Its cells, if terminals can choose among them."""


def numbered_names(count: int) -> list[str]:
    """The names "1" to `count`."""
    return [str(number + 1) for number in range(count)]


def numbered(count: int, pairs: Iterable[tuple[int, int]]) -> GraphSpec:
    """A graph of numbered nodes, whose `pairs` count from 0."""
    names = numbered_names(count)
    return GraphSpec(names, [EdgeSpec(names[a], names[b]) for a, b in pairs])


def placed(spec: GraphSpec, places_m: Iterable[tuple[float, float]]) -> GraphSpec:
    """The graph, with a place for each of its nodes in order."""
    spec.places_m = dict(zip(spec.nodes, places_m, strict=True))
    return spec


def in_natural_order(names: Iterable[str]) -> list[str]:
    """The distinct names, sorted with 2 before 10."""

    def parts(name: str) -> tuple[list[str | int], str]:
        pieces = re.split("([0-9]+)", name)
        return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], name

    return sorted(set(names), key=parts)


def some(names: Iterable[str], most: int = 8) -> str:
    """Names for a message, cut short if they are many."""
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def require_nodes(
    names: Iterable[str], known: Collection[str], key: Key, lead: str = "there is no node"
) -> None:
    """Refuse the first of `names` that is not `known`."""
    for name in names:
        if name not in known:
            near = suggest(name, known)
            hint = near if len(near) < 100 else f"the nodes are {some(known)}"
            raise InputError(f"{lead} {name!r}; {hint}", key)
