"""Counts the FLOPs of matrix products and convolutions, with a multiply-add as two."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry


def _convolution_backward(
    gradient: Tensor, input: Tensor, weight: Tensor, *rest: Any, **_: Any
) -> int:
    """Each gradient costs what the forward pass does. torch's own formula ignores groups."""
    transposed, wanted = rest[4], rest[7]
    places = (input if transposed else gradient).shape
    return 2 * places[0] * math.prod(places[2:]) * weight.numel() * (wanted[0] + wanted[1])


_FORMULAS = flop_registry | {torch.ops.aten.convolution_backward: _convolution_backward}


class Counter(TorchDispatchMode):
    """Adds up torch's formulas. Its own counter would spend a second importing the compiler."""

    def __init__(self) -> None:
        super().__init__()
        self.flops = 0
        self.by_autograd_node: defaultdict[int, int] = defaultdict(int)
        """Those of a backward pass, by the number that the forward pass gave each of its nodes."""
        self.result_sizes: list[int] = []
        """The values that each product or convolution gave."""
        self.draws = False
        """Whether any operation drew random numbers."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs, formula = kwargs or {}, _FORMULAS.get(func.overloadpacket)
        self.draws |= torch.Tag.nondeterministic_seeded in func.tags
        if formula is None:  # in inference mode, `linear` and its like arrive whole
            with self:
                result = func.decompose(*args, **kwargs)
            return func(*args, **kwargs) if result is NotImplemented else result
        result = func(*args, **kwargs)
        flops, node = formula(*args, **kwargs, out_val=result), torch._C._current_autograd_node()
        self.flops += flops
        if isinstance(result, Tensor):
            self.result_sizes.append(result.numel())
        if node is not None:
            self.by_autograd_node[node._sequence_nr()] += flops
        return result


@contextmanager
def counting() -> Iterator[Counter]:
    """A counter, without the fused kernels that would hide recurrence and attention."""
    fast_attention, fused = torch.backends.mha.get_fastpath_enabled(), torch.backends.mkldnn.enabled
    torch.backends.mha.set_fastpath_enabled(False)
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    try:
        with sdpa_kernel(SDPBackend.MATH), Counter() as counter:
            yield counter
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_attention)
        torch.backends.mkldnn.enabled = fused
