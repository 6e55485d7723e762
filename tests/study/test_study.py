import base64
import gzip
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from netsim.errors import InputError
from netsim.results.report import write_report
from netsim.study.study import Study
from netsim.study.trials.simulation import Simulation
from netsim.trace.tables import TABLES
from tests.study.studies import LEARNING, TRAFFIC, assert_same_tables, read, run, snapshot, write

CAPACITY = "network.link.capacity"


def sweep(values, key=CAPACITY):
    return f"sweep:\n  {key}: {values}\n"


def test_each_row_has_the_values_that_it_was_run_with(tmp_path):
    text = sweep("[1 Mbps, 1 MB/s]") + "  network.link.latency: {near: 1 ms, far: 2 s}"
    run(write(tmp_path, TRAFFIC + text), out := tmp_path / "out")
    rows = read(out, "runs").merge(read(out, "messages"), on="run")
    assert list(rows[CAPACITY]) == [1e6, 1e6, 8e6, 8e6]
    latency_s = rows["network.link.latency"].map({"near": 1e-3, "far": 2})
    np.testing.assert_allclose(rows["delivered_s"], 8e6 / rows[CAPACITY] + latency_s)
    about = json.loads((out / "netsim.json").read_text())
    assert about["swept"] == {CAPACITY: "bit/s", "network.link.latency": None}
    assert about["order"]["network.link.latency"] == ["near", "far"]
    assert about["versions"]["numpy"] == np.__version__
    assert all("run" in read(out, table) for table in TABLES)


def test_a_capacity_sweep_trains_once_and_more_capacities_not_at_all(tmp_path, jobs):
    out = tmp_path / "out"
    run(write(tmp_path, LEARNING + sweep("[1 Mbps, 2 Mbps]")), out)
    assert sorted(jobs) == ["replay"] * 4 + ["training"] * 2
    jobs.clear()
    wider = write(tmp_path, LEARNING + sweep("[500 kbps, 1000 kbps, 2 Mbps]"))
    assert Study(wider, out).summary()[-1] == "s, 6 runs: 0 trainings, 2 replays, 4 cached"
    run(wider, out)
    assert jobs == ["replay"] * 2
    run(wider, fresh := tmp_path / "fresh")
    assert_same_tables(out, fresh)
    assert len({file.stat().st_ino for file in out.glob("weights/*")}) == 2


def test_a_point_of_a_sweep_equals_that_point_alone_and_its_saved_settings(tmp_path):
    run(write(tmp_path, LEARNING + sweep("[3 Mbps, 1 Mbps]")), out := tmp_path / "out")
    run(write(tmp_path, LEARNING), alone := tmp_path / "alone")
    names = list(read(alone, "runs")["run"])
    for table in ("metrics", "messages", "compute"):
        part = read(out, table).query("run in @names").reset_index(drop=True)
        pd.testing.assert_frame_equal(part, read(alone, table), check_exact=True)
    again = run(out / "settings" / f"{names[0]}.json", tmp_path / "again")
    assert list(again.runs["run"]) == names[:1]


def test_the_tables_show_only_the_last_scenario_and_the_cache_keeps_the_rest(tmp_path, jobs):
    first = write(tmp_path, TRAFFIC + sweep("[1 Mbps, 8 Mbps]"))
    run(first, out := tmp_path / "out")
    second = write(tmp_path, TRAFFIC + sweep("[50 ms, 1 s]", "network.link.latency"), "t.yaml")
    run(second, out)
    run(second, fresh := tmp_path / "fresh")
    assert_same_tables(out, fresh)
    assert sorted(read(out, "messages")["delivered_s"]) == pytest.approx([1.05, 2])
    jobs.clear()
    assert list(run(first, out).runs[CAPACITY]) == [1e6, 8e6]
    assert jobs == []
    shutil.rmtree(out / ".netsim")
    run(second, out)
    assert_same_tables(out, fresh)


def test_edited_data_is_learned_again(tmp_path):
    file, out = write(tmp_path, LEARNING), tmp_path / "out"
    before = run(file, out).runs
    data = dict(np.load(tmp_path / "blobs.npz"))
    np.savez(tmp_path / "blobs.npz", x=data["x"], y=np.sort(data["y"]))
    after = run(file, out).runs
    assert (after["log_loss"] > before["log_loss"]).all()
    assert set(read(out, "metrics")["run"]) == set(after["run"]) - set(before["run"])


def test_points_that_a_scheme_ignores_are_run_once_and_still_join(tmp_path, jobs):
    text = LEARNING.replace("[inl, fl]", "[{kind: fl, train: {lr: 0.1}}]")
    run(write(tmp_path, text + sweep([0.01, 0.02], "train.lr")), out := tmp_path / "out")
    assert jobs == ["training", "replay"]
    joined = read(out, "runs")[["run", "train.lr"]].merge(read(out, "metrics"), validate="1:m")
    first, second = (list(rows["log_loss"]) for _, rows in joined.groupby("train.lr"))
    assert first == second
    assert len(first) == 3


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("schemes: [inl, {kind: fl, sweep: {train.rounds: [1, 3]}}]", "train.rounds"),
        ("schemes: [inl, fl]\nsweep: {schemes.fl.train.rounds: [1, 3]}", "schemes.fl.train.rounds"),
    ],
)
def test_a_sweep_of_one_scheme_leaves_the_others_alone(tmp_path, text, column):
    run(write(tmp_path, LEARNING.replace("schemes: [inl, fl]", text)), out := tmp_path / "out")
    rows = read(out, "runs")[["scheme", column, "rounds"]].fillna(-1)
    assert sorted(rows.values.tolist()) == [["fl", 1, 1], ["fl", 3, 3], ["inl", -1, 2]]


def test_a_failed_run_is_recorded_and_tried_again(tmp_path, monkeypatch, jobs):
    file, out = write(tmp_path, LEARNING + sweep("[1 Mbps, 2 Mbps]")), tmp_path / "out"
    record = Simulation.record

    def breaks_for_inl(simulation, *arguments):
        record(simulation, *arguments)
        if simulation.trial.scheme.kind == "inl":
            raise RuntimeError("out of luck")

    with monkeypatch.context() as patch:
        patch.setattr(Simulation, "record", breaks_for_inl)
        run(file, out)
    rows = read(out, "runs")
    assert list(rows["status"]) == ["failed", "ok"] * 2
    assert list(rows["error"].dropna()) == ["RuntimeError: out of luck"] * 2
    jobs.clear()
    assert set(run(file, out).runs["status"]) == {"ok"}
    assert jobs == ["training", "replay", "replay"]


def test_bad_input_found_in_training_is_located(tmp_path, monkeypatch):
    def refuses(*_):
        raise InputError("too wide", ("model", "latent"))

    monkeypatch.setattr(Simulation, "record", refuses)
    with pytest.raises(InputError, match=r"s.yaml:2: model.latent: too wide"):
        run(write(tmp_path, LEARNING), tmp_path / "out")


def test_a_damaged_run_is_made_again(tmp_path, jobs):
    file = write(tmp_path, TRAFFIC + sweep("[1 Mbps, 8 Mbps]"))
    run(file, out := tmp_path / "out")
    run(file, fresh := tmp_path / "fresh")
    next(out.glob("messages/*")).write_bytes(b"")
    jobs.clear()
    run(file, out)
    assert len(jobs) == 1
    assert_same_tables(out, fresh)


@pytest.mark.parametrize("used", [False, True])
@pytest.mark.parametrize("mine", ["runs/notes.txt", "metrics/best.parquet", "netsim.json"])
def test_a_file_of_the_users_is_neither_replaced_nor_read_as_a_table(tmp_path, mine, used):
    file, out = write(tmp_path, TRAFFIC), tmp_path / "out"
    if used:
        run(file, out)
    write((out / mine).parent, "{}", (out / mine).name)
    before = snapshot(out)
    with pytest.raises(InputError, match=rf"{mine}: .*move it"):
        run(file, out)
    assert snapshot(out) == before


def test_other_files_of_the_users_stay(tmp_path):
    mine = [write(tmp_path / "weights", "mine", "best.safetensors"), write(tmp_path, TRAFFIC)]
    run(mine[1], tmp_path)
    run(mine[1], tmp_path, set={CAPACITY: "1 Mbps"})
    assert [file.read_text() for file in mine] == ["mine", TRAFFIC]


@pytest.mark.parametrize("shards", [[1, 2, 3], [4, 3, 2, 1, 0]])
def test_shards_in_folders_of_their_own_merge_into_the_serial_tables(tmp_path, jobs, shards):
    file = write(tmp_path, LEARNING + sweep("[1 Mbps, 2 Mbps, 3 Mbps]") + "  seed: [0, 1]")
    for number in shards:
        Study(file, part := tmp_path / str(number), shard=f"{number}/{len(shards)}").run(
            1, None, True
        )
        shutil.copytree(part / ".netsim", tmp_path / "out/.netsim", dirs_exist_ok=True)
    run(file, tmp_path / "out")
    assert jobs.count("replay") == 12
    assert len(shards) > 4 or jobs.count("training") == 4
    run(file, tmp_path / "serial")
    assert_same_tables(tmp_path / "out", tmp_path / "serial")


def test_a_report_is_renewed_when_the_tables_change_unless_it_is_the_users(tmp_path):
    scenario, out = write(tmp_path, TRAFFIC), tmp_path / "out"
    report = write_report(run(scenario, out))
    written = report.stat().st_mtime_ns
    run(scenario, out)
    assert report.stat().st_mtime_ns == written
    run(scenario, out, set={CAPACITY: "1 Mbps"})
    packed = re.search(r'id="data"[^>]*>([^<]*)', report.read_text("utf-8"))[1]
    assert "8.05 s" in gzip.decompress(base64.b64decode(packed)).decode()
    report.write_text("my notes")
    run(scenario, out)
    assert report.read_text() == "my notes"
