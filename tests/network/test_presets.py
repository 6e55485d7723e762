"""Networks by name, and the defaults that they rest on."""

import pandas as pd
import pytest
from pydantic import ValidationError

import netsim
from netsim.errors import InputError
from netsim.network.settings import NetworkSettings
from tests.support import DIGITS, run

STAR = {"kind": "star", "nodes": 1}


def messages(network, size):
    """Messages of `size` each way, far enough apart not to meet."""
    ends = [{"from": 1, "to": "hub"}, {"from": "hub", "to": 1, "at": "5 s"}]
    flows = [each | {"size": size, "count": 3, "rate": "0.099 Hz"} for each in ends]
    sent = run(
        {"kind": "traffic", "messages": flows}, network={"topology": STAR, "preset": None} | network
    ).messages
    return (sent.delivered_s - sent.sent_s).groupby(sent.src).median()


@pytest.mark.parametrize(
    ("network", "least_ms", "most_ms"),
    [
        ({"radio": {}}, 8, 30),
        ({"preset": "5g-urban"}, 14, 24),
        ({"preset": "5g-private"}, 8, 14),
        ({"preset": "wifi-office"}, 0.12, 0.3),
        ({"preset": "wifi-factory"}, 0.12, 0.3),
        ({"preset": "wan"}, 21, 21.1),
        ({"preset": "ideal"}, 0, 0.1),
    ],
    ids=str,
)
def test_a_small_messages_round_trip(network, least_ms, most_ms):
    assert least_ms < 1e3 * messages(network, "100 B").sum() < most_ms


def test_by_default_a_wire_carries_tcp_and_the_ideal_does_not():
    link = {"link": {"capacity": "100 Mbit/s", "latency": "25 ms"}}
    # 81 segments take windows of 10, 20, 40 and 11: three round trips and a half.
    assert messages(link, "116 kB")["1"] == pytest.approx(0.177, abs=0.005)
    ideal = messages(link | {"preset": "ideal"}, "116 kB")["1"]
    assert ideal == pytest.approx(0.025 + (116_000 + 80 * 40) * 8 / 1e8)


def test_other_keys_change_a_preset_and_leave_the_rest_of_it():
    radio = NetworkSettings(preset="5G-Urban", radio={"bandwidth": "5 MHz", "phy": "nr"}).radio
    assert (radio.bandwidth, radio.phy.mcs_table, radio.slices.kind) == (
        5e6,
        2,
        "proportional-fair",
    )
    assert NetworkSettings(preset="5g-urban", radio={"phy": "shannon"}).radio.phy.kind == "shannon"
    assert NetworkSettings(preset="ideal", transport="datagram").transport.kind == "datagram"


@pytest.mark.parametrize(("preset", "kind"), [("wifi-office", "tgax"), ("wifi-factory", "inf-dh")])
def test_a_wifi_preset_keeps_its_building_under_another_phy(preset, kind):
    assert NetworkSettings(preset=preset, radio={"phy": "shannon"}).radio.pathloss.kind == kind


def test_a_wifi_preset_takes_the_older_standard_and_other_clutter():
    office = NetworkSettings(preset="wifi-office", radio={"phy": {"standard": "802.11a"}}).radio
    assert office.bandwidth == 20e6 and office.phy.capture
    hall = NetworkSettings(preset="wifi-factory", radio={"pathloss": {"clutter_density": "40%"}})
    assert (hall.radio.pathloss.kind, hall.radio.pathloss.clutter_density) == ("inf-dh", 0.4)


@pytest.mark.parametrize(
    ("network", "nodes", "up_bps", "down_bps"),
    [
        ({}, {}, 46e6, 86e6),
        ({"link": {"reverse_capacity": "1 Mbps"}}, {}, 46e6, 1e6),
        ({"link": {"capacity": "1 Mbps"}}, {}, 1e6, 1e6),
        ({}, {1: {"link": {"capacity": "1 Mbps"}}}, 1e6, 1e6),
    ],
    ids=str,
)
def test_ones_own_capacity_holds_both_ways_under_wan(network, nodes, up_bps, down_bps):
    flows = [{"from": 1, "to": "hub", "size": "1 B"}, {"from": "hub", "to": 1, "size": "1 B"}]
    network = {"topology": STAR, "preset": "wan", "transport": "reliable", **network}
    sent = run({"kind": "traffic", "messages": flows}, network=network, nodes=nodes).messages
    assert dict(zip(sent.src, sent.delivered_s, strict=True)) == pytest.approx(
        {"1": 0.0105 + 328 / up_bps, "hub": 0.0105 + 328 / down_bps}, abs=1e-9
    )


def test_an_ideal_nr_cell_has_its_path_losss_power_at_any_bandwidth():
    radio = {"phy": "nr", "pathloss": "uma", "bandwidth": "5 MHz"}
    assert NetworkSettings(preset="ideal", radio=radio).radio.station_power == pytest.approx(
        79.4, 1e-3
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"preset": "5g-urban", "topology": "ring"}, "the topology ring has none"),
        ({"preset": "5g-urban", "link": {"capacity": "1 Mbps"}}, "no wired `link`"),
        ({"preset": "wan", "radio": {}}, "wan is a network of wires"),
        ({"preset": "5g"}, "5g-urban"),
        ({"preset": "wan", "transport": "BBR"}, "kind: tcp, congestion: bbr"),
    ],
)
def test_a_preset_that_does_not_fit_is_refused(keys, message):
    with pytest.raises((InputError, ValidationError), match=message):
        NetworkSettings(**keys)


def test_a_sweep_of_presets_trains_once_and_says_which_is_ideal(tmp_path):
    scenario = {
        "data": DIGITS,
        "train": {"rounds": 1},
        "network": {"topology": {"kind": "star", "nodes": 2}},
        "schemes": ["fl"],
        "sweep": {"network.preset": ["5g-urban", "5g-private", "wan", "ideal"]},
    }
    results = netsim.run(scenario, tmp_path, workers=1, quiet=True)
    runs = results.runs.set_index("network.preset")
    assert runs.time_s.nunique() == 4 and runs.log_loss.nunique() == 1
    assert runs.ideals["ideal"] == "reliable transport, Shannon rates"
    assert pd.isna(runs.ideals.drop("ideal")).all()
    assert "ideal in 1 of 4 runs" in results.to_latex()
    assert netsim.load_models(tmp_path, runs.run["5g-urban"])
