"""The errors in a frame at a node that it is meant for.

Its SINR holds until another frame begins or ends. Errors are drawn for each such stretch, so an
interferer spoils only the packets of an A-MPDU that it overlaps. One in the preamble spoils all.
"""

import math

from netsim.compiled import Record, Shared, inner
from netsim.network.engine.state import NetworkState
from netsim.network.media.wifi.rates import effective_sinr, load_fades
from netsim.network.media.wifi.tables import CONTROL, DATA, TRIGGERED
from netsim.network.media.wifi.window import packet_at
from netsim.radio.channel import uniform
from netsim.radio.wifi import frames

_errors_per_bit = inner(frames.errors_per_bit)
_NO_ERRORS = 1e-17  # in a bit


@inner
def start_reception(wifi: Shared, state: NetworkState, node: Record, at: int) -> None:
    """The node has caught the preamble of a frame on the link."""
    link = wifi.links[at]
    link.intact = link.count if _has_packets(wifi.nodes[link.src]) else 1
    link.is_receiving, link.since_s, link.least_sinr = True, state.now_s, math.inf
    link.next_reception, node.first_reception = node.first_reception, at


@inner
def end_reception(wifi: Shared, node: Record, at: int) -> None:
    """Take a link off the node's list of receptions."""
    link = wifi.links[at]
    link.is_receiving = False
    if node.first_reception == at:
        node.first_reception = link.next_reception
        return
    earlier = wifi.links[node.first_reception]
    while earlier.next_reception != at:
        earlier = wifi.links[earlier.next_reception]
    earlier.next_reception = link.next_reception


@inner
def lose_lock(wifi: Shared, node: Record) -> None:
    """The node gets nothing of what it has been receiving."""
    node.locked = -1
    while node.first_reception >= 0:
        link = wifi.links[node.first_reception]
        link.intact, link.least_sinr = 0, 0.0
        end_reception(wifi, node, node.first_reception)


@inner
def catch_up(wifi: Shared, state: NetworkState, node: Record) -> None:
    """Draw the errors of the node's receptions up to now, before what it hears changes."""
    at, unwanted_w = node.first_reception, node.noise_w + max(node.heard_w - node.locked_w, 0.0)
    while at >= 0:
        link = wifi.links[at]
        if link.intact and link.since_s < state.now_s:
            _draw_errors(wifi, state, at, wifi.powers_w[link.src, link.dst] / unwanted_w)
        link.since_s, at = state.now_s, link.next_reception


@inner
def _has_packets(sender: Record) -> bool:
    return sender.kind == DATA or sender.kind == TRIGGERED


@inner
def _draw_errors(wifi: Shared, state: NetworkState, at: int, mean_sinr: float) -> None:
    link = wifi.links[at]
    sender = wifi.nodes[link.src]
    shape, slowest = wifi.formats[sender.row, sender.mcs], wifi.formats[CONTROL, 0]
    subbands = load_fades(wifi, at, sender.row, sender.start_s)
    sinr = effective_sinr(wifi, subbands, mean_sinr / shape.share, shape.beta)
    link.least_sinr = min(link.least_sinr, sinr)
    errors_per_bit = _errors_per_bit(shape, sinr)
    if errors_per_bit < _NO_ERRORS:
        return
    # Times are counted from the preamble's end.
    from_s = link.since_s - sender.start_s - shape.preamble_s
    to_s = state.now_s - sender.start_s - shape.preamble_s
    preamble_bits = (min(to_s, 0.0) - min(from_s, 0.0)) * slowest.symbol_bits / slowest.symbol_s
    rate_bps = shape.symbol_bits / shape.symbol_s
    from_bits, to_bits = max(from_s, 0.0) * rate_bps, max(to_s, 0.0) * rate_bps
    if _fails(link, preamble_bits * _errors_per_bit(slowest, sinr)):
        link.intact = 0
    elif not _has_packets(sender):
        link.intact = 0 if _fails(link, (to_bits - from_bits) * errors_per_bit) else 1
    else:
        for place in range(link.span):
            packet = packet_at(wifi, at, place)
            bits = min(to_bits, packet.end_bits) - max(from_bits, packet.start_bits)
            if packet.in_frame and not packet.corrupt and _fails(link, bits * errors_per_bit):
                packet.corrupt, link.intact = True, link.intact - 1


@inner
def _fails(link: Record, mean_errors: float) -> bool:
    if mean_errors <= 0:
        return False
    link.draws += 1
    return uniform(link.key, link.draws, link.draws) < -math.expm1(-mean_errors)
