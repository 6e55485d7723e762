"""TCP on random networks of every medium, with random traffic and failures."""

import itertools

import numpy as np
import pandas as pd
import pytest

from netsim.network.network import LATENCY_PARTS
from tests.network.rig import assert_empty, carry, topology_of
from tests.network.test_properties import MEDIA, pick, random_network, random_radio, random_traffic


@pytest.fixture(params=itertools.product(MEDIA, range(8)), ids=str)
def case(request, tmp_path):
    return random_case(*request.param, tmp_path)


def random_case(phy, seed, folder):
    rng = np.random.default_rng([seed, len(phy)])
    radio = None
    if phy != "wired":
        radio = random_radio(rng, phy) | {"broadcast": False, "queue": pick(rng, None, 5)}
    network, sites = random_network(rng, folder, radio, mesh=bool(radio) and seed % 2)
    network["transport"] = {"congestion": ("cubic", "reno", "bbr")[seed % 3]}
    traffic = random_traffic(rng, topology_of(network, sites, seed).nodes, copies=True)
    return network, traffic, sites, seed


def random_outages(case, longest_s):
    network, _, sites, seed = case
    rng, topology, events = np.random.default_rng(seed), topology_of(network, sites, seed), []
    for down_s in rng.uniform(0, 0.5, 4):
        link = rng.integers(len(topology.link_src))
        ends = topology.nodes[topology.link_src[link]], topology.nodes[topology.link_dst[link]]
        what = pick(rng, ends, ends[0])
        events += [(down_s, what, False), (down_s + rng.uniform(0, longest_s), what, True)]
    return events


def check_accounts(run):
    messages, links = run.messages, run.links
    assert messages.wire_bits.sum() == links.wire_bits.sum()
    assert messages.energy_j.sum() == pytest.approx((links.tx_energy_j + links.rx_energy_j).sum())
    arrived = messages[messages.status == "delivered"]
    parts = arrived[list(LATENCY_PARTS)]
    assert (parts > -1e-9).all(axis=None)
    np.testing.assert_allclose(parts.sum(axis=1), arrived.delivered_s - arrived.sent_s, 0, 1e-9)
    assert arrived.groupby(["src", "dst"]).ended.is_monotonic_increasing.all()


def test_all_arrives_whole_and_in_order_and_is_accounted_for(case):
    run = carry(*case, trace=["packets"])
    assert set(run.messages.status) == {"delivered"}
    check_accounts(run)
    assert_empty(run.state)
    packets, header_bits = run.packets, run.topology.settings.packet_sizes[1]
    assert (packets.outcome != "dropped").sum() == run.links.packets.sum()
    assert (packets.outcome != "arrived").sum() == run.links.dropped_packets.sum()

    # By each delivery, the stream up to that message's end has crossed the last link.
    ends = run.messages[["message", "src", "dst"]].rename(columns={"src": "origin", "dst": "end"})
    data = packets.query("packet >= 0 and outcome == 'arrived'").merge(ends, on="message")
    data = data[data.dst == data.end].drop_duplicates(["message", "packet"])
    for (src, dst), own in data.groupby(["origin", "end"]):
        sent = run.messages[(run.messages.src == src) & (run.messages.dst == dst)]
        got_bits = [(own.bits - header_bits)[own.end_s <= at_s].sum() for at_s in sent.delivered_s]
        assert (got_bits >= sent.payload_bits.cumsum()).all()


def test_pauses_and_tracing_change_nothing(case):
    paused = carry(*case, trace=["packets"], pauses_s=np.random.default_rng(0).uniform(0, 2, 200))
    pd.testing.assert_frame_equal(paused.messages, carry(*case).messages, check_exact=True)


def test_a_run_cut_short_accounts_for_every_message(case):
    cut, whole = carry(*case, until_s=0.35), carry(*case)
    check_accounts(cut)
    np.testing.assert_array_equal(
        cut.delivered_s, np.where(whole.delivered_s > 0.35, np.nan, whole.delivered_s)
    )


def test_all_arrives_if_what_fails_comes_back_in_time(case):
    run = carry(*case, events=random_outages(case, 1.0))
    assert set(run.messages.status) == {"delivered"}
    check_accounts(run)
    assert_empty(run.state)


def test_every_message_ends_if_it_does_not(case):
    network, *rest = case
    events = random_outages(case, 0.4)[:-1]
    run = carry(
        network | {"give_up": pick(np.random.default_rng(rest[-1]), 0, 0.1)}, *rest, events=events
    )
    assert set(run.messages.status) <= {"delivered", "lost"}
    check_accounts(run)
    assert_empty(run.state)
