"""Confidence intervals over seeds: of a mean, and of a median."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import bdtr, stdtrit

CONFIDENCE = 0.95


def standard_errors(
    frame: pd.DataFrame, by: Sequence[str], seeds: Sequence[str], columns: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """Each group's mean of `columns`, its standard error, and the degrees of freedom.

    A group with a missing value has no mean: leaving out the runs that went badly would flatter
    it. One seed has no degrees of freedom, which is given as NaN.

    Runs that cross several kinds of seed are not independent: 3 placements by 3 fadings are not 9
    draws. The variance of their mean is taken as the sum, over the kinds k, of var(means at each
    seed of kind k) / n_k, with min(n_k) - 1 degrees of freedom. That errs on the wide side, and is
    the textbook one when there is one kind.
    """
    by, columns = list(by), list(columns)
    frame = frame.astype(dict.fromkeys(columns, float))
    groups = frame.groupby(by, dropna=False, sort=False)
    mean = groups[columns].mean().where(groups[columns].count().eq(groups.size(), axis=0))

    group = groups.ngroup()
    variance, draws = np.zeros(mean.shape), np.full(len(mean), np.nan)
    for seed in seeds:
        at_seed = frame[columns].groupby([group, frame[seed]], dropna=False).mean()
        per_group = at_seed.groupby(level=0)
        count = per_group.size().to_numpy()
        varies = count > 1
        variance[varies] += per_group.var().to_numpy()[varies] / count[varies, None]
        draws[varies] = np.fmin(draws, count)[varies]
    error = pd.DataFrame(np.sqrt(variance), mean.index, columns)
    return mean, error.where(mean.notna()), draws - 1


def mean_interval(
    frame: pd.DataFrame, by: Sequence[str], seeds: Sequence[str], columns: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each group's mean of `columns`, and the half-width of Student's t-interval around it."""
    mean, error, freedom = standard_errors(frame, by, seeds, columns)
    return mean, error.mul(stdtrit(freedom, (1 + CONFIDENCE) / 2), axis=0)


def median_bounds(values: np.ndarray, seeds: np.ndarray, tail: float) -> tuple[float, float]:
    """The sign test's bounds on the median, each wrong with a chance of at most `tail`.

    `seeds` has a row for each value, and a column for each kind of seed. Where several kinds vary,
    the widest bounds of any are taken. They are NaN if the seeds are too few.
    """
    bounds = []
    for kind in seeds.T:
        distinct, places = np.unique(kind, return_inverse=True)
        if len(distinct) == len(values):
            bounds.append(_order_statistics(values, tail))
        elif len(distinct) > 1:
            medians = pd.Series(values).groupby(places).median().dropna()
            bounds.append(_order_statistics(medians.to_numpy(), tail))
    low, high = np.array(bounds or [(np.nan, np.nan)]).T
    return low.min(), high.max()


def _order_statistics(values: np.ndarray, tail: float) -> tuple[float, float]:
    count, ordered = len(values), np.sort(values)
    rank = int((bdtr(np.arange(count), count, 0.5) <= tail).sum())
    return (ordered[rank - 1], ordered[-rank]) if rank else (np.nan, np.nan)
