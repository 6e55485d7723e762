"""Shares a band as the user's own function says."""

from netsim.compiled import Record, call_python, inner
from netsim.radio.scheduling.band import estimate_efficiencies, give, rounding_offset
from netsim.radio.state import RadioState


@inner
def allocate(radio: RadioState, band: Record, block: int, now_s: float) -> None:
    """Ask for each link's share of each sub-band, and turn the shares into widths."""
    for at in range(band.first, band.first + band.count):
        estimate_efficiencies(radio, band, radio.active[at], block)
    band.asked_s = now_s
    call_python(radio, "ask_user", band.number)
    for subband in range(len(radio.edges) - 1):
        edge, whole = rounding_offset(radio, band), radio.edges[subband + 1] - radio.edges[subband]
        for at in range(band.first, band.first + band.count):
            link = radio.links[radio.active[at]]
            if link.wanted > 0:
                start, edge = edge, edge + whole * radio.user_shares[radio.active[at], subband]
                width = min(edge // 1, whole) - start // 1 if radio.whole_units else edge - start
                width = min(width, link.wanted - link.width)
                if width > 0:
                    start = start // 1 if radio.whole_units else start
                    give(radio, link, subband, radio.edges[subband] + start, width)
