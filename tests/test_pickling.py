import os
import subprocess
import sys

# Cells run as a kernel runs them: in a `__main__` that has no file, each under a new file name.
NOTEBOOK = """
import os, sys, netsim
from pydantic import BaseModel
from netsim.usercode import Code

CELL = '''
SCALE = 2
class Helper(BaseModel):
    offset: int = 5
def scaled(x, names={"a", "b", "c"}):
    return SCALE * x + Helper().offset if x in {"d", "e", "f"} else netsim.learning
class Mine(netsim.Scheme):
    epochs: int = 1
    def team(self, problem):
        return scaled(super().team(problem) + 7)
'''
EDITS = [("", ""), ("= 2", "= 3"), ("= 5", "= 6"), ("+ 7", "- 7"), ('"f"', '"g"'), ('"c"', '"z"')]
if sys.argv[1] == "later":
    import netsim.learning.payload
for edit in EDITS:
    exec(compile("\\n" * len(sys.argv[1]) + CELL.replace(*edit), f"cell-{os.getpid()}", "exec"))
    if sys.argv[1] == "later":
        Mine()
    print(Code("Mine", given=Mine).digest())
"""


def test_a_notebooks_class_keeps_its_hash_over_a_restart_and_loses_it_with_any_edit():
    first, again = (
        subprocess.check_output(
            [sys.executable, "-c", NOTEBOOK, when], env=os.environ | {"PYTHONHASHSEED": seed}
        ).split()
        for when, seed in (("now", "1"), ("later", "2"))
    )
    assert first == again
    assert len(set(first)) == 6
