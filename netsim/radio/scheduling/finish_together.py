"""Slices with which all links would empty their queues at once, on their mean channels.

    backlog_i / (width_i * efficiency_i(width_i)) is the same for every link i

That makes the last of them finish as early as it can. An uplink's efficiency falls as its slice
widens, so the widths are found by fixed-point iteration, from those of the last time.
"""

import math

from netsim.compiled import Record, inner
from netsim.radio.channel import efficiency, mean_snr
from netsim.radio.scheduling.equal import share_by_weight
from netsim.radio.state import RadioState

_MOST_ITERATIONS, _TOLERANCE = 100, 1e-5


@inner
def allocate(radio: RadioState, band: Record) -> None:
    """Solve for the widths, and share the band in their proportion."""
    first, last = band.first, band.first + band.count
    for at in range(first, last):
        link = radio.links[radio.active[at]]
        if link.wanted == 0:
            link.weight = 0.0
        elif link.weight == 0:
            link.weight = radio.units / band.count
    for _ in range(_MOST_ITERATIONS):
        total = 0.0
        for at in range(first, last):
            receiver = radio.active[at]
            link, snr = radio.links[receiver], math.inf
            if link.wanted > 0:
                while receiver >= 0:
                    own = mean_snr(radio, band, receiver, link.weight)
                    snr = min(snr, own / (1 + radio.links[receiver].interference))
                    receiver = radio.links[receiver].next_receiver
                link.share = max(link.backlog_bits - link.sent_bits, 1e-6) / efficiency(radio, snr)
                total += link.share
        settled = True
        for at in range(first, last):
            link = radio.links[radio.active[at]]
            if link.wanted > 0:
                width = radio.units * link.share / total
                if abs(width - link.weight) > _TOLERANCE * width:
                    settled = False
                link.weight, link.share = width, 0.0
        if settled:
            break
    share_by_weight(radio, band)
