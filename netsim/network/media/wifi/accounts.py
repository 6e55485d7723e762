"""What frames cost. All of an exchange is booked on the link whose data it serves."""

import math

from netsim.compiled import Shared, inner
from netsim.network.engine.state import NetworkState
from netsim.network.engine.storage import new_row
from netsim.network.media.wifi.rates import remember_sinr
from netsim.network.media.wifi.window import release, settle_frame


@inner
def book(
    wifi: Shared, state: NetworkState, at: int, duration_s: float, share: float, is_answer: bool
) -> None:
    """A frame from the link's sender, or from its receiver, that has this share of the channel."""
    link, receive_w = wifi.links[at], wifi.radio.receive_w
    state.links[at].airtime_s += duration_s
    wifi.radio.links[at].band_time_s += duration_s * share
    if is_answer:
        link.owed_tx_j += duration_s * receive_w
        link.owed_rx_j += duration_s * wifi.nodes[link.dst].sending_w * share
    else:
        link.owed_tx_j += duration_s * wifi.nodes[link.src].sending_w
        link.owed_rx_j += duration_s * receive_w * share


@inner
def deliver(wifi: Shared, state: NetworkState, first: int, most_attempts: int) -> None:
    """Book the data frame that has just ended, and pass on the packets that are now in order.

    A broadcast's bits and its sender's energy are charged to its first link only.
    """
    sender, at, is_whole = wifi.nodes[wifi.links[first].src], first, True
    shape = wifi.formats[sender.row, sender.mcs]
    book(wifi, state, first, sender.duration_s, shape.share, False)
    wifi.links[first].owed_bits += wifi.links[first].frame_bits
    while at >= 0:
        is_whole, at = is_whole and wifi.links[at].count > 0, wifi.links[at].next_receiver
    if not is_whole:  # a flow was aborted while the frame was on the air
        return
    at = first
    while at >= 0:
        link = wifi.links[at]
        remember_sinr(wifi, at)
        if at != first:
            link.owed_rx_j += sender.duration_s * wifi.radio.receive_w
            link.handshake_s = wifi.links[first].handshake_s
        attempt = settle_frame(wifi, state, at, most_attempts)
        if at == first and wifi.slot_log.wanted:
            row = new_row(wifi.slot_log)
            row.link, row.start_s, row.end_s = at, sender.start_s, state.now_s
            row.width, row.mcs, row.bits = (
                shape.share * wifi.radio.units,
                shape.mcs,
                link.frame_bits,
            )
            row.sinr = link.least_sinr if link.least_sinr > 0 else math.nan
            row.attempt, row.decoded = attempt, link.intact > 0
        at = link.next_receiver
    release(wifi, state, first)
