"""torch's optimizers on one flat vector."""

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop
from torch.optim.sgd import sgd

from netsim.learning.settings import OptimizerSettings


class Optimizer:
    """Updates `values` in place. It calls torch's functional forms, which cost less per step than
    an optimizer object and nothing to set up."""

    def __init__(self, settings: OptimizerSettings, values: Tensor) -> None:
        self.settings, self.values, self.lr = settings, values, settings.lr
        self._steps = torch.zeros(())
        is_adam = settings.optimizer.startswith("adam")
        self._mean = [torch.zeros_like(values)] if is_adam or settings.momentum else []
        self._square = [torch.zeros_like(values)] if settings.optimizer != "sgd" else []

    def step(self, gradient: Tensor) -> None:
        rule, values, gradients = self.settings, [self.values], [gradient]
        momentum, smoothing = rule.momentum, rule.smoothing
        if rule.optimizer == "sgd":
            sgd(
                values,
                gradients,
                [*self._mean] or [None],
                foreach=False,
                lr=self.lr,
                momentum=momentum or 0.0,
                dampening=0.0,
                nesterov=False,
                weight_decay=rule.weight_decay,
                maximize=False,
            )
        elif rule.optimizer == "rmsprop":
            rmsprop(
                values,
                gradients,
                self._square,
                [],
                self._mean,
                [self._steps],
                foreach=False,
                lr=self.lr,
                alpha=0.99 if smoothing is None else smoothing,
                eps=rule.epsilon,
                momentum=momentum or 0.0,
                centered=False,
                weight_decay=rule.weight_decay,
            )
        else:
            adam(
                values,
                gradients,
                self._mean,
                self._square,
                [],
                [self._steps],
                fused=True,
                lr=self.lr,
                beta1=0.9 if momentum is None else momentum,
                beta2=0.999 if smoothing is None else smoothing,
                eps=rule.epsilon,
                amsgrad=False,
                weight_decay=rule.weight_decay,
                decoupled_weight_decay=rule.optimizer == "adamw",
                maximize=False,
            )
