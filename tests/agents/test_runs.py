"""What a run's rows mean, where it stops, and how it fails."""

import asyncio
from typing import ClassVar

import numpy as np
import pytest
import torch

from netsim import learning
from netsim.agents import Team
from netsim.errors import DeadlockError, SimulationError
from netsim.schemes import Scheme
from tests.support import DIGITS, run, wired

MODES = pytest.mark.parametrize("mode", ["auto", "coupled"])
BARE_LINKS = {**wired(nodes=2, capacity="1 Mbps", latency="10 ms"), "packet": {"header": "0 B"}}


def scripted(blind, **agents):
    """A scheme whose hub runs `agents["hub"]` and then hands in the untrained model."""

    class Scripted(Scheme):
        timing_blind: ClassVar[bool] = blind

        def team(self, problem):
            net = problem.whole_net()

            async def hub(node):
                for _ in node.rounds():
                    await agents["hub"](node)
                    node.checkpoint(net.initial)

            named = {name.removeprefix("node"): agent for name, agent in agents.items()}
            return Team({**named, "hub": hub}, learning.HubModel(problem, net))

    return {"kind": Scripted, "train": {"rounds": 1}}


@MODES
def test_a_round_of_fl_follows_the_timeline_worked_by_hand(mode):
    outcome = run(
        "fl",
        data={"source": "digits", "limit": {"train": 100, "test": 20}},
        model="linear",
        network=BARE_LINKS,
        devices={"speed": "1 MFLOP/s", "step_overhead": "1 ms", "compute_power": "3 W"},
        nodes={"2": {"speed": "0.1 MFLOP/s"}},
        mode=mode,
    )
    trip_s = 650 * 32 / 1e6 + 0.010
    flops = 50 * 2 * (2 * 64 * 10)
    train_s = np.array([flops / 1e6, flops / 1e5]) + 4 * 0.001
    aggregate_s = 2 * 2 * 650 / 1e6
    round_s = 2 * trip_s + train_s.max() + aggregate_s
    np.testing.assert_allclose(outcome.metrics.time_s, [0, round_s, 2 * round_s])
    assert outcome.metrics.payload_bits.tolist() == [0, 4 * 650 * 32, 8 * 650 * 32]
    computing_j = 2 * 3 * (train_s.sum() + aggregate_s)
    assert outcome.compute.energy_j.sum() == pytest.approx(computing_j)
    assert outcome.row["energy_j"] == pytest.approx(computing_j + outcome.messages.energy_j.sum())


@pytest.mark.parametrize("scheme", ["inl", "sl", "ce-gatta", "raw"])
def test_a_row_sums_the_messages_of_its_rounds_and_runs_repeats_the_last(scheme):
    outcome = run(scheme, network=wired("ring", 4), target={"value": 0.2}, train={"rounds": 8})
    for row in outcome.metrics.query("progress == round").itertuples():
        counted = outcome.messages[outcome.messages["round"] <= row.round]
        assert (row.payload_bits, row.wire_bits) == (
            counted.payload_bits.sum(),
            counted.wire_bits.sum(),
        )
        assert not (counted.delivered_s > row.time_s).any()
    last, first_hit = outcome.metrics.iloc[-1], outcome.metrics.query("accuracy >= 0.2").iloc[0]
    assert [outcome.row[key] for key in ("time_s", "accuracy")] == [last.time_s, last.accuracy]
    assert outcome.row["first_on_target_s"] == first_hit.time_s
    before = outcome.metrics.time_s[first_hit.name - 1]
    assert before < outcome.row["time_to_target_s"] <= first_hit.time_s
    assert outcome.row["wire_bits"] == outcome.links.wire_bits.sum()


def test_a_target_that_is_never_reached_has_no_time():
    assert run("local", target={"value": 1}).row["time_to_target_s"] is None


@MODES
@pytest.mark.parametrize("budget", ["time", "bits", "target"])
def test_a_run_stops_at_its_last_whole_scoring(budget, mode):
    blocks = {"train": {"rounds": 5}, "mode": mode}
    full = run("fl", **blocks).metrics
    stop = {
        "time": {"stop": {"time": full.time_s[2:4].mean()}},
        "bits": {"stop": {"bits": f"{full.payload_bits[3] - 1} bit"}},
        "target": {
            "stop": {"target": True},
            "target": {"metric": "log_loss", "value": full.log_loss[1]},  # and held in round 2
        },
    }
    cut = run("fl", **blocks, **stop[budget])
    assert cut.metrics.drop(columns="run").equals(full.drop(columns="run")[:3])
    assert cut.node_metrics["round"].max() == cut.row["rounds"] == 2
    if mode == "auto":
        assert cut.messages.payload_bits.sum() == cut.row["payload_bits"]


@MODES
def test_a_budget_too_small_for_one_round_leaves_round_zero(mode):
    outcome = run("inl", stop={"time": "1 ms"}, mode=mode)
    assert (outcome.row["rounds"], outcome.row["time_s"], outcome.row["status"]) == (0, 0, "ok")


@MODES
@pytest.mark.parametrize("scheme", ["fl", "dsgd", {"kind": "inl", "codec": "entropy"}], ids=str)
def test_a_run_that_blows_up_is_marked_and_has_no_accuracy(scheme, mode):
    outcome = run(scheme, train={"optimizer": "sgd", "lr": 1e9, "rounds": 9}, mode=mode)
    assert outcome.row["status"] == "diverged"
    assert "accuracy" not in outcome.row and outcome.row["rounds"] < 9
    assert outcome.weights is None


@pytest.mark.parametrize("blind", [True, False])
def test_a_deadlock_says_who_waits_for_whom(blind):
    scheme = scripted(blind, hub=lambda node: node.recv("1"), node1=lambda node: node.recv("hub"))
    with pytest.raises(DeadlockError) as raised:
        run(scheme)
    assert "node 1 waits for a message from hub" in str(raised.value)
    assert "node hub waits for a message from 1" in str(raised.value)


@pytest.mark.parametrize("blind", [True, False])
def test_the_receiver_gets_what_was_sent_though_the_sender_changes_it(blind):
    received = []

    async def sender(node):
        node.send("hub", weights := torch.zeros(1000))
        weights += 1

    async def hub(node):
        received.append(await node.recv("1"))

    outcome = run(scripted(blind, hub=hub, node1=sender))
    assert not received[0].any()
    assert outcome.row["payload_bits"] == 32_000


def test_a_scheme_that_claims_to_be_blind_may_not_take_whoever_comes_first():
    with pytest.raises(SimulationError, match="declared timing-blind"):
        run(scripted(True, hub=lambda node: node.next_message()))


def test_a_timeout_loses_no_message_and_a_node_computes_one_job_at_a_time():
    seen = []

    async def sender(node):
        await asyncio.gather(node.compute(10**6), node.compute(10**6))
        node.send("hub", b"x" * 125)

    async def hub(node):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(node.recv("1"), 1.5)
        seen.extend([node.now_s, (await node.next_message()).src, node.now_s])

    run(scripted(False, hub=hub, node1=sender), network=BARE_LINKS, devices={"speed": 1e6})
    assert seen == [1.5, "1", pytest.approx(2 + 0.001 + 0.010)]


def test_a_node_with_no_test_samples_is_left_out_of_the_mean():
    data = {"source": "digits", "limit": {"train": 100, "test": 3}}
    outcome = run("local", data=data, network=wired(nodes=5), train={"rounds": 1})
    nodes = outcome.node_metrics.query("round == 1").local_accuracy
    assert nodes.isna().sum() == 2
    assert outcome.row["local_accuracy"] == pytest.approx(nodes.dropna().mean())


def test_in_the_views_layout_accuracy_is_that_of_the_mean_probabilities():
    data = {**DIGITS, "views": {"kind": "noisy", "std": [0.5, 1, 2]}, "layout": "views"}
    outcome = run("fl", data=data)
    judge = outcome.trial.team().judge
    model, test = judge.modules(judge.start)["hub"], judge.problem.data.test
    model.load_state_dict(outcome.held_by("hub"))
    each = np.array([model(torch.from_numpy(view)).softmax(1).detach() for view in test.views])
    assert outcome.row["accuracy"] == pytest.approx((each.mean(0).argmax(1) == test.labels).mean())
    assert outcome.row["local_accuracy"] == pytest.approx((each.argmax(2) == test.labels).mean())
    truth = each.mean(0)[np.arange(len(test.labels)), test.labels]
    assert outcome.row["log_loss"] == pytest.approx(-np.log(truth).mean(), rel=1e-5)
    assert outcome.row["inference_bits"] == 3 * 10 * 32


@pytest.mark.parametrize("scheme", ["local", "dsgd", "gatta"])
def test_with_no_hub_to_pool_their_outputs_nodes_are_scored_and_asked_alone(scheme):
    data = {**DIGITS, "views": {"kind": "noisy", "std": [1.5]}, "layout": "views"}
    outcome = run(scheme, data=data, inference={"queries": 30})
    alone = outcome.node_metrics.groupby("round").accuracy.mean()
    np.testing.assert_allclose(outcome.metrics.accuracy, alone)
    assert set(outcome.queries.views_used) == {1}
