import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from netsim import theory
from netsim.errors import InputError
from tests.support import DIGITS, data_of, initial_modules, run, wired

FULL_BATCH = {"optimizer": "sgd", "lr": 0.5, "batch_size": 1000, "rounds": 1}
UNEVEN = {**DIGITS, "partition": {"kind": "dirichlet", "alpha": 0.3}}


def loss_on(model, data, rows=slice(None)):
    views = [torch.from_numpy(view[rows]) for view in data.train.views]
    return cross_entropy(model(*views), torch.from_numpy(data.train.labels[rows]))


def trained(model, optimizer, loss, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    return model.state_dict()


@pytest.mark.parametrize(
    ("server", "reference"),
    [
        (None, lambda weights: torch.optim.SGD(weights, lr=0.5)),
        ({"momentum": 0.9}, lambda weights: torch.optim.SGD(weights, lr=0.5, momentum=0.9)),
        # The server's gradient is the central one times the clients' rate of 0.5.
        ("adam", lambda weights: torch.optim.Adam(weights, 0.01, (0.9, 0.99), eps=1e-3 / 0.5)),
    ],
)
@pytest.mark.parametrize("rounds", [1, 3])
def test_full_batch_rounds_are_central_steps(server, reference, rounds):
    outcome = run(
        {"kind": "fl", "server": server}, data=UNEVEN, train=FULL_BATCH | {"rounds": rounds}
    )
    model, data = initial_modules(outcome.trial)["hub"], data_of(outcome.trial)
    assert len({len(share) for share in data.train_shares}) == 3
    central = trained(model, reference(model.parameters()), lambda: loss_on(model, data), rounds)
    torch.testing.assert_close(outcome.held_by("hub"), central)


def test_fedprox_adds_the_proximal_term():
    scheme = {"kind": "fl", "proximal": 0.7, "local_epochs": 4}
    outcome = run(scheme, data=DIGITS, network=wired(nodes=1), train=FULL_BATCH)
    model, data = initial_modules(outcome.trial)["hub"], data_of(outcome.trial)
    start = [parameter.detach().clone() for parameter in model.parameters()]

    def loss():
        moved = sum(
            (now - then).square().sum() for now, then in zip(model.parameters(), start, strict=True)
        )
        return loss_on(model, data) + 0.7 / 2 * moved

    expected = trained(model, torch.optim.SGD(model.parameters(), lr=0.5), loss, 4)
    torch.testing.assert_close(outcome.held_by("hub"), expected)


def hundred_features():
    return np.random.default_rng(0).normal(size=(100, 100)), np.arange(100) % 10


def test_a_100_by_10_layer_costs_193920_bits_each_way_in_two_rounds():
    outcome = run("fl", data={"source": hundred_features}, model="linear")
    assert outcome.bits("weights") == outcome.bits("update") == 193_920
    assert outcome.metrics.payload_bits[1] == theory.fl_bits(parameters=1010, nodes=3)


@pytest.mark.parametrize("server", [None, {"optimizer": "adam", "lr": 5}])
def test_batch_norm_statistics_are_averaged_by_samples_and_never_stepped(server):
    model = {"hidden": [], "latent": 4, "batch_norm": True}
    outcome = run({"kind": "fl", "server": server}, data=UNEVEN, model=model, train=FULL_BATCH)
    data, held = data_of(outcome.trial), outcome.held_by("hub")
    linear = initial_modules(outcome.trial)["hub"].encoders[0][0][:2]
    means = [
        linear(torch.from_numpy(data.train.views[0][rows])).mean(0) for rows in data.train_shares
    ]
    weighted = sum(
        len(rows) / 150 * mean for rows, mean in zip(data.train_shares, means, strict=True)
    )
    torch.testing.assert_close(held["encoders.0.0.2.running_mean"], 0.1 * weighted)
    counter = held["encoders.0.0.2.num_batches_tracked"]
    assert (counter.dtype, counter.item()) == (torch.int64, 1)
    assert outcome.bits("update") == 3 * 32 * (65 * 4 + 4 * 4 + 1 + 5 * 10)


def test_only_the_sampled_clients_work_and_for_the_steps_asked():
    scheme = {"kind": "fl", "clients_per_round": 2, "local_steps": 5}
    blocks = {"train": {"rounds": 6}, "devices": {"speed": 1e30, "step_overhead": "1 s"}}
    outcome = run(scheme, data=DIGITS, network=wired(nodes=8), **blocks)
    work = outcome.compute.query("kind == 'train'")
    assert work.groupby("round").node.nunique().tolist() == [2] * 6
    assert work.node.nunique() > 4
    np.testing.assert_allclose(work.end_s - work.start_s, 5)


def test_a_client_that_missed_rounds_pays_for_the_differences_that_it_lacks():
    scheme = {"kind": "fl", "clients_per_round": 2, "codec": {"kind": "uniform", "bits": 8}}
    outcome = run(scheme, data=DIGITS, model="linear", network=wired(nodes=8), train={"rounds": 9})
    down = outcome.messages.query("kind == 'weights'").sort_values("round")
    missed = down.groupby("dst")["round"].diff().fillna(down["round"])
    one_difference = 650 * 8 + 2 * (64 + 32)
    assert missed.max() > 4
    assert (down.payload_bits == np.minimum(missed * one_difference, 650 * 32)).all()


@pytest.mark.parametrize("codec", [{"kind": "stochastic", "bits": 2}, "top-k", "entropy"], ids=str)
def test_coarse_codecs_in_both_directions_still_learn(codec):
    blocks = {
        "data": {"source": "digits"},
        "model": "linear",
        "train": {"rounds": 20, "batch_size": 64},
    }
    plain, coded = run("fl", **blocks).row, run({"kind": "fl", "codec": codec}, **blocks).row
    assert coded["payload_bits"] < plain["payload_bits"] / 6
    assert coded["accuracy"] > plain["accuracy"] - 0.04


def test_more_clients_a_round_than_nodes_is_refused():
    with pytest.raises(InputError, match=r"schemes.0.clients_per_round: found 4"):
        run({"kind": "fl", "clients_per_round": 4})
