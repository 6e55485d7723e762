"""Whatever changes a result makes it anew, and nothing else does."""

import subprocess
import sys
from importlib import metadata

import numpy as np
import pandas as pd
import pytest

from netsim.errors import InputError
from netsim.study.execution.work_unit import WorkUnit
from netsim.study.study import Study
from netsim.study.trials import environment
from tests.study.studies import LEARNING, TRAFFIC, run, write

FL = LEARNING.replace("[inl, fl]", "[fl]")
OWN_MODEL = FL.replace("kind: mlp, hidden: [8]", "kind: enc.py:make")
ENCODER = """\
from pathlib import Path
from torch import nn

def make(inputs, latent):
    from helper import WIDTH
    width = WIDTH + int((Path(__file__).parent / "more.txt").read_text())
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, latent))
"""


def project(folder, width):
    write(folder, ENCODER, "enc.py")
    write(folder, f"WIDTH = {width}", "helper.py")
    write(folder, "0", "more.txt")
    return write(folder, OWN_MODEL)


def bits(width):
    """Layers of 6, `width`, 4 and 3 units, up and down, for 2 nodes and 2 rounds."""
    return 32 * (7 * width + (width + 1) * 4 + 5 * 3) * 2 * 2 * 2


def test_an_edit_of_a_helper_reruns_but_not_in_a_study_that_has_begun(tmp_path, jobs):
    file, out = project(tmp_path, 8), tmp_path / "out"
    study = Study(file, out, {"tune": {"train.lr": [1e-9, 1e-2]}})
    project(tmp_path, 9)
    assert study.run(1, None, True).results.runs.payload_bits.item() == bits(8)
    assert run(file, out).runs.payload_bits.item() == bits(9)
    jobs.clear()
    project(tmp_path, 8)
    assert (run(file, out).runs.payload_bits.item(), jobs) == (bits(8), [])


def test_force_makes_anew_what_the_hash_cannot_see_and_all_that_came_from_it(tmp_path, jobs):
    file, out = project(tmp_path, 8), tmp_path / "out"
    faster = {"network.link.capacity": "2 Mbps"}
    run(file, out, set=faster)
    run(file, out)
    write(tmp_path, "2", "more.txt")
    jobs.clear()
    assert Study(file, out, force=True).summary()[-1].endswith("1 training, 1 replay, 0 cached")
    assert run(file, out, force=True).runs.payload_bits.item() == bits(10)
    assert run(file, out, set=faster).runs.payload_bits.item() == bits(10)
    assert jobs == ["training", "replay", "replay"]


def test_a_data_function_is_identified_by_what_it_returns(tmp_path, jobs):
    def save(noise):
        labels, noises = np.arange(200) % 2, np.random.default_rng(0).normal(size=(2, 200))
        table = {"a": labels + noise * noises[0], "b": noises[1], "label": labels}
        pd.DataFrame(table).to_csv(tmp_path / "d.csv", index=False)

    loader = f"import pandas as pd\nD = pd.read_csv({str(tmp_path / 'd.csv')!r})\n"
    loader += "def load():\n    return D[['a', 'b']], D.label\n"
    write(tmp_path, loader, "ld.py")
    file, out = write(tmp_path, FL.replace("blobs.npz", "ld.py:load")), tmp_path / "out"
    save(0.01)
    run(file, out)
    save(50)
    direct = run(file, tmp_path / "direct", set={"data.source": tmp_path / "d.csv"})
    assert run(file, out).runs.log_loss.item() == pytest.approx(direct.runs.log_loss.item())
    jobs.clear()
    write(tmp_path, loader + "# a remark", "ld.py")
    run(file, out)
    assert jobs == []


def test_a_data_functions_error_is_located(tmp_path):
    write(tmp_path, "def load():\n    return 1 / 0", "ld.py")
    with pytest.raises(InputError, match=r"s.yaml:1: data.source: .*raised ZeroDivisionError"):
        Study(write(tmp_path, FL.replace("blobs.npz", "ld.py:load")), tmp_path / "out")


def test_a_file_that_is_edited_during_a_study_leaves_nothing_under_its_old_hash(tmp_path):
    study = Study(write(tmp_path, FL), tmp_path / "out")
    data = dict(np.load(tmp_path / "blobs.npz"))
    np.savez(tmp_path / "blobs.npz", x=data["x"], y=np.sort(data["y"]))
    with pytest.raises(InputError, match=r"blobs\.npz: changed while the study was running"):
        study.run(1, None, True)
    assert not list(tmp_path.glob("out/.netsim/r*/*"))


@pytest.mark.parametrize(
    "library", ["torch", "numpy", "numba", "scipy", "networkx", "constriction", "pillow", "pandas"]
)
def test_a_librarys_version_is_in_the_hash_of_runs_and_trainings(library, tmp_path, monkeypatch):
    def hashes():
        made = Study(write(tmp_path, FL), tmp_path / "out").plan.planned[0].first_run
        return {made.id, made.recording_id}

    before = hashes()
    assert environment.library_versions()[library].startswith(metadata.version(library))
    monkeypatch.setitem(environment.library_versions(), library, "99")
    assert not before & hashes()


def test_a_worker_with_another_version_refuses_the_job(tmp_path):
    trial = Study(write(tmp_path, TRAFFIC), tmp_path / "out").plan.planned[0].first_run.trial
    with pytest.raises(InputError, match=r"a worker has numpy .*, and this process 0\.1"):
        WorkUnit("training", trial, "hash", environment={"numpy": "0.1"}).perform(
            tmp_path, print, 1
        )


def test_any_new_moved_or_edited_file_of_netsim_counts(tmp_path):
    def digest():
        return environment.code_digest.__wrapped__(tmp_path)

    digests = [digest()]
    for text in ("1", "2"):
        table = write(tmp_path / "new/room", text, "table.csv")
        digests.append(digest())
    table.rename(tmp_path / "table.csv")
    digests.append(digest())
    assert len(set(digests)) == 4
    write(tmp_path / "results", "", "figure.py")
    write(tmp_path / "__pycache__", "", "compiled.nbi")
    assert digest() == digests[-1]


def test_no_job_imports_what_is_left_out_of_the_hash():
    program = """
import sys, netsim.study.execution.work_unit, netsim.study.trials.simulation
print([name for name in sys.modules if name.startswith("netsim.results")])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
