"""Max rate (max C/I): sub-band k goes to the link i with the highest weight_i * r_ik.

r_ik is the spectral efficiency that the link expects there. Here the weights are 1, but for those
of HARQ retransmissions, which go first.
"""

from netsim.compiled import Record, inner
from netsim.radio.scheduling.band import estimate_efficiencies, give
from netsim.radio.state import RadioState

URGENT_WEIGHT = 1e30


@inner
def allocate(radio: RadioState, band: Record, block: int) -> None:
    """Give each sub-band to the link that is fastest on it."""
    for at in range(band.first, band.first + band.count):
        link = radio.links[radio.active[at]]
        link.weight = URGENT_WEIGHT if link.urgent else 1.0
    give_to_best(radio, band, block)


@inner
def give_to_best(radio: RadioState, band: Record, block: int) -> None:
    """Each sub-band goes to the highest weighted rate, and what that link leaves to the next.

    A broadcast's rate is that of its worst receiver.
    """
    first, last = band.first, band.first + band.count
    for at in range(first, last):
        estimate_efficiencies(radio, band, radio.active[at], block)
    for subband in range(len(radio.edges) - 1):
        left = radio.edges[subband + 1] - radio.edges[subband]
        while left > 0:
            best, best_metric = -1, -1.0
            for at in range(first, last):
                link = radio.links[radio.active[at]]
                if link.width < link.wanted:
                    rate = radio.efficiencies[radio.active[at], subband]
                    receiver = link.next_receiver
                    while receiver >= 0:
                        rate = min(rate, radio.efficiencies[receiver, subband])
                        receiver = radio.links[receiver].next_receiver
                    if link.weight * rate > best_metric:
                        best, best_metric = radio.active[at], link.weight * rate
            if best < 0:
                return
            link = radio.links[best]
            width = min(left, link.wanted - link.width)
            give(radio, link, subband, radio.edges[subband + 1] - left, width)
            left -= width
