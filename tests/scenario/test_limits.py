from pathlib import Path

import pytest

from netsim.errors import InputError
from netsim.network.topology.graph_spec import MOST_LINKS, MOST_NODES
from netsim.scenario.reader import MAX_BYTES, MAX_VALUES
from netsim.scenario.sweep import MAX_POINTS
from netsim.scenario.tree import MAX_DEPTH
from netsim.study.study import Study
from netsim.tabular.text_files import MOST_BYTES


def test_the_manual_states_the_limits_that_the_code_keeps():
    page = (Path(__file__).parents[2] / "docs/scenarios.md").read_text("utf-8")
    for row in (
        f"scenario file | {MAX_BYTES / 1e6:g} MB |",
        f"chain | {MAX_DEPTH} |",
        f"expanded | {MAX_VALUES:,} |",
        f"one scheme | {MAX_POINTS:,} |",
        f"nodes of a topology | {MOST_NODES:,} |",
        f"through relays | {MOST_LINKS:,} |",
        f"capacity trace | {MOST_BYTES / 1e6:g} MB |",
    ):
        assert row in page


@pytest.mark.parametrize(
    ("setting", "limit"),
    [
        ("network.topology.nodes=1000001", "1,?000,?000"),
        ("network.topology={kind: complete, nodes: 3000}", "2,000,000"),
        ("schemes.fl.local_steps=1e9", "1,?000,?000"),
        ("inference.queries=1e8", "10,?000,?000"),
        ("data.source={kind: gaussian, samples: 1e13}", "at least 600 TB of memory"),
    ],
)
def test_too_much_is_refused_with_the_limit(tmp_path, setting, limit):
    with pytest.raises(InputError, match=limit):
        Study("wired-capacity", tmp_path, [setting])
