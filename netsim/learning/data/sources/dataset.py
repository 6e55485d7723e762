"""What every source gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

KEY = ("data", "source")


@dataclass(frozen=True)
class Dataset:
    """The labels of all samples, and a way to read the features of some."""

    labels: np.ndarray
    read: Callable[[np.ndarray], list[np.ndarray]]
    """From row numbers to fresh arrays, one for each view that the source has of its own."""
    test_from: int | None = None
    """The first row of the source's own test set, if it has one."""
    names: tuple[str, ...] = ()
    """The names of the feature columns, if they have any."""
    categories: tuple[slice, ...] = ()
    """For each categorical column, the features that are its indicators."""
    indicated: tuple[str | None, ...] = ()
    """If there are such columns, the category that each feature indicates; None for a number."""
    cite: Callable[[int], tuple[str, str]] | None = None
    """From a row's number to its label as the file spells it, and its place in that file."""
    owners: np.ndarray | None = None
    """Each sample's value in the column that the partition asks for."""
    notes: tuple[str, ...] = ()
