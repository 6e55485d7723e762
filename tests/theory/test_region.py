from itertools import chain, combinations

import numpy as np
import pytest
from scipy.optimize import brentq, minimize

from netsim.errors import InputError
from netsim.theory import achievable_relevance, cut_set_relevance, relevance


def subsets(items):
    return map(list, chain.from_iterable(combinations(items, n + 1) for n in range(len(items))))


def theorem_one(snr, capacity_bits, hub):
    """The theorem as printed: every cut and every set of sources, by determinants."""
    sources = range(len(snr))

    def entropy(log_noise, chosen):
        covariance = 1 + np.diag((1 / snr + np.exp(log_noise))[chosen])
        return np.linalg.slogdet(covariance)[1] / np.log(4)

    def slack(x):
        log_noise, rates = np.split(x, 2)
        everything = entropy(log_noise, list(sources))
        for chosen in subsets(sources):
            rest = entropy(log_noise, [j for j in sources if j not in chosen])
            yield rates[chosen].sum() - (everything - rest - log_noise[chosen].sum() / np.log(4))
        for side in subsets(range(hub)):
            crossing = [c for (a, b), c in capacity_bits.items() if a in side and b not in side]
            yield sum(crossing) - rates[[j for j in side if j in sources]].sum()

    best = minimize(
        lambda x: -np.log2(1 + np.sum(1 / (1 / snr + np.exp(x[: len(snr)])))) / 2,
        np.repeat([0.0, 0.1], len(snr)),
        method="SLSQP",
        bounds=[(-20, 20)] * len(snr) + [(0, None)] * len(snr),
        constraints={"type": "ineq", "fun": lambda x: list(slack(x))},
        options={"ftol": 1e-10, "maxiter": 500},
    )
    return -best.fun


@pytest.mark.parametrize("bound", [achievable_relevance, cut_set_relevance])
@pytest.mark.parametrize(("bits", "expected"), [(0, 0), (0.5, 0.33904), (1, 0.59632), (2, 0.87604)])
def test_one_view_over_a_link_a_line_or_two_paths(bound, bits, expected):
    for capacity_bits in (
        {(1, "hub"): bits},
        {(1, 2): np.inf, (2, 3): bits, (3, "hub"): 5},
        {(1, 2): bits / 4, (2, "hub"): 9, (1, "hub"): 3 * bits / 4},
    ):
        assert bound({1: 3}, capacity_bits) == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize("seed", range(12))
def test_random_dags_agree_with_the_theorem_as_printed(seed):
    rng = np.random.default_rng(seed)
    snr, hub = 10 ** rng.uniform(-0.5, 1, 3), 5
    capacity_bits = {
        (node, int(after)): rng.uniform(0.2, 1.5)
        for node in range(hub)
        for after in rng.integers(node + 1, hub + 1, 2)
    }
    arguments = (dict(enumerate(snr)), capacity_bits, hub)
    found = achievable_relevance(*arguments)
    assert found == pytest.approx(theorem_one(snr, capacity_bits, hub), abs=1e-5)
    assert found <= cut_set_relevance(*arguments) + 1e-9


@pytest.mark.parametrize("sources", [2, 40])
def test_a_symmetric_star_meets_the_sum_rate_of_the_gaussian_ceo_problem(sources):
    def sum_rate(bits):
        return bits - sources * np.log2(1 - (4**bits - 1) / (3 * sources)) / 2

    most = np.log2(1 + 3 * sources) / 2
    expected = brentq(lambda bits: sum_rate(bits) - sources / 2, 0, most - 1e-9)
    star = {(j, "hub"): 0.5 for j in range(sources)}
    assert achievable_relevance(dict.fromkeys(range(sources), 3), star) == pytest.approx(expected)


def test_the_rates_at_the_optimum_of_eq_35_suffice_on_the_five_node_graph():
    near, far = 2.33370, 1.57429
    capacity_bits = {(1, 5): near, (2, 4): far, (3, 4): far, (4, 5): 2 * far}
    assert 1.45875 < achievable_relevance({1: 3, 2: 3, 3: 3}, capacity_bits, 5) < np.log2(10) / 2


def test_a_relay_that_fuses_beats_the_theorem_and_meets_the_cut_set_bound():
    network = {1: 3, 2: 3}, {(1, 3): np.inf, (2, 3): np.inf, (3, "hub"): 1}
    fused = relevance(6, 1)
    assert achievable_relevance(*network) < fused - 0.03
    assert cut_set_relevance(*network) == pytest.approx(fused)


def test_a_source_with_no_path_adds_nothing_and_an_unknown_node_is_refused():
    capacity_bits = {(1, "hub"): 1, ("hub", 2): 1}
    assert achievable_relevance({1: 3, 2: 50}, capacity_bits) == pytest.approx(0.59632, abs=5e-6)
    with pytest.raises(InputError, match="no edge touches the node 3"):
        achievable_relevance({3: 3}, capacity_bits)
