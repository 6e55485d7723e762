"""The contender's side of a measurement: `python -m benchmarks.harness.child FUNCTION JSON OUT`."""

import json
import pkgutil
import sys
from pathlib import Path

if __name__ == "__main__":
    function, arguments, out = sys.argv[1:]
    figures = pkgutil.resolve_name(function)(**json.loads(arguments))
    Path(out).write_text(json.dumps(figures))
