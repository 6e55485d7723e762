"""Topologies that come from outside: graph files, and networkx graphs from Python."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BeforeValidator, ValidationError

from netsim.errors import InputError, Key
from netsim.network.drawing import Drawing, Joint, some
from netsim.network.graph_files import read_graph
from netsim.network.link import Link
from netsim.radio.settings import RadioSettings
from netsim.settings import InputPath, Settings
from netsim.usercode import UserCode, is_code

if TYPE_CHECKING:
    import networkx as nx

_EARTH_RADIUS_M = 6_371_000.0
_FIBRE_M_PER_S = 2e8
_LEAST_BARE_BPS = 9600
_TOPOLOGY: Key = ("network", "topology")
_NO_EFFECT = "has no effect unless the topology says `attributes: false`"


class _Imported(Settings):
    """A graph whose edges may carry any key of `network.link`, or Topology Zoo's `LinkSpeedRaw`."""

    component: Literal["all", "largest"] = "all"
    """`largest` leaves out the nodes that a disconnected graph's largest part cannot reach."""
    attributes: bool = True
    """Whether the graph's own capacities and latencies are used. `network.link` fills the gaps."""

    def _drawing(self, graph: "nx.Graph", key: Key) -> Drawing:
        import networkx as nx

        if not graph.number_of_edges():
            raise InputError("the graph has no links", key)
        if len({str(node) for node in graph}) < len(graph):
            raise InputError("two of the graph's nodes have the same name as text", key)
        notes = []
        if graph.is_directed():
            graph = graph.to_undirected()
            notes.append("the graph is directed; each of its links carries both directions")
        if self.component == "largest":
            kept = max(nx.connected_components(graph), key=len)
            if apart := [node for node in graph if node not in kept]:
                notes.append(f"left out the unreachable nodes {some(map(str, apart))}")
                graph = graph.copy()
                graph.remove_nodes_from(apart)
        bundles: dict[tuple[Any, Any], list[Link]] = {}
        for a, b, data in graph.edges(data=True):
            if a != b:
                link = _link(graph, a, b, data, key) if self.attributes else Link()
                bundles.setdefault((a, b), []).append(link)
        joints = [Joint(str(a), str(b), None, _bundled(links)) for (a, b), links in bundles.items()]
        if parallel := [f"{a}-{b}" for (a, b), links in bundles.items() if len(links) > 1]:
            notes.append(f"parallel links are one, with their given speeds added: {some(parallel)}")
        for name in ("capacity", "latency"):
            given = sum(getattr(joint.link, name) is not None for joint in joints)
            if given:
                notes.append(
                    f"the graph gives the {name} of {given} of its {len(joints)} links; "
                    f"network.link.{name} "
                    + ("holds only for the others" if given < len(joints) else _NO_EFFECT)
                )
        places_m = {
            str(node): _place_m(node, at, key)
            for node, at in graph.nodes(data="pos")
            if at is not None
        }
        return Drawing([str(node) for node in graph], joints, places_m, notes=notes)


def _place_m(node: Any, place: Any, key: Key) -> tuple[float, float]:
    try:
        x_m, y_m = map(float, place.split(",") if isinstance(place, str) else place)
    except (TypeError, ValueError):
        x_m = y_m = math.nan
    if not math.isfinite(x_m + y_m):
        raise InputError(f"node {node} has pos {place!r}, expected x and y in metres", key)
    return x_m, y_m


def _link(graph: "nx.Graph", a: Any, b: Any, data: Mapping[str, Any], key: Key) -> Link:
    given = {name: data[name] for name in Link.model_fields if name in data}
    if data.get("LinkSpeedRaw"):
        given.setdefault("capacity", data["LinkSpeedRaw"])
    bare = str(given.get("capacity")).replace(".", "", 1)
    if bare.isdecimal() and float(given["capacity"]) < _LEAST_BARE_BPS:
        raise InputError(
            f"the link {a}-{b} has the capacity {given['capacity']}, which would be in bit/s; add "
            "its unit, or ignore the graph's values with `attributes: false`",
            key,
        )
    try:
        if (length_m := _great_circle_m(graph.nodes[a], graph.nodes[b])) is not None:
            given.setdefault("latency", length_m / _FIBRE_M_PER_S)
        return Link.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"the link {a}-{b}: {first['loc'][0]}: {first['msg']}", key) from None
    except ValueError as error:
        raise InputError(f"the coordinates of {a} or {b} are not numbers: {error}", key) from None


def _great_circle_m(a: Mapping[str, Any], b: Mapping[str, Any]) -> float | None:
    degrees = [node.get(axis) for node in (a, b) for axis in ("Latitude", "Longitude")]
    if None in degrees:
        return None
    lat_a, lon_a, lat_b, lon_b = (math.radians(float(str(angle))) for angle in degrees)
    across = math.cos(lat_a) * math.cos(lat_b) * math.sin((lon_b - lon_a) / 2) ** 2
    return 2 * _EARTH_RADIUS_M * math.asin(math.sqrt(math.sin((lat_b - lat_a) / 2) ** 2 + across))


def _bundled(links: list[Link]) -> Link:
    speeds = [link.capacity for link in links if isinstance(link.capacity, float)]
    return links[0].model_copy(update={"capacity": sum(speeds)}) if speeds else links[0]


class GraphFile(_Imported):
    """A GraphML, GML or edge-list file, such as those of the Internet Topology Zoo."""

    kind: Literal["file"] = "file"
    file: InputPath
    """A .graphml or .gml file, or else lines of `from to [capacity [latency]]`."""
    names: Literal["id", "label"] = "id"
    """What names the nodes of a GraphML or GML file."""

    def draw(self, seed: int, radio: RadioSettings | None) -> Drawing:
        import networkx as nx

        key = (*_TOPOLOGY, "file")
        graph = read_graph(self.file, key)
        if self.names == "label":
            labels = {node: str(data.get("label", node)) for node, data in graph.nodes(data=True)}
            if len(set(labels.values())) < len(labels):
                raise InputError("nodes share a label; use `names: id`", (*_TOPOLOGY, "names"))
            graph = nx.relabel_nodes(graph, labels)
        return self._drawing(graph, key)


class PythonGraph(_Imported):
    """A networkx graph. A node's attribute `pos` is its x and y in metres."""

    kind: Literal["networkx"] = "networkx"
    graph: UserCode
    """The graph, or a function of the seed that returns one: an object, or file.py:name."""

    @classmethod
    def shorthand(cls) -> BeforeValidator:
        """Lets a graph, or the code that makes one, stand for the whole topology block."""

        def expand(value: Any) -> Any:
            if is_code(value) or _is_graph(value):
                value = {"kind": "networkx", "graph": value}
            if isinstance(value, Mapping) and _is_graph(value.get("graph")):
                return {**value, "graph": _Given(value["graph"])}
            return value

        return BeforeValidator(expand)

    def draw(self, seed: int, radio: RadioSettings | None) -> Drawing:
        key = (*_TOPOLOGY, "graph")
        graph = self.graph.load()
        if callable(graph):
            try:
                graph = graph(seed)
            except Exception as error:
                found = f"{self.graph}(seed) raised {type(error).__name__}: {error}"
                raise InputError(found, key) from error
        if not _is_graph(graph):
            raise InputError(f"found a {type(graph).__name__}, expected a networkx graph", key)
        return self._drawing(graph, key)


def _is_graph(value: Any) -> bool:
    return hasattr(value, "is_multigraph") and not isinstance(value, type)


class _Given:
    """A frozen copy of a graph, without the caches that would change its hash as it is used."""

    def __init__(self, graph: "nx.Graph") -> None:
        self.type = type(graph)
        self.nodes = [(node, dict(data)) for node, data in graph.nodes(data=True)]
        self.edges = [(a, b, dict(data)) for a, b, data in graph.edges(data=True)]

    def __call__(self, seed: int) -> "nx.Graph":
        graph = self.type()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from(self.edges)
        return graph
