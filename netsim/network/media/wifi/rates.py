"""The SINR of a frame on a fading channel, and the choice of its MCS.

A sender expects the SINR of the channel as it was a moment ago. It remembers what part of that its
last eight frames met, after interference and the fading that it could not foresee, and takes the
MCS that would have carried the most in those eight:

    MCS = argmax of rate * (the number of frames with expected SINR * part >= `least_sinr`)

So a steady interferer lowers the rate, and occasional collisions, which spoil every MCS, do not.
"""

import math

from netsim.compiled import Shared, inner
from netsim.network.engine.state import NetworkState
from netsim.network.media.wifi.tables import WHOLE_CHANNEL
from netsim.radio.channel import fading_gain, full_power_snr, move_to, period_at

_REPORT_AGE_S = 5e-3
REMEMBERED_FRAMES = 8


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
    count = load_fades(wifi, at, row, state.now_s - _REPORT_AGE_S)
    chosen, most_bits, beta, sinr = wifi.slowest_mcs, 0, 0.0, 0.0
    for mcs in range(wifi.fastest_mcs, wifi.slowest_mcs - 1, -1):
        shape = wifi.formats[row, mcs]
        if shape.symbol_bits * REMEMBERED_FRAMES <= most_bits:
            break
        if shape.beta != beta:
            beta = shape.beta
            sinr = min(effective_sinr(wifi, count, snr / shape.share, beta), _ample_sinr(wifi))
        bits = 0
        for part in wifi.parts_met[at]:
            if sinr * part >= shape.least_sinr:
                bits += shape.symbol_bits
        if bits > most_bits or most_bits == 0:
            chosen, most_bits, link.expected_sinr = mcs, bits, sinr
    return chosen


@inner
def remember_sinr(wifi: Shared, at: int) -> None:
    """Learn from the data frame that has just ended on the link, if its preamble was caught."""
    link = wifi.links[at]
    if wifi.slowest_mcs < wifi.fastest_mcs and link.least_sinr > 0:
        link.frames += 1
        part = min(link.least_sinr, _ample_sinr(wifi)) / link.expected_sinr
        wifi.parts_met[at, link.frames % REMEMBERED_FRAMES] = part


@inner
def _ample_sinr(wifi: Shared) -> float:
    """Above this, a change of the SINR says nothing about errors."""
    return 2 * wifi.formats[WHOLE_CHANNEL, wifi.fastest_mcs].least_sinr
