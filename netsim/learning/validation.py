"""Finds what would make a user's module train otherwise than in a plain PyTorch loop, and the
mistakes that would still give plausible scores."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from netsim.learning import randomness
from netsim.learning.models import token_checks
from netsim.learning.models.copies import has_maker
from netsim.learning.models.layers import Fusion, Logits
from netsim.learning.models.net import Net
from netsim.learning.models.own_state import require_own_state
from netsim.learning.models.state import refusal
from netsim.learning.problem import Problem
from netsim.learning.settings import ModelSettings
from netsim.learning.training.plain_loop import difference_from_plain_loop
from netsim.usercode import Code

_MIXING = 0.02  # of the largest output, and more than half precision rounds by


def validate(problem: Problem, model: ModelSettings, shape: tuple[int, ...]) -> list[str]:
    """Refuse an encoder of views of `shape` that netsim cannot train faithfully, and give notes on
    what is probably not meant."""
    example = problem.example_of(shape)
    encoder = problem.encoder(model, example, view=0)
    net = Net(Fusion([encoder], nn.Sequential()), [example])
    if has_maker(encoder):
        require_own_state(encoder, example, set(net.entries_of(encoder)))
    if tokens := problem.data.tokens:
        token_checks.require_attention_to_tokens(net, tokens)
    if tokens and problem.data.task == "next-token":
        remedy = "use causal masks and padding, and no layer that runs backwards or pools over time"
        if model.kind == "transformers":
            remedy = "name a causal model, or give BERT's kind model.args: {is_decoder: true}"
        token_checks.require_causal(net, tokens, remedy)
    if difference := difference_from_plain_loop(net):
        raise refusal(
            f"does not train here as in a plain loop: {difference}. Nodes share copies of it, so "
            "keep state in register_buffer, and draw random numbers from torch"
        )
    gives_logits = model.decoder == "none" and problem.task.outputs > 1
    notes = _notes(net.holding(net.initial), example, gives_logits)
    takes = inspect.signature(model.kind.load()).parameters if isinstance(model.kind, Code) else ()
    if model.decoder != "none" and "outputs" in takes:
        notes.append(
            f"is used as an encoder with {model.latent} `outputs`, before a decoder; if it gives "
            "the prediction itself, set model.decoder: none"
        )
    return [f"{model.kind} {note}" for note in notes]


class _Dropping(TorchFunctionMode):
    seen = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.seen |= "dropout" in func.__name__ and bool((kwargs or {}).get("training"))
        return func(*args, **(kwargs or {}))


def _mixes_samples(module: nn.Module, example: Tensor) -> bool:
    outputs = []
    for neighbours in (example[:-1], example[:1].expand_as(example[:-1])):
        with randomness.seeded(0):
            outputs.append(module(torch.cat([neighbours, example[-1:]]))[-1].nan_to_num(0, 0, 0))
    return bool((outputs[0] - outputs[1]).abs().max() > _MIXING * outputs[0].abs().max())


def _notes(module: nn.Module, example: Tensor, gives_logits: bool) -> list[str]:
    notes, returned = [], []
    last = next(layer for layer in module.modules() if isinstance(layer, Logits))
    last.register_forward_pre_hook(lambda _, inputs: returned.append(inputs[0]))
    with torch.no_grad(), randomness.seeded(0):
        with _Dropping() as dropping:
            output = module(example.clone())
        mixes = _mixes_samples(module, example)
        module.train()(example.clone())
    if mixes:
        notes.append(
            "gives a sample another output among other samples, even when it is scored; a "
            "recurrent or attention layer may lack batch_first=True"
        )
    if dropping.seen:
        notes.append("drops values when it is scored too; pass training=self.training to dropout")
    if gives_logits and (output >= 0).all() and torch.allclose(output.sum(-1), torch.ones(())):
        notes.append("ends in a softmax, and netsim applies its own; return the logits")
    if isinstance(returned[-1], tuple | list) and len(returned[-1]) > 1:
        notes.append(f"returns {len(returned[-1])} values, and the loss is that of the first alone")
    return notes
