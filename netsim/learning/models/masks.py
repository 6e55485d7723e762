"""Gives a user's module the mask that its rows of token ids carry."""

import inspect
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from netsim.errors import InputError
from netsim.learning.data.tokens import Tokens, token_types, unpad

_TOKEN_TYPES = "token_type_ids"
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

    def __init__(self, module: nn.Module, names: list[str], tokens: Tokens) -> None:
        super().__init__()
        self.module, self._names, self._pad_id = module, names, tokens.pad_id
        self._separator_id = tokens.separator_id

    def forward(self, rows: Tensor) -> Any:
        ids, real = unpad(rows, self._pad_id)
        given = {name: _ARGUMENTS[name](real) for name in self._names if name != _TOKEN_TYPES}
        if _TOKEN_TYPES in self._names:
            given[_TOKEN_TYPES] = token_types(ids, real, self._separator_id)
        try:
            return self.module(ids, **given)
        except Exception as error:
            if "mask" in given:
                error.add_note(
                    "its `mask` was (batch, tokens), and true for tokens; if that argument is for "
                    "another mask, such as a causal one, rename it"
                )
            raise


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
    if names := [each.name for each in parameters if each.name in (*_ARGUMENTS, _TOKEN_TYPES)]:
        return [Masked(module, names, tokens)]
    return [Masked(nn.Identity(), [], tokens), module] if tokens.is_complemented else [module]
