"""A study outlives whatever is run into its folder, and a copy of the folder works."""

import os
import shutil
import stat
from pathlib import Path

import pytest

import netsim
from netsim.results.report import write_report
from netsim.study.execution.work_unit import WorkUnit
from netsim.study.output import provenance
from netsim.study.trials import environment
from netsim.study.trials.simulation import Simulation
from tests.study.studies import LEARNING, TRAFFIC, run, write

TWO = TRAFFIC + "sweep: {network.link.capacity: [1 Mbps, 8 Mbps]}\n"
SLOWER = {"network.link.latency": "1 s"}
FIRST, SECOND = pytest.approx([8.05, 1.05]), pytest.approx([9, 2])


def arrivals(folder):
    return netsim.load(folder).messages.delivered_s.tolist()


def published(out):
    files = (path for path in out.rglob("*") if path.is_file())
    return {f: f.read_bytes() for f in files if not {".netsim", "unfinished"} & set(f.parts)}


@pytest.fixture
def study(tmp_path):
    """A scenario, and its output folder without the cache."""
    run(file := write(tmp_path, TWO), out := tmp_path / "out")
    shutil.rmtree(out / ".netsim")
    return file, out


@pytest.mark.slow
def test_a_second_scenario_keeps_the_first_with_its_report_and_says_where(study, capsys):
    file, out = study
    first = netsim.load(out)
    report = write_report(first).read_bytes()
    run(file, out, set=SLOWER, quiet=False)
    (kept,) = out.glob("earlier/*")
    assert f"(2 runs) is kept in {kept}" in capsys.readouterr().err
    assert (arrivals(kept), arrivals(out)) == (FIRST, SECOND)
    assert first.messages.delivered_s.tolist() == FIRST
    assert (kept / "report.html").read_bytes() == report
    fresh = write_report(netsim.load(out), out.parent / "fresh.html")
    assert (out / "report.html").read_bytes() == fresh.read_bytes() != report
    for changes in ({}, SLOWER, {}, SLOWER):
        run(file, out, set=changes)
    assert len(list(out.glob("earlier/*"))) == 2


@pytest.mark.parametrize("cause", ["another scenario", "an upgrade", "no cache", "force"])
@pytest.mark.parametrize("finished", [0, 1])
def test_ctrl_c_leaves_the_tables_and_the_report(study, monkeypatch, cause, finished):
    file, out = study
    (out / "report.html").write_text('<meta name="generator" content="netsim">')
    changes = SLOWER if cause == "another scenario" else {}
    if cause == "an upgrade":
        monkeypatch.setitem(environment.library_versions(), "numpy", "99")
    before, perform, done = published(out), WorkUnit.perform, []

    def interrupted(job, *arguments):
        if len(done) == finished:
            raise KeyboardInterrupt
        done.append(job)
        return perform(job, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(WorkUnit, "perform", interrupted)
        run(file, out, set=changes, force=cause == "force")
    assert published(out) == before
    assert not finished or len(arrivals(out / "unfinished")) == 1
    (out / "report.html").unlink()
    run(file, out, set=changes)
    assert arrivals(out) == (SECOND if changes else FIRST)
    differs = cause in ("another scenario", "an upgrade")
    assert [arrivals(kept) for kept in out.glob("earlier/*")] == ([FIRST] if differs else [])
    assert not (out / "unfinished").exists()


@pytest.mark.slow
def test_a_kill_at_any_step_of_the_change_leaves_a_whole_study(study, monkeypatch):
    class Killed(BaseException):
        pass

    def mortal(act):
        def step(path, *arguments, **options):
            nonlocal steps_left
            if ".netsim" not in str(arguments[0] if arguments else path):
                steps_left -= 1
            if steps_left < 0:
                raise Killed
            return act(path, *arguments, **options)

        return step

    file, first = study
    run(file, second := first.with_name("second"), set=SLOWER)
    shutil.copytree(second / ".netsim", first / ".netsim")
    seen = []
    for steps in range(0, 100, 2):
        shutil.copytree(first, out := first.with_name(str(steps)))
        steps_left = steps
        with monkeypatch.context() as patch:
            for name in ("replace", "rename", "unlink"):
                patch.setattr(Path, name, mortal(getattr(Path, name)))
            try:
                run(file, out, set=SLOWER)
                break
            except Killed:
                seen.append(arrivals(out))
        assert seen[-1] == FIRST or arrivals(next(out.glob("earlier/*"))) == FIRST
    assert seen == [FIRST] * seen.count(seen[0]) + [SECOND] * seen.count(seen[-1])


def test_a_scenario_that_fails_gives_its_own_rows_and_replaces_nothing(study, monkeypatch):
    file, out = study
    before = published(out)
    monkeypatch.setattr(Simulation, "simulate", lambda *_: 1 / 0)
    assert run(file, out, set=SLOWER).runs.status.tolist() == ["failed"] * 2
    assert published(out) == before


def test_a_wider_sweep_loses_nothing_so_keeps_nothing(study):
    file, out = study
    run(file, out, set={"sweep.network.link.capacity": ["1 Mbps", "8 Mbps", "16 Mbps"]})
    assert (len(arrivals(out)), (out / "earlier").exists()) == (3, False)


def test_a_folder_of_the_first_release_is_kept_whole(tmp_path):
    released = Path(__file__).parents[2] / "results/format-1"
    shutil.copytree(released, out := tmp_path / "out")
    (weights := out / f"weights/{netsim.load(out).runs.run[0]}.safetensors").parent.mkdir(
        exist_ok=True
    )
    weights.touch()
    weights.chmod(0o600)
    (out / "runs/all.parquet").chmod(0o644)
    run(write(tmp_path, TRAFFIC), out)
    assert {stat.S_IMODE(f.stat().st_mode) for f in out.glob("earlier/*/weights/*")} == {0o644}
    kept, original = netsim.load(next(out.glob("earlier/*"))), netsim.load(released)
    for table in ("runs", "metrics", "messages", "queries"):
        assert kept.table(table).equals(original.table(table))


def own_project(folder):
    encoder = "from torch import nn\nfrom parts.sizes import WIDTH\n"
    encoder += "def make(inputs, latent): return nn.Linear(inputs, WIDTH)"
    write(folder, encoder, "enc.py")
    write(folder / "parts", "WIDTH = 4", "sizes.py")
    write(folder, LEARNING.replace("[inl, fl]", "[fl]"), "base.yaml")
    return write(folder, f"extends: base.yaml\nmodel: {{kind: {folder}/enc.py:make}}")


def test_a_copy_works_without_the_original_and_names_no_path_of_it(tmp_path):
    file, out = own_project(tmp_path / "mine"), tmp_path / "mine/out"
    before = os.umask(0o002)
    try:
        made = run(file, out, set={"train.rounds": 1})
    finally:
        os.umask(before)
    for path in (path for path in out.rglob("*") if path.is_file()):
        assert str(tmp_path).encode() not in path.read_bytes(), path
        assert stat.S_IMODE(path.stat().st_mode) == 0o664, path
    shutil.copytree(out, copy := tmp_path / "theirs", ignore=shutil.ignore_patterns(".netsim"))
    shutil.rmtree(tmp_path / "mine")
    assert netsim.load_models(copy, "fl").keys() == {"hub"}
    assert len(netsim.load_inputs(copy, "fl").classes) == 3
    again = run(copy / "source/s.yaml", tmp_path / "again")
    assert again.runs.drop(columns="host_s").equals(made.runs.drop(columns="host_s"))


def saved(out):
    files = (path for path in (out / "source").rglob("*") if path.is_file())
    return {f.relative_to(out): f.read_bytes() for f in files if f.name != ".origin"}


@pytest.mark.parametrize(
    ("edited", "old", "new"),
    [("s.yaml", "[fl]", "[local]"), ("*/parts/sizes.py", "4", "6"), ("*/e.csv", "9,", "8,")],
)
def test_an_edit_of_the_saved_source_never_reaches_a_kept_study(tmp_path, edited, old, new):
    file, out = own_project(tmp_path), tmp_path / "out"
    write(tmp_path, "999,1,down", "e.csv")
    run(file, out, set={"events": [{"file": str(tmp_path / "e.csv")}], "train.rounds": 1})
    shutil.rmtree(out / ".netsim")
    before = saved(out)
    (copy,) = (out / "source").glob(edited)
    copy.write_text(copy.read_text().replace(old, new))
    run(out / "source/s.yaml", out)
    (kept,) = out.glob("earlier/*")
    assert saved(out) != before
    for path in saved(out):
        if path.suffix != ".zip":
            (out / path).write_text("edited again")
    assert saved(kept) == before
    assert netsim.load_models(kept, "fl").keys() == {"hub"}


def test_a_missing_input_is_named_in_one_line(tmp_path):
    run(own_project(tmp_path), out := tmp_path / "out", set={"train.rounds": 1})
    next(out.glob("source/*/blobs.npz")).unlink()
    with pytest.raises(netsim.InputError, match=r"data\.source: there is no file") as caught:
        netsim.load_models(out, "fl")
    assert "\n" not in str(caught.value)


def test_swept_paths_and_tracebacks_name_no_folder_of_this_machine(tmp_path, monkeypatch):
    files = [write(tmp_path / name, f"{name},1,down", "e.csv") for name in ("50", "60")]
    monkeypatch.setattr(Simulation, "simulate", lambda *_: 1 / 0)
    sweep = {"sweep.events": [[{"file": str(file)}] for file in files]}
    runs = run(write(tmp_path, TRAFFIC), out := tmp_path / "out", set=sweep).runs
    assert runs.events.tolist() == ["[{file: .../50/e.csv}]", "[{file: .../60/e.csv}]"]
    assert 'File "netsim/study/' in next(out.rglob("error.txt")).read_text()
    for path in (path for path in out.rglob("*") if path.is_file()):
        for folder in (tmp_path, Path(netsim.__file__).parent):
            assert str(folder).encode() not in path.read_bytes(), path


def test_a_large_input_is_pointed_at_also_from_an_earlier_study(tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "LARGEST_COPY_BYTES", 100)
    file, out = own_project(tmp_path), tmp_path / "out"
    run(file, out)
    run(write(tmp_path, TRAFFIC, "t.yaml"), out)
    assert {path.name for path in (out / "source").iterdir()} == {"t.yaml", "as-run.zip"}
    (data,) = out.glob("earlier/*/source/*/blobs.npz")
    assert (data.readlink().is_absolute(), data.resolve()) == (False, tmp_path / "blobs.npz")
    assert netsim.load_models(data.parents[2], "fl").keys() == {"hub"}
