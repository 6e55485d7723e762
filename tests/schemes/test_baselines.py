import pytest
import torch

from tests.support import DIGITS, run, wired

VIEWS = {**DIGITS, "views": {"kind": "noisy", "std": [0.5, 1]}, "layout": "views"}


def test_local_sends_nothing_and_its_time_is_the_slowest_nodes():
    outcome = run("local", nodes={"2": {"speed": "1 MFLOP/s"}})
    assert outcome.row["payload_bits"] == 0
    assert outcome.row["time_s"] == pytest.approx(
        outcome.compute.query("node == '2'").flops.sum() / 1e6
    )


@pytest.mark.parametrize(
    ("data", "sample_bits"),
    [(DIGITS, 64 * 8), (VIEWS, 3 * 64 * 32), (VIEWS | {"layout": "samples"}, 3 * 64 * 32)],
)
def test_raw_uploads_each_reading_and_label_once(data, sample_bits):
    outcome = run("raw", data=data)
    assert outcome.metrics.payload_bits.tolist() == [0] + 2 * [150 * (sample_bits + 32)]
    assert set(outcome.compute.node) == {"hub"}


def test_raw_on_aligned_views_learns_what_inl_learns():
    raw, inl = run("raw", data=VIEWS), run("inl", data=VIEWS)
    name = "decoder.1.weight"
    torch.testing.assert_close(raw.held_by("hub")[name], inl.held_by("hub")[name])


def test_raw_trains_on_what_its_codec_delivers():
    plain, coded = (
        run("raw", data=VIEWS),
        run({"kind": "raw", "codec": {"kind": "uniform", "bits": 2}}, data=VIEWS),
    )
    assert coded.row["payload_bits"] < plain.row["payload_bits"] / 12
    assert coded.row["log_loss"] > plain.row["log_loss"]


def test_ten_times_the_flops_take_ten_times_as_long():
    def seconds(width):
        model = {"hidden": [], "latent": width}
        return run("local", data=DIGITS, model=model, network=wired(nodes=1)).row["time_s"]

    assert seconds(80) == pytest.approx(10 * seconds(8))
