"""The bits that a link can carry over time, by a measured trace."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from netsim.errors import Key
from netsim.network.link import CapacityTrace, MahimahiTrace
from netsim.settings import content_digest
from netsim.tabular.text_files import reading

_MAHIMAHI_BITS = 1500 * 8
_SHORTEST_S, _LONGEST_S, _MOST_BITS = 1e-6, 1e8, 1e18


@dataclass(frozen=True, eq=False)
class CapacityCurve:
    """One period of a trace: by `times_s[i]` the link can have carried `bits[i]`."""

    trace: CapacityTrace
    times_s: np.ndarray
    bits: np.ndarray
    notes: list[str]

    @property
    def mean_bps(self) -> float:
        return float(self.bits[-1] / self.times_s[-1])


def read_curve(trace: CapacityTrace, key: Key) -> CapacityCurve:
    """A trace's curve, or an error at `key`. A file is read again only if it has changed."""
    with reading(trace.file, key):
        return _read(trace, content_digest(trace.file))


@lru_cache(maxsize=64)
def _read(trace: CapacityTrace, _digest: str) -> CapacityCurve:
    # Arrow is slow to import, and most scenarios have no trace.
    from netsim.network.topology.capacity_files import read_stamps_ms, read_steps

    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(trace, MahimahiTrace):
            (times_s, bits), notes = _mahimahi(read_stamps_ms(trace.file)), list[str]()
        else:
            steps_s, rates_bps, notes = read_steps(trace)
            times_s, bits = (
                np.append(0, steps_s.cumsum()),
                np.append(0, (steps_s * rates_bps).cumsum()),
            )
    if not (_SHORTEST_S <= times_s[-1] <= _LONGEST_S and bits[-1] < _MOST_BITS):
        raise ValueError(
            f"it carries {bits[-1]:g} bits in {times_s[-1]:g} s, expected under {_MOST_BITS:g} "
            f"bits in {_SHORTEST_S:g} to {_LONGEST_S:g} s; check its numbers and their units"
        )
    if not bits[-1] > 0:
        raise ValueError("its rate is always zero, so nothing would ever arrive")
    return CapacityCurve(trace, times_s, bits, notes)


def _mahimahi(stamps_ms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times of the delivery opportunities, and the bits of all up to each."""
    period_ms = stamps_ms[-1]
    if not period_ms:
        raise ValueError("its last time is 0, so it has no length")
    # The file loops, which makes time 0 the same instant as its last.
    ends_ms, counts = np.unique(np.where(stamps_ms, stamps_ms, period_ms), return_counts=True)
    return np.append(0, ends_ms / 1000), np.append(0, counts.cumsum() * float(_MAHIMAHI_BITS))
