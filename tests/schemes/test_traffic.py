import numpy as np
import pytest

from netsim.errors import InputError
from tests.support import run

EDGE = {"from": "a", "to": "b", "capacity": "8 Mbps", "latency": "50 ms"}
NETWORK = {"topology": {"kind": "edges", "edges": [EDGE]}, "packet": {"header": "0 B"}}


def traffic(*messages, **blocks):
    flows = [{"from": "a", "to": "b", **message} for message in messages]
    return run({"kind": "traffic", "messages": flows}, data=None, network=NETWORK, **blocks)


def test_one_megabyte_over_8_mbps_and_50_ms_arrives_at_1_05_s():
    outcome = traffic({"size": "1 MB"})
    assert outcome.messages.delivered_s.item() == pytest.approx(1.05, abs=1e-12)
    assert (outcome.row["time_s"], outcome.row["payload_bits"]) == (pytest.approx(1.05), 8_000_000)


def test_messages_leave_at_their_times_whatever_their_order_in_the_file():
    outcome = traffic({"size": "1 kB", "at": "0.7 s"}, {"size": "1 kB", "count": 3, "rate": "2 Hz"})
    assert outcome.messages.sent_s.tolist() == [0, 0.5, 0.7, 1.0]


def test_poisson_gaps_are_exponential():
    flow = {"size": "1 B", "count": 4000, "rate": "100 Hz", "arrivals": "poisson"}
    gaps_s = np.diff(traffic(flow).messages.sent_s)
    assert (gaps_s.mean(), gaps_s.std()) == pytest.approx((0.01, 0.01), rel=0.08)


def test_a_time_budget_leaves_a_message_in_flight():
    outcome = traffic({"size": "1 MB"}, stop={"time": "0.5 s"})
    assert (outcome.messages.status.item(), outcome.row["time_s"]) == ("in_flight", 0.5)


def test_an_unknown_node_is_refused():
    with pytest.raises(InputError, match=r"schemes.0.messages.0.to: there is no node 'c'"):
        traffic({"size": "1 B", "to": "c"})


def test_a_time_budget_that_is_not_used_up_changes_nothing():
    assert traffic({"size": "1 MB"}, stop={"time": "100 s"}).row["time_s"] == pytest.approx(1.05)
