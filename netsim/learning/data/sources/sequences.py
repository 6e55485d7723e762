"""Token ids that come with masks, or in sequences of several lengths."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netsim.errors import InputError
from netsim.learning.data import tokens
from netsim.learning.data.features import is_whole
from netsim.learning.data.sources.dataset import KEY
from netsim.mapped import Array, Mapped, blocks, concatenate, take

Named = Sequence[tuple[str, Any]]
"""For the training samples and any test samples: what a message calls them, and the values."""
_ROWS_FOR_TYPES = 10_000


def are_sequences(parts: Sequence[Any], masks: Sequence[Any]) -> bool:
    """Whether `parts` hold rows of whole numbers that have `masks`, or differ in length."""
    if masks:
        first = (
            np.asarray(parts[0][0])
            if hasattr(parts[0], "__len__") and len(parts[0])
            else np.empty(0)
        )
        return first.ndim == 1 and first.dtype.kind in "iuf" and is_whole(first)
    rows = [row for part in parts if _is_listed(part) for row in part]
    are_ids = all(np.ndim(row) == 1 and np.asarray(row).dtype.kind in "iu" for row in rows[:100])
    return are_ids and len({len(row) for row in rows if hasattr(row, "__len__")}) > 1


def _is_listed(part: Any) -> bool:
    return isinstance(part, list | tuple) or (
        getattr(part, "ndim", 0) == 1 and part.dtype == object
    )


def as_rows(
    parts: Named, masks: Named, types: Named, pad_id: int | None
) -> tuple[list[Array], tokens.Tokens]:
    """Each part as rows of one length that carry their masks and their token `types`."""
    length = max(max(map(len, x)) if _is_listed(x) else x.shape[-1] for _, x in parts)
    ids, real = zip(*(_matrix(*part, pad_id or 0, length) for part in parts), strict=True)
    if masks:
        real = tuple(_matrix(*mask, 0, length)[0] for mask in masks)
    for (what, _), values, mask in zip(masks, ids, real, strict=False):
        if mask.shape != values.shape or not all(np.isin(at, (0, 1)).all() for at in blocks(mask)):
            raise InputError(f"{what} should hold a 0 or a 1 for each id: {values.shape}", KEY)
    joined = concatenate(ids)
    vocabulary = tokens.vocabulary_of(joined, None, f"{parts[0][0]} is taken for token ids")
    if masks or pad_id is None:
        joined, pad_id = tokens.with_mask(joined, concatenate(real))
    ends = np.cumsum([len(part) for part in ids])
    rows = [take(joined, slice(end - len(part), end)) for end, part in zip(ends, ids, strict=True)]
    separator_id = None
    for what, values in types[:1]:
        first = slice(0, _ROWS_FOR_TYPES)
        found = _matrix(what, values, 0, length)[0][first]
        separator_id = tokens.separator_of(*tokens.unpad(rows[0][first], pad_id), found, what)
    return rows, tokens.Tokens(pad_id, vocabulary, separator_id=separator_id)


def _matrix(what: str, values: Any, filler: int, length: int) -> tuple[Array, Any]:
    """`values` in rows of `length`, and where they are not filled up."""
    if isinstance(values, Mapped | np.ndarray) and values.shape[1:] == (length,):
        return values, np.broadcast_to(True, values.shape)
    try:
        rows = [np.asarray(row) for row in values]
        if not all(row.ndim == 1 and len(row) <= length and is_whole(row) for row in rows):
            raise ValueError
        return tokens.padded(rows, filler, length)
    except (ValueError, TypeError):
        raise InputError(
            f"{what} should hold a row of whole numbers for each sample", KEY
        ) from None
