"""Each update rule against a NumPy twin, on least squares with full batches."""

import numpy as np
import pytest
import torch

from netsim.errors import InputError
from netsim.schemes.gossip.mixing import mixing_rows
from netsim.study.trials.validation import check
from tests.support import DIGITS, data_of, initial_modules, run, trial, wired

EDGES = [("1", "2"), ("2", "3"), ("3", "4"), ("2", "4")]
METROPOLIS = np.array([[9, 3, 0, 0], [3, 3, 3, 3], [0, 3, 5, 4], [0, 3, 4, 5]]) / 12
LR = 0.1


def noisy_plane():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 2))
    return x, x @ [1.0, -2.0] + 2 * rng.normal(size=30)


def least_squares(scheme, rounds):
    """The nodes' final weights; their start; each node's gradient; and the true optimum."""
    outcome = run(
        {"graph": EDGES, "mixing": "metropolis", **scheme},
        data={"source": noisy_plane},
        model="linear",
        network=wired(nodes=4),
        train={"optimizer": "sgd", "lr": LR, "rounds": rounds, "regression_loss": "squared"},
        scoring={"every_rounds": rounds},
    )
    data = data_of(outcome.trial)
    x = np.column_stack([data.train.views[0], np.ones(24)]).astype(float)
    y = data.train.labels[:, 0]

    def flat(state):
        return np.append(state["decoder.0.weight"], state["decoder.0.bias"])

    def gradients(weights):
        shares = zip(weights, data.train_shares, strict=True)
        return np.array([x[rows].T @ (x[rows] @ own - y[rows]) / len(rows) for own, rows in shares])

    start = flat(initial_modules(outcome.trial)["1"].state_dict())
    final = np.array([flat(outcome.held_by(node)) for node in "1234"])
    return final, np.tile(start, (4, 1)), gradients, np.linalg.lstsq(x, y)[0]


def dsgd(x, gradients, rounds):
    for _ in range(rounds):
        x = METROPOLIS @ (x - LR * gradients(x))
    return x


def alone(x, gradients, rounds):
    for _ in range(rounds):
        x = x - LR * gradients(x)
    return x


def tuned(x, gradients, rounds):
    return alone(dsgd(x, gradients, rounds - 2), gradients, 2)


def d2(x, gradients, rounds):
    before, x = x, dsgd(x, gradients, 1)
    for _ in range(rounds - 1):
        before, x = x, METROPOLIS @ (2 * x - before - LR * (gradients(x) - gradients(before)))
    return x


def tracking(x, gradients, rounds):
    y = before = 0 * x
    for k in range(1, rounds + 1):
        y, before = METROPOLIS @ (y + gradients(x) - before), gradients(x)
        x = METROPOLIS @ (x - y / (10 + np.sqrt(k)))
    return x


@pytest.mark.parametrize(
    ("scheme", "twin"),
    [
        ({"kind": "dsgd"}, dsgd),
        ({"kind": "dsgd-ft", "tuning_rounds": 2}, tuned),
        ({"kind": "repdl"}, alone),  # a linear model is all head
        ({"kind": "d2"}, d2),
        ({"kind": "gt-dsgd"}, tracking),
    ],
)
def test_the_rule_equals_its_twin(scheme, twin):
    final, start, gradients, _ = least_squares(scheme, 6)
    np.testing.assert_allclose(final, twin(start, gradients, 6), atol=2e-6)


@pytest.mark.slow
def test_d2_and_tracking_reach_the_optimum_where_dsgd_stays_biased():
    def error(kind):
        final, _, _, optimum = least_squares({"kind": kind}, 400)
        return np.abs(final - optimum).max()

    assert error("dsgd") > 0.03
    assert error("d2") < 1e-4
    assert error("gt-dsgd") < 1e-4


@pytest.mark.parametrize(
    ("kind", "kept"), [("repdl", "decoder.0."), ("bn-dsgd", "encoders.0.0.2.")]
)
def test_a_personal_layer_stays_local_and_the_rest_is_mixed(kind, kept):
    blocks = {"data": DIGITS, "network": wired(nodes=4), "train": {"rounds": 1}}
    blocks["model"] = {"hidden": [], "latent": 5, "batch_norm": True}
    outcome, local = run({"kind": kind, "graph": EDGES}, **blocks), run("local", **blocks)
    shared = 0
    for name in local.held_by("1"):
        own, found = (
            np.array([each.held_by(node)[name] for node in "1234"]) for each in (local, outcome)
        )
        expected = own if name.startswith(kept) else np.tensordot(METROPOLIS, own, 1)
        np.testing.assert_allclose(found, expected, atol=1e-6)
        shared += 0 if name.startswith(kept) else own[0].size
    assert outcome.row["payload_bits"] == 8 * shared * 32


def test_tracking_doubles_the_traffic_and_traces_carry_the_graph():
    plain, tracked = (
        run({"kind": kind, "graph": EDGES}, network=wired(nodes=4)) for kind in ("dsgd", "gt-dsgd")
    )
    assert tracked.row["payload_bits"] == 2 * plain.row["payload_bits"]
    assert plain.node_metrics.query("round == 1").degree.tolist() == [1, 3, 2, 2]
    assert plain.row["spectral_gap"] == pytest.approx(
        1 - np.sort(np.abs(np.linalg.eigvals(METROPOLIS)))[-2]
    )


@pytest.mark.parametrize(
    ("rule", "row"),
    [
        ("uniform", [1 / 3, 1 / 3, 1 / 3]),
        ("metropolis", [1 / 4, 5 / 12, 1 / 3]),
        ("max-degree", [1 / 3, 1 / 6, 1 / 2]),
        ("lazy", [1 / 8, 17 / 24, 1 / 6]),
    ],
)
def test_mixing_rules(rule, row):
    assert mixing_rows(rule, "1234", EDGES)["3"] == pytest.approx(
        dict(zip("234", row, strict=True))
    )


def test_d2_is_foretold_to_diverge_on_an_even_ring_and_does():
    blocks = {"data": DIGITS, "model": "linear", "network": wired("ring", 6)}
    blocks["train"] = {"optimizer": "sgd", "rounds": 40}
    broken, safe = run({"kind": "d2", "mixing": "max-degree"}, **blocks), run("d2", **blocks)
    assert "eigenvalue -1.000" in broken.notes[0] and broken.row["status"] == "diverged"
    assert not safe.notes and safe.row["status"] == "ok"


@pytest.mark.parametrize("codec", [{"kind": "uniform", "bits": 2}, "top-k", "entropy"], ids=str)
def test_a_codec_never_moves_the_nodes_mean(codec):
    blocks = {"data": DIGITS, "network": wired("ring", 4), "train": {"rounds": 1}}
    plain, coded = run("dsgd", **blocks), run({"kind": "dsgd", "codec": codec}, **blocks)
    for name in plain.held_by("1"):
        means = [sum(each.held_by(node)[name] for node in "1234") for each in (plain, coded)]
        torch.testing.assert_close(*means)
    assert coded.row["payload_bits"] < plain.row["payload_bits"] / 5


def test_a_star_is_a_complete_graph_at_two_hops():
    outcome = run("dsgd", network=wired(nodes=4) | {"packet": {"header": "0 B"}})
    assert len(outcome.messages) == 2 * 4 * 3
    assert outcome.row["wire_bits"] == 2 * outcome.row["payload_bits"]


def test_a_graph_that_falls_apart_is_refused():
    with pytest.raises(InputError, match=r"no path leads from node 1 to ..3.."):
        check(trial({"kind": "dsgd", "graph": [[1, 2]]}))


def test_bn_dsgd_needs_batch_norm():
    with pytest.raises(InputError, match="the model has none"):
        run("bn-dsgd")
