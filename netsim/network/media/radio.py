"""What the media on scheduled bands have in common, in cells and between devices.

They send a link's queue as a stream of bits, which the receiver puts together into packets again.
A broadcast has a train in the queue of each of its links, which keeps it in order with their other
flows. It is sent, by the first of those links, once it is at the front of them all.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from netsim.compiled import Record, inner, method, record_type
from netsim.network.engine.events import schedule
from netsim.network.engine.queues import bits_of, charge, dispatch, is_aborted
from netsim.network.engine.state import NetworkState, Setup
from netsim.network.engine.storage import Log, new_row
from netsim.network.engine.tables import UNLIMITED
from netsim.network.media.base import Medium
from netsim.radio.channel import fading_at, gains_at
from netsim.radio.layout import SIDELINK, UPLINK, RadioLayout
from netsim.radio.over_the_air import Superposition, superpose
from netsim.radio.pathloss import LIGHT_M_PER_S
from netsim.radio.scheduling.band import activate, drop_idle
from netsim.radio.state import RadioState

REASSEMBLY = record_type(bits=int, lost=bool, attempts=int, header_bits=int)
"""The part of the first packet in a link's queue that is across, and what the link adds to each."""
SLOT_LOG = record_type(
    link=int,
    start_s=float,
    end_s=float,
    width=float,
    sinr=float,
    mcs=int,
    bits=float,
    attempt=int,
    decoded=bool,
)


class RadioMedium(Medium):
    """Radio links, by default with a timer for each band. A subclass turns the band into bits."""

    least_packet_bits = 1  # a link is served only while it has bits waiting

    def __init__(self, setup: Setup, number: int, link_numbers: np.ndarray, **fields: Any) -> None:
        layout, links = setup.topology.radio, setup.links
        assert layout
        super().__init__(
            setup,
            number,
            link_numbers,
            timers=fields.pop("timers", len(layout.bands)),
            radio=RadioState(layout, setup.seed),
            band_of=np.zeros(len(links), int),
            reassembly=np.zeros(len(links), REASSEMBLY),
            slot_log=Log(SLOT_LOG, setup.trace.slots, partial(_write_slots, setup)),
            **fields,
        )
        settings, transport = layout.settings, setup.topology.settings.transport_kind
        links["arq"][link_numbers] = transport.radio_arq
        queue = transport.queue_packets(settings.queue)
        links["queue_limit"][link_numbers] = UNLIMITED if queue is None else queue
        self.first_layout = layout
        self.place_links(links, link_numbers, layout.start.distance_m[0])

    def place_links(self, links: np.ndarray, numbers: np.ndarray, distance_m: np.ndarray) -> None:
        """Fill in what depends on the ends of the links `numbers`. Distances are by pair."""
        layout: RadioLayout = self.radio.layout
        for band, (_, members) in enumerate(layout.bands):
            self.band_of[members] = band
        direction = layout.direction[numbers]
        core_s = np.where(direction == SIDELINK, 0.0, layout.settings.core_latency)
        links["latency_s"][numbers] = distance_m[layout.pair[numbers]] / LIGHT_M_PER_S + core_s
        transmitter = 3 * layout.src[numbers] + direction
        links["transmitter"][numbers] = np.where(direction == UPLINK, -1, transmitter)

    def nominal_rates_bps(self) -> np.ndarray:
        return self.first_layout.best_rates_bps(self.link_numbers)

    def rates_bps(self, links: np.ndarray, now_s: float) -> np.ndarray:
        """On the whole band, with the fading of this instant."""
        radio, layout = self.radio, self.radio.layout
        gains = gains_at(radio, links, now_s)
        power_w = layout.radiated_w(gains * layout.noise_w_per_unit, links, layout.units)
        mean_snr = power_w * gains * layout.sensitivity[links] / layout.units
        snr = mean_snr * fading_at(radio, links, np.array([now_s]))[:, 0].T
        shares = np.diff(layout.subband_edges) / layout.units
        return shares @ layout.capacity_bps(snr, links)

    def finish(self, columns: dict[str, Any]) -> None:
        self.slot_log.flush()
        layout, own = self.first_layout, self.link_numbers
        budgets = layout.budgets(layout.start, own)
        columns["capacity_bps"][own] = budgets.pop("capacity_bps")
        budgets["band_time_s"] = self.radio.links["band_time_s"][own]
        rows = pa.array(np.cumsum(layout.direction >= 0) - 1, mask=layout.direction < 0)
        columns |= {name: pa.array(values).take(rows) for name, values in budgets.items()}

    def over_the_air(
        self,
        state: NetworkState,
        uplinks: Sequence[int],
        values: int,
        threshold: float,
        now_s: float,
    ) -> Superposition:
        """Let the channel add what `uplinks` send at once, and book it on them."""
        at = np.array(uplinks)
        result = superpose(self.radio, at, values, threshold, now_s)
        state.links["airtime_s"][at] += result.airtime_s
        state.links["tx_energy_j"][at] += result.tx_j
        state.links["rx_energy_j"][at] += result.rx_j / len(at)
        self.radio.links["band_time_s"][at] += result.airtime_s / len(at)
        return result

    @method
    def abandon(self, state: NetworkState, at: int, ahead_bits: int) -> None:
        """Stop sending a train that is aborted, and has `ahead_bits` before it in the queue."""
        raise NotImplementedError

    @method
    def leave_cell(self, state: NetworkState, at: int) -> None:
        """Stop sending on a link whose terminal changes cells. Its queue stays as it is."""
        raise NotImplementedError

    @method
    def restart_band(self, state: NetworkState, number: int) -> None:
        """Links have left a band, or joined it."""
        raise NotImplementedError


def _write_slots(setup: Setup, rows: np.ndarray) -> None:
    layout = setup.topology.radio
    assert layout
    columns = {name: rows[name] for name in ("start_s", "end_s", "bits", "attempt", "decoded")}
    columns["bandwidth_hz"] = rows["width"] * layout.unit_hz
    columns["snr_db"] = 10 * np.log10(rows["sinr"])
    if layout.grid:
        columns["resource_blocks"] = rows["width"].astype(int)
    if layout.settings.phy.kind != "shannon":
        columns["mcs"] = rows["mcs"]
    setup.writer.write("slots", columns | setup.ends.columns(rows["link"], rows["start_s"]))


@inner
def stream_bits(state: NetworkState, reassembly: Record, train: Record, count: int) -> int:
    """The size of the train's first `count` packets, with the link's own headers."""
    return bits_of(state, train, count) + count * reassembly.header_bits


@inner
def add_backlog(medium: RadioMedium, state: NetworkState, at: int, bits: int) -> bool:
    """Tell the scheduler of more bits to send. Returns whether the link was idle."""
    link = medium.radio.links[at]
    was_idle = link.backlog_bits == 0
    link.backlog_bits += bits
    if was_idle:
        link.updated_s = state.now_s
        activate(medium.radio, medium.radio.bands[medium.band_of[at]], at)
    return was_idle


@inner
def remove_backlog(medium: RadioMedium, state: NetworkState, at: int) -> Record:
    """Forget the bits of a link's aborted trains, and return its band."""
    radio, partial_packet = medium.radio, medium.reassembly[at]
    place, ahead_bits = state.links[at].head, 0
    while place >= 0:
        train = state.trains[place]
        across_bits = partial_packet.bits if ahead_bits == 0 else 0
        bits = stream_bits(state, partial_packet, train, train.count) - across_bits
        if is_aborted(state, train.hop):
            medium.abandon(state, at, ahead_bits)
            radio.links[at].backlog_bits -= bits
            if ahead_bits == 0:
                partial_packet.bits, partial_packet.lost, partial_packet.attempts = 0, False, 0
        else:
            ahead_bits += bits
        place = state.trains[place].next
    band = radio.bands[medium.band_of[at]]
    drop_idle(radio, band)
    return band


@inner
def front_hop(state: NetworkState, at: int) -> int:
    """The hop of the first train in a link's queue."""
    return state.trains[state.links[at].head].hop


@inner
def may_send(radio: RadioState, state: NetworkState, at: int) -> bool:
    """Whether a link with a queue may send its first train. If so, chain up its receivers."""
    if not state.broadcast:
        return True
    hop = state.hops[front_hop(state, at)]
    on = hop.next_receiver
    while on >= 0 and front_hop(state, state.hops[on].link) == on:
        on = state.hops[on].next_receiver
    if hop.is_receiver or on >= 0:
        return False
    while hop.next_receiver >= 0:
        radio.links[hop.link].next_receiver = state.hops[hop.next_receiver].link
        hop = state.hops[hop.next_receiver]
    radio.links[hop.link].next_receiver = -1
    return True


@inner
def note_time(
    state: NetworkState, at: int, sending_s: float, retry_s: float, slot_wait_s: float
) -> None:
    """Note how the time up to now passed for the flow at the front, at each of its receivers."""
    on = front_hop(state, at)
    while on >= 0:
        hop = state.hops[on]
        since_s = state.now_s - hop.entered_s
        hop.transmission_s += min(sending_s, since_s)
        hop.retry_s += min(retry_s, since_s)
        hop.slot_wait_s += min(slot_wait_s, since_s)
        on = hop.next_receiver


@inner
def note_airtime(radio: RadioState, state: NetworkState, at: int, duration_s: float) -> None:
    """The link has sent on its width for `duration_s`."""
    state.links[at].airtime_s += duration_s
    radio.links[at].band_time_s += duration_s * radio.links[at].width / radio.units


@inner
def log_slot(
    medium: RadioMedium, at: int, start_s: float, end_s: float, sinr: float, bits: float
) -> Record:
    """A row of the `slots` table, for a first attempt that was decoded."""
    row = new_row(medium.slot_log)
    row.link, row.start_s, row.end_s, row.sinr, row.bits = at, start_s, end_s, sinr, bits
    row.width, row.mcs, row.attempt, row.decoded = medium.radio.links[at].width, -1, 1, True
    return row


@inner
def receive(
    medium: RadioMedium,
    state: NetworkState,
    at: int,
    bits: int,
    sends: int,
    tx_j: float,
    rx_j: float,
    lost: bool,
) -> None:
    """The first `bits` of the queue have been sent `sends` times, and are now received or lost.

    Packets leave as their last bit does, and one with any lost bit is lost. A broadcast's bits and
    its sender's energy are charged to its first link only.
    """
    receiver, charged_sends = state.hops[front_hop(state, at)].next_receiver, sends
    while True:
        link, packet, left = state.links[at], medium.reassembly[at], bits
        medium.radio.links[at].backlog_bits -= bits
        while left:
            head = state.trains[link.head]
            hop = state.hops[head.hop]
            # A packet that is partly across has a fate of its own.
            full_bits = state.packet_bits + packet.header_bits
            count = 1 if packet.bits else max(min(left // full_bits, head.count), 1)
            missing = stream_bits(state, packet, head, count) - packet.bits
            moved = min(missing, left)
            charge(state, hop, moved * charged_sends, tx_j * moved / bits, rx_j * moved / bits)
            left, packet.bits = left - moved, packet.bits + moved
            packet.lost, packet.attempts = packet.lost or lost, max(packet.attempts, sends)
            if moved == missing:
                leaving = dispatch(state, link, count)
                train = state.trains[leaving]
                train.lost, train.attempts = packet.lost, packet.attempts
                train.start_s, train.arrival_s = math.nan, state.now_s + link.latency_s
                packet.bits, packet.lost, packet.attempts = 0, False, 0
                hop.sent_s = state.now_s
                if link.flight_head == leaving:
                    schedule(state.events, at, train.arrival_s)
        if receiver < 0:
            return
        at, receiver = state.hops[receiver].link, state.hops[receiver].next_receiver
        charged_sends, tx_j = 0, 0.0
