"""NR link adaptation: how many resource blocks to ask for, and which scheme to send them with."""

import math

from netsim.compiled import Row, Shared, inner
from netsim.radio import nr
from netsim.radio.air import Air
from netsim.radio.channel import mean_snr, measure
from netsim.radio.plan import SIDELINK, UPLINK, RadioPlan
from netsim.radio.settings import NewRadio
from netsim.radio.slices import rate_channel

_block_error = inner(nr.block_error)
_SPARE = 1.2


class Phy(Shared):
    """The NR settings."""

    def __init__(self, plan: RadioPlan) -> None:
        phy, grid = plan.settings.phy, plan.grid
        assert isinstance(phy, NewRadio) and grid
        super().__init__(
            formats=grid.formats,
            lowest_sinr=grid.lowest_sinr,
            fixed_mcs=-1 if phy.mcs is None else phy.mcs,
            target_bler=phy.target_bler,
            csi_delay=phy.csi_delay,
            harq_attempts=phy.harq_attempts,
            harq_delay=phy.harq_delay,
            arq_slots=math.ceil(phy.arq_delay / grid.slot_s - 1e-6),
            grant_s=phy.grant_delay,
        )


@inner
def error_chance(sinr: float, block: Row) -> float:
    return _block_error(sinr, block.gap, block.efficiency, block.code_block_bits, block.code_blocks)


@inner
def blocks_wanted(air: Air, phy: Phy, band: Row, at: int, bits: int, kind: int, block: int) -> int:
    """Resource blocks for `bits`, but no more than a terminal has the power to fill.

    A device's turn is its own whether it fills it or not, so it takes the whole band.
    """
    most, quality = air.units, math.inf
    if band.direction == SIDELINK:
        return int(most)
    if band.direction == UPLINK:
        most = min(most, max(mean_snr(air, band, at, 1.0) // phy.lowest_sinr, 1.0))
    slowest = phy.formats[kind, max(phy.fixed_mcs, 0), 1]
    if _SPARE * bits >= most * slowest.elements * air.cap:  # on any channel
        return int(most)
    while at >= 0:
        rate_channel(air, band, at, block)
        quality, at = min(quality, air.links[at].mean_quality), air.links[at].mate
    each_bits = slowest.elements * max(quality, slowest.efficiency)
    return int(min(most, _SPARE * bits // each_bits + 1))


@inner
def effective_sinr(air: Air, link: Row, beta: float) -> float:
    """-beta ln(mean(exp(-SINR / beta))) over the resource blocks of the link's measured pieces."""
    least, at = math.inf, link.piece
    if air.pieces[at].next < 0:
        return air.pieces[at].sinr
    while at >= 0:
        least, at = min(least, air.pieces[at].sinr), air.pieces[at].next
    total, at = 0.0, link.piece
    while at >= 0:
        piece = air.pieces[at]
        total, at = total + piece.width * math.exp((least - piece.sinr) / beta), piece.next
    return least - beta * math.log(total / link.width)


@inner
def choose_mcs(air: Air, phy: Phy, band: Row, at: int, bits: int, kind: int, block: int) -> int:
    """The fastest scheme that meets the target at every receiver, or a slower one that fits `bits`.

    Each receiver's search starts where its last one ended.
    """
    if phy.fixed_mcs >= 0:
        return phy.fixed_mcs
    sender = air.links[at]
    width, top = int(sender.width), phy.formats.shape[1] - 1
    chosen = top
    while at >= 0:
        link = air.links[at]
        measure(air, band, sender, at, block)
        works, fails, trial = 0, top + 1, max(link.mcs, 1)
        while works + 1 < fails:
            candidate = phy.formats[kind, trial, width]
            sinr = effective_sinr(air, sender, candidate.beta)
            if error_chance(sinr, candidate) <= phy.target_bler:
                works, trial = trial, trial + 1
            else:
                fails, trial = trial, trial - 1
        link.mcs, chosen, at = works, min(chosen, works), link.mate
    while chosen > 0 and phy.formats[kind, chosen - 1, width].bits >= bits:
        chosen -= 1
    return chosen
