"""The contender's side of a measurement: `python -m benchmarks.harness.child FUNCTION JSON OUT`."""

import json
import pkgutil
import re
import resource
import sys
from pathlib import Path


def peak_gb() -> float:
    """The exact peak so far of this process, or of a finished child's if that was larger."""
    # This process's own `ru_maxrss` starts at that of its parent.
    (own_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return max(int(own_kb), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024 / 1e9


if __name__ == "__main__":
    function, arguments, out = sys.argv[1:]
    figures = pkgutil.resolve_name(function)(**json.loads(arguments))
    Path(out).write_text(json.dumps(figures | {"peak_gb": peak_gb()}))
