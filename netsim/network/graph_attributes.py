"""What the attributes of an imported graph say of its links and nodes."""

import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from netsim.errors import InputError, Key
from netsim.network.link import Link
from netsim.units import NUMBER

if TYPE_CHECKING:
    import networkx as nx

_EARTH_RADIUS_M = 6_371_000.0
_FIBRE_M_PER_S = 2e8
_LEAST_BARE_BPS = 9600
_LOOKALIKES = {
    "capacity": re.compile(r"capacity|bandwidth|^bw\b|^bw_|^speed|^rate|bps"),
    "latency": re.compile(r"latency|delay"),
}
_IGNORE = "or ignore the graph's values with `attributes: false`"


def place_of(node: Any, place: Any, key: Key) -> tuple[float, float]:
    """The x and y, in metres, of a node's attribute `pos`."""
    try:
        x_m, y_m = map(float, place.split(",") if isinstance(place, str) else place)
    except (TypeError, ValueError, OverflowError):
        x_m = y_m = math.nan
    if not math.isfinite(x_m + y_m):
        raise InputError(f"node {node} has pos {place!r}, expected x and y in metres", key)
    return x_m, y_m


def link_of(graph: "nx.Graph", a: Any, b: Any, data: Mapping[str, Any], key: Key) -> Link:
    """The settings that an edge's `data` gives, in any letter case, and its ends' coordinates."""
    data = {str(name).lower(): value for name, value in data.items()}
    given = {name: data[name] for name in Link.model_fields if name in data}
    if data.get("linkspeedraw"):
        given.setdefault("capacity", data["linkspeedraw"])
    # Passing over such a column would run the graph on `network.link`, and look right.
    for name, lookalike in _LOOKALIKES.items():
        others = () if name in given else (other for other in data if other not in given)
        for other in filter(lookalike.search, others):
            found = f"the link {a}-{b} has {other!r}"
            raise InputError(f"{found}; call it {name} and give each value a unit, {_IGNORE}", key)
    if re.fullmatch(NUMBER, bare := str(given.get("capacity"))) and float(bare) < _LEAST_BARE_BPS:
        found = f"the link {a}-{b} has the capacity {bare}, which would be in bit/s"
        raise InputError(f"{found}; add its unit, {_IGNORE}", key)
    if (start := _angles(graph, a, key)) and (end := _angles(graph, b, key)):
        given.setdefault("latency", _great_circle_m(*start, *end) / _FIBRE_M_PER_S)
    try:
        return Link.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise InputError(f"the link {a}-{b}: {first['loc'][0]}: {problem}", key) from None


def _angles(graph: "nx.Graph", node: Any, key: Key) -> tuple[float, float] | None:
    """A node's latitude and longitude in radians, if it has both."""
    degrees = [graph.nodes[node].get(axis) for axis in ("Latitude", "Longitude")]
    if None in degrees:
        return None
    try:
        latitude, longitude = (float(str(angle)) for angle in degrees)
    except ValueError:
        latitude = longitude = math.nan
    if not (abs(latitude) <= 90 and abs(longitude) <= 360):
        raise InputError(f"node {node} is at {degrees}, expected a latitude and a longitude", key)
    return math.radians(latitude), math.radians(longitude)


def _great_circle_m(lat_a: float, lon_a: float, lat_b: float, lon_b: float) -> float:
    across = math.cos(lat_a) * math.cos(lat_b) * math.sin((lon_b - lon_a) / 2) ** 2
    half_chord = math.sqrt(math.sin((lat_b - lat_a) / 2) ** 2 + across)
    return 2 * _EARTH_RADIUS_M * math.asin(min(half_chord, 1))
