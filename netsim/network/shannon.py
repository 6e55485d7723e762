"""A band whose links send at the Shannon rate.

Rates hold until a fading block or turn ends, or a link starts or stops. Bits are added up across
those stretches, so a deep fade delays a message for no longer than the fade lasts.
"""

import math

from netsim.compiled import Row, call_python, inner
from netsim.network.events import schedule
from netsim.network.state import State
from netsim.network.trains import bits_of, charge, goes_whole
from netsim.network.wireless import bring_across, front_leg, log_slot, may_send, spend, use_air
from netsim.radio.air import FINISH_TOGETHER, PROPORTIONAL_FAIR, USER
from netsim.radio.channel import drawn_w, efficiency, measure, move_to, period_at
from netsim.radio.plan import SIDELINK
from netsim.radio.slices import allocate, drop_idle, note_service, takes_turns


@inner
def wake(state: State, number: int, was_idle: bool) -> None:
    """A link of the band has more to send."""
    band = state.air.bands[number]
    if was_idle or band.policy == FINISH_TOGETHER or state.broadcast:
        band.stale = True
        schedule(state, len(state.links) + number, state.now_s)


@inner
def step(state: State, number: int) -> None:
    air, band, now_s = state.air, state.air.bands[number], state.now_s
    catch_up(state, band)
    for place in range(band.first, band.first + band.count):
        at = air.active[place]
        link = air.links[at]
        if link.goal_bits and link.finish_s <= now_s:
            bring_across(state, at, link.goal_bits, 1, link.tx_j, link.rx_j, False)
            link.goal_bits, link.done_bits, link.tx_j, link.rx_j = 0, 0.0, 0.0, 0.0
            band.stale |= state.broadcast
            if link.backlog_bits == 0:
                link.rate_bps = 0.0
    drop_idle(air, band)
    if band.count and (band.stale or band.until_s <= now_s):
        _set_rates(state, band)

    next_s = band.until_s if band.count else math.inf
    for place in range(band.first, band.first + band.count):
        at = air.active[place]
        link = air.links[at]
        link.finish_s = math.inf
        if link.rate_bps > 0:
            if link.goal_bits == 0:
                head = state.trains[state.links[at].head]
                count = head.count if goes_whole(state, state.links[at], head) else 1
                link.goal_bits = bits_of(state, head.leg, head.first, count)
            link.finish_s = now_s + max(link.goal_bits - link.done_bits, 0.0) / link.rate_bps
            next_s = min(next_s, link.finish_s)
    schedule(state, len(state.links) + number, next_s)


@inner
def catch_up(state: State, band: Row) -> None:
    for place in range(band.first, band.first + band.count):
        progress(state, band, state.air.active[place])


@inner
def progress(state: State, band: Row, at: int) -> None:
    """Add up what a link has sent since the band's last step."""
    link, now_s = state.air.links[at], state.now_s
    elapsed_s = now_s - link.clock_s
    if link.rate_bps > 0 and elapsed_s > 0:
        bits, on_air_s = link.rate_bps * elapsed_s, band.duty * elapsed_s
        sending_w, receiving_w = drawn_w(state.air, band, link)
        link.done_bits += bits
        link.tx_j += sending_w * on_air_s
        link.rx_j += receiving_w * on_air_s
        use_air(state, at, on_air_s)
        note_service(state.air, link, link.rate_bps, elapsed_s, now_s)
        if state.slot_log.wanted:
            log_slot(state, at, link.clock_s, link.sinr, bits)
    if link.rate_bps > 0 or (band.duty == 0 and link.want > 0):
        sending_s = elapsed_s if band.duty else 0.0
        spend(state, at, sending_s, 0.0, elapsed_s - sending_s)
    link.clock_s = now_s


@inner
def _set_rates(state: State, band: Row) -> None:
    air, now_s = state.air, state.now_s
    move_to(air, now_s)
    block, band.slot = period_at(now_s, air.block_s), period_at(now_s, air.slot_s)
    band.stale, band.duty = False, air.duties[band.direction, band.slot % air.duties.shape[1]]
    band.until_s = min((block + 1) * air.block_s, (air.step + 1) * air.step_s)
    contested = band.count > 1 and (takes_turns(band) or band.policy == PROPORTIONAL_FAIR)
    if contested or band.policy == USER or (air.duties.shape[1] > 1 and band.direction != SIDELINK):
        band.until_s = min(band.until_s, (band.slot + 1) * air.slot_s)
    if band.until_s <= now_s:
        call_python(state, "refuse_time", 0)

    for place in range(band.first, band.first + band.count):
        link = air.links[air.active[place]]
        link.rate_bps, link.want = 0.0, math.inf if may_send(state, air.active[place]) else 0.0
    if band.duty == 0:
        return
    allocate(air, band, block, now_s)
    for place in range(band.first, band.first + band.count):
        receiver = air.active[place]
        link, worst_bps = air.links[receiver], math.inf
        while receiver >= 0 and link.width > 0:
            measure(air, band, link, receiver, block)
            rate_bps, sinr, at = 0.0, 0.0, link.piece
            while at >= 0:
                piece = air.pieces[at]
                rate_bps += piece.width * efficiency(air, piece.sinr)
                sinr, at = sinr + piece.width * piece.sinr / link.width, piece.next
            if rate_bps < worst_bps:
                worst_bps, link.rate_bps, link.sinr = rate_bps, band.duty * rate_bps, sinr
            receiver = air.links[receiver].mate


@inner
def abandon(state: State, at: int) -> int:
    """Stop sending, and charge the effort so far. Returns how many whole packets it got across."""
    link = state.air.links[at]
    across = max(min(int(link.done_bits), link.goal_bits - 1), 0) // state.packet_bits
    state.links[at].packets += across
    charge(state, state.legs[front_leg(state, at)], int(link.done_bits), link.tx_j, link.rx_j)
    link.goal_bits, link.done_bits, link.tx_j, link.rx_j = 0, 0.0, 0.0, 0.0
    link.rate_bps, link.want = 0.0, 0.0
    return across
