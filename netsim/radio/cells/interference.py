"""Interference between the cells on one band, from what each of them sends.

    I(tile) = sum over the senders j in other cells of P_j(tile) G_j g_j(tile)

P is the power on a unit, G the mean gain to the receiver and g the fading. That is exact for the
`_STRONGEST` other cells around each terminal. On its fainter paths, to at most `heard_sites` sites,
a sender's power counts as spread over the band, and does not fade.

A terminal adds up what the stations around it send. In the uplink each terminal adds itself to the
stations around it, so in both directions the work is that of the terminals' own lists.
"""

import math

from netsim.compiled import Record, inner
from netsim.radio.cells.neighbours import Neighbours
from netsim.radio.channel import fading_gain, radiated_w
from netsim.radio.layout import DOWNLINK, UPLINK
from netsim.radio.state import RadioState

_STRONGEST = 8


@inner
def announce(radio: RadioState, band: Record, stamp: int, block: int) -> None:
    """Put what the band's links have been given into the picture `stamp`."""
    near = radio.neighbours
    for place in range(band.first, band.first + band.count):
        link = radio.links[radio.active[place]]
        if link.width == 0:
            continue
        if band.direction == DOWNLINK:
            unit_w = link.power_w / radio.units
            _picture(near, band.number, stamp).mean += unit_w * link.width / radio.units
            at = link.chunk
            while at >= 0:
                _add_to_tiles(near, band.number, stamp, radio.chunks[at], unit_w)
                at = radio.chunks[at].next
        else:
            _announce_terminal(radio, link, radiated_w(radio, band, link, link.width), stamp, block)


@inner
def _announce_terminal(
    radio: RadioState, link: Record, power_w: float, stamp: int, block: int
) -> None:
    near, step = radio.neighbours, radio.step - radio.first_step
    for rank in range(near.heard.shape[2]):
        other = near.heard[step, link.pair, rank]
        if other.gain == 0:
            return
        victim, mean = 2 * other.cell + UPLINK, power_w * other.gain / radio.units
        picture = _picture(near, victim, stamp)
        picture.mean += mean
        if rank >= _STRONGEST:
            picture.faint += mean
            continue
        path, at = _path(near, link, link.src, near.stations[other.cell]), link.chunk
        while at >= 0:
            chunk = radio.chunks[at]
            gain = other.gain * fading_gain(radio, path, chunk.subband, block)
            _add_to_tiles(near, victim, stamp, chunk, power_w / link.width * gain)
            at = chunk.next


@inner
def _row(near: Neighbours, stamp: int) -> int:
    """Where the pictures of a stamp are kept. The number of rows is a power of 2."""
    return stamp & (len(near.pictures) - 1)


@inner
def _picture(near: Neighbours, band: int, stamp: int) -> Record:
    """A band's picture, to add to."""
    picture = near.pictures[_row(near, stamp), band]
    if picture.stamp != stamp:
        picture.stamp, picture.mean, picture.faint = stamp, 0.0, 0.0
    return picture


@inner
def _path(near: Neighbours, link: Record, sender: int, receiver: int) -> Record:
    """The path between a link's terminal and another cell. It fades as it would as a link."""
    path = near.path[0]
    path.key = near.sender_keys[sender] + near.receiver_keys[receiver]
    path.doppler_ratio = link.doppler_ratio
    return path


@inner
def tiles_of(near: Neighbours, chunk: Record) -> tuple[int, int]:
    """The first tile that a chunk touches, and the one after its last."""
    count = len(near.summed)
    first = min(int(chunk.start / near.tile_units), count - 1)
    end = math.ceil((chunk.start + chunk.width) / near.tile_units)
    return first, min(max(end, first + 1), count)


@inner
def overlap(near: Neighbours, chunk: Record, tile: int) -> float:
    """The units of a chunk that lie in one of its tiles."""
    start = tile * near.tile_units - chunk.start
    return max(min(start + near.tile_units, chunk.width) - max(start, 0.0), 0.0)


@inner
def _add_to_tiles(near: Neighbours, band: int, stamp: int, chunk: Record, power: float) -> None:
    row = _row(near, stamp)
    if near.pictures[row, band].tiles_stamp != stamp:
        near.pictures[row, band].tiles_stamp = stamp
        for tile in range(len(near.summed)):
            near.tiles[row, band, tile] = 0.0
    first, end = tiles_of(near, chunk)
    power /= near.tile_units
    for tile in range(first, end):
        near.tiles[row, band, tile] += power * overlap(near, chunk, tile)


@inner
def band_wide(radio: RadioState, band: Record, link: Record, stamp: int) -> tuple[float, float]:
    """Interference over the reference noise, as a mean over the band and without fading.

    Gives all of it, and the part that `sum_strongest` leaves out.
    """
    near, step = radio.neighbours, radio.step - radio.first_step
    row = _row(near, stamp)
    if band.direction == UPLINK:
        picture, floor = near.pictures[row, band.number], near.uplink_floor[band.number // 2]
        if picture.stamp != stamp:
            return floor, floor
        return floor + picture.mean, floor + picture.faint
    strong, faint = 0.0, near.downlink_floor[step, link.pair]
    for rank in range(near.heard.shape[2]):
        other = near.heard[step, link.pair, rank]
        picture = near.pictures[row, 2 * other.cell + DOWNLINK]
        mean = other.gain * picture.mean if picture.stamp == stamp else 0.0
        if rank < _STRONGEST:
            strong += mean
        else:
            faint += mean
    return strong + faint, faint


@inner
def expect_interference(radio: RadioState, band: Record, link: Record, stamp: int) -> None:
    """Have the scheduler reckon with the link's mean interference in the picture `stamp`."""
    interference = link.sensitivity * band_wide(radio, band, link, stamp)[0]
    if interference != link.interference:
        link.interference, link.estimate_step = interference, -1


@inner
def sum_strongest(
    radio: RadioState, band: Record, link: Record, chunk: Record, stamp: int, block: int
) -> None:
    """Set `summed`, on the chunk's tiles, to what the strongest paths bring the link's receiver."""
    near, step = radio.neighbours, radio.step - radio.first_step
    row, summed, tiles = _row(near, stamp), near.summed, near.tiles
    first, end = tiles_of(near, chunk)
    own = band.direction == UPLINK and near.pictures[row, band.number].tiles_stamp == stamp
    for tile in range(first, end):
        summed[tile] = tiles[row, band.number, tile] if own else 0.0
    if band.direction == UPLINK:
        return
    for rank in range(min(_STRONGEST, near.heard.shape[2])):
        other = near.heard[step, link.pair, rank]
        source = 2 * other.cell + DOWNLINK
        if other.gain > 0 and near.pictures[row, source].tiles_stamp == stamp:
            path = _path(near, link, near.stations[other.cell], link.dst)
            gain = other.gain * fading_gain(radio, path, chunk.subband, block)
            for tile in range(first, end):
                summed[tile] += gain * tiles[row, source, tile]
