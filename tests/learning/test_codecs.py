import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from netsim.learning import randomness
from netsim.learning.codecs import AnyCodec
from netsim.learning.codecs.entropy import EntropyCoder
from netsim.learning.codecs.fixed_rate import BudgetCoder, OneHotCoder
from netsim.learning.coding import BatchCoder, WeightCoder
from netsim.learning.models.net import Net

LOSSY = [
    "float16",
    "bfloat16",
    {"kind": "uniform", "bits": 1},
    {"kind": "uniform", "bits": 3},
    {"kind": "stochastic", "bits": 2},
    {"kind": "top-k", "keep": 0.05},
    {"kind": "top-k", "keep": 0.5},
    "entropy",
    {"kind": "entropy", "step": 2, "rounding": "stochastic"},
]


def codec(block):
    return TypeAdapter(AnyCodec).validate_python(block)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def through(coder, values, seed=0):
    data = coder.encode(values, np.random.default_rng(seed))
    return coder.decode(data, values.shape), data


@pytest.mark.parametrize("block", LOSSY, ids=str)
@settings(max_examples=10)
@given(rows=st.integers(1, 9), columns=st.integers(1, 70), scale=st.sampled_from([0, 1e-6, 1, 50]))
def test_a_separate_receiver_gets_the_same_values_from_the_charged_bytes(
    block, rows, columns, scale
):
    sender, receiver = codec(block).coder(), codec(block).coder()
    charged = BatchCoder(codec(block).coder(), np.random.default_rng(1))
    rng = np.random.default_rng(1)
    for message in range(3):
        values = normal(rows, columns, seed=message) * np.float32(scale)
        data = sender.encode(values, rng)
        decoded = receiver.decode(data, values.shape)
        sender.adapt(), receiver.adapt()
        sent = charged(torch.from_numpy(values))
        assert sent.bits == 8 * len(data)
        assert np.isfinite(decoded).all()
        np.testing.assert_array_equal(sent.value, decoded)


@pytest.mark.parametrize("kind", ["float16", "bfloat16"])
def test_half_precision_rounds_as_torch_does(kind):
    values = normal(200, 50) * np.float32(10) ** np.arange(-25, 25, dtype=np.float32).clip(-6, 3)
    decoded, data = through(codec(kind), values)
    np.testing.assert_array_equal(
        decoded, torch.from_numpy(values).to(getattr(torch, kind)).float()
    )
    assert len(data) == 2 * values.size


@pytest.mark.parametrize("bits", [2, 5, 8, 11])
def test_uniform_costs_its_bits_and_two_floats_and_errs_by_half_a_step(bits):
    values = normal(8, 25)
    decoded, data = through(codec({"kind": "uniform", "bits": bits}), values)
    assert 8 * len(data) == 200 * bits + 64
    assert np.abs(decoded - values).max() <= np.ptp(values) / (2**bits - 1) / 2 * 1.001


def test_stochastic_rounding_is_unbiased():
    values, coder = normal(1, 20), codec({"kind": "stochastic", "bits": 2})
    draws = np.array([through(coder, values, seed)[0] for seed in range(2000)])
    assert np.abs(draws.mean(0) - values).max() < 4 * np.ptp(values) / 3 / 2 / np.sqrt(2000)


@pytest.mark.parametrize(("keep", "place_bits"), [(1 / 128, 8 * 10), (0.5, 1024)])
def test_top_k_keeps_the_largest_and_pays_for_their_places(keep, place_bits):
    values, kept = normal(1, 1024), round(keep * 1024)
    decoded, data = through(codec({"kind": "top-k", "keep": keep}), values)
    large = np.abs(values) >= np.sort(np.abs(values[0]))[-kept]
    np.testing.assert_array_equal(decoded, values * large)
    assert 8 * len(data) == 32 * kept + place_bits


def test_the_entropy_coder_comes_within_three_percent_of_the_entropy():
    shares, rng = np.array([0.05, 0.2, 0.6, 0.1, 0.05]), np.random.default_rng(0)
    coder, bits = BatchCoder(EntropyCoder(1.0, relative=False), rng), 0
    for _ in range(20):
        values = torch.from_numpy(rng.choice(np.arange(-2.0, 3), (500, 8), p=shares)).float()
        sent = coder(values)
        assert torch.equal(sent.value, values)
        bits = sent.bits
    assert bits / 4000 == pytest.approx(-(shares * np.log2(shares)).sum(), rel=0.03)


@pytest.mark.parametrize(("budget", "width"), [(3, 8), (20, 8), (64, 4), (200, 4)])
def test_a_budget_is_kept_for_any_batch(budget, width):
    coder = BudgetCoder(budget, width)
    for rows in (1, 7):
        values = np.tanh(normal(rows, width))
        decoded, data = through(coder, values)
        assert len(data) == -(-coder.size_bits(data, values.shape) // 8)
        assert coder.size_bits(data, values.shape) == rows * min(budget, 16 * width)
        assert np.abs(decoded - values).max() <= 2.0 ** -min(budget // width, 16) + 1e-6


def test_one_hot_vectors_cost_their_indices():
    values = np.eye(5, dtype=np.float32)[np.arange(24).reshape(8, 3) % 5].reshape(8, 15)
    decoded, data = through(OneHotCoder(3, 5), values)
    np.testing.assert_array_equal(decoded, values)
    assert 8 * len(data) == 8 * 3 * 3


@pytest.fixture
def net():
    with randomness.seeded(0):
        module = torch.nn.Sequential(torch.nn.Linear(20, 10), torch.nn.BatchNorm1d(10))
    return Net(module, [torch.rand(2, 20)])


def test_error_feedback_delivers_every_coordinate_in_the_end(net):
    change = torch.linspace(0.1, 1, net.whole.size)
    totals = {}
    for feedback in (True, False):
        block = {"kind": "top-k", "keep": 0.1, "error_feedback": feedback}
        coder = WeightCoder(codec(block), net.whole, np.random.default_rng(0))
        sent = [coder.update(change.clone(), 0 * change).value for _ in range(300)]
        totals[feedback] = torch.stack(sent).mean(0)[net.trained]
    torch.testing.assert_close(totals[True], change[net.trained], atol=0.03, rtol=0)
    assert (totals[False] == 0).float().mean() == pytest.approx(0.9)


@pytest.mark.parametrize("block", LOSSY, ids=str)
def test_tracking_settles_on_the_weights_and_sends_statistics_exactly(net, block):
    coder = WeightCoder(codec(block), net.whole, np.random.default_rng(0))
    weights, estimate = torch.from_numpy(normal(net.whole.size)) ** 3, net.initial
    for _ in range(120):
        estimate = coder.track(weights, estimate).value
        assert torch.equal(estimate[net.trained.stop :], weights[net.trained.stop :])
    assert (estimate - weights).norm() < 1e-2 * weights.norm()
