"""Dense layers applied to a stack of batches, each with its own member's weights.

Tensors are shaped (members, samples, features). On the CPU a member's result never depends on who
else is in the stack, to the last bit. Two things see to that: every member's matrices start on a
cache line, since BLAS picks its kernel by alignment; and no member's values straddle the vectorized
and the scalar part of an elementwise loop, which round differently.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from netsim.learning import randomness

aten = torch.ops.aten

_LINE = 16  # float32 values in a cache line
_VECTOR_BLOCK = 64  # a multiple of what any of torch's elementwise loops takes at a time
_HAS_ONEDNN = torch.backends.mkldnn.is_available()


def padded(members: int, size: int, device: torch.device) -> Tensor:
    """An empty matrix whose rows start on cache lines.

    The gap after each row also keeps torch from its batched BLAS call, whose kernels may differ
    from those for one matrix.
    """
    return torch.empty_strided((members, size), (size - size % _LINE + _LINE, 1), device=device)


def empty(members: int, rows: int, columns: int, device: torch.device) -> Tensor:
    """An empty stack whose members start on cache lines."""
    return padded(members, rows * columns, device).view(members, rows, columns)


def aligned(stack: Tensor) -> Tensor:
    """`stack`, or a copy of it whose members start on cache lines."""
    members, rows, columns = stack.shape
    apart, across, _ = stack.stride()
    if (members > 1 and apart % _LINE) or across != columns or stack.data_ptr() % (4 * _LINE):
        return empty(members, rows, columns, stack.device).copy_(stack)
    return stack


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Each member's matrix product, plus any `bias`."""
    members, rows, _ = left.shape
    out = empty(members, rows, right.shape[2], left.device) if members > 1 else None
    if bias is None:
        return torch.bmm(left, right, out=out)
    return torch.baddbmm(bias, left, right, out=out)


def apart(stack: Tensor) -> Tensor:
    """`stack` with a gap after each member, so that an elementwise loop takes them one by one."""
    values = stack[0].numel()
    if len(stack) == 1 or values % _VECTOR_BLOCK == 0 or not stack.is_cpu:
        return stack.contiguous()
    return pad(stack.flatten(1), (0, 1))[:, :values].view(stack.shape)


def _counted(stack: Tensor, sizes: Sequence[int]) -> list[Tensor]:
    """Each member's samples, without those that only fill its batch up."""
    width = stack.shape[1]
    return [own if size == width else own[:size] for own, size in zip(stack, sizes, strict=True)]


def _filled(batches: Sequence[Tensor], width: int) -> Tensor:
    """The reverse of `_counted`, with zeros to fill up."""
    short = (width - batch.shape[0] for batch in batches)
    pairs = zip(batches, short, strict=True)
    return torch.stack([pad(batch, (0, 0, 0, more)) if more else batch for batch, more in pairs])


class StackedTensor:
    """One tensor of every member, and the place for its gradient.

    With no such place, a gradient goes straight into the values, as a step of SGD at `lr`.
    """

    def __init__(self, values: Tensor, gradient: Tensor | None) -> None:
        self.values, self._gradient = values, gradient

    def take(self, gradient: Tensor, lr: float) -> None:
        if self._gradient is None:
            self.values.add_(gradient, alpha=-lr)
        else:
            self._gradient.copy_(gradient)

    def take_product(self, left: Tensor, right: Tensor, lr: float) -> None:
        if self._gradient is None:
            self.values.baddbmm_(left, right, alpha=-lr)
        else:
            self._gradient.baddbmm_(left, right, beta=0)


class Layer:
    """`layer` for all members. `backward` follows a `forward`, and gives the input's gradient."""

    tensors: ClassVar[set[str]] = set()
    """The names of those that it knows what to do with."""

    def __init__(self, layer: Any, held: dict[str, StackedTensor], members: Sequence[Any]) -> None:
        self.layer, self.held, self.members = layer, held, members

    @staticmethod
    def accepts(layer: Any) -> bool:
        return True

    def forward(self, input: Tensor, sizes: Sequence[int]) -> Tensor:
        raise NotImplementedError

    def backward(self, gradient: Tensor, lr: float, wanted: bool) -> Any:
        raise NotImplementedError


class Linear(Layer):
    """`nn.Linear`."""

    tensors: ClassVar[set[str]] = {"weight", "bias"}

    def __init__(self, layer: Any, held: dict[str, StackedTensor], members: Sequence[Any]) -> None:
        self._weight, self._bias = held["weight"], held.get("bias")
        self._matrix = self._weight.values.mT
        self._offset = self._bias.values.unsqueeze(1) if self._bias else None

    def forward(self, input: Tensor, sizes: Sequence[int]) -> Tensor:
        self._input = aligned(input)
        return product(self._input, self._matrix, self._offset)

    def backward(self, gradient: Tensor, lr: float, wanted: bool) -> Tensor | None:
        gradient = aligned(gradient)
        back = product(gradient, self._weight.values) if wanted else None
        self._weight.take_product(gradient.mT, self._input, lr)
        if self._bias:
            self._bias.take(gradient.sum(1), lr)
        return back


class Relu(Layer):
    """Exact in any kind of loop, so it needs no care."""

    def forward(self, input: Tensor, sizes: Sequence[int]) -> Tensor:
        self._output = input.relu()
        return self._output

    def backward(self, gradient: Tensor, lr: float, wanted: bool) -> Tensor:
        return aten.threshold_backward.default(gradient, self._output, 0)


_GRADIENTS: dict[type, Callable[[Any, Tensor, Tensor, Tensor], Tensor]] = {
    nn.ELU: lambda layer, dy, x, y: aten.elu_backward(dy, layer.alpha, 1, 1, False, x),
    nn.GELU: lambda layer, dy, x, y: aten.gelu_backward(dy, x, approximate=layer.approximate),
    nn.LeakyReLU: lambda layer, dy, x, y: aten.leaky_relu_backward(
        dy, x, layer.negative_slope, False
    ),
    nn.Sigmoid: lambda layer, dy, x, y: aten.sigmoid_backward(dy, y),
    nn.SiLU: lambda layer, dy, x, y: aten.silu_backward(dy, x),
    nn.Tanh: lambda layer, dy, x, y: aten.tanh_backward(dy, y),
}


class Activation(Layer):
    """An elementwise function that may round."""

    @staticmethod
    def accepts(layer: Any) -> bool:
        return not getattr(layer, "inplace", False)

    def forward(self, input: Tensor, sizes: Sequence[int]) -> Tensor:
        self._input = self._laid_out(input)
        self._output = self.layer.forward(self._input)
        return self._output

    def backward(self, gradient: Tensor, lr: float, wanted: bool) -> Tensor:
        through = _GRADIENTS[type(self.layer)]
        return through(self.layer, self._laid_out(gradient), self._input, self._output)

    def _laid_out(self, stack: Tensor) -> Tensor:
        # The exact GELU is oneDNN's, which rounds alike anywhere but takes only contiguous input.
        by_onednn = getattr(self.layer, "approximate", "") == "none" and _HAS_ONEDNN
        return stack.contiguous() if by_onednn else apart(stack)


class Dropout(Layer):
    """`randomness.Dropout`, with each member's own draws."""

    def forward(self, input: Tensor, sizes: Sequence[int]) -> Tensor:
        draws = torch.zeros(input.shape)
        for own, member in zip(_counted(draws, sizes), self.members, strict=True):
            own.uniform_(generator=member.generator)
        self._factors = self.layer.factors(draws.to(input.device))
        return input * self._factors

    def backward(self, gradient: Tensor, lr: float, wanted: bool) -> Tensor:
        return gradient * self._factors


class BatchNorm(Layer):
    """`nn.BatchNorm1d`, over each member's own samples."""

    tensors: ClassVar[set[str]] = {
        *("weight", "bias", "running_mean", "running_var", "num_batches_tracked")
    }

    def __init__(self, layer: Any, held: dict[str, StackedTensor], members: Sequence[Any]) -> None:
        super().__init__(layer, held, members)
        names = ("weight", "bias", "running_mean", "running_var")
        self._own: list[tuple[Tensor, Tensor, Tensor, Tensor]] = list(
            zip(*(held[name].values for name in names), strict=True)
        )
        self._count = held["num_batches_tracked"].values.round_()

    @staticmethod
    def accepts(layer: Any) -> bool:
        return all(part is not None for part in (layer.bias, layer.running_mean, layer.momentum))

    def forward(self, input: Tensor, sizes: Sequence[int]) -> Tensor:
        layer, self._sizes = self.layer, sizes
        self._inputs = _counted(input.contiguous(), sizes)
        # One sample has no batch statistics, so it is normalized by the running ones.
        self._count.add_(self._count.new_tensor([size > 1 for size in sizes]))
        self._results = [
            torch.native_batch_norm(batch, *own, size > 1, layer.momentum, layer.eps)
            for batch, own, size in zip(self._inputs, self._own, sizes, strict=True)
        ]
        return _filled([output for output, _, _ in self._results], input.shape[1])

    def backward(self, gradient: Tensor, lr: float, wanted: bool) -> Tensor:
        gradients, eps = _counted(gradient.contiguous(), self._sizes), self.layer.eps
        each = zip(gradients, self._inputs, self._own, self._results, self._sizes, strict=True)
        found = [
            aten.native_batch_norm_backward.default(
                at_output, batch, own[0], *own[2:], *saved, size > 1, eps, [True] * 3
            )
            for at_output, batch, own, (_, *saved), size in each
        ]
        back, weight, bias = zip(*found, strict=True)
        self.held["weight"].take(torch.stack(weight), lr)
        self.held["bias"].take(torch.stack(bias), lr)
        return _filled(back, gradient.shape[1])


LAYERS: dict[type, type[Layer]] = {
    nn.Linear: Linear,
    nn.ReLU: Relu,
    nn.BatchNorm1d: BatchNorm,
    randomness.Dropout: Dropout,
    **dict.fromkeys(_GRADIENTS, Activation),
}
