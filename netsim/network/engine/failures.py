"""Nodes and links that go down and come back.

Routes then take the fewest hops over what is up. A flow that still has packets at or before a link
that fails is aborted, and its transport decides what becomes of its message.
"""

import numpy as np

from netsim.compiled import Shared
from netsim.errors import SimulationError
from netsim.network.engine.abort import abort
from netsim.network.engine.link_ends import LinkEnds
from netsim.network.engine.state import NetworkState
from netsim.network.engine.tables import FREE
from netsim.network.topology import Topology
from netsim.network.topology.routing import prepare_routes


class Failures:
    """What is down. It tells the transport of each change of routes."""

    def __init__(self, topology: Topology, state: NetworkState, ends: LinkEnds) -> None:
        self._topology, self._state, self._ends = topology, state, ends
        self._node_up = np.ones(len(topology.nodes), bool)
        self._link_up = np.ones(len(topology.link_src), bool)
        self._expected = False

    def set_node_up(self, node: int, up: bool, now_s: float) -> None:
        """Take a node down with all its links, or bring it back."""
        if self._node_up[node] != up:
            self._node_up[node] = up
            self.reroute(now_s)

    def set_link_up(self, a: int, b: int, up: bool, now_s: float) -> None:
        """Take both directions of a link down, or bring them back.

        A terminal's link goes by its first cell, wherever the terminal is now.
        """
        src, dst, names = self._topology.link_src, self._topology.link_dst, self._topology.nodes
        both = ((src == a) & (dst == b)) | ((src == b) & (dst == a))
        if not both.any():
            raise SimulationError(f"there is no link between {names[a]} and {names[b]}")
        self._link_up[both] = up
        self.reroute(now_s)

    def is_working(self, links: np.ndarray) -> np.ndarray:
        """Whether each of these links, and its sender, is up."""
        return self._link_up[links] & self._node_up[self._ends.src[links]]

    def reroute(self, now_s: float) -> None:
        """Find routes over the links that are up, between the nodes that they now join."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        state, topology, nodes = self._state, self._topology, len(self._node_up)
        state.now_s = now_s
        if not self._expected:
            self._expected = True
            state.transport.expect_failures(state)
        src, dst = self._ends.src, self._ends.dst
        up = self._link_up & self._node_up[src] & self._node_up[dst]
        routes = prepare_routes(nodes, src, dst, topology.index[topology.hub], up)
        graph = csr_array((np.ones(len(routes.dst)), routes.dst, routes.first), (nodes, nodes))
        components = connected_components(graph, directed=False)[1]
        routes.component[:] = np.where(self._node_up, components, -1)
        state.routes = Shared(**routes._asdict())

        broken = self._broken_flows(up)
        if len(broken):
            links = [state.hops["link"][hops] for _, hops in state.walk_routes(broken)]
            abort(state, broken, np.unique(np.concatenate(links)))
        state.transport.on_reroute(state, broken)

    def _broken_flows(self, up: np.ndarray) -> np.ndarray:
        """Those that have packets at or before a link that is down."""
        state, flows = self._state, self._state.routed_flows()
        broken, occupied = np.zeros((2, len(flows)), bool)
        for places, hops in state.walk_routes(flows):
            occupied[places] |= state.hops["packets"][hops] > 0
            broken[places] |= occupied[places] & ~up[state.hops["link"][hops]]
        # A free link to the hub has no hop.
        last = state.flows["last_link"][flows]
        broken |= occupied & ~up[last] & (state.links["medium"][last] == FREE)
        return flows[broken]
