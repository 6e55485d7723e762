"""Trained INL on Gaussian sources, whose best trade-off is known in closed form."""

import pytest

from netsim import theory
from tests.schemes.test_inl import figure_7
from tests.support import run, wired

# One standard error of the relevance on 50,000 test samples is about 0.006 bit.
BLOCKS = {
    "data": {"source": {"kind": "gaussian", "snr": 3, "samples": 100_000}, "split": {"test": 0.5}},
    "model": {"hidden": [], "latent": 1, "activation": "identity"},
    "train": {"lr": 0.05, "lr_decay": 0.6, "batch_size": 500, "rounds": 8},
    "scoring": {"every_rounds": 2},
}


def rates(outcome):
    return outcome.node_metrics.pivot(index="round", columns="node", values="rate_bits")


def test_equation_9_lands_on_its_optimum_and_stays_under_the_bound():
    outcome = run({"kind": "inl", "s": 0.5}, network=wired(nodes=2), **BLOCKS)
    assert outcome.row["relevance_bits"] == pytest.approx(0.90368, abs=0.02)
    assert rates(outcome).iloc[-1].tolist() == pytest.approx([0.97377] * 2, abs=0.02)
    for relevance, (_, rate) in zip(
        outcome.metrics.relevance_bits, rates(outcome).iterrows(), strict=True
    ):
        capacities = {(node, "hub"): bits for node, bits in rate.items()}
        assert relevance < theory.achievable_relevance({"1": 3, "2": 3}, capacities)


def test_one_view_lands_on_the_bound_itself():
    outcome = run({"kind": "inl", "s": 0.25, "loss": "hops"}, network=wired(nodes=1), **BLOCKS)
    assert outcome.row["relevance_bits"] == pytest.approx(0.79248, abs=0.02)
    assert rates(outcome).iloc[-1].item() == pytest.approx(1.58496, abs=0.02)


def test_equation_35_lands_on_its_optimum_and_stays_under_the_bound():
    scheme = {"kind": "inl", "s": 0.05, "graph": "tree", "relay_hidden": []}
    outcome = run(scheme, network=figure_7(), **BLOCKS)
    assert outcome.row["relevance_bits"] == pytest.approx(1.45875, abs=0.02)
    assert rates(outcome).iloc[-1].tolist() == pytest.approx([2.33370, 1.57429, 1.57429], abs=0.04)
    for relevance, (_, rate) in zip(
        outcome.metrics.relevance_bits, rates(outcome).iterrows(), strict=True
    ):
        capacities = {("1", "hub"): rate["1"], ("2", "4"): rate["2"], ("3", "4"): rate["3"]}
        capacities["4", "hub"] = rate["2"] + rate["3"]
        assert relevance < theory.achievable_relevance(dict.fromkeys("123", 3), capacities)


@pytest.mark.parametrize("bits", [1, 2])
def test_a_budget_of_real_bits_stays_under_the_bound(bits):
    scheme = {"kind": "inl", "budget": f"{bits} bit", "train": {"rounds": 3}}
    outcome = run(scheme, network=wired(nodes=1), **BLOCKS)
    assert (
        0.7 * theory.relevance(3, bits) < outcome.row["relevance_bits"] < theory.relevance(3, bits)
    )
