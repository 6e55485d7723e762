import numpy as np
import pytest

from netsim.errors import InputError
from netsim.theory import hop_weighted_optimum, relevance, star_optimum


def test_one_view():
    assert relevance(3, [0, 0.5, 1, 2, np.inf]) == pytest.approx(
        [0, 0.33904, 0.59632, 0.87604, 1], abs=5e-6
    )


@pytest.mark.parametrize(
    ("point", "relevance_bits", "rates_bits"),
    [
        (star_optimum([3, 3], 0.5), 0.90368, [0.97377, 0.97377]),
        (star_optimum([3, 0], 0), 1, [np.inf, 0]),
        (hop_weighted_optimum([3], [1], 0.25), 0.79248, [1.58496]),
        (hop_weighted_optimum([3, 3, 3], [1, 2, 2], 0.05), 1.45875, [2.33370, 1.57429, 1.57429]),
    ],
)
def test_known_optima(point, relevance_bits, rates_bits):
    assert point.relevance_bits == pytest.approx(relevance_bits, abs=5e-6)
    assert point.rates_bits == pytest.approx(rates_bits, abs=5e-6)


@pytest.mark.parametrize("seed", range(20))
def test_optima_match_a_grid_search_over_the_encoders_noise(seed):
    rng = np.random.default_rng(seed)
    snr, hops, s = 10 ** rng.uniform(-0.5, 1.5, 2), rng.integers(1, 3, 2), rng.uniform(0.05, 0.8)
    noise = np.stack(np.meshgrid(*[np.geomspace(1e-4, 1e5, 400)] * 2), axis=-1)
    rates = np.log2(1 + (1 + 1 / snr) / noise) / 2
    precisions = 1 / (1 / snr + noise)
    joint, alone = np.log2(1 + precisions.sum(-1)) / 2, np.log2(1 + precisions) / 2

    point = hop_weighted_optimum(snr, hops, s)
    assert point.relevance_bits - s * hops @ point.rates_bits == pytest.approx(
        np.max(joint - s * rates @ hops), abs=2e-4
    )
    best = np.argmax(joint + s * (alone - rates).sum(-1))
    assert star_optimum(snr, s).rates_bits == pytest.approx(rates.reshape(-1, 2)[best], abs=0.04)


def test_impossible_arguments_are_refused():
    with pytest.raises(InputError, match="snr"):
        relevance(-1, 1)
    with pytest.raises(InputError, match="hops"):
        hop_weighted_optimum([3, 3], [1], 0.1)
