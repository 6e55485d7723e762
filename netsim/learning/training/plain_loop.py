"""A few steps as netsim takes them, beside the same steps in a plain PyTorch loop."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from netsim.errors import InputError
from netsim.learning import randomness
from netsim.learning.models.copies import replicate
from netsim.learning.models.net import Net
from netsim.learning.models.state import Part
from netsim.learning.settings import OptimizerSettings
from netsim.learning.training.host import Host
from netsim.learning.training.learner import Learner

_RULE = OptimizerSettings(optimizer="sgd", lr=0.01, weight_decay=0.1)
# The last batch is short, so that nothing can rest on one size.
_BATCHES = (slice(0, 4), slice(4, 8), slice(2, 5))
_TOLERANCE = 0.01  # of the largest change or output


def difference_from_plain_loop(whole: Net, pieces: Sequence[tuple[Net, Part]] = ()) -> str | None:
    """How `whole` trains otherwise than in a plain loop; None if it does not.

    If it is cut into `pieces`, those run in a row, each with its part of the weights.
    """
    # Pieces draw from streams of their own, so a plain loop can match them only by fixed draws.
    with torch.enable_grad(), randomness.fixed_draws() if pieces else nullcontext():
        expected = _plainly(whole)
        try:
            found = _in_netsim(whole, pieces or [(whole, whole.whole)])
        except InputError:
            raise
        except Exception as error:
            return f"it fails with '{error}'"
    moved = [weights - whole.initial for weights in (found[0], expected[0])]
    for entry in whole.entries:
        # A gradient that is only rounding noise, as before batch norm, is held to the others' size.
        scale = moved[1][whole.trained if entry.trained else entry.span]
        if not _close(moved[0][entry.span], moved[1][entry.span], scale):
            return f"`{entry.own_name}` differs after {len(_BATCHES)} steps"
    if not _close(found[1], expected[1], expected[1]):
        return f"its output in eval mode differs after {len(_BATCHES)} steps"
    return None


def _close(found: Tensor, expected: Tensor, scale: Tensor) -> bool:
    largest = float(scale.nan_to_num(0, 0, 0).abs().max()) if scale.numel() else 0
    return torch.allclose(found, expected, 0, _TOLERANCE * largest + 1e-7, equal_nan=True)


def _at_output(output: Tensor) -> Tensor:
    """The gradient of a loss that suits any output."""
    slopes = torch.arange(output.numel()).sin().view(output.shape)
    return slopes / slopes.norm().clamp(min=1)


def _plainly(net: Net) -> tuple[Tensor, Tensor]:
    """The weights after the steps, and the output in eval mode then."""
    module, generator = replicate(net.module).train(), torch.Generator()
    for rows in _BATCHES:
        output = net.call(module, [example[rows] for example in net.examples], generator)
        if output.requires_grad:
            with net.going_back(generator, on_gpu=False):
                output.backward(_at_output(output))
        with torch.no_grad():
            for weight in module.parameters():
                if weight.grad is not None:
                    gradient = weight.grad.to_dense().add(weight, alpha=_RULE.weight_decay)
                    weight.add_(gradient, alpha=-_RULE.lr)
        module.zero_grad()
    weights = net.weights_of(module)
    with torch.no_grad():
        return weights, net.call(module.eval(), net.examples, torch.Generator())


def _in_netsim(whole: Net, pieces: Sequence[tuple[Net, Part]]) -> tuple[Tensor, Tensor]:
    """As `_plainly`. Between the steps, another node trains and is scored on the same replicas."""

    def node() -> list[Learner]:
        return [Learner(net, _RULE, torch.Generator, Host(), len(pieces) == 1) for net, _ in pieces]

    def step(learners: list[Learner], rows: Any) -> None:
        outputs, flow = [], [example[rows] for example in whole.examples]
        for learner in learners:
            outputs.append(learner.forward(*flow))
            flow = [outputs[-1].detach()]
        gradients: Sequence[Tensor] = [_at_output(flow[0])]
        for learner, output in zip(learners[::-1], outputs[::-1], strict=True):
            if learner.net.learns:
                gradients = learner.step([output], gradients)

    def predict(learners: list[Learner]) -> Tensor:
        flow = whole.examples
        for learner in learners:
            flow = [learner.net.predict(learner.weights(), flow, torch.Generator())]
        return flow[0]

    own, other = node(), node()
    for rows in _BATCHES:
        step(other, [7, 5, 3, 1])
        predict(other)
        step(own, rows)
    weights = whole.initial.clone()
    for learner, (_, part) in zip(own, pieces, strict=True):
        part.put(weights, learner.weights())
    predict(other)
    return weights, predict(own)
