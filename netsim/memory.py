"""How much memory this process may use, and the refusal of work that needs more."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from netsim.errors import InputError, Key
from netsim.units import magnitude, readable

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def limit_bytes() -> float:
    """What NETSIM_MEMORY says; or else the machine's memory, or its container's or batch job's."""
    if not (stated := os.environ.get("NETSIM_MEMORY")):
        return min([psutil.virtual_memory().total, *_group_limits_bytes()])
    try:
        return magnitude(stated, "B")
    except ValueError:
        message = f"found {stated!r}, expected a size such as 64GB"
        raise InputError(message, place="NETSIM_MEMORY") from None


def _group_limits_bytes() -> Iterator[int]:
    """Those of this process's control groups and their parents, which psutil does not read."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        # Version 2 has one nameless hierarchy, and version 1 has one for each controller.
        name = "memory.limit_in_bytes" if controller else "memory.max"
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):
                yield int((_GROUPS / controller / group / name).read_text())


def require_memory(size_bytes: float, what: str, advice: str, key: Key) -> None:
    """Refuse work that takes more than the limit. `size_bytes` must not overstate it."""
    if size_bytes > (limit := limit_bytes()):
        raise InputError(
            f"{what} would take at least {readable(size_bytes, 'B')} of memory, and there is "
            f"{readable(limit, 'B')}; {advice}, or set NETSIM_MEMORY if the work runs where "
            "there is more",
            key,
        )
