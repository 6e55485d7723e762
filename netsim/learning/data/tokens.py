"""Samples that are token ids: one row of them each, padded at the end.

A row carries its own mask. Usually that is wherever it differs from `pad_id`. Where no id marks the
padding alone, each masked id is stored as its complement, which is negative, and `pad_id` is -1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from netsim.errors import InputError
from netsim.learning.data.features import is_whole
from netsim.mapped import Array, blocks, each, spans

IGNORED = -100
"""The label of a place at which there is no next token, as torch's cross-entropy has it."""
_COMPLEMENTED = -1
_KEY = ("data", "source")


@dataclass(frozen=True)
class Tokens:
    """What is known of a data set's ids."""

    pad_id: int | None
    """None if every place of every row counts."""
    vocabulary: int
    """One more than the highest id that there may be."""
    encode: Callable[[Sequence[Any]], np.ndarray] | None = None
    """If the ids came from texts: from other texts to their rows."""
    separator_id: int | None = None
    """If a row is a pair whose second part has the token type 1: the id that ends the first."""

    @property
    def is_complemented(self) -> bool:
        """Whether a row's masked ids are negative, so that no model can take it as it is."""
        return self.pad_id == _COMPLEMENTED

    @property
    def model_pad_id(self) -> int | None:
        """The id that stands for padding and nothing else, if there is one."""
        return None if self.is_complemented else self.pad_id


def unpad(rows: Any, pad_id: int | None) -> tuple[Any, Any]:
    """The ids of `rows`, an array or a tensor, and where they are tokens and not padding."""
    if pad_id == _COMPLEMENTED:
        return rows + (rows < 0) * (-1 - 2 * rows), rows >= 0
    return rows, rows >= 0 if pad_id is None else rows != pad_id


def token_types(ids: Any, real: Any, separator_id: int | None) -> Any:
    """BERT's `token_type_ids`: 1 for the tokens after a row's first separator, and else 0."""
    ends = 1 * (ids == (-1 if separator_id is None else separator_id))
    return 1 * ((ends.cumsum(1) > ends) & real)


def separator_of(ids: np.ndarray, real: np.ndarray, types: np.ndarray, what: str) -> int | None:
    """The `separator_id` that gives `types`, which a message calls `what`."""
    types = types * real
    separator_id = int(ids.flat[np.argmax(types != 0) - 1]) if types.any() else None
    if not np.array_equal(token_types(ids, real, separator_id), types):
        raise InputError(
            f"{what} should be 0 up to the first separator of a row, and 1 after it; netsim can "
            "give a model no others",
            _KEY,
        )
    return separator_id


def padded(
    sequences: Sequence[Any], pad_id: int, length: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """`sequences` as the rows of a matrix, cut off or filled up at the end, and their mask."""
    lengths = np.array([len(sequence) for sequence in sequences])
    mask = np.arange(length or max(lengths.max(), 1)) < lengths[:, None]
    ids = np.full(mask.shape, pad_id, np.int64)
    ids[mask] = np.concatenate([sequence[: mask.shape[1]] for sequence in sequences])
    return ids, mask


def with_mask(ids: Array, mask: Array, usual_pad_id: int = _COMPLEMENTED) -> tuple[Array, int]:
    """`ids` as rows that carry `mask`, and their `pad_id`."""
    masked = (ids[span][mask[span] == 0] for span in spans(ids))
    pad_id = next((int(found[0]) for found in masked if len(found)), usual_pad_id)
    if all(((ids[span] != pad_id) == (mask[span] != 0)).all() for span in spans(ids)):
        return ids, pad_id
    return each(carrying, ids, mask), _COMPLEMENTED


def carrying(ids: np.ndarray, mask: np.ndarray, pad_id: int = _COMPLEMENTED) -> np.ndarray:
    """`ids` as rows that carry `mask` in the way that `pad_id` says."""
    ids = ids.astype(np.int64)
    return np.where(mask != 0, ids, ~ids if pad_id == _COMPLEMENTED else pad_id)


def vocabulary_of(rows: Array, pad_id: int | None, why: str) -> int:
    """The size of the least vocabulary that has all ids of `rows`; `why` they should be ids."""
    if rows.ndim != 2:
        raise InputError(f"{why}, but a sample has the shape {rows.shape[1:]}, not one row", _KEY)
    highest = pad_id or 0
    for part in blocks(rows):
        if not is_whole(part) or (pad_id != _COMPLEMENTED and part.min() < 0):
            wrong = part[(part != np.rint(part)) | (part < 0)][0]
            raise InputError(f"{why}, but found {wrong:g}; expected whole numbers from 0", _KEY)
        highest = max(highest, int(part.max()), -1 - int(part.min()))
    return highest + 1


def shifted(rows: Array, pad_id: int | None) -> tuple[Array, Array]:
    """For next-token prediction: the rows without their last place, and what follows each place."""
    if rows.shape[1] < 2:
        raise InputError(
            "next-token needs rows of two tokens or more; cut one long run of ids into rows",
            ("data", "task"),
        )

    def following(part: np.ndarray) -> np.ndarray:
        ids, mask = unpad(part, pad_id)
        return np.where(mask[:, :-1] & mask[:, 1:], ids[:, 1:], IGNORED)

    return each(lambda part: np.ascontiguousarray(part[:, :-1]), rows), each(following, rows)
