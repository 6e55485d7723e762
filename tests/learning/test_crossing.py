from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression

from netsim.learning.evaluation.crossing import Crossing
from netsim.learning.evaluation.grid import scored_steps

# Each passes 0.9 at x = 1.
CURVES = {
    "exponential": lambda x: 0.95 - 0.85 * 17.0**-x,
    "power": lambda x: 0.97 - 0.87 * (1 + x * ((87 / 7) ** 0.5 - 1)) ** -2,
    "sigmoid": lambda x: 0.1 + 0.85 / (1 + 16.0 ** (1 - 2 * x)),
}


def costs(progress, scores, value=0.9):
    rows = [
        {"progress": at, "accuracy": score, "time_s": 2 * at, "payload_bits": 1000 * at}
        for at, score in zip(progress, scores, strict=True)
    ]
    return Crossing("accuracy", value, 1).costs(rows)


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("scorings", [13, 500])
@pytest.mark.parametrize("rounds", [3.4, 7.7])
def test_a_known_crossing_is_found_whatever_the_number_of_scorings(curve, scorings, rounds):
    progress, rng = np.linspace(0, 12, scorings), np.random.default_rng(0)
    clean = CURVES[curve](progress / rounds)
    assert costs(progress, clean)["time_to_target_s"] == pytest.approx(2 * rounds, rel=0.025)
    found = [costs(progress, clean + rng.normal(0, 0.015, scorings)) for _ in range(100)]
    seconds = [each["time_to_target_s"] or np.inf for each in found]
    assert np.median(seconds) == pytest.approx(2 * rounds, rel=0.05)
    if scorings == 500:
        assert np.median([each["first_on_target_s"] for each in found]) < 0.97 * np.median(seconds)


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=20))
def test_it_lies_where_a_monotone_fit_crosses(leads):
    # So late in a run, no crossing is settled before the end.
    progress, scores = 1000 + np.arange(len(leads) + 1), np.array([-100.0, *leads])
    on_target = isotonic_regression(scores).x >= -1e-9
    found = costs(progress, scores, 0)["rounds_to_target"]
    if on_target.any():
        assert progress[on_target][0] - 1 < found <= progress[on_target][0]
    else:
        assert found is None


@given(st.lists(st.floats(0, 1), max_size=10))
def test_what_follows_a_crossing_that_has_held_changes_nothing(later):
    scores = [0.1, 0.5, 0.8, 0.88, 0.92, 0.91]
    longer = costs(range(6 + len(later)), scores + later)
    assert longer == pytest.approx(costs(range(6), scores), rel=0, abs=0, nan_ok=True)


def test_a_lucky_scoring_is_only_the_first_on_target():
    found = costs(range(6), [0.1, 0.8, 0.905, 0.87, 0.88, 0.88])
    assert (found["time_to_target_s"], found["first_on_target_s"]) == (None, 4)


def test_nothing_is_reached_before_the_first_trained_model():
    assert costs(range(3), [0.1, 1.0, 1.0])["bits_to_target"] == 1000


@pytest.mark.parametrize(("steps", "test_batches"), [(1, 1), (45, 12), (1563, 313), (7, 1000)])
def test_the_grid_is_fine_from_the_first_step_and_cheap(steps, test_batches):
    done = [
        (r - 1) * steps + at for r in range(1, 31) for at in scored_steps(steps, r, test_batches)
    ]
    assert done[0] == 1
    assert set(range(steps, 30 * steps + 1, steps)) <= set(done)
    assert all(0 < b - a <= max(a / 2, 1) for a, b in pairwise(done))
    assert len(done) <= 30 + 55
