"""How often a verdict may be wrong, also when seeds are added until there is one."""

from collections.abc import Mapping
from typing import Any

from netsim.results.statistics.intervals import CONFIDENCE

_FIRST_LOOK = 5
_MOST_RISK = 0.04
"""A little under 5%, since the t-test is exact only for normal differences."""


def looks(max_seeds: int) -> list[int]:
    """The numbers of seeds at which `repeat` looks at a verdict: 5, 10, 20 and so on."""
    counts, seeds = [], _FIRST_LOOK
    while seeds < max_seeds:
        counts.append(seeds)
        seeds *= 2
    return [*counts, max_seeds]


def interval_risk(about: Mapping[str, Any]) -> float:
    """The chance that one look's interval misses. The looks share 5% equally (Bonferroni), so
    the interval holds at whichever of them a study stops."""
    repeat = about.get("repeat")
    return (1 - CONFIDENCE) / (len(looks(repeat["max_seeds"])) if repeat else 1)


def verdict_risk(about: Mapping[str, Any]) -> float:
    """The chance that one look names a winner of two equally good schemes."""
    return min(interval_risk(about), _MOST_RISK)
