"""GATTA's head: Tian et al., "Distributed Learning over Networks with Graph-Attention-Based
Personalization", eq. (2) to (4), with the biases c and g of the authors' code.

    e_j   = ELU(b1 . h + b2 . h_j + c)
    alpha = softmax(e), over the neighbours
    w_ns  = mu * w_lu + (1 - mu) * ELU(sum_j alpha_j h_j + g)

A head is the last dense layer's weights and bias as one vector. h and the h_j are last round's
heads of the node and its neighbours; b1, b2, c, g and w_lu are trained.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import elu

from netsim.errors import InputError
from netsim.learning import randomness
from netsim.learning.learner import Learner
from netsim.learning.net import Net, Part
from netsim.learning.optimizer import Optimizer
from netsim.learning.problem import Problem


def body_and_head(net: Net) -> tuple[Part, Part]:
    """All but the last dense layer, and that layer."""
    head = net.part(lambda entry: entry.owner is net.last_linear)
    if not head.entries or not all(entry.trained for entry in head.entries):
        raise InputError(
            "this scheme personalizes the last torch.nn.Linear, and the model trains none",
            ("model", "kind"),
        )
    return net.part(lambda entry: entry.owner is not net.last_linear), head


class AttentionLearner(Learner):
    """A learner whose own last layer is w_lu, and which runs with w_ns in its place."""

    def __init__(self, problem: Problem, net: Net, node: str, mu: float) -> None:
        super().__init__(net, problem.train, randomness.stream(problem.seed, "learner", node))
        self._mu, self._head = mu, body_and_head(net)[1]
        self._slots = [
            index for index, entry in enumerate(net.entries) if entry in self._head.entries
        ]
        size, shared = self._head.size, randomness.stream(problem.seed, "attention")
        scorer = (2 * torch.rand(2 * size, generator=shared) - 1) / (2 * size) ** 0.5
        self.attention = torch.cat([scorer, torch.zeros(1 + size)])
        """b1, b2, c and g."""
        self._attention_optimizer = Optimizer(problem.train, self.attention.data)
        self.attention.requires_grad_()
        self.attend(self._head.take(net.initial), [])

    @property
    def step_flops(self) -> int:
        # Forward and backward through b1 . h, each b2 . h_j, and the weighted sum.
        return 4 * self._head.size * (1 + 2 * len(self._others))

    def attend(self, own: Tensor, others: Sequence[Tensor]) -> None:
        """Take these as last round's heads."""
        self._own = own
        self._others = torch.stack(list(others)) if others else own.new_zeros(0, len(own))

    def _fuse(self) -> tuple[Tensor, Tensor]:
        size = self._head.size
        b1, b2, c, g = self.attention.split([size, size, 1, size])
        alpha = elu(b1 @ self._own + self._others @ b2 + c).softmax(0)
        local = torch.cat([self.tensors[slot].flatten() for slot in self._slots])
        return self._mu * local + (1 - self._mu) * elu(alpha @ self._others + g), alpha

    def head(self) -> tuple[Tensor, list[float]]:
        """w_ns and alpha as they are now."""
        with torch.no_grad():
            head, alpha = self._fuse()
        return head, alpha.tolist()

    def forward(self, *inputs: Tensor) -> Any:
        tensors = list(self.tensors)
        for slot, piece in zip(self._slots, self._fuse()[0].split(self._head.sizes), strict=True):
            tensors[slot] = piece.view_as(tensors[slot])
        return self.net(tensors, inputs, self.generator, training=True)

    def step(
        self,
        outputs: Sequence[Tensor],
        errors: Sequence[Tensor | None] | None = None,
        inputs: Sequence[Tensor] = (),
    ) -> Sequence[Tensor]:
        gradient, *at_inputs = super().step(outputs, errors, [self.attention, *inputs])
        self._attention_optimizer.lr = self.optimizer.lr
        self._attention_optimizer.step(gradient)
        return at_inputs
