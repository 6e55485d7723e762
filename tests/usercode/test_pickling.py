import functools
import importlib
import os
import subprocess
import sys

import pytest

from tests.usercode.projects import in_a_worker, read, save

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
    print(Code("Mine", given=Mine).digest)
"""


@pytest.mark.slow
def test_a_notebooks_class_keeps_its_hash_over_a_restart_and_loses_it_with_any_edit():
    first, again = (
        subprocess.check_output(
            [sys.executable, "-c", NOTEBOOK, when], env=os.environ | {"PYTHONHASHSEED": seed}
        ).split()
        for when, seed in (("now", "1"), ("later", "2"))
    )
    assert first == again
    assert len(set(first)) == 6


MODULES = {
    "deep.py": "W = WIDTH",
    "later/__init__.py": "",
    "later/part.py": "import later\nW = WIDTH",
    "mine.py": """
import dataclasses, enum, functools, importlib, logging, sys, threading
import deep

LOCK, LOG, ERRORS = threading.Lock(), logging.getLogger(__name__), sys.__stderr__

def plain():
    with LOCK:
        return deep.W

def late():
    from later import part
    return part.W

def by_name():
    return importlib.import_module("deep").W

@functools.cache
def cached():
    return WIDTH

class Size(enum.Enum):
    WIDE = WIDTH

@dataclasses.dataclass
class Maker:
    size: Size = Size.WIDE

    def __call__(self):
        return self.size.value
""",
}
FORMS = {
    "function": lambda mine: mine.plain,
    "partial": lambda mine: functools.partial(mine.plain),
    "lambda": lambda mine: lambda: mine.plain(),
    "late import": lambda mine: mine.late,
    "import by name": lambda mine: mine.by_name,
    "cached": lambda mine: mine.cached,
    "instance": lambda mine: mine.Maker(),
    "method": lambda mine: mine.Maker().__call__,
}


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Imports `mine` afresh, with a given width."""
    sys.path.insert(0, str(tmp_path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(width):
        save(tmp_path, MODULES, width)
        for name in ("mine", "deep", "later", "later.part"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module("mine")

    return load


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_object_is_hashed_as_it_is_in_memory(form, imported, tmp_path):
    given = form(imported(8))
    first = read(given).digest
    save(tmp_path, MODULES, 9)
    assert (given(), read(given).digest) == (8, first)
    assert read(form(imported(9))).digest != first
    assert read(form(imported(8))).digest == first


def test_a_worker_runs_the_code_in_memory_and_not_a_newer_file(imported, tmp_path, monkeypatch):
    mine = imported(8)
    codes = [read(form(mine)) for form in FORMS.values()]
    assert len({code.digest for code in codes}) == len(FORMS)
    save(tmp_path, MODULES, 9)
    monkeypatch.chdir(tmp_path)
    assert in_a_worker(codes) == [8] * len(FORMS)


def test_what_cannot_be_looked_into_is_never_taken_for_the_same():
    numbers = (n for n in range(3))
    for given in (lambda: next(numbers), lambda name: importlib.import_module(name)):
        assert read(given).digest != read(given).digest


def cell(body, width):
    """A notebook's function `make`, which finds the helper `small` as `body` says."""
    names = {"__name__": "__main__"}
    head = "import sys, sys as system, __main__ as notebook\nevaluate = eval\n"
    exec(f"{head}def small(): return {width}\ndef make(): {body}", names)
    return read(names["make"])


@pytest.mark.parametrize(
    "body",
    [
        "return globals()['small']()",
        "return [eval(name)() for name in ['small']]",
        "return evaluate('small')()",
        "return make.__globals__['small']()",
        "return sys.modules[__name__].small()",
        "return system.modules[__name__].small()",
        "import __main__; return __main__.small()",
        "from __main__ import small; return small()",
        "return notebook.small()",
    ],
)
def test_an_edit_of_a_helper_that_is_looked_up_by_name_is_not_missed(body):
    assert cell(body, 8).digest != cell(body, 32).digest


def test_a_model_s_eval_and_modules_are_no_lookups():
    body = "return small().eval().modules()"
    assert cell(body, 8).digest == cell(body, 8).digest


def test_a_worker_gets_the_helpers_that_are_looked_up_by_name():
    bodies = ["return globals().get('small', int)()", "return eval('small()')"]
    assert in_a_worker([cell(body, 8) for body in bodies]) == [8, 8]


def test_an_object_brings_its_libraries_versions():
    def uses_a_library():
        import hypothesis

        return hypothesis

    assert read(uses_a_library).versions["hypothesis"] == uses_a_library().__version__
