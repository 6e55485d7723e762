"""The SINR of a frame on a fading channel, and the choice of its MCS.

A sender takes the fastest MCS whose `least_sinr` the channel of a moment ago would meet, less a
margin for what its last frames met beyond that: interference, and fading that it could not foresee.

    margin = min(SINR of the last frame / the SINR expected for it, margin ^ 0.9, 1)

A frame that not even the slowest MCS would have saved was in a collision, and leaves it alone.
"""

import math

from netsim.compiled import Record, Shared, inner
from netsim.network.engine.state import NetworkState
from netsim.network.media.wifi.tables import WHOLE_CHANNEL
from netsim.radio.channel import fading_gain, full_power_snr, move_to, period_at

_REPORT_AGE_S = 5e-3
_MEMORY = 0.9


@inner
def load_fades(wifi: Shared, at: int, row: int, time_s: float) -> int:
    """Fill `fades` for the sub-bands that a link sends on, and return how many those are."""
    radio, units, subbands = wifi.radio, wifi.units[row], len(wifi.fades)
    unit = wifi.links[at].unit if units > 1 else 0
    first, block = unit * subbands // units, period_at(max(time_s, 0.0), radio.block_s)
    count = max((unit + 1) * subbands // units - first, 1)
    for place in range(count):
        wifi.fades[place] = fading_gain(radio, radio.links[at], first + place, block)
    return count


@inner
def effective_sinr(wifi: Shared, count: int, mean_sinr: float, beta: float) -> float:
    """-beta ln(mean(exp(-SINR / beta))) over the loaded sub-bands: the EESM."""
    if count == 1:
        return mean_sinr * wifi.fades[0]
    least, total = math.inf, 0.0
    for place in range(count):
        least = min(least, wifi.fades[place])
    for place in range(count):
        total += math.exp(max((least - wifi.fades[place]) * mean_sinr / beta, -40.0))
    return least * mean_sinr - beta * math.log(total / count)


@inner
def choose_mcs(wifi: Shared, state: NetworkState, at: int, row: int) -> int:
    """The MCS for a link's next frame, on the width that a row of the formats has."""
    move_to(wifi.radio, state.now_s)
    link, snr = wifi.links[at], full_power_snr(wifi.radio, at) / wifi.radio.units
    if wifi.slowest_mcs == wifi.fastest_mcs:
        return wifi.fastest_mcs
    count, beta = load_fades(wifi, at, row, state.now_s - _REPORT_AGE_S), 0.0
    for mcs in range(wifi.fastest_mcs, wifi.slowest_mcs, -1):
        shape = wifi.formats[row, mcs]
        if shape.beta != beta:
            beta = shape.beta
            sinr = effective_sinr(wifi, count, snr / shape.share, beta)
            link.expected_sinr = min(sinr, _ample_sinr(wifi))
        if link.expected_sinr * link.margin >= shape.least_sinr:
            return mcs
    return wifi.slowest_mcs


@inner
def adapt_margin(wifi: Shared, link: Record) -> None:
    """Learn from the data frame that has just ended on the link."""
    slowest = wifi.formats[WHOLE_CHANNEL, wifi.slowest_mcs]
    if wifi.slowest_mcs < wifi.fastest_mcs and link.least_sinr >= slowest.sinr10:
        met = min(link.least_sinr, _ample_sinr(wifi)) / link.expected_sinr
        link.margin = min(met, link.margin**_MEMORY)


@inner
def _ample_sinr(wifi: Shared) -> float:
    """Above this, a change of the SINR says nothing about errors."""
    return 2 * wifi.formats[WHOLE_CHANNEL, wifi.fastest_mcs].least_sinr
