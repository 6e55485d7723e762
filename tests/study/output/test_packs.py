"""Studies whose files are packed, against the same studies with a file for each run."""

import os
import shutil
import subprocess
import sys
from itertools import count

import pandas as pd
import pytest
import torch

import netsim
from netsim.errors import InputError
from netsim.results.explain import explain
from netsim.results.report import write_report
from netsim.study.cache import store
from netsim.study.output import tables
from netsim.trace import packs
from netsim.trace.tables import TABLES
from tests.study.studies import LEARNING, TRAFFIC, assert_same_tables, read, run, write

STUDY = LEARNING + (
    "tune: {train.lr: [1e-2, 3e-2], seeds: 1}\n"
    "sweep: {network.link.capacity: [1 Mbps, 2 Mbps, 3 Mbps], seed: [0, 1]}\n"
)


def latencies(runs):
    return {"sweep.network.link.latency": [f"{ms} ms" for ms in range(1, runs + 1)]}


@pytest.fixture
def packing(monkeypatch):
    """Makes studies from then on pack as large ones do."""

    def start():
        monkeypatch.setattr(tables, "_PACKED_FROM_RUNS", 4)
        monkeypatch.setattr(store, "_PACK_ENTRIES", 5)
        monkeypatch.setattr(store, "_LAST_PACK_ENTRIES", 1)
        monkeypatch.setattr(packs, "_GROUP_ROWS", 7)

    return start


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loose")
    run(write(folder, STUDY), folder / "out")
    return folder / "out"


@pytest.mark.slow
def test_a_packed_study_reads_as_a_loose_one(loose, tmp_path, packing, jobs):
    packing()
    results = run(file := write(tmp_path, STUDY), out := tmp_path / "out")
    assert all(path.name.startswith("pack-") for path in out.glob("me*/*"))
    assert not list(out.glob("settings/*.json")) + list(out.glob(".netsim/[hrs]*/*"))
    assert_same_tables(out, loose)
    expected = netsim.load(loose)
    for table in TABLES.keys() - {"runs"}:
        pd.testing.assert_frame_equal(results.table(table), expected.table(table))
    name = results.runs["run"].iloc[3]
    pd.testing.assert_frame_equal(explain(results, name).parts, explain(expected, name).parts)
    models = (netsim.load_models(each, name)["hub"].state_dict() for each in (out, loose))
    torch.testing.assert_close(*models, rtol=0, atol=0)
    assert "3 Mbit/s" in write_report(results).read_text(encoding="utf-8")

    jobs.clear()
    run(file, shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy))
    assert jobs == []
    run(file, out, set={"sweep.network.link.capacity": ["4 Mbps"]})
    assert "training" not in jobs
    jobs.clear()
    run(file, out, force=True)
    assert (jobs.count("heat"), jobs.count("training"), jobs.count("replay")) == (4, 4, 12)
    assert_same_tables(out, loose)


def test_a_packed_savepoint_goes_on_and_then_gives_up_its_room(tmp_path, packing):
    file, seeds = write(tmp_path, LEARNING), {"sweep.seed": [0, 1]}
    run(file, tmp_path / "planned", set=seeds | {"train.rounds": 3})
    packing()
    run(file, out := tmp_path / "out", set=seeds)
    rounds = []
    run(
        file, out, set=seeds | {"train.rounds": 3}, on_scoring=lambda at: rounds.append(at["round"])
    )
    assert set(rounds) == {3}
    assert_same_tables(out, tmp_path / "planned")
    assert len(list(out.glob(".netsim/packs/*/*state.safetensors"))) == 4


def test_results_outlast_the_studies_that_follow_them(tmp_path, packing, jobs):
    packing()
    file, out = write(tmp_path, TRAFFIC), tmp_path / "out"
    studies = [run(file, out, set=latencies(runs)) for runs in (2, 20, 40, 6, 3)]
    assert len(jobs) == 40
    assert len(read(out, "messages")) == 3
    for results in [*studies, *map(netsim.load, out.glob("earlier/*"))]:
        rows = results.metrics
        assert len(rows) == len(results.runs)
        assert list(rows["time_s"]) == pytest.approx(list(1 + rows["network.link.latency"]))


def flip(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("at", [20, -12])
def test_a_damaged_pack_is_named_and_mended_from_the_cache(tmp_path, packing, jobs, at):
    packing()
    file, out = write(tmp_path, TRAFFIC), tmp_path / "out"
    before = run(file, out, set=latencies(10)).messages
    flip(pack := min(out.glob("messages/*")), at)
    with pytest.raises(InputError, match=f"{pack.name}: is damaged"):
        netsim.load(out).table("messages")
    pd.testing.assert_frame_equal(run(file, out, set=latencies(10)).messages, before)
    assert len(jobs) == 10


@pytest.mark.parametrize("name", ["small.bin", "index.jsonl"])
def test_damage_to_the_caches_pack_costs_one_run(tmp_path, packing, jobs, name):
    packing()
    file, out = write(tmp_path, TRAFFIC), tmp_path / "out"
    before = run(file, out, set=latencies(10)).messages
    flip(min(out.glob(f".netsim/packs/*/{name}")), 40)
    pd.testing.assert_frame_equal(run(file, out, set=latencies(10)).messages, before)
    assert len(jobs) == 11


@pytest.mark.slow
def test_a_command_may_die_at_any_rename_while_it_packs(tmp_path, packing, monkeypatch):
    file = write(tmp_path, TRAFFIC)
    expected = run(file, tmp_path / "whole", set=latencies(5)).messages
    packing()
    run(file, start := tmp_path / "start", set=latencies(3))

    class Died(BaseException):
        pass

    def dying(move, moves, last):
        def moved(*arguments, **options):
            if next(moves) >= last:
                raise Died
            move(*arguments, **options)

        return moved

    for last in count(0, 3):
        out, moves = shutil.copytree(start, tmp_path / str(last)), count()
        try:
            with monkeypatch.context() as patch:
                for name in ("rename", "replace"):
                    patch.setattr(os, name, dying(getattr(os, name), moves, last))
                run(file, out, set=latencies(5))
        except Died:
            assert read(out, "messages")["run"].is_unique
            assert len(netsim.load(out).messages) in (3, 5)
            pd.testing.assert_frame_equal(run(file, out, set=latencies(5)).messages, expected)
        else:
            break
    assert last > 20


SHARD = """
import sys, netsim
from netsim.study.cache import store
from netsim.study.output import tables
store._PACK_ENTRIES, store._LAST_PACK_ENTRIES, tables._PACKED_FROM_RUNS = 2, 1, 4
netsim.run(sys.argv[1], sys.argv[2], workers=1, quiet=True, shard=sys.argv[3] or None)
"""


@pytest.mark.slow
def test_commands_may_pack_what_others_are_using(loose, tmp_path):
    command = [sys.executable, "-c", SHARD, write(tmp_path, STUDY), out := tmp_path / "out"]
    commands = [subprocess.Popen([*command, shard]) for shard in ("1/2", "2/2", "")]
    assert [each.wait() for each in commands] == [0, 0, 0]
    assert_same_tables(out, loose)
