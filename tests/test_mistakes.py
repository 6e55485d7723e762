"""Mistakes that would give a plausible number, or an error only after training."""

import pytest
from rich.console import Console

import netsim
from netsim.results import comparison
from netsim.study.trials.validation import check
from tests.support import trial, wired

BASE = """\
data: {source: digits, limit: {train: 60, test: 30}}
model: {kind: mlp}
train: {rounds: 1}
network:
  topology: {kind: star, nodes: 4}
  link: {capacity: 1 Mbps}
schemes: [fl]
"""
NETS = """\
from torch import nn
def fixed(): return nn.Sequential(nn.Flatten(), nn.Linear(64, 4))
def odd(in_features): return nn.Linear(in_features, 4)
class Silent(nn.Linear):
    def __init__(self): super().__init__(8, 4)
    def forward(self, x): super().forward(x)
"""


def run(folder, old, new):
    (folder / "nets.py").write_text(NETS)
    (folder / "study.yaml").write_text(BASE.replace(old, new))
    return netsim.run(folder / "study.yaml", folder / "out", workers=1, quiet=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1 Mbps", "10", ":6: network.link.capacity: found the bare number 10"),
        ("1 Mbps", "1 Mbps, latency: 5", ":6: network.link.latency: found the bare number 5"),
        ("kind: mlp", "kind: nets.py:fixed, hidden: [64]", ":2: model.hidden: has no effect"),
        ("kind: mlp", "kind: nets.py:fixed, latent: 2", ":2: .* model.latent is unused"),
        ("kind: mlp", "kind: nets.py:fxed", ":2: model.kind: .* did you mean 'fixed'"),
        ("kind: mlp", "kind: nets.py:odd", ":2: .*in_features.* passes shape, inputs"),
        ("kind: mlp", "kind: nets.py:Silent", ":2: .* returns .*None"),
        ("[fl]", "[fl, {kind: sl, cut: 9}]", ":7: schemes.sl.cut: .* the client would run 9"),
        ("[fl]", "[fl, bn-dsgd]", "the model has none"),
        ("kind: star, nodes: 4", "kind: edges, edges: [{from: 1, to: Hub}]", ":5: .* node 'Hub'"),
    ],
)
def test_it_is_refused_with_its_line_before_anything_is_written(tmp_path, old, new, message):
    with pytest.raises(netsim.InputError, match=message):
        run(tmp_path, old, new)
    assert not (tmp_path / "out").exists()


def test_a_list_of_topologies_keeps_the_number_of_nodes(tmp_path):
    results = run(tmp_path, "[fl]", "[fl]\nsweep: {network.topology: [star, ring]}")
    assert results.node_metrics.groupby("run").node.nunique().tolist() == [4, 4]


@pytest.mark.parametrize(
    ("old", "new", "remark"),
    [
        ("[fl]", "[{kind: fl, deadline: 1 ms}]", "fl: it heard from no peer"),
        ("[fl]", "[fl]\nevents: [{at: 1 h, node: 1, state: down}]", "before its first event"),
        ("[fl]", "[fl]\nstop: {time: 1 ms}", "before its first scoring"),
        ("1 Mbps}", "1 Mbps, loss: 20%}\n  transport: datagram", "did not arrive whole"),
    ],
)
def test_the_comparison_says_what_its_totals_hide(tmp_path, old, new, remark):
    console = Console(width=500, record=True)
    console.print(comparison(run(tmp_path, old, new)))
    assert remark in console.export_text()


def test_a_hub_that_was_added_to_a_ring_is_disclosed_to_the_schemes_that_use_it():
    assert "gets one at node 1" in " ".join(check(trial("sl", network=wired("ring"))))
    assert check(trial("dsgd", network=wired("ring"))) == []
