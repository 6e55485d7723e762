"""Stations with full queues around one Wi-Fi access point, as wifi.cc has them in ns-3."""

import math
import time
from typing import Any, NamedTuple

from benchmarks.suites.network.runs import ns3_output, timed_run

_LOG_DISTANCE = {"kind": "log-distance", "reference_loss": "46.6777 dB"}
_NS3_RADIO = {
    "pathloss": _LOG_DISTANCE,
    "shadowing": False,
    "fading": "none",
    "tx_power": "16.0206 dBm",
    "station_power": "16.0206 dBm",
}
_HEADER_BYTES = {"datagram": 28, "tcp": 52}


class Cell(NamedTuple):
    """The options of wifi.cc. Without a radius, netsim's radio is left to its defaults."""

    standard: str = "802.11ax"
    mcs: int = 7
    width_mhz: int = 20
    stations: int = 10
    transport: str = "datagram"
    payload_bytes: int = 1472
    down: bool = False
    rts: bool = False
    radius_m: float = 0
    ray: bool = False

    def network(self) -> dict[str, Any]:
        """The scenario's block of that name."""
        phy = {"kind": "wifi", "standard": self.standard, "rts": bool(self.rts)}
        phy |= {"mcs": self.mcs if self.mcs >= 0 else None, "capture": self.radius_m > 0}
        radio = {"bandwidth": f"{self.width_mhz} MHz", "phy": phy}
        return {
            "topology": {"kind": "star", "nodes": self.stations, "radius": "3 m"},
            "radio": radio | (_NS3_RADIO if self.radius_m else {}),
            "transport": self.transport,
            "packet": {
                "payload": f"{self.payload_bytes} B",
                "header": f"{_HEADER_BYTES[self.transport]} B",
            },
        }

    def nodes(self) -> dict[str, Any]:
        """The scenario's block of that name."""
        nodes = {"hub": {"position": [0, 0, 1.5]}}
        for at in range(self.stations):
            angle = 0 if self.ray else 2 * math.pi * at / self.stations
            distance_m = self.radius_m * (at + 1 if self.ray else 1)
            place_m = [distance_m * math.cos(angle), distance_m * math.sin(angle)]
            nodes[str(at + 1)] = {"position": place_m}
        return nodes if self.radius_m else {}

    def ends(self) -> list[tuple[str, str]]:
        """The sender and the receiver of each flow."""
        names = [str(at + 1) for at in range(self.stations)]
        return [("hub", name) if self.down else (name, "hub") for name in names]


def _scenario(cell: Cell, packets: int) -> dict[str, Any]:
    size = f"{packets * cell.payload_bytes} B"
    flows = [{"from": src, "to": dst, "size": size} for src, dst in cell.ends()]
    return {"network": cell.network(), "schemes": [{"kind": "traffic", "messages": flows}]}


def _figures(seconds: float, packets: float, simulated_s: float, cell: Cell) -> dict[str, Any]:
    goodput_mbps = 8e-6 * packets * cell.payload_bytes / simulated_s
    return {"seconds": seconds * 1e6 / packets, "Mbit/s": goodput_mbps}


def netsim(packets: int, **options: Any) -> dict[str, Any]:
    """Each station has `packets`."""
    cell = Cell(**options)
    seconds, results = timed_run(_scenario(cell, 2), _scenario(cell, packets), time.process_time)
    sent = results.messages
    lost = sent.dropped_packets.sum() if cell.transport == "datagram" else 0
    arrived = cell.stations * packets - lost
    return _figures(seconds, arrived, sent.delivered_s.max(), cell)


def ns3(simulated_s: float, **options: Any) -> dict[str, Any]:
    """Its set-up and warm-up are not timed."""
    cell = Cell(**options)
    seconds, delivered_bytes, _ = ns3_output("wifi", cell._asdict() | {"seconds": simulated_s})
    return _figures(seconds, delivered_bytes / cell.payload_bytes, simulated_s, cell)
