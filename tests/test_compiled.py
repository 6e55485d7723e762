import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import netsim.compiled
from netsim.compiled import Shared, call_python, compiled, row_type


class Tally(Shared):
    def __init__(self):
        rows = np.zeros(1, row_type(value=float))
        inside = Shared(grid=np.arange(6).reshape(2, 3))
        super().__init__(rows=rows, count=0, done=False, inside=inside)

    def grow(self, size):
        if size > 4:
            raise MemoryError
        self.rows = np.resize(self.rows, size)


@compiled
def append(tally, value):
    if tally.count == len(tally.rows):
        call_python(tally, "grow", 2 * tally.count)
    tally.rows[tally.count].value = value + tally.inside.grid[1, 2]
    tally.count += 1
    tally.done = tally.count == 4


def test_compiled_code_shares_fields_and_calls_back():
    tally = Tally()
    for value in range(4):
        append(tally, value)
    assert (tally.rows["value"].tolist(), tally.count, tally.done) == ([5, 6, 7, 8], 4, True)
    with pytest.raises(MemoryError):
        append(tally, 0)


def test_a_shared_array_keeps_its_type_and_layout():
    tally = Tally()
    with pytest.raises(TypeError, match="must stay"):
        tally.rows = np.zeros(3)
    with pytest.raises(TypeError, match="contiguous"):
        tally.inside.grid = np.zeros((4, 4), int)[:, ::2]


def test_the_cache_is_reused_until_a_callee_in_another_file_changes(tmp_path):
    package = tmp_path / "netsim"
    package.mkdir()
    shutil.copy(Path(netsim.compiled.__file__), package)
    (package / "__init__.py").touch()
    header = "from netsim.compiled import compiled, inner\n"
    caller = "from netsim.callee import part\n@compiled\ndef whole(): return part()\n"
    (package / "caller.py").write_text(header + caller)
    script = "from netsim.caller import whole; print(whole(), len(whole.stats.cache_hits))"

    def run(value):
        (package / "callee.py").write_text(f"{header}@inner\ndef part(): return {value}\n")
        command, env = [sys.executable, "-B", "-c", script], os.environ | {"PYTHONPATH": "."}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
