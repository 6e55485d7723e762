"""A link's window: the packets at the front of its queue, which frames carry until they are across.

Only those that are missing are sent again, and the receiver passes them on in order. A broadcast
has a window on each of its links. Those move together, and a packet that any lacks goes to all.
"""

import math

from netsim.compiled import Record, Shared, inner
from netsim.network.engine.events import schedule
from netsim.network.engine.queues import charge, dispatch, is_aborted, is_broadcast
from netsim.network.engine.state import NetworkState
from netsim.radio.wifi.frames import LONGEST_FRAME_S, MOST_FRAME_BITS


@inner
def packet_at(wifi: Shared, at: int, place: int) -> Record:
    """The state of the packet at a place in the link's queue."""
    return wifi.packets[at, (wifi.links[at].sequence + place) & (wifi.packets.shape[1] - 1)]


@inner
def fill_frame(wifi: Shared, state: NetworkState, at: int) -> None:
    """Choose the packets for a frame in the link's `row` and `mcs`, and note its size."""
    link, head = wifi.links[at], state.links[at].head
    shape = wifi.formats[link.row, link.mcs]
    symbols = int((LONGEST_FRAME_S - shape.preamble_s) / shape.symbol_s + 1e-6)
    room_bits = min(MOST_FRAME_BITS, symbols * shape.symbol_bits - shape.service_bits)
    most, on = wifi.packets.shape[1], at
    while on >= 0:
        _empty_frame(wifi, on)
        if link.is_broadcast:
            most = min(most, state.trains[state.links[on].head].count)
        on = wifi.links[on].next_receiver

    place, number, within = 0, head, 0
    while number >= 0 and place < most and link.count < wifi.aggregate:
        train = state.trains[number]
        if number != head and is_broadcast(state.hops[train.hop]):
            return
        within += 1
        if not _is_settled(wifi, at, place):
            bits = train.last_bits if within == train.count else state.packet_bits
            start_bits = (link.frame_bits + 31) // 32 * 32
            end_bits = start_bits + (bits + 7) // 8 * 8 + wifi.header_bits
            if link.count and end_bits > room_bits:
                return
            _add_to_frame(wifi, at, place, start_bits, end_bits)
        place += 1
        if within == train.count:
            number, within = train.next, 0


@inner
def settle_frame(wifi: Shared, state: NetworkState, at: int, most_attempts: int) -> int:
    """Note the fate of a frame's packets on one link, and charge them what the link owes.

    Returns the most attempts that any of them has had.
    """
    link, place, number, highest = wifi.links[at], 0, state.links[at].head, 0
    left_bits, is_first = link.frame_bits, wifi.nodes[link.src].first_link == at
    while place < link.span:
        train, bits, got_any = state.trains[number], 0, False
        for within in range(place, min(place + train.count, link.span)):
            packet = packet_at(wifi, at, within)
            if packet.in_frame:
                bits = packet.end_bits - (link.frame_bits - left_bits)
                packet.attempts += 1
                highest = max(highest, packet.attempts)
                if packet.attempts > 1 and is_first:
                    state.links[at].retries += 1
                if link.intact and not packet.corrupt:
                    packet.received = got_any = True
                packet.given_up = not packet.received and packet.attempts >= most_attempts
        if bits:
            hop = state.hops[train.hop]
            _charge_share(state, link, hop, bits / left_bits)
            _note_time(wifi, state, link, hop, got_any)
        place, number, left_bits = place + train.count, train.next, left_bits - bits
    return highest


@inner
def give_up(wifi: Shared, state: NetworkState, at: int) -> None:
    """Lose what is missing of the link's last frame."""
    link = wifi.links[at]
    if link.span:
        _charge_share(state, link, state.hops[state.trains[state.links[at].head].hop], 1.0)
    for place in range(link.span):
        packet = packet_at(wifi, at, place)
        if packet.in_frame and not packet.received:
            packet.given_up = True
    link.next_receiver = -1
    release(wifi, state, at)


@inner
def release(wifi: Shared, state: NetworkState, at: int) -> None:
    """Pass on the packets that no missing one holds back, on each link of the frame."""
    count = 0
    while count < wifi.packets.shape[1] and _is_settled(wifi, at, count):
        count += 1
    while at >= 0:
        left = count
        while left:
            left -= _dispatch_alike(wifi, state, at, left)
        at = wifi.links[at].next_receiver


@inner
def forget_aborted(wifi: Shared, state: NetworkState, at: int) -> None:
    """Clear the window from its first aborted packet on. A frame that holds one counts for none."""
    link, place, number = wifi.links[at], 0, state.links[at].head
    while number >= 0 and not is_aborted(state, state.trains[number].hop):
        place, number = place + state.trains[number].count, state.trains[number].next
    if number >= 0:
        if place < link.span:
            _empty_frame(wifi, at)
        for later in range(place, wifi.packets.shape[1]):
            _clear(packet_at(wifi, at, later))


@inner
def _clear(packet: Record) -> None:
    packet.attempts, packet.in_frame, packet.received, packet.given_up = 0, False, False, False


@inner
def _empty_frame(wifi: Shared, at: int) -> None:
    link = wifi.links[at]
    for place in range(link.span):
        packet_at(wifi, at, place).in_frame = False
    link.span, link.count, link.frame_bits = 0, 0, 0


@inner
def _add_to_frame(wifi: Shared, at: int, place: int, start_bits: int, end_bits: int) -> None:
    while at >= 0:
        link, packet = wifi.links[at], packet_at(wifi, at, place)
        packet.in_frame, packet.corrupt = True, False
        packet.start_bits, packet.end_bits = start_bits, end_bits
        link.span, link.count, link.frame_bits = place + 1, link.count + 1, end_bits
        at = link.next_receiver


@inner
def _is_settled(wifi: Shared, at: int, place: int) -> bool:
    """Whether no link of the frame still waits for the packet."""
    while at >= 0:
        packet = packet_at(wifi, at, place)
        if not (packet.received or packet.given_up):
            return False
        at = wifi.links[at].next_receiver
    return True


@inner
def _dispatch_alike(wifi: Shared, state: NetworkState, at: int, most: int) -> int:
    """Put in flight the first packets that have had one fate, and return how many they are."""
    link, own, first = state.links[at], wifi.links[at], packet_at(wifi, at, 0)
    attempts, lost, count = first.attempts, first.given_up, 0
    while count < min(most, state.trains[link.head].count):
        packet = packet_at(wifi, at, count)
        if packet.attempts != attempts or packet.given_up != lost:
            break
        _clear(packet)
        count += 1
    own.sequence, own.span = own.sequence + count, max(own.span - count, 0)
    leaving = dispatch(state, link, count)
    train = state.trains[leaving]
    train.lost, train.attempts = lost, attempts
    train.start_s, train.arrival_s = math.nan, state.now_s + link.latency_s
    hop = state.hops[train.hop]
    hop.retry_s += max(state.now_s - hop.sent_s, 0.0)
    hop.sent_s = state.now_s
    if link.flight_head == leaving:
        schedule(state.events, at, train.arrival_s)
    return count


@inner
def _charge_share(state: NetworkState, link: Record, hop: Record, share: float) -> None:
    bits, tx_j, rx_j = round(share * link.owed_bits), share * link.owed_tx_j, share * link.owed_rx_j
    charge(state, hop, bits, tx_j, rx_j)
    link.owed_bits -= bits
    link.owed_tx_j -= tx_j
    link.owed_rx_j -= rx_j


@inner
def _note_time(wifi: Shared, state: NetworkState, link: Record, hop: Record, got_any: bool) -> None:
    """Divide the time since the hop's last frame. What is left over, others had the channel."""
    elapsed_s, hop.sent_s = max(state.now_s - hop.sent_s, 0.0), state.now_s
    if got_any:
        sending_s = min(wifi.nodes[link.src].duration_s, elapsed_s)
        hop.transmission_s += sending_s
        hop.slot_wait_s += min(link.handshake_s, elapsed_s - sending_s)
    else:
        hop.retry_s += elapsed_s
