"""A working copy of a module, whose own parameters and buffers take on one node's values."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from netsim.learning.models.state import Entry, is_trained, own_name, refusal, stamp, tensors_of


class Replica:
    """`module`, in which the tensors that are no `entries` have the values `fixed`.

    Those named in `constant` must stay so. The others belong to another node's part of the model.
    """

    def __init__(
        self,
        module: nn.Module,
        entries: Sequence[Entry],
        fixed: Mapping[str, Tensor],
        constant: Sequence[str],
    ) -> None:
        self.module, self._entries, self._training = module.train(), entries, True
        own = tensors_of(module)
        for name, values in fixed.items():
            own[name].data = values
        self._held = [(*self._slot(entry.name), own[entry.name]) for entry in entries]
        self._constants = [(name, *self._slot(name), stamp(own[name])) for name in constant]
        self.parameters = [own[entry.name] for entry in entries if entry.trained]
        for layer in module.modules():
            if isinstance(layer, nn.RNNBase):  # cuDNN would move its weights out of the vector
                layer.flatten_parameters = lambda: None  # type: ignore[method-assign]

    def _slot(self, name: str) -> tuple[Any, str]:
        path, _, key = name.rpartition(".")
        layer = self.module.get_submodule(path)
        return layer._parameters if key in layer._parameters else layer._buffers, key

    def set_mode(self, training: bool) -> None:
        """Through the module's own `train`."""
        if training != self._training:
            self.module.train(training)
            self._training = training

    def load(self, views: Sequence[Tensor]) -> None:
        """Take on a node's tensors. Those of float32 are not copied, and so change in place."""
        for entry, (store, key, tensor), view in zip(self._entries, self._held, views, strict=True):
            tensor.data = view if tensor.dtype is torch.float32 else entry.typed(view)
            if view.shape[-1:] == (2,) and view.storage_offset() % 2:
                tensor.data = tensor.data.clone()  # `view_as_complex` needs an even offset
            store[key] = tensor

    def store(self, views: Sequence[Tensor]) -> None:
        """Write into `views` what the module has made of its tensors, where that is elsewhere."""
        for entry, (store, key, tensor), view in zip(self._entries, self._held, views, strict=True):
            now = store[key]
            if is_trained(now) != entry.trained or (entry.trained and now is not tensor):
                raise refusal(f"replaces, freezes or thaws `{entry.own_name}` as it trains")
            if now.data_ptr() != view.data_ptr():
                entry.require_room(now)
                view.copy_(now.detach())
        for name, store, key, first in self._constants:
            if stamp(store[key]) != first:
                raise changed_late(name)


def changed_late(name: str) -> Exception:
    """The error for a tensor that only seemed to be constant."""
    return refusal(
        f"changed `{own_name(name)}`, which it left alone in its first steps, so that all nodes "
        "share it. To give each its own, write to it in every step, if only by `.mul_(1)`"
    )


@contextmanager
def allowing_lone_values(module: nn.Module) -> Iterator[None]:
    """Batch norm refuses one value a channel. Within this, it uses its running statistics then."""
    layers = [each for each in module.modules() if isinstance(each, _BatchNorm) and each.training]

    def choose(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        layer.training = inputs[0].numel() > inputs[0].shape[1]

    hooks = [layer.register_forward_pre_hook(choose) for layer in layers]
    try:
        yield
    finally:
        for layer, hook in zip(layers, hooks, strict=True):
            layer.training = True
            hook.remove()
