"""Every scheme, from a scenario to its tables, over each kind of network."""

import pytest

import netsim
from netsim.schemes import SCHEMES
from tests.network.topology.test_graphs import ZOO_GML

TRAFFIC = {"kind": "traffic", "messages": [{"from": 1, "to": 3, "at": 0, "size": "20 kB"}]}
KINDS = [scheme.model_fields["kind"].default for scheme in SCHEMES]
STAR = {"kind": "star", "nodes": 3}
SCENARIO = {
    "data": {"source": "digits", "limit": {"train": 60, "test": 20}},
    "model": {"hidden": [8], "latent": 4, "decoder_hidden": [], "batch_norm": True},
    "train": {"rounds": 2},
    "schemes": [TRAFFIC if kind == "traffic" else kind for kind in KINDS],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Shared, so that the networks with the same logical graph reuse its trainings."""
    folder = tmp_path_factory.mktemp("schemes")
    (folder / "zoo.gml").write_text(ZOO_GML)
    (folder / "drive.up").write_text("".join(f"{ms}\n" for ms in [*range(1, 30, 2), 500]))
    return folder


def run(folder, network, **blocks):
    scenario = SCENARIO | {"network": network} | blocks
    results = netsim.run(scenario, folder / "out", workers=1, quiet=True)
    runs = results.runs.set_index("scheme")
    assert runs.status.to_dict() == dict.fromkeys(KINDS, "ok"), runs.error.dropna().tolist()
    assert (runs.wire_bits.drop("local") > 0).all()
    sent = results.messages.groupby("run").wire_bits.sum()
    assert (results.links.groupby("run").wire_bits.sum()[sent.index] == sent).all()
    return results


def trace_link(file):
    return {"topology": STAR, "link": {"capacity": {"kind": "mahimahi", "file": str(file)}}}


def zoo(file):
    topology = {"kind": "file", "file": str(file)}
    link = {"capacity": "10 Mbit/s", "latency": "5 ms"}
    return {"topology": topology, "link": link, "data_nodes": [1, 2, 3]}


def test_an_nr_cell_shows_every_scheme_the_same_channel(folder):
    # On one sub-band, the downlink's SINR in a slot does not depend on the slice.
    radio = {
        "phy": "nr",
        "fading": {"kind": "rayleigh", "subband": "20 MHz"},
        "mobility": "waypoint",
    }
    results = run(folder, {"topology": STAR, "radio": radio}, trace={"slots": True})
    seen = results.slots.query("src == 'hub'").groupby(["dst", "start_s"]).snr_db
    assert (seen.size() > 1).sum() > 10 and seen.first().nunique() > 10
    assert (seen.nunique() == 1).all()
    assert (results.links.groupby(["src", "dst"]).snr_db.nunique() == 1).all()


@pytest.mark.slow
def test_a_device_to_device_mesh(folder):
    radio = {"pathloss": "log-distance", "broadcast": True}
    results = run(folder, {"topology": {"kind": "complete", "nodes": 3}, "radio": radio})
    assert set(results.links.medium) == {"d2d", "free"}


def test_a_link_that_follows_a_trace_and_a_zoo_graph(folder):
    assert run(folder, trace_link(folder / "drive.up")).runs.time_s.max() > 0.5
    run(folder, zoo(folder / "zoo.gml"))


def test_the_real_trace_and_zoo_graph(folder, real_data):
    run(folder, trace_link(real_data / "bandwidth" / "ATT-LTE-driving.up"))
    run(folder, zoo(real_data / "topologies" / "Geant2012.graphml"))
