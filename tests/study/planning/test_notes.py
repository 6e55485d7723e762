from netsim.study.study import Study
from tests.study.studies import write

SPARSE = """\
network:
  topology: {kind: erdos-renyi, nodes: 12, p: 0.12}
  link: {capacity: 1 Mbps}
schemes:
  - {kind: traffic, messages: [{from: 1, to: 2, size: 1 kB}]}
"""


def redrawn(tmp_path, *settings):
    summary = Study(write(tmp_path, SPARSE), tmp_path / "out", settings).summary()
    return [line for line in summary if "redrawn" in line]


def test_a_note_whose_figures_change_with_the_seed_is_given_once(tmp_path):
    (first,), (second,) = redrawn(tmp_path, "seed=0"), redrawn(tmp_path, "seed=1")
    assert first != second
    assert redrawn(tmp_path, "sweep.seed=[0, 1, 2]") == [f"{first} (other seeds differ)"]
    assert redrawn(tmp_path, "sweep.seeds.fading=[0, 1, 2]") == [first]


def test_each_sweep_point_keeps_its_own_note(tmp_path):
    alone = [redrawn(tmp_path, f"network.topology.p={p}")[0] for p in (0.08, 0.12)]
    assert redrawn(tmp_path, "sweep.network.topology.p=[0.08, 0.12]") == alone
