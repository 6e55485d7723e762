import numpy as np
import pytest

from netsim.errors import InputError
from netsim.scenario.reader import read_text
from netsim.scenario.sweep import assign, grid, settings_at
from netsim.scenario.tree import Tree


def points(sweep, base="{}"):
    tree = read_text(base, "base")
    return [assign(tree, settings_at(p)).plain() for p in grid(read_text(sweep, "s"), ("sweep",))]


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("{from: 0, to: 3}", [0, 1, 2, 3]),
        ("{from: 5, to: 0, step: -2}", [5, 3, 1]),
        ("{from: 0, to: 0.3, step: 0.1}", [0, 0.1, 0.2, 0.3]),
        ("{from: -0.3, to: 0.1, step: 0.1}", [-0.3, -0.2, -0.1, 0, 0.1]),
        ("{from: 2, to: 64, points: 6, scale: log}", [2, 4, 8, 16, 32, 64]),
        ("{from: 1e-4, to: 1e-2, points: 3, scale: log}", [1e-4, 1e-3, 1e-2]),
        ("{from: 0 ms, to: 1 s, points: 3}", ["0 ms", "500 ms", "1000 ms"]),
        (
            "{from: 80kbps, to: 1 MB/s, points: 3, scale: log}",
            ["80 kbps", "800 kbps", "8000 kbps"],
        ),
        ("{from: 10 dBm, to: 1 W, step: 10 dB}", ["10 dBm", "20 dBm", "30 dBm"]),
        ("{from: 7, to: 9, points: 1}", [7]),
    ],
)
def test_a_range_has_both_ends_and_no_rounding_noise(written, values):
    found = [point["seed"] for point in points(f"seed: {written}")]
    assert [(value, type(value)) for value in found] == [(value, type(value)) for value in values]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("seed: 3", "sweep.seed: found 3, expected a list"),
        ("seed: []", "expected a list"),
        ("seed: {from: 0}", "sweep.seed.to: is missing"),
        ("seed: {from: 0, to: 3, point: 4}", "did you mean 'points'"),
        ("seed: {from: 3, to: 0}", "step must reach"),
        ("seed: {from: 0, to: 1e12}", "within 100,000 values"),
        ("a: {from: 0, to: 1, points: 3, scale: log}", "above zero"),
        ("a: {from: 1 ms, to: 1 s}", "needs `points`"),
        (
            "a: {from: 1 ms, to: 1 MB, points: 2}",
            "found '1 MB', expected a value in a unit like ms",
        ),
        ("a: {from: 1 ms, to: 10, points: 2}", "found 10, expected a value in a unit like ms"),
        ("{a: {from: 1, to: 999}, b: {from: 1, to: 999}}", "the limit is 100,000"),
        ("train..lr: [1]", "expected one such as"),
        ("[seed]", "expected a block"),
    ],
)
def test_a_bad_sweep_is_refused(sweep, message):
    with pytest.raises(InputError, match=message):
        points(sweep)


def test_a_case_replaces_its_block_and_keys_inside_it_are_set_afterwards():
    sweep = "{network.topology.nodes: [3], network.topology: {a: {kind: ring}, b: line}}"
    found = points(sweep, base="network: {topology: {kind: star, radius: 5 m}}")
    assert [point["network"]["topology"] for point in found] == [
        {"kind": "ring", "nodes": 3},
        {"kind": "line", "nodes": 3},
    ]


def test_cases_under_a_free_name_set_several_keys():
    found = points("site: {usual: {}, far: {seed: 1, train.lr: 2}}", base="train: {rounds: 3}")
    assert found == [{"train": {"rounds": 3}}, {"seed": 1, "train": {"rounds": 3, "lr": 2}}]


def test_numpy_arrays_and_ranges_serve_as_lists():
    sweep = Tree.of({"a": np.array([0.5, 2.0]), "seed": range(2)})
    found = [assign(Tree({}), settings_at(point)).plain() for point in grid(sweep, ())]
    assert found == [{"a": a, "seed": seed} for a in (0.5, 2.0) for seed in (0, 1)]
