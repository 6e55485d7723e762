"""Gives a user's module the mask that its rows of token ids carry."""

import inspect
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from netsim.errors import InputError
from netsim.learning.data.tokens import Tokens, unpad

_PADDING = ("padding_mask", "pad_mask", "key_padding_mask", "src_key_padding_mask")
_ARGUMENTS: dict[str, Callable[[Tensor], Tensor]] = {
    "mask": lambda real: real,
    "attention_mask": lambda real: real.long(),
    "lengths": lambda real: real.sum(1),
    **dict.fromkeys(_PADDING, lambda real: ~real),
}
"""From where the tokens are to what an argument of each name usually means."""


class Masked(nn.Module):
    """Calls `module` with the ids of its input, and with the masks that have the `names`."""

    def __init__(self, module: nn.Module, names: list[str], pad_id: int | None) -> None:
        super().__init__()
        self.module, self._names, self._pad_id = module, names, pad_id

    def forward(self, rows: Tensor) -> Any:
        ids, real = unpad(rows, self._pad_id)
        return self.module(ids, **{name: _ARGUMENTS[name](real) for name in self._names})


def with_masks(module: nn.Module, tokens: Tokens | None) -> list[nn.Module]:
    """Layers that run `module` on rows of `tokens`, or on any other input; `module` is the last,
    unless it takes a mask."""
    # A TorchScript method has no signature.
    forward = module.forward if inspect.ismethod(module.forward) else lambda input: None
    parameters = list(inspect.signature(forward).parameters.values())[1:]
    masks = [each for each in parameters if each.name in _ARGUMENTS]
    if tokens is None:
        for mask in (mask for mask in masks if mask.default is mask.empty):
            raise InputError(
                f"its forward takes `{mask.name}`, and the data has no mask; set data.pad_id to "
                "the id that pads a row, or save an array `mask` beside `x`"
            )
        return [module]
    if masks:
        return [Masked(module, [mask.name for mask in masks], tokens.pad_id)]
    return (
        [Masked(nn.Identity(), [], tokens.pad_id), module] if tokens.is_complemented else [module]
    )
