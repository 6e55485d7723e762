"""The channel of a link at an instant. It depends on the link and the time, and on nothing sent."""

import math

import numpy as np

from netsim.compiled import Row, call_python, compiled, inner
from netsim.radio import draws
from netsim.radio.air import BLOCKS, NEVER, STEADY, Air
from netsim.radio.doppler import FIRST_LENGTH, SECOND_LENGTH
from netsim.radio.plan import DOWNLINK, UPLINK

uniform = inner(draws.uniform)
_TURNS = np.array([1, 1j, -1, -1j], np.complex64)


@inner
def period_at(time_s: float, length_s: float) -> int:
    """The number n for which n * length <= time < (n + 1) * length holds in floating point."""
    if length_s == math.inf:
        return 0
    number = math.floor(min(time_s / length_s, NEVER))
    return number + ((number + 1) * length_s <= time_s) - (number * length_s > time_s)


@inner
def move_to(air: Air, time_s: float) -> None:
    """Put the nodes where they are at `time_s`."""
    air.step = period_at(time_s, air.step_s)
    if not 0 <= air.step - air.first_step < len(air.gains):
        call_python(air, "load_gains", air.step)


@inner
def fading_gain(air: Air, link: Row, subband: int, block: int) -> float:
    """The power gain, of mean 1, of one sub-band during one fading block."""
    if air.fading == STEADY:
        return 1.0
    if air.fading == BLOCKS:
        power = -math.log(uniform(link.key, block, 2 * subband))
        if air.steady_amplitude == 0:
            return power
        real = math.sqrt(power) * math.cos(2 * math.pi * uniform(link.key, block, 2 * subband + 1))
    else:
        draw = int(uniform(link.key, subband, subband) * 16 * FIRST_LENGTH * SECOND_LENGTH)
        starts, sample = draw >> 4, math.floor(block * link.pace)
        first = air.records[0, (starts + sample) % FIRST_LENGTH] * _TURNS[draw & 3]
        second = air.records[1, (starts // FIRST_LENGTH + sample) % SECOND_LENGTH]
        second *= _TURNS[draw >> 2 & 3]
        real, imaginary = float(first.real + second.real), float(first.imag + second.imag)
        power = real * real + imaginary * imaginary
    steady, scattered = air.steady_amplitude, air.scattered_amplitude
    return steady * steady + 2 * steady * scattered * real + scattered * scattered * power


@inner
def mean_snr(air: Air, band: Row, at: int, width: float) -> float:
    """The SNR of a link that sends on `width` units, before fading and interference.

    A terminal spreads its power over its slice; any other sender over the whole band.
    """
    link, step = air.links[at], air.step - air.first_step
    if not air.usable[step, link.pair]:
        call_python(air, "out_of_reach", at)
    spread = width if band.direction == UPLINK else air.units
    return link.power_w * air.gains[step, link.pair] / spread


@inner
def efficiency(air: Air, sinr: float) -> float:
    """Bits per second and hertz."""
    return min(math.log1p(sinr / air.gap) / math.log(2), air.cap)


@inner
def measure(air: Air, band: Row, sender: Row, receiver: int, block: int) -> None:
    """Set the SINR of each of the sender's pieces of the band, as the link `receiver` has it."""
    link = air.links[receiver]
    mean = mean_snr(air, band, receiver, sender.width) / (1 + link.interference)
    at = sender.piece
    while at >= 0:
        piece = air.pieces[at]
        # A narrow slice meets the same fade each time that its band is shared anew.
        if link.fade_block != block or link.fade_subband != piece.subband:
            link.fade_block, link.fade_subband = block, piece.subband
            link.fade = fading_gain(air, link, piece.subband, block)
        piece.sinr, at = mean * link.fade, piece.next


@inner
def drawn_w(air: Air, band: Row, link: Row) -> tuple[float, float]:
    """The power that the sender and each receiver draw while the link sends on its width."""
    share = link.width / air.units
    amplifier_w = link.power_w / air.efficiency * (1.0 if band.direction == UPLINK else share)
    sending_w = amplifier_w + air.transmit_w * (share if band.direction == DOWNLINK else 1.0)
    return sending_w, air.receive_w * (share if band.direction == UPLINK else 1.0)


@compiled
def gains_at(air: Air, links: np.ndarray, time_s: float) -> np.ndarray:
    """Each link's mean gain over the noise of one unit; 0 if it has moved out of reach."""
    move_to(air, time_s)
    gains, step = np.empty(len(links)), air.step - air.first_step
    for at, link in enumerate(links):
        pair = air.links[link].pair
        gains[at] = air.gains[step, pair] * air.usable[step, pair]
    return gains


@compiled
def fading_at(air: Air, links: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """The fading's power gain by link, time and sub-band."""
    gains = np.empty((len(links), len(times_s), len(air.edges) - 1))
    for at, when, subband in np.ndindex(gains.shape):
        block = period_at(times_s[when], air.block_s)
        gains[at, when, subband] = fading_gain(air, air.links[links[at]], subband, block)
    return gains
