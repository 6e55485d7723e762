"""GATTA's head: Tian et al., "Distributed Learning over Networks with Graph-Attention-Based
Personalization", eq. (2) to (4), with the biases c and g of the authors' code.

    e_j   = ELU(b1 . h + b2 . h_j + c)
    alpha = softmax(e), over the neighbours
    w_ns  = mu * w_lu + (1 - mu) * ELU(sum_j alpha_j h_j + g)

A head is the last dense layer's weights and bias as one vector. h and the h_j are last round's
heads of the node and its neighbours; b1, b2, c, g and w_lu are trained.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import elu

from netsim.learning import randomness
from netsim.learning.models.net import Net
from netsim.learning.problem import Problem
from netsim.learning.training import dense_layers
from netsim.learning.training.cohort import Cohort
from netsim.learning.training.learner import Learner
from netsim.learning.training.optimizer import Optimizer, update
from netsim.schemes.gossip.head import body_and_head


class _Product(torch.autograd.Function):
    """Each member's row times its own fixed matrix, whoever else is in the stack."""

    @staticmethod
    def forward(context: Any, rows: Tensor, matrices: Tensor) -> Tensor:
        context.matrices = matrices
        return dense_layers.product(dense_layers.aligned(rows), matrices)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return dense_layers.product(dense_layers.aligned(gradient), context.matrices.mT), None


class _Attention:
    """Last round's heads of several members, each of whom has the same number of `places`."""

    def __init__(self, members: Sequence["AttentionLearner"]) -> None:
        first, self._mu = members[0], members[0].mu
        size, device = first.head_part.size, first.host.device
        self._own = torch.stack([member.own for member in members]).unsqueeze(1).to(device)
        self._others = dense_layers.empty(len(members), first.places, size, device).zero_()
        empty = torch.full((len(members), 1, first.places), -math.inf)
        for index, member in enumerate(members):
            self._others[index, : len(member.others)] = member.others
            empty[index, :, : max(len(member.others), 1)] = 0
        self._empty, self._sizes = empty.to(device), [size, size, 1, size]

    def fuse(self, parameters: Tensor, local: Tensor) -> tuple[Tensor, Tensor]:
        """w_ns and alpha, in a row for each member."""
        b1, b2, c, g = parameters.unsqueeze(1).split(self._sizes, 2)
        scores = (b1 * self._own).sum(2, keepdim=True) + _Product.apply(b2, self._others.mT) + c
        alpha = (elu(dense_layers.apart(scores)) + self._empty).softmax(2)
        taken = elu(dense_layers.apart(_Product.apply(alpha, self._others) + g))
        return self._mu * local + (1 - self._mu) * taken.squeeze(1), alpha.squeeze(1)


class AttentionCohort(Cohort):
    """From `forward` until the step, w_ns stands in the members' weights in place of w_lu."""

    needs_gradient = True

    def __init__(self, members: Sequence[Any], weights: Tensor, dense: bool) -> None:
        super().__init__(members, weights, dense)
        self._attention, self._head = _Attention(members), members[0].head_part
        self._parameters = [member.attention for member in members]

    def forward(self, inputs: Sequence[Tensor], sizes: Sequence[int]) -> Any:
        self._leaves = [torch.stack(self._parameters), self._head.take(self.weights)]
        self._fused, _ = self._attention.fuse(*(leaf.requires_grad_() for leaf in self._leaves))
        self._head.put(self.weights, self._fused.detach())
        return super().forward(inputs, sizes)

    def descend(self, gradient: Tensor, *others: Sequence[Tensor]) -> None:
        at_attention, local = torch.autograd.grad(
            self._fused, self._leaves, self._head.take(gradient)
        )
        self._head.put(self.weights, self._leaves[1].detach())
        self._head.put(gradient, local)
        # Copied, since a norm's rounding depends on where in memory its vector starts.
        rows = [row.clone() for row in at_attention]
        super().descend(gradient, rows, *others)
        optimizers = [member.attention_optimizer for member in self.members]
        optimizers[0].lr = self.members[0].optimizer.lr
        update(optimizers, self._parameters, rows)


class AttentionLearner(Learner):
    """A learner whose own last layer is w_lu, and which runs with w_ns in its place."""

    lasting = (*Learner.lasting, "attention", "attention_optimizer")
    cohort = AttentionCohort

    def __init__(self, problem: Problem, net: Net, node: str, mu: float) -> None:
        super().__init__(net, problem.train, problem.stream(node), problem.host)
        self.mu, self.head_part = mu, body_and_head(net)[1]
        size, shared = self.head_part.size, randomness.stream(problem.seed, "attention")
        scorer = (2 * torch.rand(2 * size, generator=shared) - 1) / (2 * size) ** 0.5
        self.attention = torch.cat([scorer, torch.zeros(1 + size)]).to(self.host.device)
        """b1, b2, c and g."""
        self.attention_optimizer = Optimizer(problem.train)
        self.attend(self.head_part.take(net.initial), [])

    @property
    def step_flops(self) -> int:
        # Forward and backward through b1 . h, each b2 . h_j, and the weighted sum.
        return 4 * self.head_part.size * (1 + 2 * len(self.others))

    @property
    def places(self) -> int:
        """Its neighbours, rounded up so that more nodes are alike."""
        count = max(len(self.others), 2)
        return min(1 << (count - 1).bit_length(), count + -count % 16)

    @property
    def batch_key(self) -> tuple[Any, ...]:
        return *super().batch_key, self.mu, self.places

    def attend(self, own: Tensor, others: Sequence[Tensor]) -> None:
        """Take these as last round's heads."""
        self.own = own
        self.others = torch.stack(list(others)) if others else own.new_zeros(0, len(own))
        self.leave_cohort()

    def head(self) -> tuple[Tensor, list[float]]:
        """w_ns and alpha as they are now."""
        local = self.head_part.take(self.held).to(self.host.device)
        head, alpha = _Attention([self]).fuse(self.attention[None], local)
        return head[0].cpu(), alpha[0].tolist()[: len(self.others)]
