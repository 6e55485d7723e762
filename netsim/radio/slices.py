"""Shares a band among the links that want it.

A link asks for `want` units. It gets `width` of them, as a chain of pieces that each lie in one
sub-band. A broadcast asks through its first link, and the others hang on that link's `mate`.
"""

import math

from netsim.compiled import Row, call_python, inner
from netsim.radio.air import (
    EQUAL,
    FINISH_TOGETHER,
    FIXED,
    PROPORTIONAL_FAIR,
    REUSE,
    ROUND_ROBIN,
    USER,
    Air,
)
from netsim.radio.channel import efficiency, fading_gain, mean_snr
from netsim.radio.reuse import choose_senders

_GOLDEN = 0.6180339887498949
_URGENCY = 1e30


@inner
def takes_turns(band: Row) -> bool:
    return band.policy == ROUND_ROBIN or band.policy == REUSE


@inner
def activate(air: Air, band: Row, link: int) -> None:
    """Add a link to the band's list: at the back where links take turns, and else in order."""
    at = band.first + band.count
    while at > band.first and air.active[at - 1] > link and not takes_turns(band):
        air.active[at], at = air.active[at - 1], at - 1
    air.active[at] = link
    band.count += 1


@inner
def drop_idle(air: Air, band: Row) -> None:
    kept = band.first
    for at in range(band.first, band.first + band.count):
        link = air.links[air.active[at]]
        if link.backlog_bits:
            air.active[kept], kept = air.active[at], kept + 1
        else:
            link.had_turn, link.weight, band.stale = False, 0.0, True
    band.count = kept - band.first


@inner
def note_service(air: Air, link: Row, rate_bps: float, duration_s: float, now_s: float) -> None:
    """Keep the exponentially weighted sum of the link's bits, for proportional fairness."""
    if air.window_s < math.inf:
        link.recent_bits *= math.exp((link.recent_s - now_s) / air.window_s)
        link.recent_bits -= rate_bps * air.window_s * math.expm1(-duration_s / air.window_s)
        link.recent_s = now_s


@inner
def rate_channel(air: Air, band: Row, at: int, block: int) -> None:
    """Bring the link's efficiency on each sub-band, were it sending on all, up to date."""
    link = air.links[at]
    if link.quality_block != block or link.quality_step != air.step:
        link.quality_block, link.quality_step, link.mean_quality = block, air.step, 0.0
        snr, subbands = mean_snr(air, band, at, air.units), len(air.edges) - 1
        for subband in range(subbands):
            quality = efficiency(air, snr * fading_gain(air, link, subband, block))
            air.quality[at, subband] = quality
            link.mean_quality += quality / subbands


@inner
def allocate(air: Air, band: Row, block: int, now_s: float) -> None:
    """Share the band for `band.slot`, knowing the fading of `block`."""
    if takes_turns(band) and band.slot != band.turn_slot:
        _next_turn(air, band)
    air.piece_count = 0
    for at in range(band.first, band.first + band.count):
        link = air.links[air.active[at]]
        link.width, link.piece, link.share = 0.0, -1, 0.0
    if band.policy == REUSE:
        choose_senders(air, band)
    elif band.policy == EQUAL or band.policy == FINISH_TOGETHER:
        _share_by_weight(air, band)
    elif band.policy == USER:
        _give_as_told(air, band, block, now_s)
        return
    elif band.policy != FIXED:
        _give_to_best(air, band, block, now_s)
        return

    edge = _first_edge(air, band)
    for at in range(band.first, band.first + band.count):
        link = air.links[air.active[at]]
        if band.policy == FIXED:
            owner = air.active[at]
            while owner >= 0 and link.width < link.want:
                own = air.links[owner]
                _give_range(air, link, own.slice_start, own.slice_start + own.slice_width)
                owner = own.mate
        elif link.share > 0 and band.policy == REUSE:
            _give_range(air, link, air.edges[0], air.units)
        elif link.share > 0:
            start, edge = edge, edge + link.share
            if air.whole_units:
                _give_range(air, link, start // 1, edge // 1)
            else:
                _give_range(air, link, start, edge)


@inner
def _first_edge(air: Air, band: Row) -> float:
    """With whole resource blocks, a start that moves from slot to slot rounds shares fairly."""
    return (band.slot + 0.5) * _GOLDEN % 1 if air.whole_units else 0.0


@inner
def _next_turn(air: Air, band: Row) -> None:
    """Move the links that have just had a turn to the back of the list."""
    band.turn_slot, front, back = band.slot, band.first, 0
    for at in range(band.first, band.first + band.count):
        link = air.active[at]
        if air.links[link].had_turn:
            air.links[link].had_turn, air.scratch[back], back = False, link, back + 1
        else:
            air.active[front], front = link, front + 1
    for at in range(back):
        air.active[front + at] = air.scratch[at]


@inner
def _give(air: Air, link: Row, subband: int, width: float) -> None:
    piece = air.pieces[air.piece_count]
    piece.subband, piece.width, piece.next = subband, width, link.piece
    link.piece, link.width, link.had_turn = air.piece_count, link.width + width, True
    air.piece_count += 1


@inner
def _give_range(air: Air, link: Row, start: float, end: float) -> None:
    end = min(end, start + link.want - link.width)
    subbands = len(air.edges) - 1
    for subband in range(max(int(start / air.units * subbands) - 1, 0), subbands):
        if air.edges[subband] >= end:
            break
        width = min(end, air.edges[subband + 1]) - max(start, air.edges[subband])
        if width > 0:
            _give(air, link, subband, width)


@inner
def _share_by_weight(air: Air, band: Row) -> None:
    """Shares in proportion to the weights, where what one link does not want goes to the rest."""
    first, last = band.first, band.first + band.count
    for at in range(first, last):
        link = air.links[air.active[at]]
        if link.want == 0:
            link.weight = 0.0
        elif band.policy == EQUAL or link.weight == 0:
            link.weight = air.units / band.count
    if band.policy == FINISH_TOGETHER:
        _weigh_by_finishing_time(air, band)
    left, sated = air.units, True
    while sated:
        total, sated, spare = 0.0, False, left
        for at in range(first, last):
            link = air.links[air.active[at]]
            total += link.weight if link.share < link.want else 0.0
        for at in range(first, last):
            link = air.links[air.active[at]]
            if link.share < link.want:
                link.share = min(spare * link.weight / total, link.want)
                if link.share == link.want:
                    left, sated = left - link.want, True


@inner
def _weigh_by_finishing_time(air: Air, band: Row) -> None:
    """Solve backlog / (width * efficiency(width)) = the same for all, on the mean channel.

    An uplink's efficiency falls as its slice widens, so the widths are found by iteration.
    """
    for _ in range(100):
        total = 0.0
        for at in range(band.first, band.first + band.count):
            receiver = air.active[at]
            link, snr = air.links[receiver], math.inf
            if link.want > 0:
                while receiver >= 0:
                    snr = min(snr, mean_snr(air, band, receiver, link.weight))
                    receiver = air.links[receiver].mate
                link.share = max(link.backlog_bits - link.done_bits, 1e-6) / efficiency(air, snr)
                total += link.share
        settled = True
        for at in range(band.first, band.first + band.count):
            link = air.links[air.active[at]]
            if link.want > 0:
                width = air.units * link.share / total
                settled &= abs(width - link.weight) <= 1e-5 * width
                link.weight, link.share = width, 0.0
        if settled:
            return


@inner
def _give_to_best(air: Air, band: Row, block: int, now_s: float) -> None:
    """Each sub-band goes to the link with the best claim, and what it leaves to the next best."""
    first, last, highest = band.first, band.first + band.count, 1.0
    for at in range(first, last):
        link = air.links[air.active[at]]
        link.weight = _URGENCY if link.urgent else 1.0
        highest = max(highest, link.weight)
        if band.policy == PROPORTIONAL_FAIR:
            link.weight /= 1 + link.recent_bits * math.exp((link.recent_s - now_s) / air.window_s)
        if band.policy != ROUND_ROBIN:
            rate_channel(air, band, air.active[at], block)
    for subband in range(len(air.edges) - 1):
        left = air.edges[subband + 1] - air.edges[subband]
        while left > 0:
            best, best_claim = -1, -1.0
            for at in range(first, last):
                receiver = air.active[at]
                link, quality = air.links[receiver], air.quality[receiver, subband]
                if link.width < link.want:
                    receiver = link.mate
                    while receiver >= 0:
                        quality = min(quality, air.quality[receiver, subband])
                        receiver = air.links[receiver].mate
                    claim = link.weight * (1.0 if band.policy == ROUND_ROBIN else quality)
                    if claim > best_claim:
                        best, best_claim = air.active[at], claim
                        if band.policy == ROUND_ROBIN and claim == highest:
                            break
            if best < 0:
                return
            link = air.links[best]
            width = min(left, link.want - link.width)
            _give(air, link, subband, width)
            left -= width


@inner
def _give_as_told(air: Air, band: Row, block: int, now_s: float) -> None:
    for at in range(band.first, band.first + band.count):
        rate_channel(air, band, air.active[at], block)
    band.asked_s = now_s
    call_python(air, "ask_user", band.number)
    for subband in range(len(air.edges) - 1):
        edge, whole = _first_edge(air, band), air.edges[subband + 1] - air.edges[subband]
        for at in range(band.first, band.first + band.count):
            link = air.links[air.active[at]]
            if link.want > 0:
                start, edge = edge, edge + whole * air.user_shares[air.active[at], subband]
                width = min(edge // 1, whole) - start // 1 if air.whole_units else edge - start
                if min(width, link.want - link.width) > 0:
                    _give(air, link, subband, min(width, link.want - link.width))
