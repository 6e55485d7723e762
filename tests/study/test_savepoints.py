"""Trainings that are lengthened, shortened, paused and killed, against those planned so."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
import torch

import netsim
from netsim.agents.runtime.observer import Observer
from netsim.results.report import write_report
from netsim.schemes import SCHEMES
from netsim.study.cache import savepoints
from netsim.study.execution import scheduler
from netsim.study.study import Study
from netsim.trace.tables import TABLES
from tests.study.studies import assert_same_tables, read, run, wait_until, write
from tests.support import NOISY_DIGITS, PLAIN_DEVICES, plainly, wired

BLIND = [cls.model_fields["kind"].default for cls in SCHEMES if cls.timing_blind and cls.learns]
STOCHASTIC = {"kind": "stochastic", "bits": 4}
VARIANTS = [
    {"kind": "inl", "graph": "tree", "s": 0.01, "codec": "entropy"},
    {"kind": "sl", "cut": 1, "u_shaped": True, "codec": STOCHASTIC, "handoff_codec": "entropy"},
    {
        "kind": "inl",
        "graph": "tree",
        "s": 0.01,
        "codec": "entropy",
        "in_flight": 2,
        "local_steps": 2,
    },
    {"kind": "sl", "in_flight": 3, "codec": STOCHASTIC},
    {"kind": "splitfed", "codec": "entropy", "update_codec": "top-k"},
    {"kind": "fl", "clients_per_round": 2, "codec": "top-k", "server": "adam"},
    {"kind": "fl", "statistics": "local", "codec": "entropy", "train": {"warmup_steps": 6}},
    {"kind": "scaffold", "clients_per_round": 2, "codec": STOCHASTIC},
    {"kind": "hierarchical-fl", "codec": STOCHASTIC},
    {"kind": "ce-gatta", "tau": 1, "codec": STOCHASTIC},
    {"kind": "gatta", "attention": "uniform"},
    {"kind": "fedper", "personal_layers": 2, "codec": "top-k", "server": "adam"},
    {"kind": "ditto", "clients_per_round": 2, "statistics": "local", "codec": STOCHASTIC},
    {"kind": "gt-dsgd", "codec": "entropy"},
    {"kind": "raw", "codec": STOCHASTIC},
]


def scenario(scheme, rounds, **blocks):
    return {
        "data": NOISY_DIGITS,
        "model": {"hidden": [12], "latent": 6, "batch_norm": True, "dropout": 0.1},
        "network": plainly(wired("line", 4)),
        "devices": PLAIN_DEVICES | {"codec_time": "10 ns"},
        "scoring": {"every_steps": 4},
        "schemes": [scheme],
        **blocks,
        "train": {"lr": 0.01, "batch_size": 16, "rounds": rounds, **blocks.get("train", {})},
    }


def scored(settings, out, **options):
    """Runs them, and gives the progress of each scoring that this took."""
    found = []
    run(settings, out, on_scoring=lambda scoring: found.append(scoring["progress"]), **options)
    return found


def assert_same_traces(out, expected):
    for table in TABLES:
        frames = (read(f, table).drop(columns="host_s", errors="ignore") for f in (out, expected))
        pd.testing.assert_frame_equal(*frames, check_exact=True, obj=table)


@pytest.fixture
def pausing(monkeypatch):
    """Makes trainings from then on pause after every round."""

    def start():
        monkeypatch.setattr(scheduler, "_LEG_S", 0)
        monkeypatch.setattr(scheduler, "_LEG_OVER_REPLAY", 0)

    return start


@pytest.mark.slow
@pytest.mark.parametrize("scheme", BLIND + VARIANTS, ids=str)
def test_more_rounds_go_on_and_fewer_take_the_beginning(scheme, tmp_path):
    for rounds in (2, 4):
        run(scenario(scheme, rounds), tmp_path / str(rounds))
    run(scenario(scheme, 3), out := tmp_path / "out")
    longer = scored(scenario(scheme, 4), out)
    assert_same_tables(out, tmp_path / "4")
    shorter = scored(scenario(scheme, 2), out)
    assert_same_traces(out, tmp_path / "2")
    if scheme == "dsgd-ft":
        assert longer[0] == shorter[0] == 0
    else:
        assert longer[0] > 3 and not shorter


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["fl", "sl", "inl", "raw", "local", "gatta"])
@pytest.mark.parametrize(
    "blocks",
    [
        {"train": {"lr_schedule": "cosine"}, "scoring": {"every_rounds": 2}},
        {"target": {"value": 0.3}, "stop": {"target": True}},
        {"stop": {"bits": "600 kbit"}},
        {"stop": {"time": "0.7 s"}},
        {"data": NOISY_DIGITS | {"layout": "samples"}, "train": {"augment": ["crop"]}},
    ],
    ids=["cosine", "target", "bits", "time", "augment"],
)
def test_pauses_change_nothing(scheme, blocks, tmp_path, pausing, jobs):
    run(scenario(scheme, 5, **blocks), tmp_path / "whole")
    pausing()
    run(scenario(scheme, 5, **blocks), tmp_path / "paused")
    assert_same_traces(tmp_path / "paused", tmp_path / "whole")
    assert "stop" in blocks or jobs.count("training") > 2
    assert len(list(tmp_path.glob("paused/.netsim/savepoints/*"))) <= 1


def test_a_last_scoring_that_a_longer_run_skips_is_dropped(tmp_path):
    sparse = {"scoring": {"every_rounds": 2}}
    for rounds in (1, 5):
        run(scenario("dsgd", rounds, **sparse), tmp_path / str(rounds))
    run(scenario("dsgd", 3, **sparse), out := tmp_path / "out")
    assert scored(scenario("dsgd", 5, **sparse), out) == [4, 5]
    assert_same_tables(out, tmp_path / "5")
    assert scored(scenario("dsgd", 1, **sparse), out) == [0, 1]
    assert_same_tables(out, tmp_path / "1")


def test_a_run_that_its_target_stopped_needs_no_training_for_more_rounds(tmp_path):
    stopping = {"target": {"value": 0.3}, "stop": {"target": True}}
    run(scenario("inl", 20, **stopping), tmp_path / "planned")
    run(scenario("inl", 10, **stopping), out := tmp_path / "out")
    assert not scored(scenario("inl", 20, **stopping), out)
    assert_same_tables(out, tmp_path / "planned")


def on_links(scheme, *capacities):
    sweep = {"network.link.capacity": [f"{mbps} Mbps" for mbps in capacities]}
    blocks = {"stop": {"time": "4 s"}, "scoring": {}, "sweep": sweep}
    return scenario(scheme, 1000, **blocks)


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["fl", "inl", "dsgd"])
def test_a_budget_of_time_trains_as_far_as_the_fastest_network_needs(scheme, tmp_path):
    slow = scored(on_links(scheme, 1, 2), out := tmp_path / "out")
    needed = read(out, "runs")["rounds"].max()
    assert needed > 5
    assert slow == list(range(len(slow))) and needed < slow[-1] <= 1.1 * needed + 2

    assert not scored(on_links(scheme, 1.5), out)
    faster = scored(on_links(scheme, 1, 3, 4), out)
    assert faster[0] > 0.75 * needed and faster == sorted(set(faster))
    run(on_links(scheme, 1, 3, 4) | {"mode": "coupled"}, tmp_path / "coupled")
    columns = ["network.link.capacity", "rounds", "time_s", "log_loss", "payload_bits"]
    rows = (read(each, "runs")[columns] for each in (out, tmp_path / "coupled"))
    pd.testing.assert_frame_equal(*rows, check_exact=True)
    run(on_links(scheme, 1, 3, 4), tmp_path / "planned")
    assert_same_tables(out, tmp_path / "planned")


def test_check_counts_what_goes_on_and_not_what_is_cut(tmp_path):
    def left(*rounds):
        settings = scenario("fl", 1, sweep={"train.rounds": list(rounds)})
        return Study(settings, tmp_path).summary()[-1].partition(": ")[2]

    assert left(2, 3) == "1 training, 2 replays, 0 cached"
    run(scenario("fl", 3), tmp_path)
    assert left(2, 3) == "0 trainings, 1 replay, 1 cached"
    assert left(2, 4) == "1 training (1 continued), 2 replays, 0 cached"


def test_more_rounds_train_no_candidate_again_that_had_some_to_spare(tmp_path):
    blocks = {"target": {"value": 0.3}, "stop": {"target": True}}
    blocks["tune"] = {"train.lr": [1e-6, 1e-2, 3e-2], "seeds": 2}
    run(scenario("inl", 20, **blocks), tmp_path / "planned")
    run(scenario("inl", 10, **blocks), out := tmp_path / "out")
    trained = set(out.glob(".netsim/heats/*/program.bin"))
    assert not scored(scenario("inl", 20, **blocks), out)
    assert set(out.glob(".netsim/heats/*/program.bin")) == trained
    assert_same_tables(out, tmp_path / "planned")


def test_a_cosine_schedule_and_force_start_again(tmp_path):
    cosine = {"train": {"lr_schedule": "cosine"}}
    run(scenario("fl", 2, **cosine), tmp_path)
    assert scored(scenario("fl", 3, **cosine), tmp_path) == [0, 1, 2, 3]
    run(scenario("fl", 2), tmp_path)
    run(scenario("fl", 4), tmp_path)
    assert scored(scenario("fl", 3), tmp_path, force=True) == [0, 1, 2, 3]


def test_a_sweep_of_rounds_is_one_training_and_every_run_has_weights(tmp_path):
    settings = scenario("fl", 1, sweep={"train.rounds": [3, 1, 2]})
    assert scored(settings, tmp_path) == [0, 1, 2, 3]
    assert len(list(tmp_path.glob("weights/*"))) == 3


def test_a_shortened_run_still_gives_its_models_and_answers_queries(tmp_path):
    queries = {"inference": {"queries": 5, "deadline": "1 s"}}
    run(scenario("fl", 2, **queries), planned := tmp_path / "planned")
    run(scenario("fl", 3), out := tmp_path / "out")
    run(scenario("fl", 2), out)
    models = (netsim.load_models(each, "fl")["hub"].state_dict() for each in (out, planned))
    torch.testing.assert_close(*models, rtol=0, atol=0)
    run(scenario("fl", 2, **queries), out)
    assert_same_tables(out, planned)


def test_a_damaged_savepoint_is_passed_over(tmp_path):
    run(scenario("fl", 2), tmp_path)
    [state] = tmp_path.glob(".netsim/savepoints/*/state.safetensors")
    state.write_bytes(state.read_bytes()[:-1] + b"?")
    assert scored(scenario("fl", 3), tmp_path) == [0, 1, 2, 3]


def test_the_oldest_savepoints_make_room(tmp_path, monkeypatch):
    run(scenario("fl", 1), tmp_path)
    [state] = tmp_path.glob(".netsim/savepoints/*/state.safetensors")
    monkeypatch.setattr(savepoints, "_MOST_BYTES", 2.5 * state.stat().st_size)
    run(scenario("fl", 1, sweep={"seed": [1, 2, 3]}), tmp_path)
    assert len(list(tmp_path.glob(".netsim/savepoints/*"))) == 2
    assert scored(scenario("fl", 2, seed=3), tmp_path) == [2]
    assert scored(scenario("fl", 2), tmp_path) == [0, 1, 2]


OWN = """\
import netsim
from netsim import learning

class Alone(netsim.Scheme):
    timing_blind = True

    def learner(self, problem, net, node):
        return problem.learner(net, node.name)

    def team(self, problem):
        net = problem.whole_net()

        async def agent(node):
            learner, shard = self.learner(problem, net, node), problem.shard(node.name)
            for round in node.rounds():
                await node.train(learner, shard.batches(round))
                node.checkpoint(learner.weights())

        return netsim.Team(dict.fromkeys(problem.nodes, agent), learning.NodeModels(problem, net))

class Forgetful(Alone):
    resumes = "any length"

class Keeping(Alone):
    resumes = "any length"

    def learner(self, problem, net, node):
        return node.keep("learner", super().learner(problem, net, node))

class Heir(Keeping):
    pass

class Opaque(Keeping):
    resumes = "any length"

    def learner(self, problem, net, node):
        node.keep("anything", object())
        return super().learner(problem, net, node)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "first"), [("Alone", 0), ("Keeping", 3), ("Heir", 0), ("Opaque", 0)]
)
def test_a_users_scheme_goes_on_only_if_it_declares_its_state(name, first, tmp_path, pausing):
    scheme = f"{write(tmp_path, OWN, 'own.py')}:{name}"
    run(scenario(scheme, 3), tmp_path / "planned")
    pausing()
    run(scenario(scheme, 2), out := tmp_path / "out")
    assert scored(scenario(scheme, 3), out)[0] == first
    assert_same_tables(out, tmp_path / "planned")


def test_a_scheme_that_forgets_some_of_its_state_is_refused(tmp_path):
    results = run(scenario(f"{write(tmp_path, OWN, 'own.py')}:Forgetful", 3), tmp_path / "out")
    assert "from `node.keep`" in results.runs["error"].item()


@pytest.mark.slow
def test_an_interrupted_training_is_in_the_tables_and_goes_on(tmp_path, pausing, monkeypatch):
    settings = scenario("fl", 5, schemes=["local", "fl"], target={"value": 0.99})
    run(settings, whole := tmp_path / "whole")
    pausing()
    score = Observer._score

    def interrupt(observer, judge, progress, states):
        if progress == 4 and judge.holders == 1:
            raise KeyboardInterrupt
        score(observer, judge, progress, states)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Observer, "_score", interrupt)
        run(settings, out := tmp_path / "out")
    results = netsim.load(out)
    assert results.runs[["status", "rounds"]].values.tolist() == [["ok", 5], ["running", 3]]
    columns = ["round", "accuracy", "time_s", "payload_bits"]
    so_far, final = (read(f, "metrics").query("scheme == 'fl'")[columns] for f in (out, whole))
    assert so_far.values.tolist() == final.values.tolist()[:4]
    assert results.winners("accuracy")["verdict"].item() == "none"
    assert "still training" in results.answer()[0]
    assert "still training" in write_report(results, tmp_path / "so-far.html").read_text("utf-8")

    assert scored(settings, out) == [4, 5]
    assert_same_tables(out, whole)
    assert not (out / "earlier").exists() and not list(out.glob(".netsim/running/*"))


PAUSING = """
import sys, netsim
from netsim.study.execution import scheduler
scheduler._LEG_S, scheduler._LEG_OVER_REPLAY = 0.05, 0
netsim.run(sys.argv[1], sys.argv[2], workers=1, quiet=True)
"""


@pytest.mark.slow
def test_a_training_that_is_killed_at_random_ends_as_one_that_was_not(tmp_path):
    kinds = ("inl", "sl", "fl", "ce-gatta")
    schemes = [next(scheme for scheme in VARIANTS if scheme["kind"] == kind) for kind in kinds]
    settings = scenario("fl", 60, schemes=schemes)
    file, out = write(tmp_path, json.dumps(settings)), tmp_path / "out"
    run(file, tmp_path / "whole")
    rng = random.Random(0)
    for _ in range(8):
        before = set(out.glob(".netsim/savepoints/*"))
        process = subprocess.Popen([sys.executable, "-c", PAUSING, file, out])
        wait_until(lambda: set(out.glob(".netsim/savepoints/*")) - before)  # noqa: B023
        time.sleep(rng.uniform(0, 0.3))
        os.kill(process.pid, signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
    assert "0 trainings" not in Study(file, out).summary()[-1]
    run(file, out)
    assert_same_tables(out, tmp_path / "whole")
