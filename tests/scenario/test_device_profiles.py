import shutil

import pytest

import netsim
from netsim.agents.devices import PROFILE_KEYS, PROFILES, SHIPPED, Devices
from netsim.errors import InputError
from netsim.scenario.device_profiles import read_profile
from netsim.scenario.points import experiments
from netsim.scenario.source import load_source

SCENARIO = """
data: {source: digits, limit: {train: 60, test: 20}}
model: linear
train: {rounds: 1}
network: {topology: {kind: star, nodes: 4}, link: {capacity: 10 Mbit/s}, transport: reliable}
schemes: [fl]
"""


@pytest.fixture
def write(tmp_path):
    def write(more, device="speed: 2 GFLOP/s\nstep_overhead: 3 ms\n"):
        (tmp_path / "board.yaml").write_text(device)
        (tmp_path / "study.yaml").write_text(SCENARIO + more)
        return tmp_path / "study.yaml"

    return write


def settings(file, *overrides):
    return next(experiments(load_source(file, overrides))).scenario


def test_the_nearest_block_wins_and_within_it_a_key_over_the_profile(write):
    scenario = settings(
        write("""
devices:
  profile: board.yaml
  step_overhead: 7 ms
  classes: {all: {share: 1, profile: Phone, compute_power: 9 W}}
nodes:
  1: {profile: board.yaml}
  2: {profile: a100, speed: 5 GFLOP/s}
  3: {profile: board.yaml, speed: null}
""")
    )
    devices = Devices.of(scenario.devices, scenario.nodes, [*"1234", "hub"], [*"1234"], 0)
    assert devices.speed.tolist() == [2e9, 5e9, 2e9, 20e9, 2e9]
    assert devices.step_overhead.tolist() == [3e-3, 0.5e-3, 3e-3, 0.5e-3, 7e-3]
    assert devices.compute_power.tolist() == [9, 400, 9, 9, 2]


@pytest.mark.parametrize(
    ("more", "overrides", "speed"),
    [
        ("", ["devices.profile=board.yaml"], 2e9),
        ("devices: {profile: board.yaml}", [], 2e9),
        ("sweep: {devices.profile: [board.yaml]}", [], 2e9),
        ("devices: {profile: board.yaml, speed: 7 GFLOP/s}", [], 7e9),
        ("", ["devices.speed=7 GFLOP/s", "devices.profile=board.yaml"], 7e9),
        ("sweep: {devices.profile: [board.yaml]}", ["devices.speed=7 GFLOP/s"], 7e9),
        ("sweep: {devices.speed: [7 GFLOP/s]}", ["devices.profile=board.yaml"], 7e9),
    ],
)
def test_a_later_profile_replaces_only_the_earlier_figures_that_it_has(
    more, overrides, speed, write, tmp_path, monkeypatch
):
    write("devices: {speed: 1 GFLOP/s, compute_power: 9 W}\nnodes: {1: {speed: 1 GFLOP/s}}")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "later.yaml").write_text(f"extends: study.yaml\n{more}")
    scenario = settings("later.yaml", *overrides, "nodes.1.profile=phone")
    assert (scenario.devices.speed, scenario.devices.compute_power) == (speed, 9)
    assert scenario.nodes["1"].speed == 20e9


def test_the_choices_of_a_wrong_word_are_listed_as_they_are(write):
    with pytest.raises(InputError, match=r"5g-private, wifi-office, wifi-factory, wan, ideal$"):
        settings(write(""), "network.preset=zzz")


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_device_leaves_nothing_to_another_and_accounts_for_each_figure(name, write):
    file = PROFILES / f"{name}.yaml"
    assert set(read_profile(file).value) == set(PROFILE_KEYS) - {"battery"}
    device = settings(write(""), f"devices.profile={name}").devices
    assert device.idle_power < device.compute_power
    for paragraph in file.read_text().split("\n\n")[1:]:
        sourced = "https://" in paragraph or "arXiv" in paragraph
        assert sourced or all("assumed" in line for line in paragraph.splitlines())


@pytest.mark.parametrize(
    ("more", "device", "expected"),
    [
        ("devices: {profile: fone}", "", r"study.yaml:7: devices.profile: .*phone"),
        ("nodes: {1: {profile: gone.yaml}}", "", r"nodes.1.profile: there is no file .*gone.yaml"),
        ("devices: {profile: [a100]}", "", "expected a device's file or name"),
        ("devices: {profile: .}", "", "there is no file"),
        ("devices: {profile: board.yaml}", "", "board.yaml:1: is empty"),
        ("devices: {profile: board.yaml}", "\nsped: 1 GFLOP/s", "board.yaml:2: .*speed"),
        ("devices: {profile: board.yaml}", "\n\nspeed: 1 W", "board.yaml:3: devices.speed"),
        ("devices: {profile: board.yaml}", "profile: board.yaml", "no key of a device"),
        ("devices: {profile: study.yaml}", "", "study.yaml:2: data: is no key of a device"),
    ],
)
def test_a_fault_is_reported_where_it_was_written(more, device, expected, write):
    with pytest.raises(InputError, match=expected):
        settings(write(more, device))


def test_a_sweep_of_devices_trains_once_follows_the_file_and_can_be_passed_on(write, tmp_path):
    def times_s(file, out):
        runs = netsim.run(file, out, workers=1, quiet=True).runs
        return runs.set_index("devices.profile").time_s

    sweep, out = "sweep: {devices.profile: [board.yaml, esp32-s3]}", tmp_path / "out"
    before = times_s(write(sweep), out)
    after = times_s(write(sweep, "speed: 2 GFLOP/s\nstep_overhead: 13 ms\n"), out)
    assert (after - before).to_dict() == pytest.approx({"board.yaml": 10e-3, "esp32-s3": 0})
    assert len(list(out.glob(".netsim/recordings/*/program.bin"))) == 1

    shutil.copytree(out / "source", tmp_path / "copy")
    (tmp_path / "board.yaml").unlink()
    assert sorted(times_s(tmp_path / "copy/study.yaml", tmp_path / "again")) == sorted(after)


def test_the_saved_scenario_has_the_device_that_the_command_line_set(write, tmp_path):
    overrides = {"devices.step_overhead": "7 ms", "devices.profile": "phone"}
    file = write("devices: {speed: 1 GFLOP/s}")
    netsim.run(file, tmp_path / "out", set=overrides, workers=1, quiet=True)
    device = settings(tmp_path / "out/source/study.yaml").devices
    assert (device.speed, device.step_overhead) == (20e9, 7e-3)
