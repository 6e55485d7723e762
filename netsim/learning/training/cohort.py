"""Learners that take their steps together."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from netsim.learning.training.dense_layers import padded
from netsim.learning.training.optimizer import clip, update
from netsim.learning.training.passes import DensePass, ModulePass


class Cohort:
    """Learners of one `batch_key`, whose weights are the rows of a matrix.

    Several, or one that is `dense`, need a net that has `dense_chains`. A subclass whose
    members train more than the net overrides `descend`.
    """

    needs_gradient: ClassVar[bool] = False
    """Whether `descend` must always run. If not, plain SGD never stores a gradient."""

    def __init__(self, members: Sequence[Any], weights: Tensor, dense: bool) -> None:
        self.members, self.weights, self.dense = members, weights, dense
        first = members[0]
        self._gradient: Tensor | None = None
        if self.needs_gradient or first.corrections or not (dense and first.optimizer.is_plain):
            self._gradient = padded(len(members), first.net.trained.stop, weights.device)
            self.trained_rows = list(weights[:, first.net.trained])
            self.gradient_rows = list(self._gradient)
        kind = DensePass if dense else ModulePass
        self._pass = kind(first.net, members, weights, self._gradient)

    @classmethod
    def of(cls, members: Sequence[Any], dense: bool) -> Self:
        """Moves the weights of the learners `members` into a new matrix."""
        host = members[0].host
        weights = padded(len(members), len(members[0].net.initial), host.device)
        rows = weights.unbind()
        torch._foreach_copy_(rows, [member.held for member in members])
        for member, row in zip(members, rows, strict=True):
            member.hold(row)
        return cls(members, weights, dense)

    def __getitem__(self, span: slice) -> Self:
        return type(self)(self.members[span], self.weights[span], self.dense)

    def forward(self, inputs: Sequence[Tensor], sizes: Sequence[int]) -> Any:
        """`inputs` hold the members' batches in turn, of which the first `sizes` samples count."""
        return self._pass.forward(inputs, sizes)

    def step(self, outputs: Sequence[Tensor], gradients: Sequence[Tensor]) -> Sequence[Tensor]:
        """Step by the `gradients` at `outputs`, and give those at the inputs from upstream."""
        at_inputs = self._pass.backward(outputs, gradients, self.members[0].optimizer.lr)
        if self._gradient is not None and self._gradient.shape[1]:
            self.descend(self._gradient)
        return at_inputs

    def descend(self, gradient: Tensor, *others: Sequence[Tensor]) -> None:
        """Correct each member's row of `gradient`, clip it, and step by it.

        Each of `others` has a further gradient for every member, which is clipped with its row.
        """
        optimizers = [member.optimizer for member in self.members]
        rows = zip(self.members, self.trained_rows, self.gradient_rows, *others, strict=True)
        for member, weights, own, *further in rows:
            for correction in member.corrections:
                corrected = correction(own, weights)
                if corrected is not None:
                    own.copy_(corrected.detach())
            clip([own, *further], optimizers[0].settings.clip_norm)
        whole, reached = self.members[0].net.whole, self._pass.reached
        if self.members[0].corrections and not all(reached):
            # A correction can give a gradient to a tensor that the batch left unused.
            pieces = zip(reached, self.gradient_rows[0].split(whole.trained_sizes), strict=True)
            reached = [used or bool(piece.any()) for used, piece in pieces]
        if whole.has_halves or optimizers[0].goes_by_tensor or not all(reached):
            entries = zip(whole.entries, reached, strict=False)
            types = [entry.tensor.dtype if moves else None for entry, moves in entries]
            (weights,), (own,) = self.trained_rows, self.gradient_rows
            optimizers[0].step_by_tensor(weights, own, whole.trained_sizes, types)
        else:
            update(optimizers, self.trained_rows, self.gradient_rows)
