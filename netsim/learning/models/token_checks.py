"""Refuses the mistakes in a model of tokens that would still give plausible scores."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from netsim.learning import randomness
from netsim.learning.data.tokens import Tokens, unpad
from netsim.learning.models.net import Net
from netsim.learning.models.state import refusal

_ROUNDING = 1e-4  # of the largest logit; an FFT, or routing to experts, rounds by all tokens


def require_causal(net: Net, tokens: Tokens, remedy: str) -> None:
    """The logits at a place must not change with the tokens after it."""
    places, generator = net.examples[0].shape[1], torch.Generator()
    ids = torch.arange(tokens.vocabulary)
    ids = ids if tokens.pad_id is None else ids[ids != tokens.pad_id]
    picks = torch.randint(len(ids), (2, places), generator=generator)
    # A gate or an adapter that starts at zero would hide what lies behind it.
    weights = net.initial.clone()
    trained = weights[net.trained]
    trained[trained == 0] = 0.1 * torch.randn(int((trained == 0).sum()), generator=generator)
    module = net.holding(weights)
    coarsest = max(
        torch.finfo(at.dtype).eps for at in module.parameters() if at.is_floating_point()
    )

    def logits(picks: Tensor) -> Tensor:
        with torch.no_grad(), randomness.seeded(0):
            return module(ids[picks % len(ids)]).view(len(picks), places, -1).nan_to_num(0, 0, 0)

    usual = logits(picks)
    tolerance = max(_ROUNDING, 2 * coarsest) * usual.abs().max()
    for place in sorted({1, places // 2, places - 1} - {0}):
        other = logits(picks + (torch.arange(places) >= place))
        if (other - usual)[:, :place].abs().max() > tolerance:
            raise refusal(
                f"looks ahead: its logits up to token {place} change with the tokens after it, "
                f"which it is to predict; {remedy}"
            )


def require_attention_to_tokens(net: Net, tokens: Tokens) -> None:
    """torch's attention takes a mask that is true for padding, and `mask` is true for tokens."""
    (rows,), module = net.examples, net.holding(net.initial)
    _, real = unpad(rows, tokens.pad_id)
    with torch.no_grad(), randomness.seeded(0), _Attending() as attending:
        module(rows.clone())
    if any(torch.equal(ignored[:, -real.shape[1] :] != 0, real) for ignored in attending.masks):
        raise refusal(
            "has its attention ignore the tokens and heed the padding; call the argument of "
            "forward `padding_mask`, since a `mask` is true for tokens"
        )


class _Attending(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.masks: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is functional.multi_head_attention_forward:
            ignored = kwargs.get("key_padding_mask")
            self.masks += [] if ignored is None else [ignored]
        return func(*args, **kwargs)
