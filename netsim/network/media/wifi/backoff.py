"""Who sends next: the distributed coordination function, and EDCA for best-effort traffic.

After each exchange a node draws from 0 to CW slots. It counts them down while the channel has been
idle for an AIFS, whether or not it has more to send. A packet that finds the count at 0 and the
channel idle goes without a backoff. IEEE 802.11-2020, 10.3.4 and 10.23.2.
"""

import math

from netsim.compiled import Record, Shared, inner
from netsim.network.engine.events import schedule
from netsim.network.engine.state import NetworkState
from netsim.network.media.wifi.tables import IDLE, ON_AIR
from netsim.radio.channel import uniform


@inner
def pause(wifi: Shared, node: Record, sensed_s: float) -> None:
    """The node finds the channel busy at `sensed_s`. If its count ends before, it sends anyway."""
    if node.counting:
        node.counting = False
        if node.access_s >= sensed_s:
            node.access_s = math.inf
            if node.slots and sensed_s > node.count_from_s:
                passed = int((sensed_s - node.count_from_s) / wifi.slot_s) + int(wifi.is_edca)
                node.slots = max(node.slots - passed, 0)


@inner
def resume(wifi: Shared, state: NetworkState, node: Record) -> None:
    """Count on, unless the node is busy or hears a frame."""
    if node.counting or node.audible or node.locked >= 0 or node.phase != IDLE or node.in_exchange:
        return
    node.counting = True
    node.count_from_s = max(state.now_s, node.nav_s, node.eifs_s) + wifi.aifs_s
    if node.wants:
        _set_access(wifi, state, node)


@inner
def draw_backoff(wifi: Shared, node: Record) -> None:
    """Start a new count."""
    node.draws += 1
    node.slots = int(uniform(node.key, node.draws, node.draws) * (node.cw + 1))
    node.backoff_s = wifi.aifs_s + node.slots * wifi.slot_s


@inner
def request_access(wifi: Shared, state: NetworkState, node: Record) -> None:
    """The node has something to send."""
    had_nothing, node.wants, now_s = not node.wants, True, state.now_s
    if node.in_exchange or not had_nothing:
        return
    if node.audible or node.locked >= 0 or node.phase == ON_AIR or node.nav_s > now_s:
        if node.slots == 0:
            draw_backoff(wifi, node)
    elif node.counting and (node.slots == 0 or _end_s(wifi, node) <= now_s):
        if not wifi.is_edca:
            node.count_from_s = max(node.count_from_s, now_s + wifi.aifs_s)
        elif node.count_from_s <= now_s:
            into_slot_s = (now_s - node.count_from_s) % wifi.slot_s
            node.count_from_s = now_s + wifi.slot_s - into_slot_s
        node.slots, node.backoff_s = 0, node.count_from_s - now_s
    if node.counting:
        _set_access(wifi, state, node)


@inner
def _end_s(wifi: Shared, node: Record) -> float:
    return node.count_from_s + node.slots * wifi.slot_s


@inner
def _set_access(wifi: Shared, state: NetworkState, node: Record) -> None:
    """All nodes share one timer. It may be too early, for a node that has been paused since."""
    node.access_s = _end_s(wifi, node)
    if node.access_s < wifi.access_s:
        wifi.access_s = node.access_s
        schedule(state.events, wifi.access_timer, wifi.access_s)
