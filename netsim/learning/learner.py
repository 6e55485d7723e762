"""One node's weights in training."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from netsim.learning.net import Net
from netsim.learning.optimizer import Optimizer
from netsim.learning.settings import OptimizerSettings


class Learner:
    """A net's weights, with the optimizer state and the random stream of the node that has them."""

    def __init__(self, net: Net, settings: OptimizerSettings, generator: torch.Generator) -> None:
        self.net, self.generator = net, generator
        self._weights = net.initial.clone()
        self.tensors = net.tensors(self._weights)
        self.parameters = self.tensors[: len(net.whole.trained_sizes)]
        for parameter in self.parameters:
            parameter.requires_grad_()
        self.optimizer = Optimizer(settings, self._weights[net.trained])
        self._counters = [
            (tensor, self._weights[entry.span].view(entry.shape))
            for tensor, entry in zip(self.tensors, net.entries, strict=True)
            if not entry.dtype.is_floating_point
        ]
        self._anchor: tuple[Tensor, float] | None = None

    @property
    def step_flops(self) -> int:
        """FLOPs of a step that do not grow with its batch."""
        return 0

    def weights(self) -> Tensor:
        """A copy of the weights as they are now."""
        for counter, place in self._counters:
            place.copy_(counter)
        return self._weights.clone()

    def load(self, weights: Tensor) -> None:
        self._weights.copy_(weights)
        for counter, place in self._counters:
            counter.copy_(place.round())

    def forget(self) -> None:
        """Start the optimizer afresh."""
        self.optimizer = Optimizer(self.optimizer.settings, self.optimizer.values)

    def stay_near(self, weights: Tensor, strength: float) -> None:
        """Add strength / 2 * |w - weights|^2 to every loss: FedProx's term (Li et al., 2020)."""
        self._anchor = (weights[self.net.trained], strength)

    def forward(self, *inputs: Tensor) -> Any:
        return self.net(self.tensors, inputs, self.generator, training=True)

    def step(
        self,
        outputs: Sequence[Tensor],
        errors: Sequence[Tensor | None] | None = None,
        inputs: Sequence[Tensor] = (),
    ) -> Sequence[Tensor]:
        """Back-propagate `errors` from `outputs`, update the weights, and give the errors at
        `inputs`. A loss needs no error."""
        if not (self.parameters or inputs):
            return ()
        wanted = [*self.parameters, *inputs]
        gradients = torch.autograd.grad(outputs, wanted, errors, materialize_grads=True)
        if self.parameters:
            gradient = torch.cat([each.reshape(-1) for each in gradients[: len(self.parameters)]])
            if self._anchor:
                gradient.add_(self.optimizer.values - self._anchor[0], alpha=self._anchor[1])
            self.optimizer.step(gradient)
        return gradients[len(self.parameters) :]
