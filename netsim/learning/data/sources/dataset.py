"""What every source gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from netsim.learning.data.tokens import Tokens
from netsim.mapped import Array, take

KEY = ("data", "source")
Reader = Callable[[np.ndarray], Array]
"""From row numbers to those samples, for a view that is costly to read in full."""


@dataclass(frozen=True)
class Dataset:
    """The labels of all samples, and a way to read the features of some."""

    labels: np.ndarray
    views: Sequence[Array | Reader]
    """Those that the source has of its own."""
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
    label_names: tuple[str, ...] = ()
    """The names of the label's columns, if they have any."""
    owners: np.ndarray | None = None
    """Each sample's value in the column that the partition asks for."""
    texts: np.ndarray | None = None
    """In place of `views` until they are tokenized: (samples, one text or a pair)."""
    tokens: Tokens | None = None
    """Whether the one view holds token ids, and what is known of them."""
    extents: np.ndarray | None = None
    """For windows of one series, in order: the first row of each, and the one after its last."""
    has_two_axes: bool = False
    """Whether samples have two axes in the source, and are held as (1, rows, columns)."""
    is_ready: bool = False
    """Whether the source has made its samples into what a model takes, as a torch Dataset does."""
    notes: tuple[str, ...] = ()

    def read(self, rows: np.ndarray) -> list[Array]:
        """Each view of the samples `rows`, in fresh arrays or still unread."""
        return [view(rows) if callable(view) else take(view, rows) for view in self.views]
