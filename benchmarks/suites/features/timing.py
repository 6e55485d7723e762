"""Wall time of a call, and of a command from its start to its end."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import netsim


def seconds(call: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start_s = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start_s


def command_s(*arguments: str) -> float:
    return seconds(subprocess.run, [sys.executable, "-m", "netsim", *arguments], check=True)


def with_total(figures: Mapping[str, float]) -> dict[str, float]:
    return {"seconds": sum(figures.values()), **figures}


def saved(scenario: Mapping[str, Any], name: str = "scenario.json") -> str:
    Path(name).write_text(json.dumps(scenario))
    return name


def run(scenario: Mapping[str, Any], out: str, **settings: Any) -> None:
    """Runs a scenario in this process. A run that broke off must not pass for a quick one."""
    runs = netsim.run(scenario, out, set=settings, workers=1, quiet=True).runs
    if (runs["status"] != "ok").any():
        raise RuntimeError(runs["error"].dropna().iloc[0])
