"""What becomes of the flows on a link that has moved to another node.

The link keeps its queue, and every flow its hop there, so no packet is lost or overtaken.
"""

import math

import numpy as np

from netsim.compiled import Record, compiled, inner
from netsim.network.engine.flows import find_route
from netsim.network.engine.queues import is_broadcast
from netsim.network.engine.state import NetworkState
from netsim.network.engine.storage import give_back, take
from netsim.network.topology import routing

_has_route = inner(routing.has_route)


def flows_on(state: NetworkState, links: np.ndarray) -> np.ndarray:
    """The flows that have a hop on any of `links`."""
    flows = state.routed_flows()
    found = np.zeros(len(flows), bool)
    for places, hops in state.walk_routes(flows):
        found[places] |= np.isin(state.hops["link"][hops], links)
    return flows[found]


@compiled
def leave_broadcasts(state: NetworkState, flows: np.ndarray, is_moved: np.ndarray) -> None:
    """Have the moved links send for themselves what they were to hear together with others."""
    for at in flows:
        on, more_coming = state.flows[at].first_hop, False
        while on >= 0:
            hop = state.hops[on]
            # Once its packets have all been sent, the other hops' rows may be another flow's.
            if is_moved[hop.link] and not hop.is_copy and (more_coming or hop.train >= 0):
                if hop.next_receiver >= 0:
                    state.hops[hop.next_receiver].previous = hop.previous
                    state.hops[hop.next_receiver].is_receiver = hop.is_receiver
                if hop.is_receiver:
                    state.hops[hop.previous].next_receiver = hop.next_receiver
                hop.next_receiver, hop.is_receiver = -1, False
            on, more_coming = hop.next, more_coming or hop.packets > 0


@compiled
def switch_paths(state: NetworkState, flows: np.ndarray, can_move: np.ndarray) -> None:
    """Put flows on the routes that they would get now, where no packet is in the way.

    The links that `can_move` are a route's first or last, so only those between them change.
    """
    routes = state.routes
    for at in flows:
        flow = state.flows[at]
        if _can_switch(state, flow, can_move) and _has_route(routes, flow.src, flow.dst):
            _switch(state, at, can_move)


@inner
def _can_switch(state: NetworkState, flow: Record, can_move: np.ndarray) -> bool:
    """Whether it shares no hop, has nothing on the links to be changed, and has more to send."""
    on = flow.first_hop
    more_to_send = state.windowed or state.hops[on].packets > 0
    while on >= 0:
        hop = state.hops[on]
        if hop.is_copy or hop.next_copy >= 0 or is_broadcast(hop):
            return False
        if hop.packets and not can_move[hop.link]:
            return False
        on = hop.next
    return more_to_send


@inner
def _switch(state: NetworkState, at: int, can_move: np.ndarray) -> None:
    """Empty hops take on other links, and keep their times. Some are added or freed."""
    routes, flow = state.routes, state.flows[at]
    before, on, entered_s = -1, flow.first_hop, state.hops[flow.first_hop].entered_s
    for place in range(find_route(routes, flow.src, flow.dst)):
        link = routes.number[routes.path[place]]
        while on >= 0 and can_move[link] and state.hops[on].link != link:
            give_back(state.hop_pool, on)
            on = state.hops[on].next
        if on < 0 or (can_move[state.hops[on].link] and not can_move[link]):
            following, on = on, take(state.hop_pool)
            hop = state.hops[on]
            hop.flow, hop.next, hop.packets, hop.train = at, following, 0, -1
            hop.next_copy, hop.is_copy, hop.next_receiver, hop.is_receiver = -1, False, -1, False
            hop.entered_s = hop.sent_s = entered_s if state.windowed else math.inf
            hop.idle_s = hop.transmission_s = hop.retry_s = hop.slot_wait_s = 0.0
        if before < 0:
            flow.first_hop = on
        else:
            state.hops[before].next = on
        state.hops[on].link = flow.last_link = link
        before, on = on, state.hops[on].next
    state.hops[before].next = -1
    while on >= 0:
        give_back(state.hop_pool, on)
        on = state.hops[on].next
