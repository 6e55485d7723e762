"""Real processes, killed, starved and run side by side, must end in the serial run's tables."""

import os
import random
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from netsim.study.store import Store
from netsim.study.study import Study
from tests.study.studies import (
    LEARNING,
    TRAFFIC,
    assert_same_tables,
    cached_runs,
    finish,
    read,
    run,
    start,
    wait_until,
    write,
)

POINTS = 150
SWEEP = f"sweep: {{network.link.latency: {{from: 1 ms, to: {POINTS} ms, step: 1 ms}}}}"


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serial")
    run(write(folder, TRAFFIC + SWEEP), folder)
    return folder


def started(serial, out, workers, **options):
    """A command that has just finished a run."""
    before = cached_runs(out)
    command = start("run", serial / "s.yaml", "--out", out, "--workers", workers, **options)
    wait_until(lambda: cached_runs(out) > before or command.poll() is not None)
    return command


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_killed_command_leaves_no_workers_and_is_resumed(tmp_path, serial, jobs):
    for workers, delay_s in ((1, random.Random(0).uniform(0, 0.02)), (2, 0)):
        command = started(serial, tmp_path, workers)
        children = psutil.Process(command.pid).children()
        time.sleep(delay_s)
        command.kill()
        assert finish(command)[0] == -signal.SIGKILL
    assert len(children) == 2
    wait_until(lambda: all(map(is_gone, children)))
    kept = cached_runs(tmp_path)
    run(serial / "s.yaml", tmp_path)
    assert 0 < len(jobs) == POINTS - kept
    assert_same_tables(tmp_path, serial)
    assert not list(tmp_path.glob(".netsim/work/*"))


def test_ctrl_c_shows_the_finished_runs(tmp_path, serial):
    command = started(serial, tmp_path, 2, start_new_session=True)
    os.killpg(command.pid, signal.SIGINT)
    status, output = finish(command)
    assert (status, "The same command finishes the rest" in output) == (130, True)
    assert 0 < len(read(tmp_path, "runs")) == len(read(tmp_path, "messages")) < POINTS


def test_two_commands_share_a_folder_though_one_loses_its_workers(tmp_path, serial):
    command = started(serial, tmp_path, 2)
    for worker in psutil.Process(command.pid).children():
        worker.kill()
    run(serial / "s.yaml", tmp_path)
    assert finish(command)[0] == 0
    assert_same_tables(tmp_path, serial)


def test_a_full_disk_stops_the_command_and_spoils_nothing(tmp_path, serial):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    study = Study(serial / "s.yaml", tmp_path)
    publish = study._publish

    def publish_and_fill():
        publish()
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))

    study._publish = publish_and_fill
    try:
        with pytest.raises(OSError, match="too large"):
            study.run(1, None, quiet=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read(tmp_path, "runs").empty
    run(serial / "s.yaml", tmp_path)
    assert_same_tables(tmp_path, serial)


def test_another_scenario_waits_its_turn(tmp_path, serial):
    with Store(tmp_path).session("another", waiting=pytest.fail):
        command = start("run", write(tmp_path, TRAFFIC), "--out", tmp_path)
        assert any(line.startswith("Waiting") for line in command.stdout)
        assert not (tmp_path / "runs").exists()
    assert finish(command)[0] == 0


def test_a_script_with_no_main_guard_trains_on_two_workers(tmp_path):
    file = write(tmp_path, LEARNING + "sweep: {network.link.capacity: [1 Mbps, 2 Mbps]}")
    script = """\
import sys, netsim
netsim.run("s.yaml", "out", workers=2)
netsim.run("s.yaml", "out", set={"network.link.capacity": "3 Mbps"}, workers=1)
netsim.run("s.yaml", "out", workers=1)
print("torch" in sys.modules)
"""
    command = [sys.executable, write(tmp_path, script, "script.py")]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "False\n"
    run(file, tmp_path / "serial")
    assert_same_tables(tmp_path / "out", tmp_path / "serial")
