"""The kinds of topology. Generated nodes are named 1, 2, 3 and so on."""

import itertools
import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from netsim.errors import InputError
from netsim.network.link import Link
from netsim.network.topology.graph_spec import (
    HUB,
    EdgeSpec,
    GraphSpec,
    Length,
    Nodes,
    in_natural_order,
    numbered,
    numbered_names,
    placed,
)
from netsim.network.topology.graphs import GraphFile, PythonGraph
from netsim.network.topology.random_shapes import (
    Complete,
    ErdosRenyi,
    Geometric,
    ScaleFree,
    SmallWorld,
)
from netsim.radio.cells.settings import CellSettings
from netsim.radio.cells.sites import CellPlan, hexagonal_sites
from netsim.radio.mobility import point_in_ring
from netsim.radio.settings import RadioSettings
from netsim.settings import Count, NodeName, Settings, kinds
from netsim.streams import generator

_MOST_CELLS = 100_000


class _Cellular(Settings):
    nodes: Nodes = 5
    """The number of data nodes."""
    radius: Length | None = None
    """Terminals lie at random within this distance of their base station; by default 100 m, and
    30 m indoors."""

    def _ring_m(self, radio: RadioSettings) -> tuple[float, float]:
        """The least and the greatest distance of a terminal from its base station."""
        model = radio.pathloss
        nearest_m = max(model.ground_range_m[0], model.shortest_path_m)
        radius_m = self.radius or model.cell_radius_m
        if not nearest_m <= radius_m <= model.ground_range_m[1]:
            raise InputError(
                f"found {radius_m:g} m, but the {model.kind} model holds from {nearest_m:g} m to "
                f"{model.ground_range_m[1]:g} m; choose another radius or pathloss",
                ("network", "topology", "radius"),
            )
        return nearest_m, radius_m


def _place_terminal(spec: GraphSpec, name: str, station: str, offset_m: np.ndarray) -> None:
    spec.places_m[name] = tuple(offset_m + spec.places_m[station])
    spec.edges.append(EdgeSpec(name, station, "cell"))
    spec.scattered.add(name)


class Star(_Cellular):
    """Data nodes around the hub. With a radio it is one cell, and the hub its base station."""

    kind: Literal["star"] = "star"

    def graph_spec(self, seed: int, radio: RadioSettings | None) -> GraphSpec:
        names = numbered_names(self.nodes)
        if radio is None:
            return GraphSpec([*names, HUB], [EdgeSpec(name, HUB) for name in names])
        spec, ring_m = GraphSpec([*names, HUB], [], {HUB: (0.0, 0.0)}), self._ring_m(radio)
        for name in names:
            _place_terminal(spec, name, HUB, point_in_ring(generator(seed, "place", name), *ring_m))
        return spec


class Cells(CellSettings, _Cellular):
    """Base stations bs1, bs2, ..., each wired to the hub, with equal runs of the nodes."""

    kind: Literal["cells"] = "cells"
    cells: Annotated[Count, Field(le=_MOST_CELLS)] = 2
    """The number of base stations; a site with sectors has three."""
    layout: Literal["row", "hexagonal"] = "row"
    """The sites stand along x, or in rings around the first: 1, 7, 19, 37 sites and so on."""
    spacing: Length | None = None
    """Distance between neighbouring sites; by default twice `radius`."""
    occupied: Count | None = None
    """The nodes are placed in this many cells, from bs1 on; by default in all."""

    @model_validator(mode="after")
    def _counts_fit(self) -> Self:
        if self.cells % self.sectors:
            raise InputError(
                f"found {self.cells} cells, expected a multiple of the {self.sectors} sectors, "
                "since each sector is a cell",
                ("cells",),
            )
        if (self.occupied or 0) > self.cells:
            raise InputError(
                f"found {self.occupied}, and there are {self.cells} cells", ("occupied",)
            )
        return self

    def graph_spec(self, seed: int, radio: RadioSettings | None) -> GraphSpec:
        if radio is None:
            raise InputError("cells need a radio; add `radio: {}`", ("network", "radio"))
        names, (plan, spacing_m) = numbered_names(self.nodes), self._plan(radio)
        backhaul = [EdgeSpec(station, HUB, "wired") for station in plan.stations]
        spec = GraphSpec([*names, *plan.stations, HUB], backhaul)
        if radio.phy and radio.phy.kind == "wifi":
            self._refuse_for_access_points()
        spec.cells = plan
        sites = hexagonal_sites() if self.layout == "hexagonal" else itertools.count()
        for first in range(0, self.cells, self.sectors):
            site = spacing_m * complex(next(sites))
            for station in plan.stations[first : first + self.sectors]:
                spec.places_m[station] = site.real, site.imag
        for cell, members in enumerate(np.array_split(names, self.occupied or self.cells)):
            for name in members.tolist():
                offset_m = plan.offset_m(cell, generator(seed, "place", name))
                _place_terminal(spec, name, plan.stations[cell], offset_m)
        return spec

    def _refuse_for_access_points(self) -> None:
        """They share one channel, and each keeps the stations that it starts with."""
        for key, field in CellSettings.model_fields.items():
            if getattr(self, key) not in (field.default, None):
                raise InputError(
                    "is for cells, and not for Wi-Fi's access points, which share one channel and "
                    "keep their stations; remove this key",
                    ("network", "topology", key),
                )

    def _plan(self, radio: RadioSettings) -> tuple[CellPlan, float]:
        """The cells, and the spacing of their sites. Without a radius, terminals fill the gaps."""
        nearest_m, radius_m = self._ring_m(radio)
        spacing_m = self.spacing or 2 * radius_m
        hexagon = self.layout == "hexagonal" and not self.radius
        if not self.radius:
            radius_m = spacing_m / (math.sqrt(3) if hexagon else 2)
            model, farthest_m = radio.pathloss, radio.pathloss.ground_range_m[1]
            if spacing_m < 2 * nearest_m or radius_m > farthest_m:
                raise InputError(
                    f"found {spacing_m:g} m, which puts terminals up to {radius_m:.4g} m from a "
                    f"site, but the {model.kind} model holds from {nearest_m:g} m to "
                    f"{farthest_m:g} m; choose another spacing or pathloss, or give a radius",
                    ("network", "topology", "spacing"),
                )
        stations = tuple(f"bs{name}" for name in numbered_names(self.cells))
        return CellPlan(self, stations, nearest_m, radius_m, hexagon), spacing_m


class _Spaced(Settings):
    spacing: Length = 50.0
    """Distance between neighbours, for a radio."""


class Line(_Spaced):
    """Each node is joined to the next."""

    kind: Literal["line"] = "line"
    nodes: Nodes = 5
    """The number of nodes."""

    def graph_spec(self, seed: int, radio: RadioSettings | None) -> GraphSpec:
        spec = numbered(self.nodes, itertools.pairwise(range(self.nodes)))
        return placed(spec, ((at * self.spacing, 0.0) for at in range(self.nodes)))


class Ring(_Spaced):
    """Each node is joined to the next, and the last to the first."""

    kind: Literal["ring"] = "ring"
    nodes: Nodes = 5
    """The number of nodes."""

    def graph_spec(self, seed: int, radio: RadioSettings | None) -> GraphSpec:
        count = self.nodes
        pairs = [*itertools.pairwise(range(count)), *([(0, count - 1)] if count > 2 else [])]
        radius_m = self.spacing / (2 * math.sin(math.pi / max(count, 2)))
        points = radius_m * np.exp(2j * np.pi * np.arange(count) / count)
        return placed(numbered(count, pairs), zip(points.real, points.imag, strict=True))


class Grid(_Spaced):
    """Rows of nodes, each joined to those beside, above and below it."""

    kind: Literal["grid"] = "grid"
    nodes: Nodes = 9
    """The number of nodes. The last row may be short."""
    columns: Count | None = None
    """Nodes in a row; by default the grid is as square as it can be."""

    def graph_spec(self, seed: int, radio: RadioSettings | None) -> GraphSpec:
        count, width = self.nodes, self.columns or math.ceil(math.sqrt(self.nodes))
        beside = [(at - 1, at) for at in range(count) if at % width]
        below = [(at - width, at) for at in range(width, count)]
        places_m = ((at % width * self.spacing, at // width * self.spacing) for at in range(count))
        return placed(numbered(count, beside + below), places_m)


class Tree(_Spaced):
    """A tree whose root is the hub, filled level by level."""

    kind: Literal["tree"] = "tree"
    nodes: Nodes = 6
    """The number of nodes below the hub."""
    branching: Count = 2
    """Children of each node."""
    data_at: Literal["all", "leaves"] = "all"
    """Which nodes hold data; the others relay."""

    def graph_spec(self, seed: int, radio: RadioSettings | None) -> GraphSpec:
        names = [HUB, *numbered_names(self.nodes)]
        spec = GraphSpec([*names[1:], HUB], [], {HUB: (0.0, 0.0)})
        # Each child leaves its parent in the middle of its part of the parent's angle.
        angles = [(0.0, 2 * math.pi)]
        for at, name in enumerate(names[1:]):
            parent, rank = divmod(at, self.branching)
            width = angles[parent][1] / self.branching
            angles.append((angles[parent][0] + rank * width, width))
            heading, (x_m, y_m) = angles[-1][0] + width / 2, spec.places_m[names[parent]]
            x_m, y_m = (
                x_m + self.spacing * math.cos(heading),
                y_m + self.spacing * math.sin(heading),
            )
            spec.places_m[name] = (x_m, y_m)
            spec.edges.append(EdgeSpec(name, names[parent]))
        if self.data_at == "leaves":
            spec.relays = {edge.b for edge in spec.edges} - {HUB}
        return spec


class Edge(Link):
    """A link in both directions. Its own settings take the place of those in `network.link`."""

    source: NodeName = Field(alias="from")
    """One end; in a cell, the terminal."""
    to: NodeName
    """The other end; in a cell, the base station."""
    medium: Literal["wired", "cell", "d2d"] | None = None
    """By default `wired`, unless the network has a radio and the edge no capacity: then `d2d`."""


class Edges(Settings):
    """Links listed one by one. Nodes are in the order of their names, with 2 before 10."""

    kind: Literal["edges"] = "edges"
    edges: Annotated[tuple[Edge, ...], Field(min_length=1)]
    """The links."""

    @model_validator(mode="after")
    def _simple(self) -> Self:
        seen = set()
        for at, edge in enumerate(self.edges):
            ends = frozenset((edge.source, edge.to))
            if len(ends) == 1:
                raise InputError(f"joins {edge.to} to itself; name two nodes", ("edges", at))
            if ends in seen:
                raise InputError(
                    f"{edge.source} and {edge.to} are joined already. An edge carries both "
                    "directions; give it a reverse_capacity if they differ",
                    ("edges", at),
                )
            seen.add(ends)
        return self

    def graph_spec(self, seed: int, radio: RadioSettings | None) -> GraphSpec:
        edges = [
            EdgeSpec(edge.source, edge.to, edge.medium, edge, ("network", "topology", "edges", at))
            for at, edge in enumerate(self.edges)
        ]
        return GraphSpec(in_natural_order(end for edge in edges for end in edge[:2]), edges)


Shape = Annotated[
    Star | Cells | Line | Ring | Grid | Tree | Complete | ErdosRenyi | Geometric | SmallWorld
    | ScaleFree | Edges | GraphFile | PythonGraph,
    kinds(
        Star, Cells, Line, Ring, Grid, Tree, Complete, ErdosRenyi, Geometric, SmallWorld,
        ScaleFree, Edges, GraphFile, PythonGraph,
    ),
    PythonGraph.shorthand(),
]  # fmt: skip


def has_cell(shape: Shape) -> bool:
    """Whether a radio would give the shape a base station or an access point."""
    if isinstance(shape, Edges):
        return any(edge.medium == "cell" for edge in shape.edges)
    return isinstance(shape, _Cellular)
