"""Puts frames on the air, and tells every node what it hears of them.

A node defers to a frame whose mean power reaches `carrier_sense`. If it is not sending or receiving
already, it catches the preamble of such a frame, or of a weaker one that is meant for it, where
that is 4 dB above the other frames. Without `capture`, it catches none of those that begin
together. From another's frame it takes the NAV if it can decode that, and else waits for an EIFS.
"""

import math

from netsim.compiled import Record, Shared, call_python, inner
from netsim.network.engine.events import schedule
from netsim.network.engine.state import NetworkState
from netsim.network.media.wifi.backoff import pause, resume
from netsim.network.media.wifi.reception import catch_up, end_reception, lose_lock, start_reception
from netsim.network.media.wifi.tables import CONTROL, DUE, IDLE, ON_AIR, RTS, TRIGGERED
from netsim.radio.channel import move_to
from netsim.radio.wifi import frames

frame_s = inner(frames.frame_s)
_PREAMBLE_SIR = 10**0.4  # ns-3's threshold


@inner
def control_s(wifi: Shared, mcs: int, bits: int) -> float:
    """How long a control frame lasts, in an exchange of data at this MCS."""
    return frame_s(wifi.formats[CONTROL, mcs], bits)


@inner
def send(
    wifi: Shared, state: NetworkState, sender: int, kind: int, first_link: int, start_s: float
) -> Record:
    """Have a node begin a frame at `start_s`. The caller then describes it with `shape_frame`."""
    node = wifi.nodes[sender]
    pause(wifi, node, state.now_s)
    node.phase, node.kind, node.first_link = DUE, kind, first_link
    schedule(state.events, wifi.first_timer + sender, start_s)
    return node


@inner
def shape_frame(node: Record, row: int, mcs: int, duration_s: float, reserved_s: float) -> None:
    """Give a node's frame its format and length, and the time after it that it reserves."""
    node.row, node.mcs, node.duration_s, node.reserved_s = row, mcs, duration_s, reserved_s


@inner
def begin_frame(wifi: Shared, state: NetworkState, sender: int) -> None:
    """The node's frame is due."""
    own, now_s = wifi.nodes[sender], state.now_s
    _follow_movement(wifi, state, sender)
    lose_lock(wifi, own)
    own.phase, own.start_s = ON_AIR, now_s
    wifi.on_air += 1
    schedule(state.events, wifi.first_timer + sender, now_s + own.duration_s)
    at = own.first_link
    while at >= 0:
        link = wifi.links[at]
        link.intact, link.least_sinr, wifi.nodes[link.dst].addressed = 0, 0.0, at
        at = link.next_receiver
    for number in range(len(wifi.nodes)):
        node, power_w = wifi.nodes[number], float(wifi.powers_w[sender, number])
        if node.first_reception >= 0:
            catch_up(wifi, state, node)
        node.heard_w += power_w
        if power_w >= node.sense_w or node.addressed >= 0:
            _hear_preamble(wifi, state, node, sender, power_w)
        if node.locked >= 0:
            node.worst_w = max(node.worst_w, node.heard_w - node.locked_w)


@inner
def end_frame(wifi: Shared, state: NetworkState, sender: int) -> None:
    """The node's frame ends. Each link that it was meant for is left with its `intact` packets."""
    own = wifi.nodes[sender]
    own.phase = IDLE
    wifi.on_air -= 1
    schedule(state.events, wifi.first_timer + sender, math.inf)
    at = own.first_link
    while at >= 0:
        if wifi.links[at].is_receiving:
            _finish_reception(wifi, state, at)
        at = wifi.links[at].next_receiver
    for number in range(len(wifi.nodes)):
        node, power_w = wifi.nodes[number], float(wifi.powers_w[sender, number])
        if node.first_reception >= 0:
            catch_up(wifi, state, node)
        # An idle channel clears what rounding has left.
        node.heard_w = node.heard_w - power_w if wifi.on_air else 0.0
        if power_w >= node.sense_w:
            node.audible -= 1
        if node.locked == sender:
            _overhear(wifi, state, node, own)
        resume(wifi, state, node)


@inner
def _follow_movement(wifi: Shared, state: NetworkState, sender: int) -> None:
    """A sender's powers change only between its frames, so that each takes away what it added."""
    move_to(wifi.radio, state.now_s)
    step = wifi.radio.step
    if wifi.nodes[sender].step != step:
        if wifi.latest_step != step:
            call_python(wifi, "load_powers", step)
        wifi.nodes[sender].step = step
        for number in range(len(wifi.nodes)):
            wifi.powers_w[sender, number] = wifi.latest_w[sender, number]


@inner
def _hear_preamble(
    wifi: Shared, state: NetworkState, node: Record, sender: int, power_w: float
) -> None:
    now_s, at = state.now_s, node.addressed
    together, node.onset_s, node.addressed = now_s - node.onset_s < wifi.sensing_s, now_s, -1
    if power_w >= node.sense_w:
        node.audible += 1
    if node.phase != IDLE:
        return
    if node.locked >= 0 and now_s - wifi.nodes[node.locked].start_s < wifi.sensing_s:
        same_trigger = wifi.nodes[sender].kind == wifi.nodes[node.locked].kind == TRIGGERED
        if same_trigger and at >= 0 and node.first_reception >= 0:
            node.locked_w += power_w
            start_reception(wifi, state, node, at)
        elif not (wifi.capture and _stands_out(node, node.locked_w)):
            lose_lock(wifi, node)
    if node.locked < 0 and (wifi.capture or not together) and _stands_out(node, power_w):
        node.locked, node.locked_w, node.worst_w = sender, power_w, 0.0
        if node.nav_s > now_s:
            node.nav_s = max(node.nav_s, node.claimed_s)
        if at >= 0:
            start_reception(wifi, state, node, at)
    if node.audible or node.locked >= 0:
        pause(wifi, node, now_s + wifi.sensing_s)


@inner
def _stands_out(node: Record, power_w: float) -> bool:
    return power_w >= _PREAMBLE_SIR * (node.heard_w - power_w)


@inner
def _finish_reception(wifi: Shared, state: NetworkState, at: int) -> None:
    link = wifi.links[at]
    node = wifi.nodes[link.dst]
    catch_up(wifi, state, node)
    end_reception(wifi, node, at)
    node.locked = wifi.links[node.first_reception].src if node.first_reception >= 0 else -1
    node.eifs_s = 0.0 if link.intact else state.now_s + wifi.eifs_extra_s


@inner
def _overhear(wifi: Shared, state: NetworkState, node: Record, sender: Record) -> None:
    node.locked, shape = -1, wifi.formats[sender.row, sender.mcs]
    if node.locked_w < shape.sinr10 * (node.noise_w + node.worst_w):
        node.eifs_s = state.now_s + wifi.eifs_extra_s
        return
    node.eifs_s, reserved_s = 0.0, sender.reserved_s
    if sender.kind == RTS:
        # The reservation lapses unless a frame follows in time (10.3.2.4).
        node.claimed_s = state.now_s + reserved_s
        answer_s = control_s(wifi, sender.mcs, frames.CTS_BITS) + wifi.timeout_s
        reserved_s = min(reserved_s, answer_s + wifi.sifs_s + wifi.slot_s)
    node.nav_s = max(node.nav_s, state.now_s + reserved_s)
