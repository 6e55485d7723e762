"""Each way of installing gives a netsim that runs. These tests download its dependencies."""

import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from tests.manual.pages import ROOT, blocks

pytestmark = pytest.mark.slow


def call(*words, cwd=ROOT, **variables):
    """What a command prints, with nothing of this checkout or its data in its environment."""
    hidden = ("PYTHONPATH", "NETSIM_DATA", "MAKEFLAGS")
    env = {name: value for name, value in os.environ.items() if name not in hidden} | variables
    done = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_the_quickstart_ran(folder):
    runs = pd.read_parquet(folder / "out/quickstart/runs").set_index("scheme")
    assert runs.accuracy[["inl", "fl", "sl", "ce-gatta"]].min() > 0.9


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """The folder of an sdist, and of a wheel built from it."""
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--outdir", folder)
    return folder


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The folder of commands of a new environment."""
    folder = tmp_path_factory.mktemp("environment")
    call(sys.executable, "-m", "venv", folder)
    return folder / "bin"


def test_the_sdist_and_the_wheel_hold_the_package_and_nothing_else(dist):
    listed = call("git", "ls-files", "-co", "--exclude-standard", "netsim", "scenarios")
    sources = set(listed.splitlines())
    assert {"netsim/py.typed", "netsim/scenario/schema.json"} <= sources
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        files = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert files == {f"netsim/{name.removeprefix('netsim/')}" for name in sources}
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        files = {name.partition("/")[2] for name in sdist.getnames()}
    about = {".gitignore", "CHANGELOG.md", "PKG-INFO", "README.md", "pyproject.toml"}
    assert files == sources | about


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_netsim_runs_the_quickstart_in_another_folder(source, dist, scripts, tmp_path):
    package = next(dist.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    call(scripts / "pip", "uninstall", "--yes", "netsim", cwd=tmp_path)
    call(scripts / "pip", "install", "-c", ROOT / "constraints.txt", package, cwd=tmp_path)
    for command in ("init quickstart", "run quickstart.yaml", "report out/quickstart"):
        call(scripts / "netsim", *command.split(), cwd=tmp_path)
    assert_the_quickstart_ran(tmp_path)
    found = call(scripts / "python", "-c", "import netsim; print(netsim.__file__)", cwd=tmp_path)
    assert Path(found).is_relative_to(scripts.parent)


def test_the_readmes_first_commands_work_in_a_fresh_clone(tmp_path):
    clone = tmp_path / "clone"
    call("git", "clone", ROOT, clone)
    for words in blocks("README.md")[0].commands:
        # Every test file is still imported, but only one is run a second time.
        call(*words, cwd=clone, PYTHON=sys.executable, PYTEST_ADDOPTS="-k test_loop.py")
    assert_the_quickstart_ran(clone)
    assert call("git", "status", "--porcelain", cwd=clone) == ""
