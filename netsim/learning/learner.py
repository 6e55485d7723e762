"""One node's weights in training."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from netsim.learning.cohort import Cohort
from netsim.learning.host import Host, on_cpu
from netsim.learning.net import Net
from netsim.learning.optimizer import Optimizer
from netsim.learning.passes import dense_recipes
from netsim.learning.settings import OptimizerSettings


class Learner:
    """A net's weights, with the optimizer state and the random stream of the node that has them.

    It costs next to nothing until it trains. With `in_turns`, each `step` is given the output of
    the latest `forward` and its error, which lets a dense net do without autograd.
    """

    cohort: type[Cohort] = Cohort

    def __init__(
        self,
        net: Net,
        settings: OptimizerSettings,
        stream: Callable[[], torch.Generator],
        host: Host,
        in_turns: bool = False,
    ) -> None:
        self.net, self.host, self._stream, self._in_turns = net, host, stream, in_turns
        self.optimizer = Optimizer(settings)
        self.anchor: tuple[Tensor, float] | None = None
        self.hold(net.initial)

    @cached_property
    def generator(self) -> torch.Generator:
        return self._stream()

    @property
    def step_flops(self) -> int:
        """FLOPs of a step that do not grow with its batch."""
        return 0

    @property
    def likeness(self) -> tuple[Any, ...]:
        """Equal for learners that can be a cohort."""
        return self.cohort, self.net, id(self.optimizer.settings), self.anchor and self.anchor[1]

    def weights(self) -> Tensor:
        """A copy of the weights as they are now."""
        return self.held.to("cpu", copy=True)

    def load(self, weights: Tensor) -> None:
        self.hold(weights.detach().to(torch.float32, copy=True))

    def hold(self, weights: Tensor) -> None:
        """As `load`, for weights that nobody will change. Training begins by copying them."""
        self.held = weights
        self._alone: Cohort | None = None

    def release(self) -> Tensor:
        """As `weights`, for a caller that will not change them."""
        self.hold(self.held)
        return self.held.cpu()

    def forget(self) -> None:
        """Start the optimizer afresh."""
        self.optimizer = Optimizer(self.optimizer.settings)

    def stay_near(self, weights: Tensor, strength: float) -> None:
        """Add strength / 2 * |w - weights|^2 to every loss: FedProx's term (Li et al., 2020)."""
        self.anchor = (weights[self.net.trained].to(self.host.device), strength)
        self.hold(self.held)

    def forward(self, *inputs: Tensor) -> Any:
        sizes = inputs[0].shape[:1]
        if self._alone is None:
            self._alone = self.cohort.of([self], self._in_turns and bool(dense_recipes(self.net)))
        if self.held.is_cpu:
            return self._alone.forward(inputs, sizes)
        return on_cpu(self._alone.forward([each.to(self.host.device) for each in inputs], sizes))

    def step(self, outputs: Sequence[Tensor], errors: Any = None) -> Sequence[Tensor]:
        """Back-propagate `errors` from `outputs`, update the weights, and give the errors at those
        inputs of the latest `forward` that came from upstream. A loss needs no error."""
        assert self._alone is not None, "a step must follow a forward pass at the same weights"
        if self.held.is_cpu:
            return self._alone.step(outputs, errors)
        if self._alone.dense:  # autograd would move them by itself
            errors = [error.to(self.host.device) for error in errors]
        return on_cpu(tuple(self._alone.step(outputs, errors)))
