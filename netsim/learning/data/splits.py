"""Which samples train and which score."""

from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from netsim.errors import InputError
from netsim.learning.data.sources.dataset import Dataset
from netsim.learning.data.windows import hold_out_stretches
from netsim.settings import Count, Number, Settings
from netsim.streams import generator

Part = Annotated[Number, Field(gt=0, lt=1)]


class Split(Settings):
    """The samples that are held out for scoring. Each class is held out in proportion."""

    test: Part | None = None
    """The share held out for testing, by default 0.2, if the source has no test set of its own."""
    validation: Part = 0.2
    """The share of the training samples held out when `score_on` is `validation`."""
    score_on: Literal["test", "validation"] = "test"
    """With `validation`, a part of the training data stands in for the test set, for tuning."""

    def apply(
        self, rows: np.ndarray, dataset: Dataset, strata: np.ndarray, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of `rows`, those to train on and those to score on."""
        test_from, hold_out = dataset.test_from, partial(_hold_out, strata, dataset.extents, seed)
        if test_from is None:
            train, test = hold_out(rows, self.test or 0.2, "test")
        else:
            train, test = rows[rows < test_from], rows[rows >= test_from]
        if self.score_on == "validation":
            return hold_out(train, self.validation, "validation")
        return train, test


class Limit(Settings):
    """Use only part of a data set. Each class is kept in proportion."""

    train: Count | None = None
    """The most training samples to use."""
    test: Count | None = None
    """The most samples to score on."""


def draw(rows: np.ndarray, strata: np.ndarray, most: int | None, seed: int) -> np.ndarray:
    """At most `most` of `rows`, shuffled. A larger draw contains every smaller one."""
    rng = generator(seed, "data", "limit")
    return rng.permutation(_interleave(rows, strata, rng)[:most])


def _hold_out(
    strata: np.ndarray,
    extents: np.ndarray | None,
    seed: int,
    rows: np.ndarray,
    share: float,
    name: str,
) -> tuple[np.ndarray, np.ndarray]:
    rng = generator(seed, "data", name)
    if extents is None:
        held, rest = np.split(_interleave(rows, strata, rng), [round(share * len(rows))])
    else:
        rest, held = hold_out_stretches(rows, strata, share, extents, rng)
    if not (len(held) and len(rest)):
        raise InputError(
            f"holding out {share:g} of {len(rows)} samples leaves none to "
            f"{'train' if len(held) else 'score'} on",
            ("data", "split", name),
        )
    return rest, held


def _interleave(rows: np.ndarray, strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`rows` in a random order whose every prefix holds each stratum in proportion."""
    rows = rng.permutation(rows)
    stratum = strata[rows]
    sizes = np.bincount(stratum)
    rank = np.argsort(np.argsort(stratum, kind="stable")) - (np.cumsum(sizes) - sizes)[stratum]
    return rows[np.argsort((rank + 0.5) / sizes[stratum], kind="stable")]
