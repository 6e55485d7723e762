import itertools
import math

import numpy as np
import pytest

from netsim.study.planning.race import Race
from netsim.study.planning.space import Space
from netsim.study.trials.heat import Result


def whole(run):
    yield from run.first_seed()
    yield from run.further_seeds()


def race(cost, sizes, start=None, budget=None):
    """Runs a race over `cost(candidate, seed)`, and gives it with what it spent."""
    grid = list(itertools.product(*map(range, sizes)))
    axes = [[None] * size for size in sizes]
    listed = [start] if start else grid
    run = Race(Space(axes, listed, budget or len(grid), 4, (), []), is_capped=True)
    steps, results, spent = whole(run), None, 0.0
    while True:
        try:
            requests = steps.send(results)
        except StopIteration:
            return run, spent
        results = []
        for candidate, seed, limit in requests:
            value = cost(candidate, seed)
            if isinstance(value, Result):
                results.append(value)
            else:
                spent += min(value, limit)
                results.append(Result(cost=value) if value <= limit else Result(is_given_up=True))


def test_further_seeds_undo_the_luck_of_the_first():
    """With 20% of noise, one seed often prefers a candidate that is a quarter slower."""
    true = 1.25 ** np.arange(16)
    by_race, by_one_seed = [], []
    for study in range(300):
        noisy = true[:, None] * np.random.default_rng(study).lognormal(0, 0.2, (16, 4))
        run, spent = race(lambda candidate, seed, noisy=noisy: noisy[candidate[0], seed], [16])
        by_race.append(true[run.winner[0]])
        by_one_seed.append(true[noisy[:, 0].argmin()])
        assert spent < noisy.sum() / 3
        assert set(run.dropped) == set(run.results) - {run.winner}
    assert np.mean(by_race) - 1 < (np.mean(by_one_seed) - 1) / 2


def test_one_lucky_seed_does_not_beat_a_candidate_that_always_arrives():
    def cost(candidate, seed):
        if candidate == (0,):
            return 1.0 if seed == 0 else Result(metric="accuracy", score=0.8)
        return 1.4

    run, _ = race(cost, [2])
    assert run.winner == (1,)
    assert run.dropped[0,].startswith("missed the target")


@pytest.mark.parametrize(("metric", "winner"), [("accuracy", 4), ("rmse", 0)])
def test_where_nobody_reaches_the_target_the_score_decides(metric, winner):
    run, _ = race(lambda candidate, seed: Result(metric=metric, score=candidate[0] / 10), [5])
    assert run.winner == (winner,)


def test_a_walk_finds_the_bottom_of_a_bowl_and_steps_over_what_is_invalid():
    def cost(candidate, seed):
        if candidate[0] == 3:
            return Result("invalid")
        return math.exp(math.dist(candidate, (6, 0, 3, 2)) / 3)

    run, _ = race(cost, [9, 6, 4, 4], start=(2, 2, 0, 2), budget=24)
    assert run.winner == (6, 0, 3, 2)
    assert sum(results[0].status == "ok" for results in run.results.values()) == 24
