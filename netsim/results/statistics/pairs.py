"""Two schemes compared seed by seed, since in one seed they share their data and their channel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from netsim.results.reading.quantities import BY_DIFFERENCE, QUANTITIES
from netsim.results.statistics.intervals import median_bounds, standard_errors

ROUNDING = 1e-9


def lower_is_better(values: pd.Series, by: str) -> pd.Series:
    """`values` on the scale on which they are compared. One that is missing is infinitely bad."""
    if by in BY_DIFFERENCE:
        return (-values if QUANTITIES[by].higher_is_better else values).fillna(np.inf)
    with np.errstate(divide="ignore"):
        return np.log(values.fillna(np.inf))


@dataclass(frozen=True)
class Lead:
    """How far one scheme is ahead of a rival: a logarithm for costs, a difference for scores."""

    gaps: np.ndarray
    """In each seed that they share. Infinite where one of them missed, and NaN where both did."""
    seeds: np.ndarray
    configurations: tuple[int, int] = (1, 1)
    """How many the scheme and the rival were each chosen from, on these very seeds."""
    mean: float = np.nan
    """This and the next two are of the finite gaps."""
    error: float = np.nan
    freedom: float = np.nan

    @property
    def typical(self) -> float:
        """The mean gap, or with misses the median."""
        if np.isfinite(self.gaps).all():
            return self.mean
        return float(pd.Series(self.gaps).median())

    def bounds(self, tail: float) -> tuple[float, float]:
        """The least and the most that it can be, each wrong with a chance of at most `tail`.

        The best of several configurations is partly lucky, so they share the risk (Bonferroni).
        """
        own, rivals = self.configurations
        low, high = self._bounds(tail / own)
        return low, high if rivals == own else self._bounds(tail / rivals)[1]

    def _bounds(self, tail: float) -> tuple[float, float]:
        """Student's, and with misses the sign test's. That test can show nothing in fewer than six
        seeds or so. There the misses count only if they all fall to the rival."""
        half = self.error * stdtrit(self.freedom, 1 - tail)
        if np.isfinite(self.gaps).all():
            return self.mean - half, self.mean + half
        told = ~np.isnan(self.gaps)
        low, high = median_bounds(self.gaps[told], self.seeds[told], tail)
        if not np.isnan(low) or np.isneginf(self.gaps).any():
            return low, high
        # Of two equal schemes, one alone gets there in a seed with a chance of at most a quarter.
        draws = min(filter(lambda n: n > 1, map(len, map(set, self.seeds.T))), default=1)
        if np.isposinf(self.gaps).all() and 0.25**draws <= tail:
            return np.inf, np.inf
        return self.mean - half, np.inf


def leads(
    runs: pd.DataFrame, seeds: Sequence[str], by: str, configurations: Mapping[str, int]
) -> dict[tuple[int, str, str], Lead]:
    """By `point`, scheme and rival, for the `outcomes` in `runs` of every two that share a seed."""
    seeds, pair = list(seeds), ["point", "scheme", "scheme_rival"]
    runs = runs[["point", *seeds, "scheme"]].assign(rank=lower_is_better(runs["value"], by))
    both = runs.merge(runs, on=["point", *seeds], suffixes=("", "_rival"))
    both = both[both["scheme"] != both["scheme_rival"]].reset_index(drop=True)
    free = np.isneginf(both["rank"]) & np.isneginf(both["rank_rival"])
    both["gap"] = (both["rank_rival"] - both["rank"]).mask(free, 0.0)

    is_share = QUANTITIES[by].unit == "%"
    columns = ["gap", "rank", "rank_rival"] if is_share else ["gap"]
    mean, error, freedom = standard_errors(both[np.isfinite(both["gap"])], pair, seeds, columns)
    if is_share:
        # A share moves in steps of one sample, so a few gaps can be equal by chance. The two
        # schemes' own spreads then stand in for that of the gaps.
        are_equal = (error["gap"] < ROUNDING) & (mean["gap"].abs() > ROUNDING)
        error["gap"] = error["gap"].mask(are_equal, np.hypot(error["rank"], error["rank_rival"]))
    moments = dict(
        zip(mean.index, zip(mean["gap"], error["gap"], freedom, strict=True), strict=True)
    )
    gaps, labels = both["gap"].to_numpy(), both[seeds].to_numpy(str)
    return {
        key: Lead(
            gaps[rows],
            labels[rows],
            (configurations[key[1]], configurations[key[2]]),
            *moments.get(key, ()),
        )
        for key, rows in both.groupby(pair).indices.items()
    }
