"""Times netsim as a user calls it."""

import time
from typing import Any


def timed_run(warm_up: dict[str, Any], scenario: dict[str, Any]) -> tuple[float, Any]:
    """The seconds of a whole `netsim.run`, with checks and traces, and its results.

    `warm_up` is a small scenario that pays for the imports and for loading the compiled code.
    """
    import netsim

    netsim.run(warm_up, "warm-up", workers=1, quiet=True)
    start = time.perf_counter()
    results = netsim.run(scenario, "out", workers=1, quiet=True)
    return time.perf_counter() - start, results
