"""Client-edge-cloud FL, against `fl`, a plain loop and a timeline worked by hand."""

import copy

import pytest
import torch
from torch.nn.functional import cross_entropy

from netsim.errors import InputError
from netsim.study.trials.hashing import hashes
from netsim.study.trials.validation import check
from tests.agents.test_replay import assert_same
from tests.support import DIGITS, LINK, initial_modules, run, trial, wired

KIND = {"kind": "hierarchical-fl"}
UNEVEN = {**DIGITS, "partition": {"kind": "dirichlet", "alpha": 1}}
CELLS = {"topology": {"kind": "cells", "nodes": 5, "cells": 2}, "link": LINK, "radio": {}}
LEAVES = {"topology": {"kind": "tree", "nodes": 6, "data_at": "leaves"}, "link": LINK}


def graph(*pairs, relays=()):
    edges = [{"from": a, "to": b} for a, b in pairs]
    return {"topology": {"kind": "edges", "edges": edges}, "link": LINK, "relays": relays}


MIXED = graph((1, "r"), (2, "r"), ("r", 3), (3, "hub"), (4, 3), (5, "hub"), relays=["r"])
GROUPS = {
    "leaves": (LEAVES, {"1": "34", "2": "56"}),
    "tree": (wired("tree", 5), {"1": "134", "2": "25"}),
    "mixed": (MIXED, {"r": "12", "3": "34", "5": "5"}),
    "line": (wired("line", 5), {"2": "12", "3": "3", "4": "45"}),
    "star": (wired(nodes=2), {"1": "1", "2": "2"}),
}


def mean_of(states, samples):
    pairs = list(zip(states, samples, strict=True))
    return {key: sum(n * state[key] for state, n in pairs) / sum(samples) for key in states[0]}


@pytest.mark.parametrize(("network", "groups"), GROUPS.values(), ids=GROUPS)
def test_it_is_the_papers_algorithm(network, groups):
    scheme = KIND | {"edge_rounds": 3, "local_steps": 2}
    train = {"lr_decay": 0.5, "epsilon": 1e-3}
    outcome = run(scheme, data=UNEVEN, network=network, train=train)
    model, problem = initial_modules(outcome.trial)["hub"], outcome.trial.team().judge.problem

    def trained(start, client, number, lr):
        local, shard = copy.deepcopy(model), problem.shard(client)
        local.load_state_dict(start)
        optimizer = torch.optim.Adam(local.parameters(), lr, eps=1e-3)
        for batch in shard.batches(number, steps=2):
            optimizer.zero_grad()
            cross_entropy(local(*shard.inputs(batch)), shard.labels[batch]).backward()
            optimizer.step()
        return local.state_dict()

    cloud = model.state_dict()
    samples = [[problem.samples(client) for client in clients] for clients in groups.values()]
    for numbers, lr in (((1, 2, 3), 0.01), ((4, 5, 6), 0.005)):
        edges = []
        for clients, counts in zip(groups.values(), samples, strict=True):
            edge = cloud
            for number in numbers:
                edge = mean_of([trained(edge, client, number, lr) for client in clients], counts)
            edges.append(edge)
        cloud = mean_of(edges, list(map(sum, samples)))
    torch.testing.assert_close(outcome.held_by("hub"), cloud)
    assert set(outcome.messages.query("dst == 'hub'").src) == set(groups)


@pytest.mark.parametrize("network", [CELLS, MIXED], ids=["cells", "mixed"])
@pytest.mark.parametrize(
    "keys", [{}, {"proximal": 0.5, "server": {"momentum": 0.9}, "statistics": "local"}], ids=str
)
def test_with_one_edge_round_it_learns_what_fedavg_learns(network, keys):
    model = {"hidden": [9], "batch_norm": True, "dropout": 0.2}
    train = {"optimizer": "sgd", "lr": 0.05, "rounds": 3}
    blocks = {"data": UNEVEN, "network": network, "model": model, "train": train}
    hierarchical = run(KIND | keys | {"edge_rounds": 1}, **blocks)
    torch.testing.assert_close(hierarchical.weights, run({"kind": "fl"} | keys, **blocks).weights)


def test_a_round_worked_by_hand():
    """Relay 1 is slow, and so the round is its three averagings of two models of 650 values."""
    outcome = run(
        KIND | {"edge_rounds": 3},
        data=DIGITS,
        model="linear",
        train={"rounds": 1},
        network=LEAVES | {"link": {"capacity": "1 Tbps"}},
        devices={"speed": 1e30},
        nodes={"1": {"speed": 1300, "compute_power": "5 W"}},
    )
    assert outcome.row["time_s"] == pytest.approx(3 * (2 * 2 * 650) / 1300)
    assert outcome.energy.set_index("node").computing_j["1"] == pytest.approx(6 * 5)
    assert outcome.row["energy_j"] - outcome.row["device_energy_j"] == pytest.approx(30, abs=0.01)
    assert outcome.bits("weights") == outcome.bits("update") == (3 * 4 + 2) * 650 * 32


def test_base_stations_average_their_own_terminals():
    outcome = run(KIND, data=DIGITS, network=CELLS, nodes={"bs2": {"speed": 1e6}})
    topology = outcome.trial.topology
    updates = outcome.messages.query("kind == 'update' and dst != 'hub'")
    served = {(name, topology.route(name, "hub")[1]) for name in topology.data_nodes}
    assert set(zip(updates.src, updates.dst, strict=True)) == served
    work = outcome.compute.query("node == 'bs2'")
    assert len(work) == 2 * 2
    assert (work.end_s - work.start_s).tolist() == pytest.approx((work.flops / 1e6).tolist())


def test_a_terminal_that_changes_cells_keeps_its_edge_server(tmp_path):
    def driving(name, *legs):
        rows = ["0,1,20,0", "0,3,180,0", *(f"{at_s},2,{x_m},0" for at_s, x_m in legs)]
        (file := tmp_path / name).write_text("\n".join(["time,node,x,y", *rows]))
        radio = {"mobility": {"kind": "table", "file": file}, "shadowing": False, "los": True}
        cells = {"kind": "cells", "nodes": 3, "handover": {"time_to_trigger": "10 ms"}}
        network = CELLS | {"topology": cells, "radio": radio}
        return run(KIND, data=DIGITS, network=network, train={"rounds": 4})

    stays, leaves = driving("a.csv", (0, 30)), driving("b.csv", (0, 30), (0.1, 170))
    elsewhere = driving("c.csv", (0, 170))
    assert leaves.handovers.node.tolist() == ["2"]
    assert set(leaves.messages.query("src == '2'").dst) == {"bs1"}
    assert set(elsewhere.messages.query("src == '2'").dst) == {"bs2"}
    assert leaves.row["wire_bits"] > stays.row["wire_bits"]
    recordings = [hashes(each.trial).recording for each in (stays, leaves, elsewhere)]
    assert recordings[0] == recordings[1] != recordings[2]


@pytest.mark.parametrize("stop", [{}, {"bits": "1 Mbit"}], ids=str)
def test_a_replay_with_agents_on_base_stations_gives_the_trace_of_a_coupled_run(stop):
    blocks = {"data": DIGITS, "network": CELLS, "codec": "uniform", "stop": stop}
    blocks |= {"train": {"rounds": 8}, "devices": {"codec_time": "50 ns"}}
    replayed = run(KIND, **blocks)
    assert (replayed.row["rounds"] < 8) == bool(stop)
    assert_same(replayed, run(KIND, mode="coupled", **blocks), ["metrics"] if stop else None)


@pytest.mark.parametrize("codec", ["top-k", {"kind": "stochastic", "bits": 3}], ids=str)
def test_coarse_codecs_on_both_tiers_still_learn(codec):
    blocks = {"data": DIGITS, "model": "linear", "network": MIXED, "train": {"rounds": 20}}
    plain, coded = run(KIND, **blocks).row, run(KIND | {"codec": codec}, **blocks).row
    assert coded["payload_bits"] < plain["payload_bits"] / 6
    assert coded["accuracy"] > plain["accuracy"] - 0.06


def test_the_groups_shape_the_recording_and_the_links_do_not():
    def recording(moved="a", capacity="1 Mbps"):
        pairs = (1, "a"), (2, moved), (3, "b"), ("a", "hub"), ("b", "hub")
        network = graph(*pairs, relays=["a", "b"]) | {"link": {"capacity": capacity}}
        return hashes(trial(KIND, network=network)).recording

    assert recording() == recording(capacity="9 Mbps") != recording(moved="b")


def test_edge_servers_can_be_named():
    named = trial(KIND | {"edge_servers": [3]}, network=MIXED)
    assert dict(named.edges) == {"1": "3", "2": "3", "3": "3", "4": "3", "5": "5"}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["q"], "'q'"),
        (["hub"], "hub would average nobody"),
        ([1, 2, "r"], "r would average nobody"),
    ],
)
def test_an_edge_server_that_serves_nobody_is_refused(names, message):
    with pytest.raises(InputError, match=f"schemes.0.edge_servers: .*{message}"):
        check(trial(KIND | {"edge_servers": names}, network=MIXED))


def test_a_network_with_no_middle_tier_is_disclosed():
    assert "nothing lies between" in check(trial(KIND))[0]
    assert not check(trial(KIND, network=LEAVES))
