"""`netsim estimate`, against real runs and counts by hand."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import netsim
from netsim.results import comparison
from netsim.results.report import write_report

WAN = {"preset": "wan", "topology": {"kind": "star", "nodes": 4}}
SMALL = {
    "data": {"source": "digits", "limit": {"train": 300, "test": 40}},
    "model": {"batch_norm": True},
    "train": {"rounds": 5},
    "network": WAN,
}
SHAPES = {
    "data": {"source": {"kind": "shape", "sample": 1000, "classes": 10, "samples": 256}},
    "model": {"hidden": [2000], "latent": 100},
    "train": {"rounds": 3, "batch_size": 16, "optimizer": "adam"},
    "network": WAN,
}
WEIGHTS = 1001 * 2000 + 2001 * 100 + 101 * 10
SCHEMES = [
    *("fl", "scaffold", "hierarchical-fl", "sl", "inl", "raw", "local"),
    *("dsgd-ft", "repdl", "bn-dsgd", "d2", "gt-dsgd", "gatta"),
    *("fedbn", "fedper", "ditto"),
    {"kind": "gatta", "name": "uniform", "attention": "uniform"},
    {"kind": "fl", "name": "some", "clients_per_round": 2, "codec": {"kind": "uniform", "bits": 3}},
    {"kind": "sl", "name": "u-shaped", "cut": 1, "u_shaped": True, "codec": "top-k"},
    {"kind": "splitfed", "codec": "float16", "update_codec": {"kind": "top-k", "keep": 0.01}},
    {"kind": "inl", "name": "gumbel", "latents": "gumbel", "s": 0.01, "downlink_codec": "bfloat16"},
    {"kind": "inl", "name": "budget", "budget": "20 bit"},
    {"kind": "inl", "name": "local steps", "local_steps": 3, "in_flight": 2, "codec": "uniform"},
    {
        "kind": "inl",
        "name": "relayed",
        "graph": [[1, 2], [2, 4], [3, 4], [4, "hub"]],
        "in_flight": 3,
    },
    {"kind": "sl", "name": "pipelined", "in_flight": 2, "codec": "top-k"},
    {"kind": "raw", "name": "coded", "codec": "stochastic"},
    {"kind": "dsgd", "codec": "uniform"},
]
COSTS = ["time_s", "payload_bits", "wire_bits", "energy_j", "device_energy_j"]
OWN_MODEL = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        rates = torch.linspace(0, 0.1, 2).tolist()
        self.first, self.drop = nn.Linear(inputs, 100), nn.Dropout(rates[1])
        self.fixed = nn.Parameter(torch.randn(100, 100), requires_grad=False)
        self.last = nn.Linear(100, outputs)
        self.register_buffer("mean", torch.zeros(100))
        self.register_buffer("scale", torch.ones(100))

    def forward(self, x):
        x = self.first(x)
        if self.training:
            self.mean.data.lerp_(x.detach().mean(0), 0.1)
        return self.last(self.drop((x - self.mean) * self.scale @ self.fixed + torch.zeros(1)))
"""
OWN_SCHEME = """
from netsim.schemes.gossip.dsgd import Dsgd

class Seldom(Dsgd):
    def mixes_in(self, round):
        return round % 4 == 0
"""


def estimate(scenario, folder, **changes):
    return netsim.estimate(scenario | changes, folder / "estimate", workers=1, quiet=True)


def assert_as_a_run(scenario, folder):
    estimated = estimate(scenario, folder)
    trained = netsim.run(scenario, folder / "run", workers=1, quiet=True)
    assert set(estimated.runs.status) == {"ok"}
    assert estimated.runs.accuracy.isna().all()
    for table, keys in (("runs", ["scheme"]), ("metrics", ["scheme", "round"])):
        found, true = (each.table(table).set_index(keys)[COSTS] for each in (estimated, trained))
        pd.testing.assert_frame_equal(found.sort_index(), true.sort_index(), rtol=1e-12)


@pytest.mark.slow
def test_a_small_estimate_has_the_costs_of_a_run_for_every_scheme(tmp_path):
    assert_as_a_run(SMALL | {"schemes": SCHEMES}, tmp_path)


@pytest.mark.slow
def test_so_it_has_with_a_users_model_and_a_users_scheme(tmp_path):
    (tmp_path / "own.py").write_text(OWN_MODEL + OWN_SCHEME)
    model = {"kind": f"{tmp_path}/own.py:Net", "decoder": "none"}
    schemes = ["fl", {"kind": "sl", "cut": "first"}, f"{tmp_path}/own.py:Seldom"]
    assert_as_a_run(SMALL | {"model": model, "train": {"rounds": 9}, "schemes": schemes}, tmp_path)


def test_a_model_of_transformers_needs_only_its_description(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.BertConfig(
        vocab_size=50, hidden_size=16, num_hidden_layers=2, num_attention_heads=2
    )
    config.save_pretrained(tmp_path / "bert")
    source = {"kind": "shape", "sample": 12, "vocabulary": 50, "classes": 2, "samples": 64}
    model = {"kind": "transformers", "name": tmp_path / "bert"}
    schemes = ["fl", {"kind": "sl", "cut": "bert.encoder.layer.0"}]
    found = estimate(SHAPES, tmp_path, data={"source": source}, model=model, schemes=schemes)
    weights = transformers.BertForSequenceClassification(config).num_parameters()
    assert found.runs.set_index("scheme").payload_bits["fl"] == 3 * 4 * 2 * 32 * weights
    gradients = found.messages.query("kind == 'gradients'")
    assert gradients.payload_bits.sum() == 3 * 64 * 12 * 16 * 32


@pytest.mark.slow
def test_a_trillion_weights_on_a_million_images_are_never_allocated(tmp_path):
    source = {"kind": "shape", "sample": [3, 224, 224], "classes": 10, "samples": 10**6}
    network = {"transport": "reliable", "topology": WAN["topology"], "link": {"capacity": 1e12}}
    changes = {"data": {"source": source}, "model": {"hidden": [7 * 10**6]}, "network": network}
    changes |= {"devices": {"speed": 1e18}, "schemes": ["fl", "raw"]}
    bits = estimate(SHAPES, tmp_path, **changes).runs.set_index("scheme").payload_bits
    weights = (3 * 224 * 224 + 1) * 7 * 10**6 + (7 * 10**6 + 1) * 16 + 17 * 10
    assert bits.to_dict() == {"fl": 3 * 4 * 2 * 32 * weights, "raw": 10**6 * (3 * 224**2 * 8 + 32)}


def test_each_node_holds_its_part_and_those_without_room_are_named(tmp_path):
    nodes = {"2": {"memory": "20 MB"}}
    results = estimate(SHAPES, tmp_path, schemes=["fl", {"kind": "sl", "cut": 1}], nodes=nodes)
    peaks = results.nodes.merge(results.runs[["run", "scheme"]])
    peaks = peaks.set_index(["scheme", "node"]).peak_memory_bytes
    # Weights and Adam's two moments, and then the model coming in and going out.
    assert peaks["fl", "1"] == 4 * 5 * WEIGHTS
    assert peaks["fl", "hub"] == 4 * 2 * WEIGHTS
    # With the gradient: the batch's inputs, and what the two ReLUs gave.
    behind, saved = 2001 * 100 + 101 * 10, 16 * (2000 + 100)
    assert peaks["sl", "hub"] == 4 * (4 * behind + saved)
    assert "fl does not fit: node 2 needs 44.1 MB and has 20 MB." in results.answer()


def test_each_batch_in_flight_holds_a_copy_of_the_weights_and_its_activations(tmp_path):
    results = estimate(SHAPES, tmp_path, schemes=[{"kind": "sl", "cut": 1, "in_flight": 3}])
    front, saved = 1001 * 2000, 16 * (1000 + 2000)
    peak = results.nodes.set_index("node").peak_memory_bytes["1"]
    assert peak == 4 * (4 * front + 3 * (front + saved))


@pytest.mark.parametrize(
    ("scheme", "key"),
    [({"kind": "fl", "codec": "entropy"}, "bits_per_value"), ("ce-gatta", "heads_kept")],
)
def test_traffic_that_depends_on_values_asks_for_an_assumption(scheme, key, tmp_path):
    with pytest.raises(netsim.InputError, match=f"assume: {{{key}"):
        estimate(SHAPES, tmp_path, schemes=[scheme])


def test_the_assumptions_set_the_bits(tmp_path):
    schemes = [
        {"kind": "fl", "codec": "entropy", "assume": {"bits_per_value": 2}},
        {"kind": "ce-gatta", "graph": "ring", "assume": {"heads_kept": 0.5}},
    ]
    results = estimate(SHAPES, tmp_path, schemes=schemes, train={"rounds": 6})
    assert "only for the assumed bits_per_value 2" in comparison(results)
    messages = results.messages
    assert set(messages.query("kind == 'update'").payload_bits) == {2 * WEIGHTS}
    heads = messages.query("kind == 'head'")
    assert heads.repeats.sum() == 2 * 8 + 4 * 4


def test_a_scheme_that_fits_at_some_sweep_points_is_not_said_to_fit_nowhere(tmp_path):
    sweep = {"devices.memory": ["20 MB", "1 GB"]}
    results = estimate(SHAPES, tmp_path, schemes=["fl"], sweep=sweep)
    assert "fl does not fit in 1 of 2 runs: 4 nodes" in results.answer()[0]


def test_a_shape_may_have_many_classes_and_its_channels_last_are_pointed_out(tmp_path, capsys):
    source = {"kind": "shape", "sample": [8, 8, 3], "classes": 1000, "samples": 64}
    scenario = SHAPES | {"data": {"source": source}, "model": {"hidden": [5]}, "schemes": ["fl"]}
    bits = netsim.estimate(scenario, tmp_path, workers=1).runs.payload_bits.item()
    assert bits == 3 * 4 * 2 * 32 * (193 * 5 + 6 * 16 + 17 * 1000)
    assert "data.source.sample: [3, 8, 8]" in capsys.readouterr().err


def test_a_subclass_of_a_codec_does_not_inherit_its_size(tmp_path):
    code = "from netsim.learning.codecs import Uniform\nclass Mine(Uniform):\n"
    (tmp_path / "mine.py").write_text(code + "    def encode(self, values, rng): return b''\n")
    with pytest.raises(netsim.InputError, match="traffic of Mine depends on values"):
        estimate(SHAPES, tmp_path, schemes=["fl"], codec=f"{tmp_path}/mine.py:Mine")


def test_what_cannot_be_estimated_or_trained_is_refused(tmp_path):
    with pytest.raises(netsim.InputError, match="cannot be estimated, because it goes on without"):
        estimate(SHAPES, tmp_path, schemes=[{"kind": "fl", "deadline": "1 s"}])
    with pytest.raises(netsim.InputError, match="has no values to train on"):
        netsim.run(SHAPES | {"schemes": ["fl"]}, tmp_path / "run")


def test_a_scenario_for_training_is_estimated_with_its_scores_set_aside(tmp_path, capsys):
    more = {"target": {"value": 0.9}, "stop": {"target": True}, "tune": "auto"}
    scenario = SMALL | more | {"schemes": ["fl", "sl"], "rank_by": "bits_to_target"}
    results = netsim.estimate(scenario, tmp_path, workers=1)
    assert "sets aside target, stop, tune" in capsys.readouterr().err
    assert (results.rank_by, set(results.runs.rounds)) == ("payload_bits", {5})


@pytest.mark.slow
def test_schemes_with_their_own_rounds_cross_and_are_sized_and_reported(tmp_path):
    schemes = [{"kind": "fl", "train": {"rounds": 1}}, {"kind": "sl", "train": {"rounds": 4}}]
    network = {"transport": "reliable", "topology": WAN["topology"], "link": {"capacity": 1e6}}
    scenario = SHAPES | {"schemes": schemes, "network": network, "mode": "estimate"}
    scenario["schemes"][1]["model"] = {"hidden": [20]}
    scenario["devices"] = {"speed": 1e12, "step_overhead": "10 ms"}
    results = estimate(scenario, tmp_path, sweep={"network.link.capacity": [1e6, 1e8, 1e10]})
    (crossing,) = results.crossovers().itertuples()
    assert (crossing.before, crossing.after) == ("sl", "fl")
    assert comparison(results)
    assert "Estimated without training" in write_report(results, None).read_text("utf-8")
    sized = netsim.size(
        scenario, "network.link.capacity", "time_s <= 10 s", tmp_path / "size", workers=1
    )
    least_bps = 2 * 32 * WEIGHTS * 1500 / 1460 / (10 - 0.04)
    assert least_bps < sized.set_index("scheme")["network.link.capacity"]["fl"] < 1.1 * least_bps


def test_a_lead_within_the_stated_errors_names_no_winner(tmp_path):
    schemes = [{"kind": "fl", "name": str(at), "train": {"rounds": at}} for at in (500, 502)]
    (answer,) = estimate(SHAPES, tmp_path, schemes=schemes).answer()
    assert answer.startswith("Undecided") and "the estimates' errors do not rule out 502" in answer


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "values"), [("billion-weights", 1_038_573_568), ("resnet50-5g", 25_610_205)]
)
def test_the_shipped_estimates(name, values, tmp_path):
    subprocess.run([sys.executable, "-m", "netsim", "estimate", name], cwd=tmp_path, check=True)
    runs = netsim.load(Path(tmp_path, "out", f"{name}-estimate")).runs
    assert set(runs.query("scheme == 'fl'").payload_bits) == {300 * 100 * 2 * 32 * values}
    assert (runs.estimate_error < 0.1).all()
