"""Radio links that send at the Shannon rate, without errors.

    rate = duty * sum over the link's parts of the band of width * min(log2(1 + SINR / gap), cap)

Rates hold until a fading block or turn ends, or a link starts or stops. Bits are added up across
those stretches, so a deep fade delays a message for no longer than the fade lasts.

Among cells that interfere, a change in one has all of that direction shared and rated anew. While
more than `_FEW_BANDS` are busy that is done at most once in a slot, which keeps the work in
proportion to their number. Until then, a band that changes meets the interference as it was.
"""

import math

import numpy as np

from netsim.compiled import Record, call_python, inner, method, record_type
from netsim.network.engine.events import schedule
from netsim.network.engine.queues import bits_of, charge, goes_whole
from netsim.network.engine.state import NetworkState, Setup
from netsim.network.media.radio import (
    RadioMedium,
    add_backlog,
    front_hop,
    log_slot,
    may_send,
    note_airtime,
    note_time,
    receive,
    remove_backlog,
)
from netsim.network.topology import Topology
from netsim.radio.cells.interference import announce, expect_interference
from netsim.radio.channel import attached_s, drawn_w, efficiency, move_to, period_at
from netsim.radio.layout import SIDELINK
from netsim.radio.scheduling.band import drop_idle, takes_turns
from netsim.radio.scheduling.dispatch import allocate
from netsim.radio.scheduling.proportional_fair import note_service
from netsim.radio.sinr import measure
from netsim.radio.state import FINISH_TOGETHER, PROPORTIONAL_FAIR, USER

_FEW_BANDS = 8

DIRECTION = record_type(stamp=int, busy_bands=int, calm_until_s=float)
"""The uplinks or the downlinks of cells that interfere, as they were last rated together."""
STREAM = record_type(
    rate_bps=float,
    sinr=float,
    goal_bits=int,  # the next packets to leave; the radio link has the `sent_bits` of them
    finish_s=float,
    tx_j=float,
    rx_j=float,
)


class Shannon(RadioMedium):
    """The radio links under `phy: shannon`. `until_s` is when each band's rates expire.

    After the bands' timers come those of the `directions`.
    """

    def __init__(self, setup: Setup, number: int, link_numbers: np.ndarray) -> None:
        assert setup.topology.radio
        streams = np.zeros(len(setup.links), STREAM)
        bands, directions = len(setup.topology.radio.bands), np.zeros(SIDELINK + 1, DIRECTION)
        super().__init__(
            setup,
            number,
            link_numbers,
            timers=bands + len(directions),
            streams=streams,
            until_s=np.zeros(bands),
            directions=directions,
        )

    @staticmethod
    def serves(topology: Topology) -> np.ndarray:
        return topology.radio_links("shannon")

    @method
    def on_enqueue(self, state: NetworkState, at: int, bits: int) -> None:
        was_idle, band = add_backlog(self, state, at, bits), self.radio.bands[self.band_of[at]]
        if was_idle:
            self.streams[at].finish_s = math.inf
        if was_idle or band.scheduler == FINISH_TOGETHER or state.broadcast:
            band.stale = True
            schedule(state.events, self.first_timer + band.number, state.now_s)

    @method
    def on_timer(self, state: NetworkState, timer: int) -> None:
        """Let a band's finished packets leave, share it anew if need be, and find its next step."""
        radio, now_s = self.radio, state.now_s
        if timer >= len(radio.bands):
            _rate_all_cells(self, state, timer - len(radio.bands))
            return
        band = radio.bands[timer]
        state.work += band.count
        _progress_band(self, state, band)
        for place in range(band.first, band.first + band.count):
            at = radio.active[place]
            link, stream = radio.links[at], self.streams[at]
            if stream.goal_bits and stream.finish_s <= now_s:
                receive(self, state, at, stream.goal_bits, 1, stream.tx_j, stream.rx_j, False)
                stream.goal_bits, link.sent_bits, stream.tx_j, stream.rx_j = 0, 0.0, 0.0, 0.0
                if state.broadcast:
                    band.stale = True
                if link.backlog_bits == 0:
                    stream.rate_bps = 0.0
        drop_idle(radio, band)
        if band.stale or self.until_s[timer] <= now_s:
            if band.count:
                radio.chunk_count = 0
                _share(self, state, band)
                _set_rates(self, state, band)
            if radio.neighbours.interfere:
                due_s = max(self.directions[band.direction].calm_until_s, now_s)
                schedule(state.events, self.first_timer + len(radio.bands) + band.direction, due_s)
        _find_next_step(self, state, band)

    @method
    def unbooked(self, state: NetworkState, at: int, now_s: float) -> tuple[int, float, float]:
        radio, stream = self.radio, self.streams[at]
        link, band = radio.links[at], radio.bands[self.band_of[at]]
        sending_w, receiving_w = drawn_w(radio, band, link)
        on_air_s = band.duty * (now_s - link.updated_s) if stream.rate_bps > 0 else 0.0
        bits = int(link.sent_bits + stream.rate_bps * (now_s - link.updated_s))
        return bits, stream.tx_j + sending_w * on_air_s, stream.rx_j + receiving_w * on_air_s

    @method
    def before_abort(self, state: NetworkState) -> None:
        for number in range(len(self.radio.bands)):
            _progress_band(self, state, self.radio.bands[number])

    @method
    def on_abort(self, state: NetworkState, at: int) -> None:
        self.restart_band(state, remove_backlog(self, state, at).number)

    @method
    def leave_cell(self, state: NetworkState, at: int) -> None:
        """What has been sent of the next packets counts in the new cell."""
        _progress_band(self, state, self.radio.bands[self.band_of[at]])
        self.streams[at].rate_bps, self.streams[at].finish_s = 0.0, math.inf

    @method
    def restart_band(self, state: NetworkState, number: int) -> None:
        band = self.radio.bands[number]
        band.stale = True
        is_heard = band.count + self.directions[band.direction].busy_bands > 0
        schedule(state.events, self.first_timer + number, state.now_s if is_heard else math.inf)

    @method
    def abandon(self, state: NetworkState, at: int, ahead_bits: int) -> None:
        across = _stop_sending(self, state, at) if ahead_bits == 0 else 0
        if across:
            # The first train was going whole over its last link, so these packets have arrived.
            train = state.trains[state.links[at].head]
            number = state.hops[train.hop].flow
            flow = state.flows[number]
            if flow.first_hop == train.hop:
                flow.first_unsent, flow.unsent = flow.first_unsent + across, flow.unsent - across
            state.transport.on_arrival(state, number, train.first, across, state.now_s)

    @method
    def stop(self, state: NetworkState, at: int) -> None:
        if state.links[at].head >= 0:
            _progress(self, state, self.radio.bands[self.band_of[at]], at)
            _stop_sending(self, state, at)


@inner
def _progress_band(shannon: Shannon, state: NetworkState, band: Record) -> None:
    for place in range(band.first, band.first + band.count):
        _progress(shannon, state, band, shannon.radio.active[place])


@inner
def _progress(shannon: Shannon, state: NetworkState, band: Record, at: int) -> None:
    """Add up what a link has sent since the band's last step."""
    radio, stream, now_s = shannon.radio, shannon.streams[at], state.now_s
    link = radio.links[at]
    elapsed_s = now_s - link.updated_s
    if stream.rate_bps > 0 and elapsed_s > 0:
        bits, on_air_s = stream.rate_bps * elapsed_s, band.duty * elapsed_s
        sending_w, receiving_w = drawn_w(radio, band, link)
        link.sent_bits += bits
        stream.tx_j += sending_w * on_air_s
        stream.rx_j += receiving_w * on_air_s
        note_airtime(radio, state, at, on_air_s)
        note_service(radio, link, stream.rate_bps, elapsed_s, now_s)
        if shannon.slot_log.wanted:
            log_slot(shannon, at, link.updated_s, now_s, stream.sinr, bits)
    is_shut_out = (band.duty == 0 and link.wanted > 0) or link.updated_s < link.attached_s
    if stream.rate_bps > 0 or is_shut_out:
        sending_s = elapsed_s if stream.rate_bps > 0 else 0.0
        note_time(state, at, sending_s, 0.0, elapsed_s - sending_s)
    link.updated_s = now_s


@inner
def _rate_all_cells(shannon: Shannon, state: NetworkState, direction: int) -> None:
    """Share every busy band of a direction, and only then find their rates."""
    radio, together = shannon.radio, shannon.directions[direction]
    schedule(state.events, shannon.first_timer + len(radio.bands) + direction, math.inf)
    slot, block = period_at(state.now_s, radio.slot_s), period_at(state.now_s, radio.block_s)
    radio.chunk_count = together.busy_bands = 0
    for number in range(direction, len(radio.bands), 2):
        band = radio.bands[number]
        if band.count:
            state.work += band.count
            together.busy_bands += 1
            _progress_band(shannon, state, band)
            _share(shannon, state, band)
            announce(radio, band, together.stamp + 1, block)
    together.stamp += 1
    for number in range(direction, len(radio.bands), 2):
        if radio.bands[number].count:
            _set_rates(shannon, state, radio.bands[number])
            _find_next_step(shannon, state, radio.bands[number])
    together.calm_until_s = (slot + 1) * radio.slot_s if together.busy_bands > _FEW_BANDS else 0.0


@inner
def _find_next_step(shannon: Shannon, state: NetworkState, band: Record) -> None:
    """Schedule the band for when its rates expire, or a link's next packets have been sent."""
    radio, next_s = shannon.radio, shannon.until_s[band.number] if band.count else math.inf
    for place in range(band.first, band.first + band.count):
        at = radio.active[place]
        stream = shannon.streams[at]
        stream.finish_s = math.inf
        if stream.rate_bps > 0:
            if stream.goal_bits == 0:
                head = state.trains[state.links[at].head]
                count = head.count if goes_whole(state, state.links[at], head) else 1
                stream.goal_bits = bits_of(state, head, count)
            left_bits = max(stream.goal_bits - radio.links[at].sent_bits, 0.0)
            stream.finish_s = state.now_s + left_bits / stream.rate_bps
            next_s = min(next_s, stream.finish_s)
    schedule(state.events, shannon.first_timer + band.number, next_s)


@inner
def _share(shannon: Shannon, state: NetworkState, band: Record) -> None:
    """Give the band to its links, and say until when that holds."""
    radio, now_s = shannon.radio, state.now_s
    move_to(radio, now_s)
    block, band.slot = period_at(now_s, radio.block_s), period_at(now_s, radio.slot_s)
    band.stale, band.duty = False, radio.duties[band.direction, band.slot % radio.duties.shape[1]]
    until_s = min((block + 1) * radio.block_s, (radio.step + 1) * radio.step_s)
    contested = band.count > 1 and (takes_turns(band) or band.scheduler == PROPORTIONAL_FAIR)
    time_division = radio.duties.shape[1] > 1 and band.direction != SIDELINK
    if contested or time_division or band.scheduler == USER:
        until_s = min(until_s, (band.slot + 1) * radio.slot_s)
    if until_s <= now_s:
        call_python(state, "refuse_time", 0)

    for place in range(band.first, band.first + band.count):
        at = radio.active[place]
        link, may = radio.links[at], may_send(radio, state, at)
        shannon.streams[at].rate_bps, link.width = 0.0, 0.0
        ready_s = attached_s(radio, at) if may else 0.0
        if ready_s > now_s:
            may, until_s = False, min(until_s, ready_s)
        link.wanted = math.inf if may else 0.0
        if radio.neighbours.interfere:
            expect_interference(radio, band, link, shannon.directions[band.direction].stamp)
    shannon.until_s[band.number] = until_s
    if band.duty > 0:
        allocate(radio, band, block, now_s)


@inner
def _set_rates(shannon: Shannon, state: NetworkState, band: Record) -> None:
    """Find the rate of each link that has some of the band. A broadcast's is its worst."""
    radio, stamp = shannon.radio, shannon.directions[band.direction].stamp
    block = period_at(state.now_s, radio.block_s)
    for place in range(band.first, band.first + band.count):
        receiver = radio.active[place]
        link, stream, worst_bps = radio.links[receiver], shannon.streams[receiver], math.inf
        while receiver >= 0 and link.width > 0:
            measure(radio, band, link, receiver, block, stamp)
            rate_bps, sinr = 0.0, 0.0
            for at in range(radio.part_count):
                part = radio.parts[at]
                rate_bps += part.width * efficiency(radio, part.sinr)
                sinr += part.width * part.sinr / link.width
            if rate_bps < worst_bps:
                worst_bps, stream.rate_bps, stream.sinr = rate_bps, band.duty * rate_bps, sinr
            receiver = radio.links[receiver].next_receiver


@inner
def _stop_sending(shannon: Shannon, state: NetworkState, at: int) -> int:
    """Charge the effort so far. Returns how many whole packets it got across."""
    link, stream = shannon.radio.links[at], shannon.streams[at]
    across = max(min(int(link.sent_bits), stream.goal_bits - 1), 0) // state.packet_bits
    state.links[at].packets += across
    charge(state, state.hops[front_hop(state, at)], int(link.sent_bits), stream.tx_j, stream.rx_j)
    stream.goal_bits, link.sent_bits, stream.tx_j, stream.rx_j = 0, 0.0, 0.0, 0.0
    stream.rate_bps, link.wanted = 0.0, 0.0
    return across
