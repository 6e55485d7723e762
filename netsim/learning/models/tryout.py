"""Tries a model on a few samples, to learn in which form it takes them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from netsim.errors import InputError
from netsim.learning.data.tokens import Tokens
from netsim.learning.models import build
from netsim.learning.settings import ModelSettings

_CASTS = ("long", "int", "short", "to", "type", "type_as", "as_tensor", "tensor")
_PLACE_OF_INDEX = {
    "embedding": 0,
    "embedding_bag": 0,
    "one_hot": 0,
    "__getitem__": 1,
    "index_select": -1,
    "gather": -1,
}


@dataclass(frozen=True)
class Tryout:
    """What a model made of some samples."""

    works: bool
    embeds: bool
    """Whether it took their values for ids: as an index, or by making integers of them."""


def try_out(
    model: ModelSettings, samples: np.ndarray, outputs: int, tokens: Tokens | None
) -> Tryout:
    """Builds the encoder of `samples`, and runs it on them."""
    example, works = torch.from_numpy(samples), False
    with _Following(example) as following, suppress(InputError):
        build.encoder(model, example, outputs, seed=0, view=0, tokens=tokens)
        works = True
    return Tryout(works, following.embeds)


class _Following(TorchFunctionMode):
    """Follows the values of `input` until they meet a weight, or are compared or ranked."""

    def __init__(self, input: Tensor) -> None:
        super().__init__()
        self.embeds, self._followed = False, WeakIdKeyDictionary({input: True})

    def _has_input(self, values: Any) -> bool:
        return any(isinstance(at, Tensor) and at in self._followed for at in tree_leaves(values))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.__name__, kwargs or {}
        if name in _PLACE_OF_INDEX and args:
            self.embeds |= self._has_input(kwargs.get("index", args[_PLACE_OF_INDEX[name]]))
        result = func(*args, **kwargs)
        takes_only_the_shape = name.endswith(("_like", "_as")) or name.startswith("new_")
        sources = (args[:1] if name.endswith("_as") else ()) if takes_only_the_shape else args
        meets_weight = any(isinstance(at, nn.Parameter) for at in tree_leaves((args, kwargs)))
        if self._has_input(sources[:1] if name in _CASTS else sources) and not meets_weight:
            for each in tree_leaves(result):
                if isinstance(each, Tensor) and each.is_floating_point():
                    self._followed[each] = True
                elif isinstance(each, Tensor) and each.dtype != torch.bool:
                    self.embeds |= name in _CASTS
        return result
