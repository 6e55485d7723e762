"""Times netsim as a user calls it, and runs the programs for ns-3."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

_NS3_LIBRARIES = (
    *("applications", "internet", "traffic-control", "point-to-point"),
    *("wifi", "propagation", "mobility", "network", "core"),
)


def timed_run(
    warm_up: dict[str, Any],
    scenario: dict[str, Any],
    clock: Callable[[], float] = time.perf_counter,
) -> tuple[float, Any]:
    """The seconds of a whole `netsim.run`, with checks and traces, and its results.

    `warm_up` is a small scenario that pays for the imports and for loading the compiled code.
    """
    import netsim

    netsim.run(warm_up, "warm-up", workers=1, quiet=True)
    start = clock()
    results = netsim.run(scenario, "out", workers=1, quiet=True)
    return clock() - start, results


def ns3_output(name: str, flags: dict[str, Any]) -> tuple[float, int, float]:
    """Build `name`.cc if need be. It prints its seconds, what it delivered, and by what time."""
    source = Path(__file__).with_name(f"{name}.cc")
    program = source.parents[2] / ".peers" / f"ns3-{name}"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        program.parent.mkdir(exist_ok=True)
        libraries = [f"-lns3-{library}" for library in _NS3_LIBRARIES]
        subprocess.run(["g++", "-std=c++17", "-O3", source, "-o", program, *libraries], check=True)
    values = {flag: int(value) if type(value) is bool else value for flag, value in flags.items()}
    command = [str(program), *(f"--{flag}={value}" for flag, value in values.items())]
    seconds, delivered, end_s = subprocess.check_output(command, text=True).split()
    return float(seconds), int(delivered), float(end_s)


def run_ns3(
    name: str, scheduler: str, options: dict[str, int], packets: int
) -> tuple[float, int, float]:
    """The output of one of the wired stars."""
    flags = {**options, "packets": packets, "SchedulerType": f"ns3::{scheduler}Scheduler"}
    return ns3_output(name, flags)
