"""Times a model's steps as a plain PyTorch loop takes them, and its messages through a codec.

This is real time on the computer at hand, for `netsim profile`. None of netsim's own ways to train
faster is used, since a deployment would not have them.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from statistics import median, quantiles
from typing import TypeVar

import torch
from torch import Tensor, nn

from netsim.learning.codecs import Codec
from netsim.learning.models.replica import allowing_lone_values
from netsim.learning.payload import Encoded
from netsim.learning.problem import Problem
from netsim.learning.settings import TrainSettings

Name = TypeVar("Name")

_LEAST_S = 1.0
_LEAST_TURNS = 3
_REPEATS_IN_A_TURN = 5
_LONG_TURN_S = 0.2


@dataclass(frozen=True)
class Job:
    """Something to time, each time after a pause of `pause_s`."""

    run: Callable[[], object]
    work: float
    """FLOPs, or the work of coding."""
    pause_s: float = 0.0

    def time_s(self) -> float:
        if self.pause_s:
            time.sleep(self.pause_s)
        start_s = time.perf_counter()
        self.run()
        return time.perf_counter() - start_s


@dataclass(frozen=True)
class Timing:
    """What a job took."""

    work: float
    median_s: float
    spread: float
    """The distance between the quartiles, as a share of the median."""


def time_in_turns(jobs: Mapping[Name, Job]) -> dict[Name, Timing]:
    """The jobs take turns, so that a slow spell of the computer hits them alike.

    A turn begins with a run that is not counted, which warms the caches.
    """
    times_s: dict[Name, list[float]] = {name: [] for name in jobs}
    turns, start_s = 0, time.perf_counter()
    while turns < _LEAST_TURNS or time.perf_counter() < start_s + _LEAST_S:
        turns += 1
        for name, job in jobs.items():
            repeats = 1 if job.time_s() > _LONG_TURN_S else _REPEATS_IN_A_TURN
            times_s[name] += [job.time_s() for _ in range(repeats)]
    timings = {}
    for name, own_s in times_s.items():
        low_s, _, high_s = quantiles(own_s, method="inclusive")
        timings[name] = Timing(jobs[name].work, median(own_s), (high_s - low_s) / median(own_s))
    return timings


def _optimizer(module: nn.Module, train: TrainSettings) -> torch.optim.Optimizer:
    """torch's own class. Of the settings, only those that change a step's work are passed on."""
    parameters = [each for each in module.parameters() if each.requires_grad]
    if train.optimizer.startswith("adam"):
        adam = torch.optim.AdamW if train.optimizer == "adamw" else torch.optim.Adam
        return adam(parameters, train.lr, weight_decay=train.weight_decay)
    plain = torch.optim.SGD if train.optimizer == "sgd" else torch.optim.RMSprop
    momentum = train.momentum or 0
    return plain(parameters, train.lr, momentum=momentum, weight_decay=train.weight_decay)


class Jobs:
    """The jobs of `problem`'s first data node."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._net = problem, problem.whole_net()
        self._shard = problem.shard(problem.nodes[0])
        self._batch_size = min(problem.train.batch_size, len(problem.labels))

    def step(self, batch_size: int) -> Job:
        """A training step of the whole model."""
        net = self._net
        run = self._training(net.holding(net.initial), self._shard.views, batch_size)
        return Job(run, batch_size * (net.forward_flops + net.backward_flops))

    def least_step(self, pause_s: float = 0.0) -> Job:
        """That of a model of one tiny layer, with the same loss and optimizer."""
        problem, noise = self._problem, torch.randn(len(self._shard.labels), 1)
        layer = nn.Linear(1, problem.task.constant_output()[0].numel())
        return Job(self._training(layer, [noise], self._batch_size), 0, pause_s)

    def _training(
        self, module: nn.Module, views: Sequence[Tensor], batch_size: int
    ) -> Callable[[], None]:
        problem, device = self._problem, self._problem.host.device
        module.to(device).train()
        optimizer, labels = _optimizer(module, problem.train), self._shard.labels

        def run() -> None:
            batch = torch.randint(len(labels), (batch_size,))
            optimizer.zero_grad()
            with allowing_lone_values(module) if batch_size == 1 else nullcontext():
                output = module(*(view[batch].to(device) for view in views))
            problem.task.loss(output, labels[batch].to(device)).backward()
            if problem.train.clip_norm:
                nn.utils.clip_grad_norm_(module.parameters(), problem.train.clip_norm)
            optimizer.step()
            if device.type == "cuda":
                torch.cuda.synchronize()

        return run

    def coding_weights(self, codec: Codec) -> Job:
        """Encoding and decoding an update of the whole model."""
        held, coder = self._net.initial, self._problem.weight_coder(codec, self._net.whole)
        weights = held + 1e-3 * torch.randn_like(held)
        return _coding(lambda: coder.update(weights, held))

    def coding_batch(self, codec: Codec) -> Job:
        """Encoding and decoding a batch of latents."""
        problem = self._problem
        latents = torch.randn(self._batch_size, problem.model.width)
        coder = problem.batch_coder(codec.coder())
        return _coding(lambda: coder(latents))


def _coding(run: Callable[[], Encoded]) -> Job:
    """The sender's decoding is also the receiver's here, and so is counted once."""
    return Job(run, sum(coding.encoding + coding.decoding for coding in run().codings))
