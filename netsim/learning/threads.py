"""Threads for work that several nodes have at the same instant."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

from netsim.learning.judge import Spread
from netsim.streams import derive


@contextmanager
def workers(threads: int, seed: int) -> Iterator[Spread]:
    """A `map` over `threads` threads.

    Each torch operation runs on one thread: splitting a sum among several changes its rounding,
    and results must not depend on how many cores there are. `seed` is for the global generator,
    in case a user's agent draws from it.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        with torch.enable_grad(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive(seed, "global"))
            yield pool.map if threads > 1 else map
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(before)
