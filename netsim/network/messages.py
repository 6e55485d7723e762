"""The life of a message: its route, the fate of its packets, and where its time went."""

import math

from netsim.compiled import Row, call_python, inner
from netsim.network import routing
from netsim.network.rows import DELIVERED, FREE, IN_FLIGHT, LOST, PARTIAL
from netsim.network.state import State
from netsim.network.trains import give_back, take
from netsim.radio.plan import UPLINK

find_route = inner(routing.find_route)


@inner
def open_message(state: State, src: int, dst: int, bits: int, tag: int) -> int:
    at = take(state.message_pool)
    message = state.messages[at]
    message.tag, message.message, message.src, message.dst = tag, state.submitted, src, dst
    message.payload_bits, message.wire_bits, message.energy_j = bits, 0, 0.0
    message.packets = max((bits + state.payload_bits - 1) // state.payload_bits, 1)
    message.open_packets, message.dropped_packets = message.packets, 0
    message.sent_s, message.delivered_s, message.status = state.now_s, math.nan, IN_FLIGHT
    # A radio serves a link while it has bits waiting, so there a packet is never empty.
    last_bits = state.packet_bits - (message.packets * state.payload_bits - bits)
    message.last_packet_bits = max(last_bits, 1 if len(state.air.bands) else 0)
    message.first_unsent, message.unsent, message.next_packet = 0, message.packets, 0
    message.first_leg, message.successor, message.waits = -1, -1, False
    message.slowest_link, message.launched_s = 0, state.now_s
    state.submitted += 1
    return at


@inner
def lay_legs(state: State, at: int) -> None:
    """Give a message a leg for each link of its route that is not free."""
    message, routes = state.messages[at], state.routes
    hops = find_route(routes, message.src, message.dst)
    message.slowest_link, message.launched_s = routes.number[routes.path[0]], state.now_s
    message.last_link = routes.number[routes.path[hops - 1]]
    for hop in range(hops - 1, -1, -1):
        link = routes.number[routes.path[hop]]
        if state.links[link].band != FREE:
            on = take(state.leg_pool)
            leg = state.legs[on]
            leg.message, leg.link, leg.next, leg.entered_s = at, link, message.first_leg, math.inf
            leg.train, leg.rider, leg.mate, leg.rides, leg.listens = -1, -1, -1, False, False
            leg.inside, message.first_leg = 0, on
            if state.broadcast:
                _join_copies(state, on)


@inner
def free_legs(state: State, message: Row) -> None:
    while message.first_leg >= 0:
        give_back(state.leg_pool, message.first_leg)
        message.first_leg = state.legs[message.first_leg].next


@inner
def _join_copies(state: State, on: int) -> None:
    """Hang a leg on an earlier copy of its payload that uses the same link, or the same antenna."""
    leg = state.legs[on]
    link = state.links[leg.link]
    if link.payload == state.payloads:
        state.legs[link.payload_leg].rider, leg.ahead, leg.rides = on, link.payload_leg, True
    elif link.band >= 0 and state.air.bands[link.band].direction != UPLINK:
        sender = state.senders[state.air.links[leg.link].src, state.air.bands[link.band].direction]
        if sender.payload == state.payloads:
            state.legs[sender.leg].mate, leg.ahead, leg.listens = on, sender.leg, True
        sender.payload, sender.leg = state.payloads, on
    link.payload, link.payload_leg = state.payloads, on


@inner
def settle(state: State, at: int, first: int, count: int, arrived: bool) -> None:
    """Some packets have reached their destination, or never will. The last ends the message."""
    message = state.messages[at]
    message.open_packets -= count
    if not arrived:
        message.dropped_packets += count
    else:
        if first > message.next_packet:
            if state.gap_count == len(state.gaps):
                call_python(state, "grow_gaps", 0)
            gap, state.gap_count = state.gaps[state.gap_count], state.gap_count + 1
            gap.message, gap.first, gap.end = message.message, message.next_packet, first
        message.delivered_s, message.next_packet = state.now_s, first + count
    while message.open_packets == 0 and not message.waits:
        _end(state, at)
        if message.successor < 0:
            return
        at, message = message.successor, state.messages[message.successor]
        message.waits = False


@inner
def _end(state: State, at: int) -> None:
    message = state.messages[at]
    if message.dropped_packets == 0:
        message.status = DELIVERED
    elif message.dropped_packets < message.packets and not state.reliable:
        message.status = PARTIAL
    else:
        message.status, message.delivered_s = LOST, math.nan
    _split_latency(state, message)
    if message.status == DELIVERED:
        # It may have waited for the message before it, which took another route.
        message.queueing_s += state.now_s - message.delivered_s
        message.delivered_s = state.now_s
    free_legs(state, message)
    if state.ended_count == len(state.ended):
        call_python(state, "grow_ended", 0)
    state.ended[state.ended_count] = message
    state.ended_count, state.just_ended = state.ended_count + 1, True
    give_back(state.message_pool, at)


@inner
def _split_latency(state: State, message: Row) -> None:
    """Split the latency along the last packet on each link.

    On a link that packet waits while its own message is sent (transmission), for a slot, behind
    retries, and behind other messages (queueing). Then it flies, and may be held for retries.
    All that came before an outage made the source send again counts as retries.
    """
    message.queueing_s = message.slot_wait_s = message.transmission_s = 0.0
    message.propagation_s = 0.0
    on, longest_s = message.first_leg, -1.0
    end_s = min(message.launched_s, message.delivered_s) if on >= 0 else message.delivered_s
    message.retry_s = end_s - message.sent_s
    while on >= 0:
        leg = state.legs[on]
        link = state.links[leg.link]
        if message.status == LOST:
            if leg.entered_s < math.inf:
                message.slowest_link = leg.link
        else:
            next_s = state.legs[leg.next].entered_s if leg.next >= 0 else math.inf
            start_s, end_s = end_s, max(min(next_s, message.delivered_s), end_s)
            left_s = end_s - start_s
            if left_s > longest_s:
                longest_s, message.slowest_link = left_s, leg.link
            tail_s = min(max(end_s - leg.sent_s, link.latency_s), left_s)
            retried = state.reliable and link.retries > 0
            flight_s = min(tail_s, link.latency_s + link.jitter_s) if retried else tail_s
            sending_s = min(leg.transmission_s, left_s - tail_s)
            retry_s = min(leg.retry_s, left_s - tail_s - sending_s)
            slot_wait_s = min(leg.slot_wait_s, left_s - tail_s - sending_s - retry_s)
            message.propagation_s += flight_s
            message.transmission_s += sending_s
            message.retry_s += retry_s + (tail_s - flight_s)
            message.slot_wait_s += slot_wait_s
            message.queueing_s += left_s - tail_s - sending_s - retry_s - slot_wait_s
        on = leg.next
