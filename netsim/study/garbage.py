"""Python's garbage collector, in the processes that netsim owns."""

import atexit
import gc


def spare_the_collector() -> None:
    """torch, numba and pandas make a million objects that live as long as the process. By default
    the collector walks them again and again while they load, and once more at the exit."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
