"""Nodes and links that go down and come back, and what that does to messages.

A message that still has packets at or before a link that fails is taken out of the network. Its
source sends again, over the fewest hops that are up, what has not arrived (reliable) or what had
not left (datagram). Without a route a datagram is lost, and a reliable message waits for `give_up`.
"""

import math
from collections.abc import Iterator

import numpy as np

from netsim.compiled import Shared
from netsim.errors import SimulationError
from netsim.network import engine
from netsim.network.routing import prepare_routes
from netsim.network.rows import FREE, IN_FLIGHT
from netsim.network.state import State
from netsim.network.topology import Topology
from netsim.network.withdrawal import withdraw


class Outages:
    """From its creation on, `state` asks this object what to do with each new message."""

    def __init__(self, topology: Topology, state: State) -> None:
        self._topology, self._state = topology, state
        self._node_up = np.ones(len(topology.nodes), bool)
        self._link_up = np.ones(len(topology.link_src), bool)
        self._part = np.zeros(len(topology.nodes), int)
        self._held_until_s: dict[int, float] = {}
        self._latest: dict[tuple[int, int], tuple[int, int]] = {}
        for at in self._in_order(np.flatnonzero(state.messages["status"] == IN_FLIGHT)):
            self._keep_order(at)
        state.on_submit, state.on_timer, state.disturbed = self._on_submit, self._give_up, True

    def reaches(self, src: int, dst: int) -> bool:
        return bool(self._node_up[src] and self._part[src] == self._part[dst])

    def set_node_up(self, node: int, up: bool, now_s: float) -> None:
        if self._node_up[node] != up:
            self._node_up[node] = up
            self._reroute(now_s)

    def set_link_up(self, a: int, b: int, up: bool, now_s: float) -> None:
        src, dst, names = self._topology.link_src, self._topology.link_dst, self._topology.nodes
        both = ((src == a) & (dst == b)) | ((src == b) & (dst == a))
        if not both.any():
            raise SimulationError(f"there is no link between {names[a]} and {names[b]}")
        self._link_up[both] = up
        self._reroute(now_s)

    def _reroute(self, now_s: float) -> None:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        state, topology, nodes = self._state, self._topology, len(self._node_up)
        state.now_s = now_s
        src, dst = topology.link_src, topology.link_dst
        up = self._link_up & self._node_up[src] & self._node_up[dst]
        routes = prepare_routes(nodes, src, dst, topology.index[topology.hub], up)
        state.routes = Shared(**routes._asdict())
        graph = csr_array((np.ones(len(routes.dst)), routes.dst, routes.first), (nodes, nodes))
        self._part = connected_components(graph, directed=False)[1]

        broken = self._broken(up)
        if len(broken):
            links = [state.legs["link"][on] for _, on in self._hops(broken)]
            withdraw(state, broken, np.unique(np.concatenate(links)))
        for at in self._in_order(np.array([*broken, *self._held_until_s], int)):
            state.payloads += 1
            self._send(at)
        self._set_timer()

    def _broken(self, up: np.ndarray) -> np.ndarray:
        """The messages that have packets at or before a link that is down."""
        legs, messages = self._state.legs, self._state.messages
        live = np.flatnonzero((messages["status"] == IN_FLIGHT) & (messages["open_packets"] > 0))
        live = live[messages["first_leg"][live] >= 0]
        # A free link to the hub has no leg.
        last = messages["last_link"][live]
        broken = ~up[last] & (self._state.links["band"][last] == FREE)
        occupied = np.zeros(len(live), bool)
        for places, on in self._hops(live):
            occupied[places] |= legs["inside"][on] > 0
            broken[places] |= occupied[places] & ~up[legs["link"][on]]
        return live[broken]

    def _hops(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Hop by hop: the places in `rows` of the messages that have that hop, and their legs."""
        places, on = np.arange(len(rows)), self._state.messages["first_leg"][rows]
        while len(on):
            yield places, on
            on = self._state.legs["next"][on]
            places, on = places[on >= 0], on[on >= 0]

    def _in_order(self, rows: np.ndarray) -> Iterator[int]:
        yield from rows[np.argsort(self._state.messages["message"][rows])].tolist()

    def _on_submit(self, at: int) -> None:
        self._keep_order(at)
        self._send(at)
        if at in self._held_until_s:
            self._set_timer()

    def _keep_order(self, at: int) -> None:
        """Routes may now differ, so a reliable message must wait for the one before it."""
        messages = self._state.messages
        src, dst, number = (int(messages[key][at]) for key in ("src", "dst", "message"))
        row, earlier = self._latest.get((src, dst), (at, -1))
        if messages["message"][row] == earlier and messages["status"][row] == IN_FLIGHT:
            messages["successor"][row], messages["waits"][at] = at, True
        if self._state.reliable:
            self._latest[src, dst] = at, number

    def _send(self, at: int) -> None:
        state, message = self._state, self._state.messages[at]
        routed, open_packets = self.reaches(message["src"], message["dst"]), message["open_packets"]
        if not state.reliable:
            unsent = message["unsent"] if routed else 0
            if unsent < open_packets:
                engine.lose(state, at, open_packets - unsent)
            if unsent:
                engine.launch(state, at, message["first_unsent"], unsent)
        elif routed:
            self._held_until_s.pop(at, None)
            engine.launch(state, at, message["next_packet"], open_packets)
        else:
            self._held_until_s.setdefault(at, state.now_s + self._topology.settings.give_up)

    def _set_timer(self) -> None:
        engine.set_timer(self._state, next(iter(self._held_until_s.values()), math.inf))

    def _give_up(self, _: int) -> None:
        at = next(iter(self._held_until_s))
        del self._held_until_s[at]
        engine.lose(self._state, at, self._state.messages["open_packets"][at])
        self._set_timer()
