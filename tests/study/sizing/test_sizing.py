import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

import netsim
from netsim.errors import InputError, SimulationError
from netsim.study.sizing.bisection import least
from netsim.study.sizing.requirement import (
    Requirement,
    coverage_bound,
    misses_allowed,
    repeats_needed,
)
from netsim.study.sizing.values import legal_values
from netsim.study.study import Study
from netsim.study.trials.simulation import Simulation
from tests.study.studies import LEARNING, TRAFFIC, read, run, write

CAPACITY, BANDWIDTH = "network.link.capacity", "network.radio.bandwidth"
CELL = """\
network:
  topology: {kind: star, nodes: 2, radius: 300 m}
  radio: {carrier: 3.5 GHz, bandwidth: 20 MHz, pathloss: umi, phy: shannon}
schemes:
  - {kind: traffic, messages: [{from: 1, to: hub, at: 0 s, size: 10 kB}]}
"""


def size(file, vary, require, **options):
    out = file.parent / "sized"
    return netsim.size(file, vary, require, out, workers=1, quiet=True, **options)


def search(values, repeats, allowed, meets):
    steps = least(values, repeats, allowed)
    try:
        value, asked = next(steps)
        while True:
            value, asked = steps.send([i for i in asked if not meets(value, i)])
    except StopIteration as end:
        return end.value


@given(st.lists(st.integers(0, 45), min_size=3, max_size=12), st.integers(1, 40), st.integers(0, 2))
def test_the_search_finds_the_order_statistic_of_what_each_repeat_needs(needs, values, allowed):
    enough = sorted(needs)[-1 - allowed]
    found = search(values, len(needs), allowed, lambda value, i: value >= needs[i])
    assert found == (enough if enough < values else None)


@given(st.lists(st.lists(st.booleans(), min_size=3, max_size=3), min_size=1, max_size=12))
def test_whatever_the_runs_do_an_answer_suffices_and_the_value_below_does_not(meets):
    found = search(len(meets), 3, 1, lambda value, i: meets[value][i])
    suffices = [sum(row) >= 2 for row in meets]
    if found is None:
        assert not any(suffices)
    else:
        assert suffices[found]
        assert found == 0 or not suffices[found - 1]


def test_the_search_finds_a_window_below_values_that_are_too_large():
    assert search(700, 5, 0, lambda value, _: 100 <= value < 200) == 100


def test_the_bounds_agree_with_the_binomial_distribution():
    assert binom.sf(44, 50, coverage_bound(45, 50, 0.95)) == pytest.approx(0.05)
    # Wilks's sample sizes for a one-sided 95%/95% tolerance limit are 59, 93 and 124.
    assert repeats_needed(0.95, 0.95) == 59
    assert [misses_allowed(n, 0.95, 0.95) for n in (5, 92, 93, 123, 124)] == [0, 0, 1, 1, 2]


def test_sizing_agrees_with_an_exhaustive_sweep_in_fewer_runs(tmp_path):
    values = {"from": "100 kHz", "to": "10 MHz", "points": 12, "scale": "log"}
    file = write(tmp_path, CELL)
    options = {"values": values, "placements": 8, "coverage": 0.5}
    found = size(file, BANDWIDTH, "time_s <= 40 ms", **options).iloc[0]
    repeats = {str(i): {"seeds.placement": i, "seeds.fading": i} for i in range(8)}
    every = run(file, tmp_path / "all", set={"sweep": {BANDWIDTH: values, "site": repeats}}).runs
    met = (every["time_s"] <= 0.04).groupby(every[BANDWIDTH]).sum()
    # 7 or more of 8 have a chance of 9/256 at a coverage of a half, and 6 or more of 37/256.
    assert met.index[0] < found[BANDWIDTH] == met[met >= 7].index.min()
    assert found["met"] == met[found[BANDWIDTH]]
    assert found["runs"] < len(every) / 2
    assert list(read(tmp_path / "sized", "runs")[BANDWIDTH]) == [found[BANDWIDTH]] * 8


def test_each_sweep_point_gets_the_capacity_worked_by_hand(tmp_path):
    file = write(tmp_path, TRAFFIC + "sweep: {network.link.latency: [0 ms, 190 ms, 1 s]}")
    values = "{from: 5 Mbps, to: 100 Mbps, step: 5 Mbps}"
    found = size(file, CAPACITY, ["time_s <= 0.3", "payload_bits >= 1 MB"], values=values)
    assert list(found["network.link.latency"]) == [0, 0.19, 1]
    # 8 Mbit in 300 ms is 26.7 Mbit/s, in 110 ms it is 72.7 Mbit/s, and in no time it cannot be.
    assert list(found["least"].fillna("none")) == ["30 Mbps", "75 Mbps", "none"]
    assert list(found["placements"]) == [1, 1, 1]


@pytest.mark.slow
def test_sizing_trains_once_and_chooses_among_the_swept_values(tmp_path, jobs):
    file = write(tmp_path, LEARNING + f"sweep: {{{CAPACITY}: [1 Gbps, 1 kbps, 1 Mbps]}}")
    assert list(size(file, CAPACITY, "time_s < 1 s")[CAPACITY]) == [1e6, 1e6]
    assert jobs.count("training") == 2


@pytest.mark.slow
def test_only_the_bandwidths_that_the_radio_accepts_are_searched(tmp_path):
    file = write(tmp_path, CELL.replace("phy: shannon", "phy: {kind: nr, resource_blocks: 24}"))
    experiment = Study(file, tmp_path / "out").plan.planned[0].experiment
    widths = [choice.text for choice in legal_values(experiment, BANDWIDTH, None)]
    assert {"8.7 MHz", "11 MHz", "100 MHz"} <= set(widths)
    assert not {"1 MHz", "8.6 MHz"} & set(widths)


@pytest.mark.parametrize(
    ("text", "bound"),
    [("on_time>=99.9%", 0.999), ("latency_p99_s < 20 ms", 0.02), ("wire_bits <= 1 kB", 8000)],
)
def test_a_requirement_may_have_its_unit(text, bound):
    assert Requirement.read(text).bound == bound


@pytest.mark.parametrize(
    ("vary", "require", "options", "message"),
    [
        (CAPACITY, "ontime >= 0.9", {}, "did you mean 'on_time'"),
        (CAPACITY, "on_time >= 99", {}, "expected a share"),
        (CAPACITY, "time_s = 1", {}, "one of >="),
        (CAPACITY, "time_s < 1 MB", {}, "expected a value in a unit like s"),
        (CAPACITY, "on_time >= 0.9", {"values": ["1 Mbps"]}, "runs have no on_time"),
        (CAPACITY, "time_s < 1", {"values": "[1 MHz]"}, "--values: .*expected a bit rate"),
        (CAPACITY, "time_s < 1", {"coverage": 90}, "--coverage: found 90"),
        (CAPACITY, "time_s < 1", {"placements": 0}, "--placements"),
        ("network.link.capcity", "time_s < 1", {}, "--vary: .*did you mean 'capacity'"),
        ("network.topology.nodes", "time_s < 1", {}, "list them with --values"),
    ],
)
def test_a_bad_question_is_refused(tmp_path, vary, require, options, message):
    with pytest.raises(InputError, match=message):
        size(write(tmp_path, TRAFFIC), vary, require, **options)


def test_a_failed_run_is_not_taken_for_a_miss(tmp_path, monkeypatch):
    monkeypatch.setattr(Simulation, "simulate", lambda *_: 1 / 0)
    with pytest.raises(SimulationError, match="ZeroDivisionError"):
        size(write(tmp_path, TRAFFIC), CAPACITY, "time_s < 1", values=["1 Mbps"])
