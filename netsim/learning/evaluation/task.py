"""What is predicted: the loss that trains a model, and the scores of its predictions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Prediction:
    """For each test sample: class probabilities or means, and the true label's log-likelihood."""

    value: Tensor
    log_likelihood: Tensor

    @staticmethod
    def mixture(members: Sequence["Prediction"]) -> "Prediction":
        """The mean of the members' predicted distributions."""
        likelihoods = torch.stack([member.log_likelihood for member in members])
        return Prediction(
            torch.stack([member.value for member in members]).mean(0),
            likelihoods.logsumexp(0) - math.log(len(members)),
        )


class Task(ABC):
    """A loss to train by, and the scores of predictions of `test_labels`."""

    outputs: int
    """The width of a model's output."""

    def __init__(self, test_labels: Tensor) -> None:
        self.labels = test_labels

    @abstractmethod
    def losses(self, output: Tensor, labels: Tensor) -> Tensor:
        """Each sample's negative log-likelihood, in nats."""

    def gradient(self, output: Tensor, labels: Tensor, shares: Tensor) -> Tensor:
        """The gradient at `output` of the samples' losses, added up by their `shares`."""
        output = output.detach().requires_grad_()
        return torch.autograd.grad(self.losses(output, labels), output, shares)[0]

    def mean_gradient(self, output: Tensor, labels: Tensor, weight: float = 1.0) -> Tensor:
        """That of `weight` times the mean loss of the samples whose labels were not erased."""
        if labels.is_floating_point() and (erased := labels.isnan()).any():
            known = ~erased.reshape(len(labels), -1).any(1)
            labels = labels.nan_to_num().to(self.labels.dtype)
            return self.gradient(output, labels, weight * known / known.sum().clamp(min=1))
        return self.gradient(output, labels, _even_shares(weight, labels.shape[0]))

    @abstractmethod
    def predict(self, output: Tensor) -> Prediction:
        """What a model's `output` on the whole test set says."""

    @abstractmethod
    def constant_output(self) -> Tensor:
        """The output on the whole test set of the best model that ignores its input."""

    @abstractmethod
    def value(self, output: Tensor) -> Tensor:
        """The class probabilities, or the means, that an `output` stands for."""

    @abstractmethod
    def hits(self, value: Tensor, samples: Any = slice(None)) -> Tensor:
        """For the test `samples`, 1 where the predicted `value` is right and 0 where it is wrong;
        NaN if the task has no such notion."""

    def errors(self, value: Tensor, samples: Any = slice(None)) -> Tensor:
        """How far `value` is from the truth, in the label's unit; NaN if that means nothing."""
        return torch.full((len(value),), math.nan)

    def marks(self, values: Sequence[Tensor], samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each of the answers to `samples` is right, and its error."""
        value = torch.stack(list(values))
        return (self.hits(value, samples) == 1).numpy(), self.errors(value, samples).numpy()

    @abstractmethod
    def scores(self, prediction: Prediction) -> dict[str, float]: ...


@lru_cache(maxsize=64)
def _even_shares(total: float, samples: int) -> Tensor:
    return torch.full((samples,), float(total)) / samples


def _information(prediction: Prediction, entropy: float) -> dict[str, float]:
    """Relevance is H(Y) less the log loss: eq. (6) of Moldoveanu and Zaidi."""
    log_loss = -float(prediction.log_likelihood.double().mean())
    return {"log_loss": log_loss, "relevance_bits": (entropy - log_loss) / math.log(2)}


class Classification(Task):
    """Logits for each class, trained by cross-entropy."""

    def __init__(self, test_labels: Tensor, classes: int) -> None:
        super().__init__(test_labels)
        self.outputs = classes
        shares = test_labels.bincount().double() / len(test_labels)
        self._entropy = float(torch.special.entr(shares).sum())

    def losses(self, output: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(output, labels, reduction="none")

    def gradient(self, output: Tensor, labels: Tensor, shares: Tensor) -> Tensor:
        # What autograd would run, without its overhead, which is a fifth of a small step.
        log_shares = output.detach().log_softmax(1)
        picked = torch.zeros_like(log_shares).scatter_(1, labels[:, None], -shares[:, None])
        return torch._log_softmax_backward_data(picked, log_shares, 1, log_shares.dtype)

    def predict(self, output: Tensor) -> Prediction:
        return Prediction(self.value(output), -self.losses(output, self.labels))

    def constant_output(self) -> Tensor:
        counts = self.labels.bincount(minlength=self.outputs)
        return counts.float().log().expand(len(self.labels), -1)

    def value(self, output: Tensor) -> Tensor:
        return output.softmax(1)

    def hits(self, value: Tensor, samples: Any = slice(None)) -> Tensor:
        return (value.argmax(1) == self.labels[samples]).double()

    def scores(self, prediction: Prediction) -> dict[str, float]:
        accuracy = float(self.hits(prediction.value).mean())
        return {"accuracy": accuracy, **_information(prediction, self._entropy)}


class Regression(Task):
    """A Gaussian for each standardized target. H(Y) is that of the best constant Gaussian."""

    def __init__(self, test_labels: Tensor, scale: Tensor, learn_variance: bool) -> None:
        super().__init__(test_labels)
        self._targets, self._scale = test_labels.shape[1], scale
        self.outputs = self._targets * (2 if learn_variance else 1)
        variance = test_labels.double().var(0, correction=0) * scale**2
        self._entropy = float((2 * math.pi * math.e * variance).log().sum() / 2)

    def losses(self, output: Tensor, labels: Tensor) -> Tensor:
        squares = (output[:, : self._targets] - labels).square()
        if self.outputs > self._targets:
            log_variance = output[:, self._targets :].clamp(-14, 14)
            squares = squares * (-log_variance).exp() + log_variance
        return (squares + math.log(2 * math.pi)).sum(1) / 2

    def predict(self, output: Tensor) -> Prediction:
        losses = self.losses(output, self.labels) + self._scale.log().sum()
        return Prediction(self.value(output), -losses)

    def constant_output(self) -> Tensor:
        gaussian = torch.cat([self.labels.mean(0), self.labels.var(0, correction=0).log()])
        return gaussian[: self.outputs].expand(len(self.labels), -1)

    def value(self, output: Tensor) -> Tensor:
        return output[:, : self._targets]

    def errors(self, value: Tensor, samples: Any = slice(None)) -> Tensor:
        return ((value - self.labels[samples]).double() * self._scale).norm(dim=1)

    def hits(self, value: Tensor, samples: Any = slice(None)) -> Tensor:
        return torch.full((len(value),), math.nan)

    def scores(self, prediction: Prediction) -> dict[str, float]:
        rmse = float(self.errors(prediction.value).square().mean().sqrt())
        return {"rmse": rmse, **_information(prediction, self._entropy)}
