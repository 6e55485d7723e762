"""Names the nodes or links that hold a run up together: to speed up one gains nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from netsim.results.reading.quantities import node_order

_ALIKE = 0.8
"""Two loads or latencies are alike if the smaller is at least this share of the larger."""
_MOST_NAMED = 3


@dataclass(frozen=True)
class Places:
    """A run's rows of `links` and `nodes`, by their names on a critical path, such as "node 3".

    A node's row also has the time for which it computed, as `busy_s`.
    """

    links: Mapping[str, Mapping[str, Any]]
    nodes: Mapping[str, Mapping[str, Any]]

    def equals(self, place: str) -> list[str]:
        """`place`, and the others of its sort that were as busy over the run."""
        rows, sort, loads = self.nodes, "role", ["busy_s"]
        if place in self.links:
            rows, sort, loads = self.links, "medium", ["airtime_s", "latency_s"]
        if place not in rows:
            return [place]
        own = rows[place]
        return [
            name
            for name, row in rows.items()
            if row[sort] == own[sort] and all(_alike(row[load], own[load]) for load in loads)
        ]

    def name(self, places: Collection[str]) -> str:
        """Some places of one sort in a few words, such as "8 links into hub"."""
        first, *others = places
        if not others:
            return first
        if all(place in self.links for place in places):
            return _links([self.links[place] for place in places])
        if all(place in self.nodes for place in places) and len(places) <= _MOST_NAMED:
            names = sorted((self.nodes[place]["node"] for place in places), key=node_order)
            return f"nodes {', '.join(names)}"
        return f"{len(places)} {first.split()[0]}s"


def _alike(one: float | None, other: float | None) -> bool:
    low, high = sorted([one or 0.0, other or 0.0])
    return low >= _ALIKE * high


def _links(links: Sequence[Mapping[str, Any]]) -> str:
    for end, word in (("dst", "into"), ("src", "out of")):
        if len({link[end] for link in links}) == 1:
            return f"{len(links)} links {word} {links[0][end]}"
    shared = set.intersection(*({link["src"], link["dst"]} for link in links))
    if len(shared) == 2:
        return "link {}<->{}".format(*sorted(shared, key=node_order, reverse=True))
    return f"{len(links)} links" + "".join(f" to and from {end}" for end in shared)
