"""The network, as the agents' side of a run reads its log."""

from typing import Any

import numpy as np

from netsim.network.network import STATUSES, Network
from netsim.network.settings import NetworkTrace
from netsim.network.topology import Topology
from netsim.trace.writer import TraceWriter, named

Ended = tuple[np.ndarray, dict[str, Any]]
"""The tags of the messages that ended, and their columns."""


class NetworkLog:
    """Holds a run's network, and gives its ended messages as columns of the trace."""

    def __init__(self, topology: Topology, seed: int, trace: NetworkTrace, writer: TraceWriter):
        self.network = Network(topology, seed, trace, writer)
        self.erases = topology.settings.transport_kind.erases
        self.nodes, self.index, self.state = topology.nodes, topology.index, self.network.state

    def drain(self) -> Ended:
        return self._in_words(self.network.drain())

    def close(self, now_s: float) -> Ended:
        return self._in_words(self.network.close(now_s))

    def _in_words(self, ended: dict[str, Any]) -> Ended:
        ended["status"] = named(ended["status"], STATUSES)
        ended["slowest_link"] = self.network.slowest_links(ended)
        return ended.pop("tag"), ended
