"""How long Wi-Fi's frames last, and how often they fail.

Times and sizes are those of IEEE 802.11-2020, clause 17, and 802.11ax-2021, clause 27, with one
spatial stream. A frame is a preamble and a whole number of OFDM symbols:

    T = preamble + symbol * ceil((bits + 22) / bits of a symbol)

Errors come at a steady rate along a frame, which falls tenfold with each 1 / slope dB of SINR:

    P(a packet of L bytes fails) = 1 - 0.9 ^ (L / 1458 * 10 ^ (slope * (SINR_10 - SINR)))

SINR_10 and the slopes are read off ns-3's tables for 1,458 bytes in white noise: those of the
convolutional code, and of LDPC for 1024-QAM, which has no other.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netsim.compiled import Record, record_type
from netsim.radio.wifi.settings import LEGACY_RATES_MBPS, Wifi

ACK_BITS, CTS_BITS, RTS_BITS = 8 * 14, 8 * 14, 8 * 20
BLOCK_ACK_BITS, BLOCK_ACK_REQUEST_BITS = 8 * 32, 8 * 24
TRIGGER_BITS, TRIGGER_STATION_BITS = 8 * 28, 8 * 6
GROUP_ACK_BITS, GROUP_ACK_STATION_BITS = 8 * 22, 8 * 12
"""Of the Multi-STA BlockAck, which answers the stations of one trigger."""
BUFFER_REPORT_BITS = 8 * 34
MOST_FRAME_BITS, LONGEST_FRAME_S = 8 * 65535, 5.484e-3
NARROWEST_HZ = 20e6

_TENTH_LOST = -math.log(0.9) / (8 * 1458)
_TARGET_DB = 1.0
"""Rate adaptation keeps this far above SINR_10, where under 1% of full packets fail."""


class _Mode(NamedTuple):
    bits: int  # of a subcarrier
    code_rate: float
    sinr10_db: float
    slope: float


_HE_MODES = (
    _Mode(1, 1 / 2, 0.86, 1.4),
    _Mode(2, 1 / 2, 3.89, 1.4),
    _Mode(2, 3 / 4, 6.37, 1.4),
    _Mode(4, 1 / 2, 9.63, 1.2),
    _Mode(4, 3 / 4, 12.72, 1.2),
    _Mode(6, 2 / 3, 17.02, 1.1),
    _Mode(6, 3 / 4, 18.31, 1.1),
    _Mode(6, 5 / 6, 19.58, 1.1),
    _Mode(8, 3 / 4, 23.65, 1.0),
    _Mode(8, 5 / 6, 25.10, 1.0),
    _Mode(10, 3 / 4, 26.78, 2.2),
    _Mode(10, 5 / 6, 28.86, 2.1),
)
# The tables lack 9 Mbit/s. BPSK needs 3.01 dB less than QPSK does with the same code.
_LEGACY_MODES = (_HE_MODES[0], _Mode(1, 3 / 4, 3.36, 1.4), *_HE_MODES[1:7])
_BASIC_MODES = {1: _HE_MODES[0], 2: _HE_MODES[1], 4: _HE_MODES[3]}
"""6, 12 and 24 Mbit/s, by the bits of a subcarrier."""
_RESOURCE_UNITS = {
    20e6: (9, 4, 2, 1),
    40e6: (18, 8, 4, 2, 1),
    80e6: (37, 16, 8, 4, 2, 1),
    160e6: (74, 32, 16, 8, 4, 2, 1),
}
"""How many fit in a channel, of each size."""
_DATA_SUBCARRIERS = (24, 48, 102, 234, 468, 980, 1960)
"""Of the sizes from 26 tones to twice 996."""

FORMAT = record_type(
    mcs=int,  # as `phy.mcs` would name it
    preamble_s=float,
    symbol_s=float,
    symbol_bits=int,
    service_bits=int,  # with the code's tail
    share=float,  # of the channel
    beta=float,  # of the effective SINR
    sinr10=float,
    exponent=float,  # with which errors fall as the SINR rises
    least_sinr=float,  # at which rate adaptation takes it
)
"""One MCS on one width."""


class Timing(NamedTuple):
    """What a standard fixes about access to the channel."""

    slot_s: float
    sifs_s: float
    aifs_s: float
    """The idle time before a backoff counts: DIFS, or the AIFS of best-effort traffic."""
    timeout_s: float
    """From a frame's end until its sender knows that no answer has begun."""
    sensing_s: float
    """From a frame's start until others notice it."""
    is_edca: bool
    """Whether nodes act on slot boundaries only, and count the slot in which a frame begins."""
    header_bits: int
    """What each packet gains: the MAC and LLC headers, the checksum and an A-MPDU's delimiter."""


class AirInterface(NamedTuple):
    """The frames of one standard on one channel. Tables of formats are by MCS, slowest first."""

    timing: Timing
    data: np.ndarray
    """A row for the whole channel, then one for each size of a triggered resource unit."""
    units: np.ndarray
    """For each of those rows, how many stations can send at once."""
    control: np.ndarray
    """The format of the control frames that go with each MCS."""
    mcs_range: tuple[int, int]
    """The slowest and the fastest that may be used."""

    @property
    def lowest_snr(self) -> float:
        """Below this, the slowest MCS loses about nine full packets in ten, or more."""
        return float(self.data["sinr10"][0, self.mcs_range[0]] / 10**0.1)

    def rates_bps(self, snr: np.ndarray) -> np.ndarray:
        """The bit rate, within a frame, of the MCS that is used at each steady `snr`."""
        whole = self.data[0]
        mcs = np.clip(np.searchsorted(whole["least_sinr"], snr, "right") - 1, *self.mcs_range)
        return whole["symbol_bits"][mcs] / whole["symbol_s"][mcs]


def frame_s(shape: Record, bits: int) -> float:
    """How long a frame of `bits` lasts in a format. The engine compiles this function."""
    symbols = (bits + shape["service_bits"] + shape["symbol_bits"] - 1) // shape["symbol_bits"]
    return shape["preamble_s"] + symbols * shape["symbol_s"]


def errors_per_bit(shape: Record, sinr: float) -> float:
    """L bits all arrive with the chance exp(-L times this). The engine compiles this function."""
    return _TENTH_LOST * min(shape["sinr10"] / sinr, 1e6) ** shape["exponent"]


def air_interface(phy: Wifi, bandwidth_hz: float) -> AirInterface:
    """The formats and the timing of `phy`."""
    modes = _LEGACY_MODES if phy.is_legacy else _HE_MODES
    answers = [_BASIC_MODES[min(mode.bits, 4)] for mode in modes]
    control = _formats(answers, 48, 20e-6, 4e-6)
    if phy.is_legacy:
        data, units = [_formats(modes, 48, 20e-6, 4e-6)], [1]
        data[0]["mcs"] = LEGACY_RATES_MBPS
        fixed = None if phy.mcs is None else LEGACY_RATES_MBPS.index(phy.mcs)
    else:
        counts, fixed = _RESOURCE_UNITS[bandwidth_hz], phy.mcs
        whole = _DATA_SUBCARRIERS[len(counts) - 1]
        data, units = [_formats(modes, whole, 44e-6, 12.8e-6 + phy.guard_interval)], [1, *counts]
        # A triggered frame has a longer training field, and no guard interval under 1.6 us.
        symbol_s = 12.8e-6 + max(phy.guard_interval, 1.6e-6)
        for subcarriers in _DATA_SUBCARRIERS[: len(counts)]:
            data.append(_formats(modes, subcarriers, 48e-6, symbol_s, subcarriers / whole))
    slot_s, sifs_s = 9e-6, 16e-6
    timing = Timing(
        slot_s=slot_s,
        sifs_s=sifs_s,
        aifs_s=sifs_s + (2 if phy.is_legacy else 3) * slot_s,
        timeout_s=sifs_s + slot_s + 20e-6,
        sensing_s=4e-6,
        is_edca=not phy.is_legacy,
        header_bits=8 * (36 if phy.is_legacy else 42),
    )
    mcs_range = (0, len(modes) - 1) if fixed is None else (fixed, fixed)
    return AirInterface(timing, np.array(data), np.array(units), control, mcs_range)


def _formats(
    modes: Sequence[_Mode], subcarriers: int, preamble_s: float, symbol_s: float, share: float = 1.0
) -> np.ndarray:
    bits, code_rate, sinr10_db, slope = np.array(modes).T
    formats = np.zeros(len(modes), FORMAT)
    formats["mcs"] = np.arange(len(modes))
    formats["preamble_s"], formats["symbol_s"], formats["share"] = preamble_s, symbol_s, share
    formats["symbol_bits"], formats["service_bits"] = subcarriers * bits * code_rate + 1e-6, 22
    # The Chernoff bound on a symbol's error is exp(-SINR / beta).
    formats["beta"] = np.where(bits == 1, 1, 2 * (2**bits - 1) / 3)
    formats["sinr10"], formats["exponent"] = 10 ** (sinr10_db / 10), 10 * slope
    formats["least_sinr"] = 10 ** ((sinr10_db + _TARGET_DB) / 10)
    return formats
