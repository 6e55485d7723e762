import json
from statistics import geometric_mean

import pandas as pd
import pytest

from netsim.errors import InputError
from netsim.results import load
from netsim.results.text.tables import footnote
from netsim.schemes import SCHEMES
from netsim.study.planning.tuning import FIRST_SEED
from netsim.study.study import Study
from tests.study.studies import LEARNING, assert_same_tables, read, run, write

TUNE = "tune:\n  train.lr: [1e-7, 3e-2, 1e-6]\n  with: {train: {rounds: 3}}\n"
CAPACITY = "network.link.capacity"
SWEEP = "sweep: {network.link.capacity: [1 Mbps, 2 Mbps], seed: [0, 1]}\n"


@pytest.mark.parametrize("target", ["", "target: {metric: log_loss, value: 0.1}\n"])
def test_the_only_rate_that_learns_wins_and_runs_as_if_it_were_written(tmp_path, target):
    run(write(tmp_path, LEARNING + target + TUNE), out := tmp_path / "out")
    tuned = read(out, "runs")
    assert list(tuned["train.lr"]) == [3e-2, 3e-2]
    assert list(read(out, "tuning")["chosen"]) == [False, True, False] * 2
    written = run(write(tmp_path, LEARNING + target), tmp_path / "plain", set={"train.lr": 3e-2})
    assert list(tuned["run"]) == list(written.runs["run"])
    assert set(read(out, "metrics")["run"]) == set(tuned["run"])
    assert "a wider one may do better: train.lr 0.03 for inl, fl." in footnote(load(out))


def test_candidates_are_tried_on_validation_data_and_on_seeds_of_their_own(tmp_path):
    target = "target: {value: 0.9}\n"
    run(write(tmp_path, LEARNING + target + TUNE), tmp_path)
    for chosen in read(tmp_path, "tuning").query("chosen").itertuples():
        same = {"train.lr": 3e-2, "train.rounds": 3, "data.split.score_on": "validation"}
        same["sweep.seed"] = [FIRST_SEED + seed for seed in range(chosen.seeds_tried)]
        by_hand = run(write(tmp_path, LEARNING + target), tmp_path / "by hand", set=same)
        times_s = by_hand.where(scheme=chosen.scheme).runs["time_to_target_s"]
        assert chosen.seeds_tried > 1
        assert chosen.seeds_with_cost == times_s.count()
        assert chosen.mean_cost == pytest.approx(geometric_mean(times_s.dropna()))


# Large batches save round trips and small ones bits, and the wider latent ends more accurate.
TRADE_OFF = """\
data: {source: digits, limit: {train: 600}}
model: {kind: mlp, hidden: [32], latent: 8}
train: {lr: 1e-2, rounds: 12}
target: {value: 0.8}
network: {preset: ideal, topology: {kind: star, nodes: 2}, link: {latency: 20 ms}}
sweep: {network.link.capacity: [10 kbps, 1 Gbps]}
"""
GRID = "{model.latent: [8, 32], train.batch_size: [16, 256]}"


def test_each_network_gets_the_fastest_candidate_and_not_the_most_accurate(tmp_path):
    stop = ["stop.target=true"]
    tuned = run(
        write(tmp_path, TRADE_OFF + f"schemes: [inl]\ntune: {GRID}"), tmp_path / "out", set=stop
    )
    swept = f"schemes: [{{kind: inl, sweep: {GRID}}}]"
    every = run(write(tmp_path, TRADE_OFF + swept), tmp_path / "every", set=stop)
    fastest_s = every.runs.groupby("network.link.capacity")["time_to_target_s"].min()
    assert list(tuned.runs["time_to_target_s"]) == pytest.approx(list(fastest_s))
    assert list(tuned.runs["train.batch_size"]) == [16, 256]
    assert list(every.winners()["value"]) == pytest.approx(list(fastest_s))
    tried = tuned.tuning
    assert tried["why_dropped"].isna().equals(tried["chosen"].rename("why_dropped"))
    assert len(tuned.runs.merge(tried.query("chosen"), on=["tuning", "train.batch_size"])) == 2


SIX_VIEWS = """\
data: {label: digit, views: {kind: columns, groups: prefix}}
model: {kind: mlp, hidden: [32], latent: 8}
train: {lr: 5e-3, batch_size: 64, rounds: 4}
target: {value: 0.95}
stop: {target: true}
network: {topology: {kind: star, nodes: 6}, link: {capacity: 1 Mbps, latency: 20 ms}}
schemes:
  - {kind: inl, sweep: {model.latent: [2, 32], train.batch_size: [16, 128]}}
  - {kind: fl, sweep: {codec.bits: [4, 8]}, codec: uniform}
sweep: {seed: [0, 1, 2, 3, 4]}
"""


@pytest.mark.slow
def test_on_real_data_the_fastest_configuration_competes_and_tuning_finds_it(tmp_path, real_data):
    file, source = (
        write(tmp_path, SIX_VIEWS),
        {"data.source": real_data / "multiple_features.parquet"},
    )
    every = run(file, tmp_path / "every", set=source)
    times_s = every.runs.fillna({"time_to_target_s": float("inf")})
    configurations = times_s.groupby(["scheme", *every.own_keys], dropna=False)
    fastest_s = configurations["time_to_target_s"].median().groupby("scheme").min()
    assert list(every.winners()["value"]) == pytest.approx([fastest_s.min()])
    tune = {"model.latent": [2, 32], "train.batch_size": [16, 128]}
    tuned = run(file, tmp_path / "tuned", set=source | {"schemes": ["inl"], "tune": tune})
    assert tuned.runs["time_to_target_s"].median() < 1.2 * fastest_s["inl"]


def test_a_coupled_scheme_is_tuned_on_each_network(tmp_path):
    tune = "schemes: [{kind: inl, wait: 1000 s}]\ntune: {train.batch_size: [16, 256], seeds: 1}"
    results = run(write(tmp_path, TRADE_OFF + tune), tmp_path / "out", set=["stop.target=true"])
    assert list(results.runs["train.batch_size"]) == [16, 256]


@pytest.mark.slow
def test_hopeless_candidates_end_early_and_no_choice_depends_on_other_networks(tmp_path):
    tune = "schemes: [inl]\ntune: {train.lr: [1e-5, 1e-2, 3e-2], codec.bits: [4, 16]}\n"
    file, out = write(tmp_path, TRADE_OFF + tune + "codec: uniform"), tmp_path / "out"
    both = run(file, out, set=["stop.target=true"])
    rounds = [
        len(json.loads(path.read_text())["scores"]) for path in out.glob(".netsim/heats/*/r*")
    ]
    assert any("times the cost" in why for why in both.tuning["why_dropped"].dropna())
    whole = len(run(file, tmp_path / "whole", set=["tune=null", f"{CAPACITY}=1 Gbps"]).metrics)
    assert sum(each == whole for each in rounds) <= 1 < len(rounds)
    for capacity in ("10 kbps", "1 Gbps"):
        alone = run(file, tmp_path / capacity, set={"stop.target": True, CAPACITY: capacity})
        within = both.where(capacity=capacity).tuning.reset_index(drop=True)
        pd.testing.assert_frame_equal(alone.tuning, within, check_exact=True)


def test_rank_by_decides_what_is_tuned_for_and_who_wins(tmp_path):
    schemes = "schemes: [inl]\ntune: {codec.bits: [4, 16]}\ncodec: uniform\nrank_by: payload_bits"
    results = run(
        write(tmp_path, LEARNING.replace("schemes: [inl, fl]", schemes)), tmp_path / "out"
    )
    assert list(results.runs["codec.bits"]) == [4]
    assert list(results.winners()["value"]) == pytest.approx(list(results.runs["payload_bits"]))


@pytest.mark.slow
def test_settings_can_be_tuned_for_the_queries_that_follow_the_training(tmp_path):
    """At 10 kbit/s, 64 latent values take 0.2 s."""
    text = LEARNING + "inference: {queries: 5, arrivals: {rate: 1 Hz}, deadline: 150 ms}\n"
    file = write(tmp_path, text + "tune: {model.latent: [64, 4], seeds: 1}")
    settings = {"schemes": ["inl"], CAPACITY: "10 kbps"}
    by_score = run(file, tmp_path / "out", set=settings).runs
    on_time = run(file, tmp_path / "out", set=settings | {"rank_by": "on_time"}).runs
    assert (by_score["model.latent"].item(), by_score["on_time"].item()) == (64, 0)
    assert (on_time["model.latent"].item(), on_time["on_time"].item()) == (4, 1)


def test_under_a_budget_of_time_the_score_within_it_decides(tmp_path):
    tune = "schemes: [inl]\ntune: {train.batch_size: [16, 256], seeds: 1}\nrank_by: accuracy"
    settings = ["train.rounds=1000", "stop.time=1 s", f"{CAPACITY}=1 Gbps"]
    results = run(write(tmp_path, TRADE_OFF + tune), tmp_path / "out", set=settings)
    assert results.runs["train.batch_size"].item() == 256


def test_candidates_that_sweep_points_share_are_counted_once(tmp_path, jobs):
    file, out = write(tmp_path, LEARNING + TUNE), tmp_path / "out"
    settings = ["schemes=[fl]", "sweep.model.latent=[2, 4]", "tune.seeds=1"]
    settings += ["tune.with={model.latent: 2}"]
    assert "2 choices: 3 candidates to train" in Study(file, out, settings).summary()[-2]
    run(file, out, set=settings)
    assert jobs.count("heat") == 3


def test_candidates_train_again_for_another_model_but_not_for_links_or_seeds(tmp_path, jobs):
    file, out = write(tmp_path, LEARNING + TUNE + SWEEP), tmp_path / "out"
    settings = ["schemes=[fl]", "sweep.model.latent=[2, 4]", "tune.seeds=1"]
    assert Study(file, out, settings).summary()[-2:] == [
        "Tuning, 4 choices: 6 candidates to train, 0 cached",
        "s, 8 runs: 4 trainings, 8 replays, 0 cached",
    ]
    run(file, out, set=settings)
    assert (jobs.count("heat"), jobs.count("training")) == (6, 4)
    winners = read(out, "tuning").query("chosen")
    joined = read(out, "runs").merge(winners, on=["tuning", "train.lr", "model.latent"])
    assert len(joined) == 8
    jobs.clear()
    run(file, out, set=settings)
    assert jobs == []
    run(file, out, set=[*settings, "sweep.network.link.capacity=[5 Mbps, 1 Mbps]"])
    assert "training" not in jobs
    assert len(list(out.glob(".netsim/heats/*/program.bin"))) == 6
    jobs.clear()
    run(file, out, set=settings, force=True)
    assert (jobs.count("heat"), jobs.count("training")) == (6, 4)


def test_auto_spends_one_budget_on_every_scheme_and_leaves_what_the_user_fixed(tmp_path):
    schemes = "schemes: [inl, {kind: fl, train: {batch_size: 16}}, sl, {kind: local, tune: false}]"
    write(tmp_path, LEARNING.replace("schemes: [inl, fl]", schemes) + "tune: auto", "base.yaml")
    file = write(tmp_path, "extends: base.yaml\ntrain: {lr: 1e-3}\ntune: {budget: 7, seeds: 2}")
    results = run(file, tmp_path / "out", set=["model.latent=3", "tune.codec=null"])
    tried = results.tuning.query("status != 'invalid'")
    assert tried.groupby("scheme").size().to_dict() == {"fl": 7, "inl": 7, "sl": 7}
    assert tried.query("scheme == 'fl'")["train.batch_size"].isna().all()
    assert not {"model.latent", "codec"} & set(tried)
    assert (results.runs["train.lr"][:3] > 1e-3).all()
    untuned = run(file, tmp_path / "untuned", set=["model.latent=3", "tune=null"])
    assert (results.runs["accuracy"][:3] > untuned.runs["accuracy"][:3] + 0.1).all()


@pytest.mark.slow
def test_under_auto_each_network_also_tries_the_best_of_the_others(tmp_path):
    tune = "tune: {kind: auto, budget: 5, seeds: 1, train.lr: null, model.latent: null}"
    file = write(tmp_path, TRADE_OFF + "schemes: [inl]\nstop: {target: true}\n" + tune)
    results = run(file, tmp_path / "out")
    tried = results.tuning
    chosen = tried.query("chosen")[["train.batch_size", "codec"]].drop_duplicates()
    assert len(tried.merge(chosen)) == 2 * len(chosen)
    assert tried["from_other_network"].any()
    assert "alike" not in footnote(results)
    for shard in ("1/2", "2/2"):
        run(file, tmp_path / "shards", shard=shard)
    assert_same_tables(tmp_path / "shards", tmp_path / "out")


PICKY = """\
import netsim
from netsim.errors import InputError
from netsim.schemes.baselines.local import Local

class Picky(Local):
    knob: int = 2

    def search_space(self):
        return {"knob": ["no number", 1, 2, 3, 4]}

    def team(self, problem):
        if self.knob == 1:
            raise RuntimeError("it cannot be 1")
        if self.knob == 3:
            raise InputError("it must not be 3", ("knob",))
        return super().team(problem)
"""


def test_a_users_scheme_declares_its_space_and_what_does_not_work_is_left_out(tmp_path, jobs):
    write(tmp_path, PICKY, "picky.py")
    file = write(tmp_path, LEARNING.replace("[inl, fl]", "[picky.py:Picky]") + "tune: auto")
    results = run(file, tmp_path / "out")
    statuses = results.tuning.set_index("knob")["status"].to_dict()
    assert statuses == {1: "failed", 2: "ok", 3: "invalid", 4: "ok"}
    assert results.runs[["status", "knob"]].to_numpy().tolist() == [["ok", 2]]
    jobs.clear()
    run(file, tmp_path / "out")
    assert jobs == ["heat"]


@pytest.mark.parametrize(
    "kind", [cls.model_fields["kind"].default for cls in SCHEMES if cls.learns]
)
def test_every_built_in_scheme_has_room_for_the_whole_budget(tmp_path, kind):
    study = Study(
        write(tmp_path, LEARNING),
        tmp_path,
        ["tune=auto", f"schemes=[{kind}]", "train.optimizer=sgd", "model.batch_norm=true"],
    )
    assert study.summary()[-2] == "Tuning, 1 choice: 20 candidates to train, 0 cached"


def test_a_candidate_that_diverges_loses(tmp_path):
    settings = ["train.optimizer=sgd", "tune.train.lr=[1e30, 1e-7]", "schemes=[fl]"]
    run(write(tmp_path, LEARNING + TUNE), out := tmp_path / "out", set=settings)
    assert list(read(out, "tuning")["status"]) == ["diverged", "ok"]
    assert list(read(out, "runs")["train.lr"]) == [1e-7]


def test_every_tuned_scheme_gets_the_same_budget(tmp_path):
    schemes = """schemes:
      - inl
      - {kind: fl, tune: {train.batch_size: [32, 64]}}
      - {kind: fl, name: fixed, train: {lr: 0.5}}
      - {kind: local, tune: false}\n"""
    file = write(tmp_path, LEARNING.replace("schemes: [inl, fl]\n", schemes) + TUNE)
    with pytest.raises(InputError, match=r"s.yaml:9: schemes.fl.tune: .*inl has 3 and fl has 6"):
        Study(file, tmp_path / "out")
    lines = Study(file, tmp_path / "out", ["tune.budget=3"]).summary()
    assert any(line.endswith("tried: inl 3, fl 3, fixed 0, local 0") for line in lines)
    results = run(file, tmp_path / "out", set=["tune.budget=1"])
    assert "Not tuned alike; candidates tried: inl 1, fl 1, fixed 0, local 0." in footnote(results)


@pytest.mark.parametrize(
    ("tune", "message"),
    [
        ("tune: {train.lr: [1e-3, -1]}", r"8: train.lr: found -1"),
        ("tune: {train.lr: [1], budget: 0}", "8: tune.budget: found 0"),
        ("tune: {train.lr: [1], with: {train.round: 1}}", "8: train.round: .*'rounds'"),
        ("tune: {train.lr: [1]}\nsweep: {train.lr: [2]}", "8: tune.train.lr: is swept as well"),
        ("tune: {kind: auto, seeds: 0}", "8: tune.seeds: found 0"),
        ("tune: automatic", "8: tune: found automatic, expected auto"),
        ("tune: [train.lr]", "8: tune: found"),
    ],
)
def test_a_bad_tuning_is_refused_before_any_training(tmp_path, tune, message):
    with pytest.raises(InputError, match=rf"s.yaml:{message}"):
        Study(write(tmp_path, LEARNING + tune), tmp_path / "out")


@pytest.mark.slow
def test_tuned_shards_in_one_folder_give_the_serial_tables(tmp_path):
    file = write(tmp_path, LEARNING + TUNE + SWEEP)
    for shard in ("1/3", "2/3", "3/3"):
        run(file, tmp_path / "out", shard=shard)
    run(file, tmp_path / "serial")
    assert_same_tables(tmp_path / "out", tmp_path / "serial")
