"""What a message carries, and what that costs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

VALUE_BITS = 32


@dataclass(frozen=True)
class Encoded:
    """What the receiver decodes from `bits` bits. Nobody may change `value` afterwards."""

    value: Any
    bits: int


def freeze(payload: Any) -> Encoded:
    """`payload` as it is now, and its size: 32 bits a number, and a byte for a truth value."""
    if isinstance(payload, Encoded):
        return payload
    if isinstance(payload, tuple | list):
        parts = [freeze(part) for part in payload]
        return Encoded(tuple(part.value for part in parts), sum(part.bits for part in parts))
    if isinstance(payload, dict):
        values = freeze(list(payload.values()))
        return Encoded(dict(zip(payload, values.value, strict=True)), values.bits)
    if hasattr(payload, "detach"):  # a tensor, told without importing torch
        return Encoded(payload.detach().clone(), VALUE_BITS * payload.numel())
    if isinstance(payload, np.ndarray):
        return Encoded(payload.copy(), VALUE_BITS * payload.size)
    if isinstance(payload, bool | np.bool_):
        return Encoded(payload, 8)
    if isinstance(payload, int | float | np.number):
        return Encoded(payload, VALUE_BITS)
    if isinstance(payload, bytes | str):
        return Encoded(payload, 8 * len(payload.encode() if isinstance(payload, str) else payload))
    if payload is None:
        return Encoded(None, 0)
    raise TypeError(
        f"cannot tell the size of a {type(payload).__name__}; send tensors, arrays, numbers, "
        "bytes, tuples or dicts of them, or Encoded(value, bits)"
    )
