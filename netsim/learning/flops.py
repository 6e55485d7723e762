"""Counts the FLOPs of matrix products and convolutions, with a multiply-add as two."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


def _convolution_backward(
    error: Sequence[int], inputs: Sequence[int], weight: Sequence[int], *rest: Any, **_: Any
) -> int:
    """Each gradient costs what the forward pass does. torch's own formula ignores groups."""
    transposed, wanted = rest[4], rest[7]
    places = inputs if transposed else error
    return 2 * places[0] * math.prod(places[2:]) * math.prod(weight) * (wanted[0] + wanted[1])


@contextmanager
def counting() -> Iterator[FlopCounterMode]:
    """torch's counter, without the fused kernels that would hide recurrence and attention."""
    fast_attention, fused = torch.backends.mha.get_fastpath_enabled(), torch.backends.mkldnn.enabled
    torch.backends.mha.set_fastpath_enabled(False)
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    formulas = {torch.ops.aten.convolution_backward: _convolution_backward}
    try:
        with (
            sdpa_kernel(SDPBackend.MATH),
            FlopCounterMode(display=False, custom_mapping=formulas) as counter,
        ):
            yield counter
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_attention)
        torch.backends.mkldnn.enabled = fused
