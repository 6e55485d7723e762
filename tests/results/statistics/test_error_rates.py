"""Many simulated studies, each a sweep point of one set of results."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from netsim.results.statistics.looks import looks, verdict_risk
from netsim.scenario.settings import Repeat
from tests.results.traces import learning, write

STUDIES = 2000


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    runs = [learning(name, 1, study=0) for name in "ab"]
    return write(tmp_path_factory.mktemp("template"), runs, {"study": None, "seed": None})


def times(seeds, noise, ratio=1.0, misses=0.0):
    """By study, scheme and seed. A seed's data make it hard or easy for both schemes."""
    rng, shape = np.random.default_rng(seeds), (STUDIES, 2, seeds)
    own = getattr(rng, noise)(size=shape)
    seconds = np.exp(rng.normal(size=(STUDIES, 1, seeds)) + 0.2 * own) * [[1], [ratio]]
    return np.where(rng.random(shape) < misses, np.nan, seconds)


def verdicts(template, values, repeat=None, by="time_to_target_s"):
    """Schemes after the second are further configurations of `b`."""
    cells = map(range, values.shape)
    runs = pd.MultiIndex.from_product([*cells], names=["study", "own", "seed"]).to_frame(False)
    runs["scheme"] = np.where(runs["own"] == 0, "a", "b")
    runs = runs.assign(run=runs.index.astype(str), **{by: values.ravel()})
    runs = runs.merge(template.runs.drop(columns=list(runs), errors="ignore").head(1), how="cross")
    about = template.about | {"repeat": repeat, "own_keys": ["own"]}
    about["swept"] = about["swept"] | {"own": None}
    return replace(template, runs=runs, about=about).winners(by)["verdict"].to_numpy()


def until_decided(template, seconds):
    found, most = np.full(len(seconds), "tie", object), seconds.shape[2]
    for seeds in looks(most):
        if (open := found == "tie").any():
            found[open] = verdicts(template, seconds[open, :, :seeds], {"max_seeds": most})
    return found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seeds", "noise", "misses"),
    [(3, "normal", 0), (10, "exponential", 0), (3, "normal", 0.5), (5, "normal", 0.2)],
)
def test_equal_schemes_seldom_get_a_winner(template, seeds, noise, misses):
    assert 0 < (verdicts(template, times(seeds, noise, misses=misses)) == "win").mean() <= 0.05


@pytest.mark.parametrize("misses", [0, pytest.param(0.2, marks=pytest.mark.slow)])
def test_nor_if_seeds_are_added_until_there_is_one(template, misses):
    assert 0 < (until_decided(template, times(30, "normal", misses=misses)) == "win").mean() <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["normal", "exponential", "laplace"])
def test_nor_over_all_the_looks_of_the_default(noise):
    """Student's test alone, since the whole rule is too slow for so many studies."""
    most, rng = Repeat().max_seeds, np.random.default_rng(0)
    gaps = np.subtract(*getattr(rng, noise)(size=(2, 10_000, most)))
    risk = verdict_risk({"repeat": {"max_seeds": most}})
    wrong = [ttest_1samp(gaps[:, :seeds], 0, axis=1).pvalue < risk for seeds in looks(most)]
    assert 0.03 < np.any(wrong, axis=0).mean() <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize(("ratio", "verdict"), [(1, "win"), (1.101, "level")])
@pytest.mark.parametrize("misses", [0, 0.01])
def test_the_whole_rule_keeps_its_risk_over_those_looks(template, ratio, verdict, misses):
    """A rare miss turns Student's test into the sign test, part of the way."""
    found = until_decided(template, times(Repeat().max_seeds, "normal", ratio, misses)[:1000])
    assert (found == verdict).mean() <= 0.05


@pytest.mark.slow
def test_schemes_a_twentieth_apart_get_a_verdict(template):
    seconds = times(Repeat().max_seeds, "normal", 1.05)[:50]
    assert set(until_decided(template, seconds)) == {"win", "level"}


def test_nor_if_one_is_the_luckiest_of_many_configurations(template):
    seconds = np.exp(0.3 * np.random.default_rng(0).normal(size=(1000, 13, 5)))
    assert 0 < (verdicts(template, seconds) == "win").mean() <= 0.05


def test_nor_if_two_seeds_differ_by_the_same_number_of_test_samples(template):
    accuracies = np.random.default_rng(0).binomial(200, 0.98, (STUDIES, 2, 2)) / 200
    assert 0 < (verdicts(template, accuracies, by="accuracy") == "win").mean() <= 0.05


def test_schemes_just_over_a_tenth_apart_are_seldom_called_level(template):
    assert (until_decided(template, times(80, "random", 1.101)[:1000]) == "level").mean() <= 0.05


def test_a_real_lead_is_found(template):
    assert (until_decided(template, times(30, "normal", 1.3)[:300]) == "win").mean() > 0.95
