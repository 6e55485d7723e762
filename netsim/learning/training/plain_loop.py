"""A few steps as netsim takes them, beside the same steps in a plain PyTorch loop."""

from collections.abc import Sequence
from contextlib import nullcontext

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
Batches = Sequence[list[int]]
# The last batch is short, so that nothing can rest on one size.
_BATCHES = ([0, 1, 2, 3], [4, 5, 6, 7], [2, 3, 4])
_TOLERANCE = 0.01
_ROUNDING = 1e-6


def difference_from_plain_loop(whole: Net, pieces: Sequence[tuple[Net, Part]] = ()) -> str | None:
    """How `whole` trains otherwise than in a plain loop; None if it does not.

    If it is cut into `pieces`, those run in a row, each with its part of the weights.
    """
    # Once in a while rounding alone tips a ReLU over, but not in two different trainings.
    return _difference(whole, pieces, _BATCHES) and _difference(whole, pieces, _BATCHES[::-1])


def _difference(whole: Net, pieces: Sequence[tuple[Net, Part]], batches: Batches) -> str | None:
    # Pieces draw from streams of their own, so a plain loop can match them only by fixed draws.
    with torch.enable_grad(), randomness.fixed_draws() if pieces else nullcontext():
        expected, expected_output = _plainly(whole, batches)
        try:
            found, output = _in_netsim(whole, pieces or [(whole, whole.whole)], batches)
        except InputError:
            raise
        except Exception as error:
            return f"it fails with '{error}'"
    # A gradient that is only rounding noise, as before batch norm, is held to the others' size.
    least = _TOLERANCE**2 * _length((expected - whole.initial)[whole.trained])
    for entry in whole.entries:
        start, own, plain = (vector[entry.span] for vector in (whole.initial, found, expected))
        allowed = _TOLERANCE * _length(plain - start) + _ROUNDING * _length(plain)
        if _length(own - plain) > max(allowed, least):
            return f"`{entry.own_name}` differs after {len(batches)} steps"
    if _length(output - expected_output) > _TOLERANCE * _length(expected_output):
        return f"its output in eval mode differs after {len(batches)} steps"
    return None


def _length(values: Tensor) -> float:
    """Of those that are finite."""
    return float(values.nan_to_num(0, 0, 0).norm())


def _at_output(output: Tensor) -> Tensor:
    """The gradient of a loss that suits any output."""
    slopes = torch.arange(output.numel()).sin().view(output.shape)
    return slopes / slopes.norm().clamp(min=1)


def _plainly(net: Net, batches: Batches) -> tuple[Tensor, Tensor]:
    """The weights after the steps, and the output in eval mode then."""
    module, generator = replicate(net.module).train(), torch.Generator()
    for rows in batches:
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


def _in_netsim(
    whole: Net, pieces: Sequence[tuple[Net, Part]], batches: Batches
) -> tuple[Tensor, Tensor]:
    """As `_plainly`. Between the steps, another node trains and is scored on the same replicas."""

    def node() -> list[Learner]:
        return [Learner(net, _RULE, torch.Generator, Host(), len(pieces) == 1) for net, _ in pieces]

    def step(learners: list[Learner], rows: list[int]) -> None:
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
    predict(other)
    for rows in batches:
        step(other, [7, 5, 3, 1])
        step(own, rows)
    weights = whole.initial.clone()
    for learner, (_, part) in zip(own, pieces, strict=True):
        part.put(weights, learner.weights())
    predict(other)
    return weights, predict(own)
