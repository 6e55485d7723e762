"""Random numbers for torch code, drawn from named streams.

torch's global generator is shared by all threads, so what a node draws from it would depend on
scheduling. Layers draw from the generator of the node that is running instead.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from netsim.streams import derive

_running = threading.local()
_global_generator_lock = threading.Lock()


def stream(seed: int, *name: str | int) -> torch.Generator:
    return torch.Generator().manual_seed(derive(seed, *name))


def current() -> torch.Generator:
    """The generator of the node whose module is running in this thread; else the global one."""
    return getattr(_running, "generator", None) or torch.default_generator


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Let code that draws from the global generator repeat, and leave that generator as it was."""
    with _global_generator_lock, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def call(
    module: nn.Module, inputs: Sequence[Tensor], generator: torch.Generator, uses_global: bool
) -> Any:
    """Run `module` on randomness from `generator`."""
    _running.generator = generator
    try:
        if not uses_global:
            return module(*inputs)
        with seeded(int(torch.randint(2**62, (), generator=generator))):
            return module(*inputs)
    finally:
        _running.generator = None


class Dropout(nn.Dropout):
    """torch's dropout on the running node's generator, so that nodes can train side by side."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return input
        kept = torch.rand(input.shape, generator=current()) >= self.p
        return input * (kept / (1 - self.p))
