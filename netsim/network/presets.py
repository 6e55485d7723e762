"""Networks by name. docs/network.md has the measurements that each one rests on."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from netsim.errors import InputError
from netsim.network.link import Link
from netsim.radio.settings import PathLoss
from netsim.settings import as_spelled

Block = dict[str, Any]

_CELLS: dict[str, Block] = {
    "5g-urban": {
        "carrier": "3.5 GHz",
        "bandwidth": "40 MHz",
        "slices": "proportional-fair",
        "phy": {"kind": "nr", "mcs_table": 2},
    },
    "5g-private": {
        "carrier": "3.75 GHz",
        "bandwidth": "100 MHz",
        "station_power": "40 dBm",
        "slices": "proportional-fair",
        "phy": {
            "kind": "nr",
            "mcs_table": 2,
            "grant_delay": 0,
            "power_control": {"p0": "-76 dBm", "alpha": 1},
        },
    },
}
_WIFI: dict[str, Block] = {
    "wifi-office": {
        "bandwidth": "40 MHz",
        "pathloss": {"kind": "tgax"},
        "phy": {"kind": "wifi", "capture": True},
    },
    "wifi-factory": {"pathloss": {"kind": "inf-dh"}, "phy": {"kind": "wifi", "capture": True}},
}
_WITH_CELLS = ("star", "cells", "edges")
_BACKHAUL = {"capacity": "10 Gbit/s", "latency": "0.1 ms"}
_IDEAL_NR: Block = {
    "tdd": "none",
    "core_latency": 0,
    "station_gain": "0 dB",
    "terminal_gain": "0 dB",
    "noise_figure": "5 dB",
    "energy": {"connected": "0 W"},
    "phy": {
        "kind": "nr",
        "grant_delay": "2 ms",
        "harq_delay": 4,
        "header": "0 B",
        "outer_loop": "0 dB",
        "power_control": None,
    },
}

PRESETS = (*_CELLS, *_WIFI, "wan", "ideal")


def with_preset(network: Mapping[str, Any]) -> Mapping[str, Any]:
    """The `network` block as it was typed, laid over the keys of its preset, if it names one."""
    name = as_spelled(network.get("preset"), PRESETS)
    if name not in PRESETS:
        return network
    shape = _kind(network.get("topology")) or "star"
    if name == "ideal":
        keys = _ideal(network, shape)
    elif name == "wan":
        keys = _broadband(network, shape)
    else:
        keys = _cell(network, name, shape)
    return _laid_over(network, keys)


def _cell(network: Mapping[str, Any], name: str, shape: str) -> Block:
    if name in _CELLS and shape not in _WITH_CELLS:
        raise InputError(
            f"{name} is a cell, and the topology {shape} has none; use `star` or `cells`",
            ("preset",),
        )
    if shape == "star" and network.get("link") is not None:
        raise InputError(
            f"{name} is a cell, in which a star has no wired `link`; remove one of the two",
            ("preset",),
        )
    backhaul = {"link": _BACKHAUL} if shape == "cells" else {}
    radio = (_CELLS | _WIFI)[name]
    if str(_at(network, "radio", "phy", "standard")).lower() == "802.11a":  # it has one width
        radio = {key: value for key, value in radio.items() if key != "bandwidth"}
    return {"radio": radio, **backhaul}


def _broadband(network: Mapping[str, Any], shape: str) -> Block:
    if network.get("radio") is not None and shape == "star":
        raise InputError(
            "wan is a network of wires, and has no `radio`; remove one of the two", ("preset",)
        )
    return {"link": {"latency": "10.5 ms"}}


def with_preset_capacity(link: Link, preset: str | None) -> Link:
    """`link` with its preset's pair of capacities, if it has been given none.

    They are not laid under `network.link`, since a node's or an edge's own `capacity` would then
    hold one way only.
    """
    if preset == "wan" and link.capacity is None:
        return link.overriding(Link(capacity=46e6, reverse_capacity=86e6))
    return link


def _ideal(network: Mapping[str, Any], shape: str) -> Block:
    """It also stands in for a 5G preset, so it brings the cell that such a scenario leaves out."""
    radio, keys = network.get("radio"), dict[str, Any](transport="reliable")
    lacks_links = radio is None and network.get("link") is None and shape in ("star", "cells")
    if lacks_links and shape == "cells":
        keys["link"] = _BACKHAUL
    if lacks_links or isinstance(radio, Mapping):
        keys["radio"] = _ideal_radio(radio or {}, "nr" if shape in _WITH_CELLS else "wifi")
    return keys


def _ideal_radio(radio: Mapping[str, Any], usual_phy: str) -> Block:
    if radio.get("phy") is None or _kind(radio["phy"]) == "shannon":
        return {"phy": "shannon"}
    if (_kind(radio["phy"]) or usual_phy) == "wifi":
        return {}
    try:
        power_dbm = (
            TypeAdapter(PathLoss).validate_python(radio.get("pathloss", "umi")).station_power_dbm
        )
    except (ValidationError, InputError):  # which is reported at its own key
        return _IDEAL_NR
    return {**_IDEAL_NR, "station_power": f"{power_dbm} dBm"}


def _at(block: Any, *keys: str) -> Any:
    for key in keys:
        block = block.get(key) if isinstance(block, Mapping) else getattr(block, key, None)
    return block


def _kind(block: Any) -> str | None:
    kind = block.get("kind") if isinstance(block, Mapping) else getattr(block, "kind", block)
    return kind.lower() if isinstance(kind, str) else None


def _laid_over(given: Any, preset: Any) -> Any:
    """Blocks merge key by key, unless `given` is of another kind. Anything else replaces."""
    if not isinstance(preset, Mapping) or _kind(given) not in (None, _kind(preset)):
        return given
    if isinstance(given, str):
        return preset
    if not isinstance(given, Mapping):
        return given
    return {**preset, **{key: _laid_over(value, preset.get(key)) for key, value in given.items()}}
