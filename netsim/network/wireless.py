"""What both kinds of radio do with a link's queue.

A broadcast has a train in the queue of each of its links, which keeps it in order with their other
messages. It is sent, by the first of those links, once it is at the front of them all.
"""

import math

from netsim.compiled import Row, inner
from netsim.network.events import schedule
from netsim.network.state import State
from netsim.network.trains import bits_of, charge, dispatch, new_row


@inner
def front_leg(state: State, at: int) -> int:
    return state.trains[state.links[at].head].leg


@inner
def may_send(state: State, at: int) -> bool:
    """Whether a link with a queue may send its first train. If so, chain up its receivers."""
    if not state.broadcast:
        return True
    leg = state.legs[front_leg(state, at)]
    on = leg.mate
    while on >= 0 and front_leg(state, state.legs[on].link) == on:
        on = state.legs[on].mate
    if leg.listens or on >= 0:
        return False
    while leg.mate >= 0:
        state.air.links[leg.link].mate = state.legs[leg.mate].link
        leg = state.legs[leg.mate]
    state.air.links[leg.link].mate = -1
    return True


@inner
def spend(state: State, at: int, sending_s: float, retry_s: float, slot_wait_s: float) -> None:
    """Note how the time up to now passed for the message at the front, at each of its receivers."""
    on = front_leg(state, at)
    while on >= 0:
        leg = state.legs[on]
        since_s = state.now_s - leg.entered_s
        leg.transmission_s += min(sending_s, since_s)
        leg.retry_s += min(retry_s, since_s)
        leg.slot_wait_s += min(slot_wait_s, since_s)
        on = leg.mate


@inner
def use_air(state: State, at: int, duration_s: float) -> None:
    state.links[at].airtime_s += duration_s
    state.air.links[at].band_time_s += duration_s * state.air.links[at].width / state.air.units


@inner
def log_slot(state: State, at: int, start_s: float, sinr: float, bits: float) -> Row:
    row = new_row(state.slot_log)
    row.link, row.start_s, row.end_s, row.sinr, row.bits = at, start_s, state.now_s, sinr, bits
    row.width, row.mcs, row.attempt, row.decoded = state.air.links[at].width, -1, 1, True
    return row


@inner
def bring_across(
    state: State, at: int, bits: int, sends: int, tx_j: float, rx_j: float, lost: bool
) -> None:
    """The first `bits` of the queue have been sent `sends` times, and are now received or lost.

    Packets leave as their last bit does, and one with any lost bit is lost. A broadcast's bits and
    its sender's energy are charged to its first link only.
    """
    mate, paying = state.legs[front_leg(state, at)].mate, True
    while True:
        link, left = state.links[at], bits
        state.air.links[at].backlog_bits -= bits
        while left:
            head = state.trains[link.head]
            leg = state.legs[head.leg]
            # A packet that is partly across has a fate of its own.
            count = 1 if link.across_bits else max(min(left // state.packet_bits, head.count), 1)
            missing = bits_of(state, head.leg, head.first, count) - link.across_bits
            moved = min(missing, left)
            charge(
                state,
                leg,
                moved * sends * paying,
                tx_j * moved / bits * paying,
                rx_j * moved / bits,
            )
            left, link.across_bits = left - moved, link.across_bits + moved
            link.across_lost |= lost
            link.across_attempts = max(link.across_attempts, sends)
            if moved == missing:
                leaving = dispatch(state, link, count)
                train = state.trains[leaving]
                train.lost, train.attempts = link.across_lost, link.across_attempts
                train.start_s, train.arrival_s = math.nan, state.now_s + link.latency_s
                link.across_bits, link.across_lost, link.across_attempts = 0, False, 0
                leg.sent_s = state.now_s
                if link.way_head == leaving:
                    schedule(state, at, train.arrival_s)
        if mate < 0:
            return
        at, mate, paying = state.legs[mate].link, state.legs[mate].mate, False
