import json

import pytest

from netsim.errors import InputError
from netsim.results.critical import PARTS, critical_path
from netsim.results.explain import explain
from netsim.results.perfetto import write_perfetto
from tests.results.traces import federated_round, message, printed, stretch, timed, write


def spent(explanation):
    return {name: value for name in PARTS if (value := explanation.parts.iloc[0][name])}


def test_a_round_worked_by_hand(tmp_path):
    results = write(tmp_path, [federated_round()])
    path = critical_path(results, results.one())
    assert path[["start_s", "end_s", "place"]].to_numpy().tolist() == [
        [0, 2, "link hub->2"],
        [2, 3, "node 2"],
        [3, 9, "link 2->hub"],
        [9, 10, "node hub"],
    ]
    explanation = explain(results)
    assert spent(explanation) == {
        "compute_s": 2,
        "queueing_s": 1,
        "transmission_s": 4.5,
        "propagation_s": 0.5,
        "retry_s": 2,
    }
    assert explanation.parts[["bottleneck", "bottleneck_share"]].iloc[0].tolist() == [
        "link 2->hub",
        0.6,
    ]
    assert "55% is down to capacity, at link 2<->hub." in printed(explanation)


def test_a_flag_is_given_the_parts_of_the_models_that_it_waited_behind(tmp_path):
    """Another sender holds the link for 1 s. The first model then takes 4 s, the second 3 s."""
    messages = [
        message("1", "hub", 0, 5.5, queueing_s=1, retry_s=1, propagation_s=0.5),
        message("1", "hub", 0, 8.5, queueing_s=5, window_s=1, propagation_s=0.5),
        message("1", "hub", 0, 8.75, queueing_s=6, window_s=2, propagation_s=0.5),
    ]
    assert spent(explain(write(tmp_path, [timed("hub", 8.75, messages)]))) == {
        "queueing_s": 1,
        "transmission_s": 3 + 2 + 0.25,
        "propagation_s": 0.5,
        "retry_s": 1,
        "window_s": 1,
    }


def test_only_the_senders_own_messages_to_others_count_as_its_sending(tmp_path):
    uplink = {"slowest_link": "1->hub"}
    messages = [
        message("4", "2", 0, 1) | uplink,
        message("1", "2", 0, 3, queueing_s=1) | uplink,
        message("1", "3", 0, 7, queueing_s=3) | uplink,
    ]
    results = write(tmp_path, [timed("3", 7, messages)])
    assert spent(explain(results)) == {"queueing_s": 1, "transmission_s": 2 + 4}


def test_a_run_is_followed_only_to_a_target_that_it_met_between_scorings(tmp_path):
    results = write(tmp_path, [federated_round() | {"time_to_target_s": 6.0}])
    assert spent(explain(results, to_target=True)) == {
        "compute_s": 1,
        "queueing_s": 1,
        "transmission_s": 1 + 3.5 / 2,
        "propagation_s": 0.5 / 2,
        "retry_s": 2 / 2,
    }


def test_the_path_goes_through_hops_and_stretches_that_take_no_time(tmp_path):
    messages = [message("2", "1", 1, 4), message("1", "hub", 4, 4), message("hub", "1", 4, 4)]
    compute = [stretch("2", 0, 1), stretch("hub", 4, 4), stretch("hub", 4, 6)]
    results = write(tmp_path, [timed("hub", 6, messages, compute)])
    assert spent(explain(results)) == {"compute_s": 3, "transmission_s": 3}


def test_a_deadline_is_idle_time_and_blames_no_message_that_beat_it(tmp_path):
    messages = [message("hub", "1", 1, 2), message("1", "hub", 2, 5), message("2", "hub", 0, None)]
    compute = [stretch("hub", 0, 1), stretch("hub", 8, 9)]
    results = write(tmp_path, [timed("hub", 9, messages, compute)])
    assert spent(explain(results)) == {"compute_s": 2, "idle_s": 7}
    assert explain(results).parts["bottleneck"].tolist() == ["timer at hub"]


def test_a_message_sent_at_a_set_time_waits_until_then(tmp_path):
    results = write(tmp_path, [timed(None, 7, [message("b", "a", 0, 3), message("a", "b", 5, 7)])])
    assert spent(explain(results)) == {"idle_s": 5, "transmission_s": 2}


def test_the_overview_covers_runs_that_took_no_time_and_skips_failed_ones(tmp_path):
    failed = {"scheme": "bad", "seed": 0, "status": "failed", "error": "out of memory"}
    runs = [federated_round(scheme="[b]fl"), timed(None, 0.0, scheme="still"), failed]
    results = write(tmp_path, runs)
    assert explain(results).parts["scheme"].tolist() == ["[b]fl", "still"]
    assert "[b]fl" in printed(explain(results))
    assert "capacity 55% link 2<->hub" in " ".join(printed(explain(results), 120).split())
    assert "0 s" in printed(explain(results, "still"))
    with pytest.raises(InputError, match="failed: out of memory"):
        explain(results, "bad")


def test_the_perfetto_timeline_has_every_stretch_and_message(tmp_path):
    run = federated_round()
    run["messages"].append(message("1", "hub", 4, None) | {"message": 9})
    path = write_perfetto(write(tmp_path, [run]), None, tmp_path / "timeline.json")
    events = json.loads(path.read_text())["traceEvents"]
    names = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}

    def of(process, phases):
        return [e for e in events if names[e["pid"]] == process and e["ph"] in phases]

    assert [(e["ts"], e["dur"]) for e in of("node 1", "X")] == [(1e6, 4e6)]
    assert [(e["ph"], e["ts"]) for e in of("node 2", "be")] == [("b", 3e6), ("e", 9e6)]
    assert len(of("node 1", "n")) == 1
    assert sum(e["dur"] for e in of("fl, seed 0", "X")) == 10e6


def test_queries_worked_by_hand(tmp_path):
    """One goes straight through, one waits for the hub to finish it, one for a timer."""
    times_s = [(0.0, 5.0), (3.0, 5.0), (10.1, 4.2), (20.0, None)]
    run = federated_round() | {
        "on_time": 0.75,
        "queries": [{"issued_s": issued, "latency_s": latency} for issued, latency in times_s],
        "inference_messages": [message("1", "hub", *at) for at in ((0, 2), (3, 4), (10.1, 11))],
        "inference_compute": [stretch("hub", *at) for at in ((2, 5), (5, 8), (11.3, 14.3))],
    }
    explanation = explain(write(tmp_path, [run]), phase="inference")
    assert spent(explanation) == pytest.approx(
        {"transmission_s": 2 / 3, "compute_s": (3 + (2 + 3) + 3) / 3, "idle_s": 1.2 / 3}
    )
    assert "75.0% of the queries answered, in 4.73 s on average" in printed(explanation)
    with pytest.raises(InputError, match="no inference phase"):
        explain(write(tmp_path / "without", [federated_round()]), phase="inference")


def test_a_run_that_missed_the_target_does_not_pass_for_the_fastest(tmp_path):
    runs = [federated_round(), federated_round("short") | {"time_to_target_s": None}]
    results = write(tmp_path, runs)
    assert "short (not reached)" in printed(explain(results, to_target=True), 120)
    assert "reached" not in printed(explain(results), 120)
    assert "10 s to the target" in printed(explain(results, "fl", to_target=True))
    assert "10 s, and the target not reached" in printed(explain(results, "short", to_target=True))


@pytest.mark.parametrize("run", [None, "fl"])
def test_a_narrow_terminal_splits_no_key(tmp_path, run):
    settings = {"nodes": {"2": {"link": {"reverse_capacity": 1e4}}}}
    runs = [federated_round(name) | {"settings": settings} for name in ("fl", "hierarchical-fl")]
    for each in runs:
        each["links"] = [row | {"medium": "wired", "capacity_bps": 1e4} for row in each["links"]]
    explanation = explain(write(tmp_path, runs), run)
    for width in (80, 200):
        rows = printed(explanation, width).partition("share")[2]
        assert "nodes.2.link.reverse_capacity" in rows
