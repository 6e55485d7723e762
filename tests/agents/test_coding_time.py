"""Codecs and cold starts cost time, on the right node, and alike in replayed and coupled runs."""

import numpy as np
import pandas as pd
import pytest

from netsim.learning.codecs import StatelessCodec
from netsim.study.trials.hashing import hashes
from tests.agents.test_replay import BLIND, BLOCKS, CELL, VARIANTS, assert_same
from tests.support import DIGITS, run, trial, wired

CALL = 5000  # values that a call of a coder is worth
NS = {"codec_time": "1 ns"}
SLOW_CODING = BLOCKS | {
    "devices": BLOCKS["devices"] | {"codec_time": "200 ns", "wake_up": "1 ms"},
    "nodes": {"2": {"speed": "20 MFLOP/s", "codec_time": "1 us"}, "3": {"codec_time": 0}},
    "codec": "uniform",
}
LINEAR = {"data": DIGITS, "model": {"kind": "linear"}}


class Bytes(StatelessCodec):
    encode_cost, decode_cost = 7.0, 3.0

    def encode(self, values, rng):
        return values.astype("i1").tobytes()

    def decode(self, data, shape):
        return np.frombuffer(data, "i1").reshape(shape)


def coding_ns(compute):
    """Each stretch of coding, by node and kind."""
    rows = compute[compute.kind.isin(["encode", "decode"])]
    ns = ((rows.end_s - rows.start_s) * 1e9).round().astype(int)
    return ns.groupby([rows.node, rows.kind], observed=True).agg(list).to_dict()


@pytest.mark.parametrize("mode", ["auto", "coupled"])
def test_a_round_of_fedavg_worked_by_hand(mode):
    """The hub encodes once for all clients, and decodes that too, to know what they hold."""
    settings = {"train": {"rounds": 1}, "mode": mode, "codec": {"kind": Bytes}, **LINEAR}
    done = run("fl", devices=NS, nodes={"hub": {"codec_time": "2 ns"}}, **settings)
    values = 64 * 10 + 10 + CALL
    expected = {("hub", "encode"): [2 * (7 + 3) * values], ("hub", "decode"): [2 * 3 * values] * 3}
    for client in "123":
        expected |= {(client, "decode"): [3 * values], (client, "encode"): [7 * values]}
    assert coding_ns(done.compute) == expected
    sent_s = done.messages.query("kind == 'weights'").sent_s
    assert sent_s.tolist() == pytest.approx([20 * values * 1e-9] * 3)
    free = run("fl", devices={"codec_time": 0}, **settings)
    assert done.row["time_s"] - free.row["time_s"] == pytest.approx((20 + 10 + 18) * values * 1e-9)
    assert done.row["energy_j"] > free.row["energy_j"]


def test_float32_and_a_codec_time_of_zero_leave_no_trace():
    assert not coding_ns(run("sl", devices=NS).compute)
    assert not coding_ns(run("sl", devices={"codec_time": 0}, codec="uniform").compute)


def test_a_client_that_missed_rounds_decodes_each_difference_that_it_lacks():
    scheme = {
        "kind": "fl",
        "clients_per_round": 1,
        "downlink_codec": {"kind": "top-k", "keep": 0.01},
    }
    done = run(scheme, devices=NS, train={"rounds": 6}, **LINEAR)
    coding = coding_ns(done.compute)
    for client, rounds in done.messages.query("kind == 'weights'").groupby("dst", observed=True)[
        "round"
    ]:
        assert coding[client, "decode"] == (np.diff([0, *rounds]) * (650 + CALL)).tolist()
    assert len(coding["hub", "encode"]) == 6


@pytest.mark.parametrize("scheme", BLIND + VARIANTS, ids=str)
def test_a_replay_gives_the_trace_of_a_coupled_run(scheme):
    network = wired("line", 4) if "sgd" in str(scheme) else CELL
    replayed = run(scheme, network=network, **SLOW_CODING)
    assert_same(replayed, run(scheme, network=network, mode="coupled", **SLOW_CODING))
    assert bool(coding_ns(replayed.compute)) == (scheme != "local")


@pytest.mark.parametrize("scheme", ["fl", "sl", "inl", "dsgd"])
def test_they_agree_when_a_stop_ends_the_run(scheme):
    blocks = SLOW_CODING | {"train": {"rounds": 6}, "stop": {"target": True}}
    blocks |= {"target": {"metric": "log_loss", "value": 2.2}}
    replayed, coupled = run(scheme, **blocks), run(scheme, mode="coupled", **blocks)
    assert replayed.row["rounds"] < 6
    assert_same(replayed, coupled, ["metrics"])


def test_devices_do_not_enter_a_recording():
    one, other = (trial("fl", codec="top-k", devices={"codec_time": t}) for t in (0, "5 ns"))
    assert hashes(one).recording == hashes(other).recording
    assert hashes(one).run != hashes(other).run


def test_a_query_waits_for_its_encoding_and_for_the_decoding_of_each_latent():
    settings = {"codec": {"kind": Bytes}, "inference": {"queries": 100}, "network": wired(nodes=2)}
    timed, free = (
        run("inl", devices={"codec_time": unit}, **settings).queries.latency_s
        for unit in ("10 ns", 0)
    )
    assert (timed - free).tolist() == pytest.approx([(7 + 2 * 3) * (6 + CALL) * 1e-8] * 100)


def test_a_gossiping_node_waits_from_when_its_own_message_has_left():
    scheme = {"kind": "dsgd", "wait": "100 ms", "codec": "float16"}
    done = run(scheme, devices={"codec_time": "20 us"}, network=wired(capacity="1 Gbps"))
    assert min(coding_ns(done.compute)["1", "encode"]) > 100e6
    assert done.row["missed_updates"] == 0


def test_a_node_that_is_down_codes_nothing():
    events = [{"at": "1 ms", "node": "1", "state": "down"}, {"at": 1, "node": "1", "state": "up"}]
    scheme = {"kind": "sl", "codec": {"kind": Bytes}}
    done = run(scheme, devices={"codec_time": "1 us", "step_overhead": 0}, events=events)
    assert done.messages.sent_s.min() == pytest.approx(1 - 1e-3 + 7e-6 * (16 * 18 + CALL), abs=1e-4)


@pytest.mark.parametrize("mode", ["auto", "coupled"])
@pytest.mark.parametrize(("latency", "share"), [("20 ms", 1.0), ("1 ms", 0.2)])
def test_a_job_after_a_wait_pays_for_waking_up(mode, latency, share):
    """An FL client waits for the model, which takes next to no time to send."""
    network = wired(nodes=1, capacity="1 Tbps", latency=latency)
    settings = {"network": network, "train": {"rounds": 1}, "mode": mode}
    cold, warm = (run("fl", nodes={"1": {"wake_up": t}}, **settings) for t in ("3 ms", 0))
    assert cold.row["time_s"] - warm.row["time_s"] == pytest.approx(share * 3e-3, rel=1e-3)


def test_a_node_that_never_waits_never_wakes_up():
    cold, warm = (run("local", devices={"wake_up": t}).compute for t in ("3 ms", 0))
    pd.testing.assert_series_equal(cold.end_s, warm.end_s, check_exact=True)


@pytest.mark.parametrize(
    "scheme",
    [{"kind": "fl", "deadline": "20 ms"}, {"kind": "dsgd", "wait": "20 ms"}],
    ids=str,
)
def test_a_slow_node_decodes_the_differences_that_it_passes_over(scheme):
    blocks = {"train": {"rounds": 12}, "network": wired(nodes=2, capacity="1 Gbps"), **LINEAR}
    slow = {"1": {"step_overhead": "15 ms"}}
    done = run(scheme | {"codec": {"kind": Bytes}}, devices=NS, nodes=slow, **blocks)
    decoded = done.compute.query("node == '1' and kind == 'decode'")
    arrived = done.messages.query("dst == '1' and delivered_s <= @decoded.start_s.max()")
    assert len(arrived) > len(decoded) + 2
    assert sum(coding_ns(done.compute)["1", "decode"]) == len(arrived) * 3 * (650 + CALL)
