"""Reads measured capacity traces."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from netsim.errors import InputError, Key
from netsim.network.link import CapacityTrace, MahimahiTrace, TableTrace
from netsim.settings import content_digest

_MAHIMAHI_BITS = 1500 * 8


@dataclass(frozen=True, eq=False)
class Profile:
    """One period of a trace: by `times_s[i]` the link can have carried `bits[i]`."""

    trace: CapacityTrace
    times_s: np.ndarray
    bits: np.ndarray

    @property
    def mean_bps(self) -> float:
        return float(self.bits[-1] / self.times_s[-1])


class _BadLine(ValueError):
    def __init__(self, number: int, problem: str) -> None:
        super().__init__(f", line {number}: {problem}")


def read_profile(trace: CapacityTrace, key: Key) -> Profile:
    try:
        return _read(trace, content_digest(trace.file))
    except _BadLine as error:
        raise InputError(f"{trace.file}{error}", key) from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot use {trace.file}: {error}", key) from None


@lru_cache(maxsize=64)
def _read(trace: CapacityTrace, _digest: str) -> Profile:
    times_s, bits = _mahimahi(trace) if isinstance(trace, MahimahiTrace) else _table(trace)
    if not bits[-1] > 0:
        raise ValueError("its rate is always zero, so nothing would ever arrive")
    return Profile(trace, times_s, bits)


def _rows(path: Path, columns: int, expected: str) -> tuple[np.ndarray, list[int]]:
    """The file's numbers, and the line that each row is on. The first column never falls."""
    rows: list[list[float]] = []
    lines, header = [], columns > 1
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        if not (fields := re.findall(r"[^\s,;\"]+", line.partition("#")[0])):
            continue
        may_be_header, header = header, False
        try:
            row = [float(field) for field in fields]
        except ValueError:
            if may_be_header and fields[0][0].isalpha():
                continue
            row = []
        if len(row) != columns or not all(0 <= value < math.inf for value in row):
            raise _BadLine(number, f"found {line.strip()[:60]!r}, expected {expected}")
        if rows and row[0] < rows[-1][0]:
            raise _BadLine(
                number, f"the time {row[0]:g} comes after {rows[-1][0]:g}; sort the file"
            )
        rows.append(row)
        lines.append(number)
    if not rows:
        raise ValueError(f"it is empty; expected lines of {expected}")
    return np.array(rows), lines


def _mahimahi(trace: MahimahiTrace) -> tuple[np.ndarray, np.ndarray]:
    """Each chance to send is spread over the millisecond that ends at its time."""
    expected = "one whole number of milliseconds (for times and rates, use `kind: table`)"
    rows, lines = _rows(trace.file, 1, expected)
    stamps_ms = rows[:, 0]
    for at in np.flatnonzero(stamps_ms % 1)[:1]:
        raise _BadLine(lines[at], f"found {stamps_ms[at]:g}, expected {expected}")
    if not (period_ms := stamps_ms[-1]):
        raise ValueError("its last time is 0, so it has no length")
    # The file loops, which makes time 0 the same instant as its last.
    ends_ms, counts = np.unique(np.where(stamps_ms, stamps_ms, period_ms), return_counts=True)
    carried = np.cumsum(counts)
    times_ms = np.append(0, np.column_stack([ends_ms - 1, ends_ms]))
    packets = np.append(0, np.column_stack([carried - counts, carried]))
    return times_ms / 1000, packets * float(_MAHIMAHI_BITS)


def _table(trace: TableTrace) -> tuple[np.ndarray, np.ndarray]:
    """A rate holds until the next line's time, and the last for as long as the one before it."""
    expected = "a time and a rate, neither negative (for one column, use `kind: mahimahi`)"
    rows, _ = _rows(trace.file, 2, expected)
    steps_s = np.diff(rows[:, 0]) * trace.time_unit
    if not steps_s.any():
        raise ValueError("it needs two different times; for one rate, give it as the capacity")
    steps_s = np.append(steps_s, steps_s[steps_s > 0][-1])
    bits = steps_s * rows[:, 1] * trace.rate_unit
    return np.append(0, steps_s.cumsum()), np.append(0, bits.cumsum())
