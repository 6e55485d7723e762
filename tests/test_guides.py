"""The examples in the manual run as they stand."""

import re
import runpy
from pathlib import Path

import pytest
import torch

import netsim
from netsim import Scheme, Team, learning
from netsim.errors import SimulationError
from netsim.learning.data import DataSettings, prepare
from tests.support import run

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def guide(tmp_path_factory):
    """A folder with each file that docs/extending.md shows."""
    folder, text = tmp_path_factory.mktemp("guide"), (ROOT / "docs/extending.md").read_text("utf-8")
    for name, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", text, re.DOTALL):
        (folder / name).write_text(content)
    return folder


def results_of(guide, name):
    return netsim.run(guide / f"{name}.yaml", out=guide / name, workers=1, quiet=True)


def test_the_new_scheme_is_short_learns_and_is_replayed(guide):
    assert len((guide / "median.py").read_text().splitlines()) < 40
    runs = results_of(guide, "median").runs.set_index("scheme")
    assert runs.accuracy["Median"] > 0.9
    assert runs.payload_bits["Median"] == runs.payload_bits["fl"]


def test_the_own_model_learns_and_its_weights_load_back(guide):
    results = results_of(guide, "net")
    assert (results.runs.accuracy > 0.85).all()
    row = results.one("fl")
    model = netsim.load_models(results.folder, row.run)["hub"]
    test = prepare(DataSettings(source="digits"), 5, 0).test
    guesses = model(torch.from_numpy(test.views[0])).argmax(1).numpy()
    assert (guesses == test.labels).mean() == pytest.approx(row.accuracy)


def test_the_own_codec_is_charged_for_its_bytes(guide):
    results = results_of(guide, "sign")
    values = 65 * 64 + 65 * 16 + 17 * 10
    assert set(results.messages.query("kind == 'update'").payload_bits) == {
        32 + 8 * -(-values // 8)
    }
    assert results.runs.accuracy.item() > 0.6


def test_a_scheme_whose_agents_share_state_is_not_taken_for_timing_blind():
    class Whispering(Scheme):
        timing_blind = True

        def team(self, problem):
            net, speakers = problem.whole_net(), []

            async def agent(node):
                speakers.append(node.name)
                for _ in node.rounds():
                    node.checkpoint(net.initial * speakers.index(node.name))

            return Team(dict.fromkeys(problem.nodes, agent), learning.NodeModels(problem, net))

    data = {"source": "digits", "partition": {"kind": "labels", "per_node": 4}}
    with pytest.raises(SimulationError, match="depends on which agent runs first"):
        run(Whispering, data=data)


def test_the_pandas_script_draws_every_scheme(guide):
    draw = runpy.run_path(ROOT / "analysis/accuracy.py")["draw"]
    results = results_of(guide, "median")
    by_time, by_bits = draw(results.folder).axes
    drawn = {line.get_label(): line.get_xydata()[-1].tolist() for line in by_time.lines}
    assert drawn == {row.scheme: [row.time_s, row.accuracy] for row in results.runs.itertuples()}
    assert len(by_bits.lines) == 2


def test_split_learning_cuts_the_own_model_between_its_layers(guide):
    schemes = {"schemes": [{"kind": "sl", "cut": 1}], "train.rounds": 1}
    results = netsim.run(guide / "net.yaml", guide / "cut", set=schemes, workers=1, quiet=True)
    assert results.runs.inference_bits.item() == 32 * 32
