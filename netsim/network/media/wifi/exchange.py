"""What a node does with the channel once it has won it. A SIFS lies between the frames.

    [RTS, CTS,] one packet, ACK           if the ACK is lost, the packet goes again as a duplicate
    [RTS, CTS,] an A-MPDU, block ack      if that is missing, the next exchange only asks for it
    a broadcast, each receiver's block ack in turn       under `datagram`, none

A missing answer doubles the contention window. Success resets it, and so does giving up.
"""

import math

from netsim.compiled import Record, Shared, call_python, inner
from netsim.network.engine.events import schedule
from netsim.network.engine.state import NetworkState
from netsim.network.media.radio import front_hop, may_send
from netsim.network.media.wifi.accounts import book, deliver
from netsim.network.media.wifi.air import control_s, frame_s, send, shape_frame
from netsim.network.media.wifi.backoff import draw_backoff, pause, resume
from netsim.network.media.wifi.rates import choose_mcs
from netsim.network.media.wifi.rota import next_turn
from netsim.network.media.wifi.tables import (
    ACK,
    CONTROL,
    CTS,
    DATA,
    DUPLICATE,
    NO_LINK,
    OWN,
    REQUEST,
    RTS,
    TRIGGER,
    TRIGGERED,
    UPLINKS,
    WHOLE_CHANNEL,
)
from netsim.network.media.wifi.trigger import (
    after_trigger,
    after_triggered,
    group_ack_s,
    send_trigger,
)
from netsim.network.media.wifi.window import fill_frame, give_up, release
from netsim.radio.wifi import frames

_MOST_FAILURES = 1_000_000


@inner
def begin_exchange(wifi: Shared, state: NetworkState, sender: int) -> None:
    """The node's backoff is over. An access point that triggers gives each direction equal time."""
    node = wifi.nodes[sender]
    node.access_s, node.slots, node.in_exchange, node.link = math.inf, 0, True, NO_LINK
    pause(wifi, node, state.now_s)
    if not (wifi.rotas[sender, OWN].count and wifi.rotas[sender, UPLINKS].count):
        node.lead_s = 0.0
    triggers_first = node.lead_s > 0 or wifi.rotas[sender, OWN].count == 0
    if triggers_first and send_trigger(wifi, state, sender):
        return
    if not _serve_link(wifi, state, sender):
        _end_exchange(wifi, state, sender)


@inner
def after_frame(wifi: Shared, state: NetworkState, sender: int) -> None:
    """Go on from the node's frame, which has just ended."""
    node = wifi.nodes[sender]
    at = node.first_link
    if node.kind == TRIGGER:
        after_trigger(wifi, state, node)
        _await(wifi, state, sender, 1, 0.0)
    elif node.kind == TRIGGERED:
        after_triggered(wifi, state, at)
    elif node.kind == RTS:
        _after_rts(wifi, state, node, at)
    elif node.kind < RTS:
        _after_data(wifi, state, node, at)
    elif at >= 0 and wifi.links[at].intact:
        _take_answer(wifi, state, wifi.links[at].dst, node.kind)


@inner
def on_timeout(wifi: Shared, state: NetworkState, number: int) -> None:
    """The node's answer should have begun by now, or the triggered frames have ended."""
    node = wifi.nodes[number]
    if node.first_reception >= 0 and wifi.nodes[node.locked].kind >= CTS:
        answer = wifi.nodes[node.locked]
        _set_timeout(wifi, state, number, answer.start_s + answer.duration_s)
        return
    if node.awaited == 0:
        send(wifi, state, number, ACK, NO_LINK, state.now_s + wifi.sifs_s)
        shape_frame(node, CONTROL, node.mcs, group_ack_s(wifi, node, node.mcs), 0.0)
    _conclude(wifi, state, number)


@inner
def _serve_link(wifi: Shared, state: NetworkState, sender: int) -> bool:
    """Begin an exchange on the first of the node's links that can have one, if any."""
    node, rota = wifi.nodes[sender], wifi.rotas[sender, OWN]
    for _ in range(rota.count):
        at = rota.first
        link = wifi.links[at]
        link.next_receiver = NO_LINK
        if link.next_kind != DATA or _prepare_data(wifi, state, at):
            node.link, link.handshake_s = at, node.backoff_s + _answers_s(wifi, at)
            node.lead_s += link.duration_s
            wants_rts = link.frame_bits > wifi.rts_bits and not link.is_broadcast
            if wants_rts and link.next_kind != REQUEST:
                _send_rts(wifi, state, at)
            else:
                _send_data(wifi, state, at, state.now_s)
            return True
        next_turn(wifi, state, rota)
    return False


@inner
def _prepare_data(wifi: Shared, state: NetworkState, at: int) -> bool:
    """Fill the link's next frame, at the rate of its worst receiver. Returns whether it has one."""
    if state.links[at].head < 0 or not may_send(wifi.radio, state, at):
        return False
    link, last, on = wifi.links[at], wifi.links[at], front_hop(state, at)
    link.row, link.mcs = WHOLE_CHANNEL, choose_mcs(wifi, state, at, WHOLE_CHANNEL)
    while state.hops[on].next_receiver >= 0:
        on = state.hops[on].next_receiver
        last.next_receiver = state.hops[on].link
        link.mcs = min(link.mcs, choose_mcs(wifi, state, last.next_receiver, WHOLE_CHANNEL))
        last = wifi.links[last.next_receiver]
    last.next_receiver = NO_LINK
    link.is_broadcast = link.next_receiver >= 0
    fill_frame(wifi, state, at)
    if link.count == 0:  # the receivers that held these packets back have been aborted
        release(wifi, state, at)
        return False
    link.duration_s = frame_s(wifi.formats[link.row, link.mcs], link.frame_bits)
    return True


@inner
def _ack_s(wifi: Shared, link: Record) -> float:
    is_block = link.count > 1 or link.is_broadcast
    return control_s(wifi, link.mcs, frames.BLOCK_ACK_BITS if is_block else frames.ACK_BITS)


@inner
def _answers_s(wifi: Shared, at: int) -> float:
    """The time from the end of the link's data frame to that of its last acknowledgement."""
    link, count = wifi.links[at], 0
    while at >= 0 and (wifi.acks_broadcasts or not link.is_broadcast):
        count, at = count + 1, wifi.links[at].next_receiver
    return count * (wifi.sifs_s + _ack_s(wifi, link))


@inner
def _send_rts(wifi: Shared, state: NetworkState, at: int) -> None:
    link = wifi.links[at]
    rts_s = control_s(wifi, link.mcs, frames.RTS_BITS)
    clearing_s = 2 * wifi.sifs_s + control_s(wifi, link.mcs, frames.CTS_BITS)
    link.handshake_s += rts_s + clearing_s
    node = send(wifi, state, link.src, RTS, at, state.now_s)
    shape_frame(node, CONTROL, link.mcs, rts_s, clearing_s + link.duration_s + _answers_s(wifi, at))


@inner
def _send_data(wifi: Shared, state: NetworkState, at: int, start_s: float) -> None:
    """Send the link's data frame, or what stands in for it while its fate is not known."""
    link = wifi.links[at]
    node = send(wifi, state, link.src, link.next_kind, at, start_s)
    row, duration_s = link.row, link.duration_s
    if link.next_kind == REQUEST:
        row, duration_s = CONTROL, control_s(wifi, link.mcs, frames.BLOCK_ACK_REQUEST_BITS)
    shape_frame(node, row, link.mcs, duration_s, _answers_s(wifi, at))


@inner
def _after_rts(wifi: Shared, state: NetworkState, node: Record, at: int) -> None:
    link = wifi.links[at]
    book(wifi, state, at, node.duration_s, 1.0, False)
    if link.intact and wifi.nodes[link.dst].nav_s <= state.now_s:
        _answer(wifi, state, at, CTS, 0.0, control_s(wifi, link.mcs, frames.CTS_BITS))
    _await(wifi, state, link.src, 1, 0.0)


@inner
def _after_data(wifi: Shared, state: NetworkState, node: Record, first: int) -> None:
    link, at, awaited = wifi.links[first], first, 0
    ack_s, is_aggregate = _ack_s(wifi, link), node.kind == DATA and link.count > 1
    while at >= 0 and node.reserved_s > 0:
        receiver = wifi.nodes[wifi.links[at].dst]
        if wifi.links[at].intact:
            _answer(wifi, state, at, ACK, awaited * (wifi.sifs_s + ack_s), ack_s)
            if is_aggregate or link.is_broadcast:
                # What these packets set off at the receiver finds the channel busy.
                receiver.nav_s = max(receiver.nav_s, state.now_s + node.reserved_s)
        awaited, at = awaited + 1, wifi.links[at].next_receiver
    if node.kind == DATA:
        if link.count and not link.is_broadcast:
            link.next_kind = REQUEST if is_aggregate else DUPLICATE if link.intact else DATA
        deliver(wifi, state, first, wifi.packet_attempts if awaited else 1)
    else:
        book(wifi, state, first, node.duration_s, 1.0, False)
        link.owed_bits += link.frame_bits if node.kind == DUPLICATE else 0
    if awaited:
        _await(wifi, state, link.src, awaited, (awaited - 1) * (wifi.sifs_s + ack_s))
    else:
        node.awaited = 0
        _conclude(wifi, state, link.src)


@inner
def _answer(
    wifi: Shared, state: NetworkState, at: int, kind: int, wait_s: float, duration_s: float
) -> None:
    """Have the link's receiver answer. That is booked now, while its packets can be charged."""
    link, wait_s = wifi.links[at], wait_s + wifi.sifs_s
    asker = wifi.nodes[link.src]
    wifi.links[link.reverse].next_receiver = NO_LINK
    node = send(wifi, state, link.dst, kind, link.reverse, state.now_s + wait_s)
    shape_frame(node, CONTROL, asker.mcs, duration_s, asker.reserved_s - wait_s - duration_s)
    book(wifi, state, at, duration_s, 1.0, True)


@inner
def _await(wifi: Shared, state: NetworkState, number: int, answers: int, last_s: float) -> None:
    """`last_s` is how much later than the first answer the last one begins."""
    wifi.nodes[number].awaited = answers
    _set_timeout(wifi, state, number, state.now_s + last_s + wifi.timeout_s)


@inner
def _set_timeout(wifi: Shared, state: NetworkState, number: int, time_s: float) -> None:
    schedule(state.events, wifi.first_timer + len(wifi.nodes) + number, time_s)


@inner
def _take_answer(wifi: Shared, state: NetworkState, number: int, kind: int) -> None:
    node = wifi.nodes[number]
    node.awaited -= 1
    if kind == CTS:
        _set_timeout(wifi, state, number, math.inf)
        _send_data(wifi, state, node.link, state.now_s + wifi.sifs_s)
    elif node.awaited == 0:
        _conclude(wifi, state, number)


@inner
def _conclude(wifi: Shared, state: NetworkState, number: int) -> None:
    """The exchange has succeeded if no answer is still awaited. A link keeps its turn to retry."""
    node = wifi.nodes[number]
    is_over = node.awaited == 0
    if node.link >= 0:
        link = wifi.links[node.link]
        link.failures = 0 if is_over else link.failures + 1
        if link.failures == _MOST_FAILURES and state.links[node.link].arq:
            call_python(wifi, "never_decodes", node.link)
        if link.failures % wifi.attempts == 0:
            if not (is_over or wifi.never_gives_up or link.is_broadcast):
                give_up(wifi, state, node.link)
            link.next_kind, is_over = DATA, True
            next_turn(wifi, state, wifi.rotas[number, OWN])
    node.cw = wifi.cw_min if is_over else min(2 * node.cw + 1, wifi.cw_max)
    _end_exchange(wifi, state, number)


@inner
def _end_exchange(wifi: Shared, state: NetworkState, number: int) -> None:
    node = wifi.nodes[number]
    _set_timeout(wifi, state, number, math.inf)
    node.wants = wifi.rotas[number, OWN].count + wifi.rotas[number, UPLINKS].count > 0
    node.in_exchange = False
    draw_backoff(wifi, node)
    resume(wifi, state, node)
