import numpy as np
import pytest

from netsim.errors import InputError
from tests.results.traces import learning, write

MISS = (0.1, 0.2, 0.3)


@pytest.fixture
def results(tmp_path):
    """Seconds a round. Each capacity has another best `tau`, and `fl` a key of its own."""
    seconds = {1: {0.1: 1, 0.5: 3, 0.9: 9}, 2: {0.1: 9, 0.5: 7, 0.9: 8}}
    runs = [
        learning("gatta", each, capacity=capacity, tau=tau)
        for capacity, by_tau in seconds.items()
        for tau, each in by_tau.items()
    ]
    for capacity in seconds:
        runs += [learning("fl", 0.5, scores=MISS, capacity=capacity, local_epochs=1)]
        runs += [learning("fl", 4, capacity=capacity, local_epochs=2)]
    return write(tmp_path, runs, {"capacity": None, "tau": None, "local_epochs": None})


def test_a_schemes_own_keys_make_no_sweep_points_and_its_best_configuration_competes(results):
    verdicts = results.winners()
    assert list(verdicts["capacity"]) == [1, 2]
    assert list(verdicts["best"]) == ["gatta", "fl"]
    assert list(verdicts["margin"]) == pytest.approx([4 / 1, 7 / 4])
    assert list(results.winners("time_s")["value"]) == [1, 1]
    assert len(results.summary()) == 10


def test_an_own_key_can_be_chosen_and_drawn(results):
    assert list(results.where(tau=0.9).winners()["best"]) == ["fl", "fl"]
    lines = results.where(capacity=1).plot("tau").axes[0].lines
    drawn = {line.get_gid(): list(line.get_ydata()) for line in lines}
    assert (drawn["gatta"], drawn["fl"]) == (pytest.approx([2, 6, 18]), pytest.approx([8] * 3))


@pytest.mark.parametrize("metric", ["accuracy", "rmse"])
def test_the_pareto_front_is_what_comparing_every_pair_leaves(tmp_path, metric):
    rng, sign = np.random.default_rng(0), 1 if metric == "accuracy" else -1
    drawn = {
        (capacity, width): (int(rng.integers(1, 6)), int(rng.integers(1, 6)) / 8)
        for capacity in (1, 2)
        for width in range(14)
    }
    runs = [
        learning("a" if width else "b", seconds, 0, (0, score), metric, None, capacity=capacity)
        | {"width": width or None}
        for (capacity, width), (seconds, score) in drawn.items()
    ]
    results = write(tmp_path, runs, {"capacity": None, "width": None})
    unbeaten = {
        (capacity, width)
        for (capacity, width), own in drawn.items()
        if not any(
            at == capacity
            and other != own
            and other[0] <= own[0]
            and sign * (other[1] - own[1]) >= 0
            for (at, _), other in drawn.items()
        )
    }
    front = results.pareto("time")
    assert set(zip(front["capacity"], front["width"].fillna(0), strict=True)) == unbeaten
    assert list(results.pareto()["front"].unique()) == ["time_s", "payload_bits", "energy_j"]
    steps = results.plot_pareto("time").axes[0].lines[0]
    assert list(steps.get_ydata()) == list(front.query("capacity == 1")[metric])
    with pytest.raises(InputError, match="is not a cost"):
        results.pareto(metric)
