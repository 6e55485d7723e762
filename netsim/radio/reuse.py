"""Which device-to-device links send at the same time, each on the whole of the one band.

Links are taken in turn, longest without a turn first. One joins those already chosen if neither of
its ends is engaged (half duplex), if every receiver keeps the ratio `reuse_sir` of signal to summed
interference, and if the sum of the spectral efficiencies rises. All of this is on mean gains.
"""

from netsim.compiled import Row, inner
from netsim.radio import plan
from netsim.radio.air import Air
from netsim.radio.channel import efficiency, mean_snr

_pair_of = inner(plan.pair_of)


@inner
def _heard(air: Air, sender: Row, receiver: Row) -> float:
    """The power of one link's sender at another's receiver, over the noise."""
    pair = _pair_of(air.device[sender.src], air.device[receiver.dst])
    return sender.power_w * air.gains[air.step - air.first_step, pair] / air.units


@inner
def _worst_sinr(air: Air, band: Row, at: int, newcomer: int) -> float:
    """At the receivers of link `at`, were `newcomer` sending too. 0 if one would be drowned."""
    worst = 1e300
    while at >= 0:
        link, snr = air.links[at], mean_snr(air, band, at, air.units)
        interference = link.interference
        if newcomer >= 0:
            interference += _heard(air, air.links[newcomer], link)
        if snr < air.reuse_sir * interference:
            return 0.0
        worst, at = min(worst, snr / (1 + interference)), link.mate
    return worst


@inner
def _is_free(air: Air, at: int) -> bool:
    free = not air.engaged[air.links[at].src]
    while free and at >= 0:
        free, at = not air.engaged[air.links[at].dst], air.links[at].mate
    return free


@inner
def choose_senders(air: Air, band: Row) -> None:
    """Set `share` on the chosen links, and `interference` on their receivers."""
    chosen, count, total = air.scratch, 0, 0.0
    for place in range(band.first, band.first + band.count):
        candidate = air.active[place]
        link = air.links[candidate]
        if link.want == 0 or not _is_free(air, candidate):
            continue
        at = candidate
        while at >= 0:
            receiver = air.links[at]
            receiver.interference, at = 0.0, receiver.mate
            for other in range(count):
                receiver.interference += _heard(air, air.links[chosen[other]], receiver)

        sinr = _worst_sinr(air, band, candidate, -1)
        new_total = efficiency(air, sinr)
        for other in range(count):
            if sinr > 0:
                sinr = _worst_sinr(air, band, chosen[other], candidate)
                new_total += efficiency(air, sinr)
        if sinr == 0 or new_total <= total:
            continue

        chosen[count], count, total, link.share = candidate, count + 1, new_total, air.units
        air.engaged[link.src] = True
        for other in range(count):
            at = chosen[other]
            while at >= 0:
                receiver = air.links[at]
                air.engaged[receiver.dst], at = True, receiver.mate
                if other < count - 1:
                    receiver.interference += _heard(air, link, receiver)

    for place in range(band.first, band.first + band.count):
        link = air.links[air.active[place]]
        air.engaged[link.src] = air.engaged[link.dst] = False
