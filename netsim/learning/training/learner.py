"""One node's weights in training."""

import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor

from netsim.learning.models.net import Net
from netsim.learning.settings import OptimizerSettings
from netsim.learning.stateful import Stateful
from netsim.learning.training.cohort import Cohort
from netsim.learning.training.host import Host, on_cpu
from netsim.learning.training.optimizer import Optimizer
from netsim.learning.training.passes import dense_chains

Correction = Callable[[Tensor, Tensor], Tensor | None]
"""Takes a step's gradient and the trained weights, both flat and on the host's device. It returns
the gradient to step by, or changes it in place. It must not change the weights."""


class Learner(Stateful):
    """A net's weights, with the optimizer state and the random stream of the node that has them.

    It costs next to nothing until it trains. With `alternating`, each `step` is given the output of
    the latest `forward` and its gradient, which lets a dense net do without autograd.
    """

    lasting: ClassVar[tuple[str, ...]] = ("held", "optimizer", "generator")
    cohort: type[Cohort] = Cohort

    def __init__(
        self,
        net: Net,
        settings: OptimizerSettings,
        stream: Callable[[], torch.Generator],
        host: Host,
        alternating: bool = False,
    ) -> None:
        self.net, self.host, self.stream, self._alternating = net, host, stream, alternating
        self.optimizer = Optimizer(settings)
        self.corrections: tuple[Correction, ...] = ()
        self.hold(net.initial)

    @cached_property
    def generator(self) -> torch.Generator:
        return self.stream()

    @property
    def step_flops(self) -> int:
        """FLOPs of a step that do not grow with its batch."""
        return 0

    @property
    def batch_key(self) -> tuple[Any, ...]:
        """Equal for learners that can be a cohort."""
        return self.cohort, self.net, id(self.optimizer.settings), bool(self.corrections)

    def weights(self) -> Tensor:
        """A copy of the weights as they are now."""
        return self.held.to("cpu", copy=True)

    def load(self, weights: Tensor) -> None:
        """Go on from a copy of `weights`, with the optimizer's state as it is."""
        self.hold(torch.empty_like(self.net.initial).copy_(weights.detach()))

    def hold(self, weights: Tensor) -> None:
        """As `load`, with no copy. Training begins by moving the weights into a cohort's matrix."""
        self.held = weights
        self.leave_cohort()

    def leave_cohort(self) -> None:
        """Make the next step start from the learner as it is then."""
        self._alone: Cohort | None = None

    def release(self) -> Tensor:
        """As `weights`, for a caller that will not change them."""
        self.leave_cohort()
        return self.held.cpu()

    def correct_gradients(self, *corrections: Correction) -> None:
        """Pass each step's gradient through these, in place of any earlier ones, before it is
        clipped and the optimizer takes it."""
        self.corrections = corrections
        self.leave_cohort()

    def reset_optimizer(self) -> None:
        """Forget the optimizer's state, such as Adam's moments."""
        self.optimizer = Optimizer(self.optimizer.settings)

    def forward(self, *inputs: Tensor) -> Any:
        """The net's output in training mode, for a `step` to follow."""
        sizes = inputs[0].shape[:1]
        if self._alone is None:
            dense = self._alternating and bool(dense_chains(self.net))
            self._alone = self.cohort.of([weakref.proxy(self)], dense)
        if self.held.is_cpu:
            return self._alone.forward(inputs, sizes)
        return on_cpu(self._alone.forward([each.to(self.host.device) for each in inputs], sizes))

    def step(self, outputs: Sequence[Tensor], gradients: Any = None) -> Sequence[Tensor]:
        """Back-propagate `gradients` from `outputs`, update the weights, and give those at the
        latest inputs from upstream. Unless `alternating`, a loss needs no gradient."""
        assert self._alone is not None, "a step must follow a forward pass at the same weights"
        if self.held.is_cpu:
            return self._alone.step(outputs, gradients)
        if self._alone.dense:  # autograd would move them by itself
            gradients = [gradient.to(self.host.device) for gradient in gradients]
        return on_cpu(tuple(self._alone.step(outputs, gradients)))
