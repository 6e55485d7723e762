"""The two ways forward and back through a net: by autograd, or as a stack of dense layers."""

from collections.abc import Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from netsim.learning.models.layers import Logits
from netsim.learning.models.net import Net
from netsim.learning.models.own import is_plain_sequence, is_unaltered
from netsim.learning.models.replica import Replica
from netsim.learning.models.state import Entry
from netsim.learning.training.dense_layers import LAYERS, Layer, StackedTensor


class ModulePass:
    """Any module, for one member, whose `weights` and `gradient` are matrices of one row.

    From `forward` until `backward`, it keeps a replica of the module to itself.
    """

    def __init__(self, net: Net, members: Sequence[Any], weights: Tensor, gradient: Any) -> None:
        self._net, self._generator, self._gradient = net, members[0].generator, gradient[0]
        self._views, self._device = net.views(weights[0]), weights.device
        self._replica: Replica | None = None
        self.reached: list[bool] = []
        """Which trained tensors the latest `backward` gave a gradient."""

    def forward(self, inputs: Sequence[Tensor], sizes: Sequence[int]) -> Any:
        if self._replica:
            self._replica.store(self._views)
        self._replica = replica = self._replica or self._net.borrow(self._device)
        replica.load(self._views)
        inputs = [
            input.detach().requires_grad_() if example.requires_grad else input
            for input, example in zip(inputs, self._net.examples, strict=True)
        ]
        self._upstream = [input for input in inputs if input.requires_grad]
        output = self._net.call(replica.module, inputs, self._generator)
        if not self._net.learns:
            self._give_back(replica)
        return output

    def backward(
        self,
        outputs: Sequence[Tensor],
        at_outputs: Sequence[Tensor] | None,
        lr: float,
    ) -> Sequence[Tensor]:
        if (replica := self._replica) is None:
            return ()
        live = [at for at, output in enumerate(outputs) if output.requires_grad]
        with self._net.going_back(self._generator, self._device.type == "cuda"):
            gradients = at_outputs and [at_outputs[at] for at in live]
            torch.autograd.backward([outputs[at] for at in live], gradients)
        self.reached = [weight.grad is not None for weight in replica.parameters]
        if self.reached:
            pieces = [_take_gradient(weight).reshape(-1) for weight in replica.parameters]
            torch.cat(pieces, out=self._gradient)
        self._give_back(replica)
        return [_take_gradient(input) for input in self._upstream]

    def _give_back(self, replica: Replica) -> None:
        replica.store(self._views)
        self._net.give_back(replica, self._device)
        self._replica = None


def _take_gradient(leaf: Tensor) -> Tensor:
    gradient, leaf.grad = leaf.grad, None
    return torch.zeros_like(leaf) if gradient is None else gradient.to_dense()


Chain = list[tuple[nn.Module, dict[str, Entry]]]
"""Layers in order, each with its tensors by name."""

_chains: WeakKeyDictionary[Net, list[Chain] | None] = WeakKeyDictionary()


def dense_chains(net: Net) -> list[Chain] | None:
    """Each input's encoder and then the decoder, if `net` is nothing but dense layers."""
    if net not in _chains:
        _chains[net] = _find_chains(net)
    return _chains[net]


def _leaves(module: nn.Module) -> Iterator[nn.Module]:
    if is_plain_sequence(module):
        for child in module:  # type: ignore[attr-defined]
            yield from _leaves(child)
    elif type(module) not in (nn.Identity, Logits):
        yield module


def _find_chains(net: Net) -> list[Chain] | None:
    """Only torch's own classes qualify, untouched, in float32, and with every weight trained."""
    chains = net.module.chains() if hasattr(net.module, "chains") else None  # type: ignore[operator]
    tensors = [*net.examples, *net.module.parameters()]
    if (
        chains is None
        or net.constants
        or any(tensor.dtype != torch.float32 for tensor in tensors)
        or not all(map(is_unaltered, net.module.modules()))
    ):
        return None
    found: list[Chain] = []
    for chain, flat in zip(
        chains, [*(each.dim() == 2 for each in net.examples), True], strict=True
    ):
        found.append([])
        for layer in _leaves(chain):
            kind, named = LAYERS.get(type(layer)), net.entries_of(layer)
            if type(layer) is nn.Flatten and (layer.start_dim, layer.end_dim) == (1, -1):
                flat = True
            elif flat and kind and kind.accepts(layer) and named.keys() <= kind.tensors:
                found[-1].append((layer, named))
            else:
                return None
    used = [entry for chain in found for _, named in chain for entry in named.values()]
    return found if len(used) == len(set(used)) == len(net.entries) > 0 else None


class DensePass:
    """A net that has `dense_chains`, for any number of members: one for each row of `weights`.

    Inputs and outputs hold the members' batches one after the other. With no `gradient`, the way
    back is also a step of plain SGD. Only the latest `forward` can be taken back.
    """

    reached: Sequence[bool] = ()
    """As for a `ModulePass`; here no tensor is ever left out."""

    def __init__(self, net: Net, members: Sequence[Any], weights: Tensor, gradient: Any) -> None:
        def held(entry: Entry) -> StackedTensor:
            def of(matrix: Tensor) -> Tensor:
                return matrix[:, entry.span].view(len(members), *entry.tensor.shape)

            return StackedTensor(
                of(weights), of(gradient) if gradient is not None and entry.trained else None
            )

        *self._encoders, self._decoder = [
            [
                LAYERS[type(layer)](layer, {name: held(at) for name, at in named.items()}, members)
                for layer, named in chain
            ]
            for chain in dense_chains(net) or ()
        ]
        self._gives_tuple = net.gives_tuple
        self._upstream = [example.requires_grad for example in net.examples]

    def forward(self, inputs: Sequence[Tensor], sizes: Sequence[int]) -> Any:
        self._inputs, rows = inputs, inputs[0].shape[0]
        shape = (len(sizes), rows // len(sizes), -1)
        latents = [
            _through(encoder, input.reshape(shape), sizes)
            for encoder, input in zip(self._encoders, inputs, strict=True)
        ]
        self._shape, self._widths = shape, [latent.shape[2] for latent in latents]
        joined = torch.cat(latents, 2) if len(latents) > 1 else latents[0]
        output = _through(self._decoder, joined, sizes).reshape(rows, -1)
        return (output,) if self._gives_tuple else output

    def backward(
        self,
        outputs: Sequence[Tensor],
        at_outputs: Sequence[Tensor],
        lr: float,
    ) -> Sequence[Tensor]:
        needed = any(self._upstream) or any(self._encoders)
        gradient = _back(self._decoder, at_outputs[0].reshape(self._shape), lr, needed)
        if gradient is None:
            return ()
        pieces = gradient.split_with_sizes(self._widths, 2) if len(self._widths) > 1 else [gradient]
        at_inputs = []
        for index, wanted in enumerate(self._upstream):
            at_input = _back(self._encoders[index], pieces[index], lr, wanted)
            if wanted:
                at_inputs.append(at_input.reshape(self._inputs[index].shape))
        return at_inputs


def _through(layers: Sequence[Layer], flow: Tensor, sizes: Sequence[int]) -> Tensor:
    for layer in layers:
        flow = layer.forward(flow, sizes)
    return flow


def _back(layers: Sequence[Layer], gradient: Tensor, lr: float, wanted: bool) -> Any:
    for index in reversed(range(len(layers))):
        gradient = layers[index].backward(gradient, lr, wanted or index > 0)
    return gradient
