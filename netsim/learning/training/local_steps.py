"""A node's steps over its own batches, taken in a cohort where the net allows it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from netsim.learning.training.learner import Learner
from netsim.learning.training.passes import dense_chains
from netsim.learning.training.shard import Batches, Shard
from netsim.learning.training.thread_pool import Batchable

_FILLED_TO = 32  # samples, or a multiple


class LocalSteps(Batchable):
    """`learner` takes one step on each of `batches`. The result is that of `then`."""

    def __init__(
        self, learner: Learner, batches: Batches, then: Callable[[], Any] | None = None
    ) -> None:
        self.learner, self.batches, self.then = learner, batches, then
        self.batch_key = (
            learner.batch_key,
            batches.lr,
            # A cohort has one rate, so its members must then take each step together.
            (batches.steps_before, *map(len, batches.rows)) if batches.warms_up else None,
            batches.shard.task,
            id(batches.shard.train),
        )
        self.size = max(len(batches), 1)
        self.dense, self.most = bool(dense_chains(learner.net)), 1
        if self.dense:
            self.most = max(1, learner.host.cohort_bytes // learner.net.initial.nbytes)

    @classmethod
    def together(cls, jobs: Sequence[Self]) -> Sequence[Any]:
        first, learners = jobs[0], [job.learner for job in jobs]
        for learner in learners:
            learner.optimizer.lr = first.batches.lr
        host, task = first.learner.host, first.batches.shard.task
        shards = [job.batches.shard for job in jobs]
        columns = [
            [host.kept(tensor) for tensor in column]
            for column in zip(*((*shard.views, shard.labels) for shard in shards), strict=True)
        ]
        cohort = part = first.learner.cohort.of(learners, first.dense)
        at, full = slice(0, len(jobs)), first.batches.shard.train.batch_size if first.dense else 0
        steps = _steps([job.batches.rows for job in jobs], full)
        for step, (span, rows, width) in enumerate(steps):
            for learner in learners if first.batches.warms_up else ():
                learner.optimizer.lr = first.batches.lr_at(step)
            if span != at:
                part, at = cohort[span], span
            sizes = tuple(map(len, rows))
            filled = [own if len(own) == width else np.resize(own, width) for own in rows]
            index = torch.from_numpy(np.concatenate(filled)).to(host.device)
            labels = _gather(columns[-1][span], index)
            if first.batches.shard.augmenter:
                inputs = [view.to(host.device) for view in _augmented(shards[span], rows, width)]
            else:
                inputs = [_gather(column[span], index) for column in columns[:-1]]
            output = part.forward(inputs, sizes)
            part.step([output], [task.gradient(output, labels, sizes)])
        return [job.then() if job.then else None for job in jobs]


def _augmented(shards: Sequence[Shard], rows: Sequence[np.ndarray], width: int) -> list[Tensor]:
    """Each view of the members' batches in turn, each filled up to `width` after it is changed."""
    batches = [
        [view[torch.arange(width) % len(own)] for view in shard.inputs(torch.from_numpy(own))]
        for shard, own in zip(shards, rows, strict=True)
    ]
    return [torch.cat(views) for views in zip(*batches, strict=True)]


def _gather(sources: Sequence[Tensor], index: Tensor) -> Tensor:
    """Equal parts of `index`, each from its own source."""
    if all(source is sources[0] for source in sources):
        return sources[0].index_select(0, index)
    parts = zip(sources, index.chunk(len(sources)), strict=True)
    return torch.cat([source.index_select(0, part) for source, part in parts])


def _steps(
    batches: Sequence[Sequence[np.ndarray]], full: int
) -> Iterator[tuple[slice, list[np.ndarray], int]]:
    """Everyone's batches in order, as steps of neighbouring members, each step with its width.

    A batch shorter than `full` is filled up, to a width that depends on nothing but itself. Wider
    batches go first, so that the narrow ones which end the members' passes meet.
    """

    def width(batch: np.ndarray) -> int:
        return max(len(batch), min(full, len(batch) + -len(batch) % _FILLED_TO))

    waiting = [[(width(batch), batch) for batch in reversed(own)] for own in batches]
    while any(waiting):
        widths = [own[-1][0] if own else 0 for own in waiting]
        widest, start = max(widths), 0
        for each, run in groupby(widths):
            span = slice(start, start + len(list(run)))
            start = span.stop
            if each == widest:
                yield span, [own.pop()[1] for own in waiting[span]], widest
