"""Makes a problem's task, with its class weights and the user's own loss and score."""

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from netsim.errors import InputError, Key, SimulationError, suggest
from netsim.learning import randomness
from netsim.learning.data import Data
from netsim.learning.evaluation.classification import Classification, MultiLabel
from netsim.learning.evaluation.next_token import NextToken
from netsim.learning.evaluation.regression import Regression
from netsim.learning.evaluation.task import Task
from netsim.learning.settings import Target, TrainSettings
from netsim.usercode import Code

_LOSS, _WEIGHTS, _METRIC = ("train", "loss"), ("train", "class_weights"), ("target", "metric")
_NAMES_OF_LABELS = ("y_true", "labels", "label", "targets", "target", "truth")


def make_task(data: Data, train: TrainSettings, target: Target | None) -> Task:
    """The task of `data`. The user's functions are tried once, to fail before the training."""
    labels = torch.from_numpy(data.test.labels[:])
    task: Task
    if data.task == "classification":
        task = Classification(labels, data.outputs)
    elif data.task == "multi-label":
        task = MultiLabel(labels)
    elif data.task == "next-token":
        task = NextToken(labels, data.outputs)
    else:
        scale = torch.tensor(data.label_scale, dtype=torch.float32)
        learn_variance = train.regression_loss == "likelihood" and not train.loss
        task = Regression(labels, scale, learn_variance, torch.tensor(data.inputs.label_mean))
    if train.class_weights:
        task.class_weights = torch.tensor(_class_weights(data, train), dtype=torch.float32)
    if train.loss:
        task.own_loss = _own_loss(train.loss, task)
        _try_loss(train.loss, task)
    if target and isinstance(target.metric, Code):
        task.own_scores[target.column] = _own_score(target.metric, task, target.sign)
    return task


def _class_weights(data: Data, train: TrainSettings) -> np.ndarray:
    """`balanced` is scikit-learn's n / (classes * n_c); for several labels, (n - n_c) / n_c."""
    if data.task not in ("classification", "multi-label"):
        raise InputError(f"has no effect, since the task is {data.task}; remove it", _WEIGHTS)
    labels = data.train.labels[:]
    if isinstance(train.class_weights, dict):
        places = {str(name).casefold(): at for at, name in enumerate(data.inputs.classes)}
        places |= {str(name): at for at, name in enumerate(data.inputs.classes)}
        weights = np.ones(data.outputs)
        for name, weight in train.class_weights.items():
            place = places.get(name, places.get(name.casefold()))
            if place is None:
                hint = suggest(name, map(str, data.inputs.classes))
                raise InputError(f"there is no class {name!r}; {hint}", (*_WEIGHTS, name))
            weights[place] = weight
        return weights
    if data.task == "multi-label":
        counts = np.count_nonzero(labels, axis=0)
        return (len(labels) - counts).clip(min=1) / counts.clip(min=1)
    counts = np.bincount(labels, minlength=data.outputs)
    return len(labels) / (np.count_nonzero(counts) * counts.clip(min=1))


@contextmanager
def _blaming(code: Code, key: Key, hint: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(error.message, key) from None
    except Exception as error:
        cause = error.__cause__ if isinstance(error, SimulationError) else error
        raise InputError(f"{code} raised {type(cause).__name__}: {cause}{hint}", key) from error


def _called(code: Code, function: Callable[..., Any], output: Tensor, labels: Tensor) -> Any:
    try:
        return function(output, labels)
    except Exception as error:
        raise SimulationError(f"{code} raised {type(error).__name__}: {error}") from error


def _parameters(function: Any) -> list[str]:
    is_module = isinstance(function, nn.Module)
    return list(inspect.signature(function.forward if is_module else function).parameters)


def _labels_second(function: Callable[..., Any]) -> Callable[..., Any]:
    """torch's losses take the labels second, and scikit-learn's scores first."""
    first, second, *_ = *_parameters(function), ""
    if not (first in _NAMES_OF_LABELS or "pred" in second or second.endswith("hat")):
        return function
    return lambda output, labels, **more: function(labels, output, **more)


def _own_loss(code: Code, task: Task) -> Callable[[Tensor, Tensor], Tensor]:
    """Class weights go to a loss that has a `weight`. Any other is applied class by class."""
    with _blaming(code, _LOSS):
        loss, weights = code.load(), task.class_weights
        names = ("pos_weight", "weight") if isinstance(task, MultiLabel) else ("weight",)
        taken = [name for name in names if weights is not None and name in _parameters(loss)]
        given: dict[str, Any] = dict.fromkeys(taken[:1], weights)
        if isinstance(loss, type):
            loss, given = loss(**given), {}
        if isinstance(loss, nn.Module) and any(at.requires_grad for at in loss.parameters()):
            raise InputError(f"{code} has weights, which nobody would train; put them in the model")
        call = _labels_second(loss)

    def mean_loss(output: Tensor, labels: Tensor) -> Tensor:
        if isinstance(loss, nn.Module):
            loss.to(output.device)
        more = {name: value.to(output.device) for name, value in given.items()}
        return _called(code, partial(call, **more), output, labels.clone()).mean()

    if weights is None or taken:
        return mean_loss
    if isinstance(task, MultiLabel):
        raise InputError(f"cannot be applied, since {code} has no `pos_weight` argument", _WEIGHTS)

    def weighted_loss(output: Tensor, labels: Tensor) -> Tensor:
        classes, counts = labels.unique(return_counts=True)
        shares = counts * weights.to(labels.device)[classes]
        losses = [mean_loss(output[labels == at], labels[labels == at]) for at in classes]
        return torch.stack(losses) @ (shares / shares.sum())

    return weighted_loss


def _try_loss(code: Code, task: Task) -> None:
    labels, shape = task.labels[:8], task.constant_output().shape[1:]
    with _blaming(code, _LOSS), randomness.seeded(0), torch.enable_grad():
        output = torch.randn(len(labels), *shape, requires_grad=True)
        before = torch.get_rng_state()
        try:
            loss = task.loss(output.clone(), labels)
        except AttributeError:
            loss = torch.zeros(())
        if not loss.requires_grad:
            raise InputError(f"{code} should return a tensor that is computed from the output")
        loss.backward()
        if not torch.equal(before, torch.get_rng_state()):
            raise InputError(f"{code} draws random numbers, so no run could be repeated")
        if not loss.isfinite():
            raise InputError(f"{code} gives {loss.item()}; it gets logits, not probabilities")
        others = labels.roll(1, 0)
        if not labels.equal(others) and task.loss(output.clone(), others).isclose(loss, 1e-6, 0):
            raise InputError(
                f"{code} is the same whichever label goes with which sample; it gets an output of "
                f"{tuple(task.shaped(output).shape)} and labels of {tuple(labels.shape)}"
            )


def _own_score(code: Code, task: Task, sign: int) -> Callable[[Tensor, Tensor], float]:
    """Its direction is checked, since the wrong one would put an untrained model on target."""
    right, labels = task.in_own_unit(task.perfect_value()), task.in_own_unit(task.labels)
    hint = f"; it gets predictions of {tuple(right.shape)} and labels of {tuple(labels.shape)}"
    if isinstance(task, Classification):
        hint += ", so take argmax(1) for the predicted classes"
    with _blaming(code, _METRIC, hint):
        function = _labels_second(code.load())

        def score(value: Tensor, labels: Tensor) -> float:
            return float(_called(code, function, value.clone(), labels.clone()))

        shuffled = right[torch.randperm(len(right), generator=torch.Generator())]
        of_right, of_shuffled = score(right, labels), score(shuffled, labels)
    if sign * of_right < sign * of_shuffled and not math.isclose(of_right, of_shuffled):
        raise InputError(
            f"{code} gives {of_right:g} for right answers and {of_shuffled:g} for shuffled ones; "
            f"set this to {str(sign > 0).lower()}",
            ("target", "lower_is_better"),
        )
    return score
