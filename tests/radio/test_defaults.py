"""What an NR cell is unless the scenario says otherwise, against link budgets worked by hand."""

import numpy as np
import pytest

from netsim.errors import InputError
from netsim.radio.nr import resource_grid
from netsim.radio.settings import NewRadio
from tests.network.rig import carry, cell, topology_of

LOSS_DB = 100
FLAT = {"kind": "log-distance", "reference": 100, "reference_loss": LOSS_DB}
BAND_DB = 10 * np.log10(51 * 360e3)


def run_cell(traffic=((0, 1, "hub", 1e5),), **radio):
    network, sites = cell([100], **{"phy": "nr", "pathloss": FLAT} | radio)
    return carry(network, traffic, sites, trace=["slots"])


def snrs_db(**radio):
    """Of the uplink and the downlink."""
    return run_cell(**radio).links.snr_db.tolist()


def full_power(**radio):
    return snrs_db(phy={"kind": "nr", "power_control": None}, **radio)


def test_the_two_ends_have_their_own_gains_and_noise_figures():
    received_db = 8 - LOSS_DB + 174 - BAND_DB
    assert full_power() == pytest.approx([23 + received_db - 5, 44 + received_db - 7])
    assert full_power(noise_figure=3) == pytest.approx([23 + received_db - 3, 44 + received_db - 3])
    assert full_power(noise_figure=3, terminal_noise_figure=9, terminal_gain=2) == pytest.approx(
        [25 + received_db - 3, 46 + received_db - 9]
    )


def test_millimetre_waves_have_their_own_equipment():
    received_db = 8 + 5 - LOSS_DB + 174 - 10 * np.log10(66 * 1.44e6)
    station_dbm = 40 + 10 * np.log10(100 / 80)
    assert full_power(carrier="28 GHz", bandwidth="100 MHz") == pytest.approx(
        [23 + received_db - 7, station_dbm + received_db - 10], abs=0.03
    )


@pytest.mark.parametrize(("radio", "dbm"), [({}, 41), ({"station_power": "30 dBm"}, 30)])
def test_the_stations_power_follows_the_bandwidth_unless_it_is_given(radio, dbm):
    power_w = run_cell(bandwidth="10 MHz", **radio).topology.radio.radios.power_w[-1]
    assert 10 * np.log10(power_w) + 30 == pytest.approx(dbm, abs=0.02)


@pytest.mark.parametrize(
    ("radio", "pattern"),
    [
        ({}, "DDDSU"),
        ({"carrier": "2.6 GHz"}, "DDDSU"),
        ({"carrier": "2.1 GHz"}, None),
        ({"tdd": None}, None),
        ({"tdd": "none"}, None),
        ({"carrier": "700 MHz", "tdd": "DU"}, "DU"),
        ({"phy": "shannon"}, None),
    ],
)
def test_tdd_is_used_at_tdd_carriers(radio, pattern):
    assert topology_of({"radio": {"phy": "nr"} | radio}).radio.settings.tdd == pattern


def test_shannon_stays_the_textbooks_ideal():
    received_db = -LOSS_DB + 174 - 5 - 10 * np.log10(5e6)
    run = run_cell([(0, 1, "hub", 1)], phy="shannon", bandwidth="5 MHz")
    assert run.links.snr_db.tolist() == pytest.approx([23 + received_db, 44 + received_db])
    assert run.delivered_s[0] < 1e-6


def test_only_a_cell_takes_the_cells_physical_layer():
    kinds = [
        topology_of({"topology": shape, "radio": {}, "preset": None}).radio.settings.phy.kind
        for shape in ("star", "ring")
    ]
    assert kinds == ["nr", "wifi"]


def test_links_between_devices_have_no_grants_headers_or_core():
    network = {"topology": "ring", "radio": {"phy": "nr"}, "transport": "reliable"}
    run = carry(network, [(0, 1, 2, 800)])
    assert run.delivered_s[0] == pytest.approx(5e-4, abs=1e-6)
    assert run.messages.wire_bits[0] == 800 + 40 * 8


@pytest.mark.parametrize("p0_dbm", [-80, -56])
def test_power_control_makes_up_for_part_of_the_path_loss(p0_dbm):
    run = run_cell(phy={"kind": "nr", "power_control": {"p0": f"{p0_dbm} dBm", "alpha": 0.7}})
    blocks, loss_db = run.slots.resource_blocks, LOSS_DB - 8
    power_dbm = np.minimum(23, p0_dbm + 10 * np.log10(2 * blocks) + 0.7 * loss_db)
    assert blocks.nunique() > 1 and (power_dbm == 23).any() == (p0_dbm == -56)
    noise_dbm = -174 + 5 + 10 * np.log10(blocks * 360e3)
    np.testing.assert_allclose(run.slots.snr_db, power_dbm - loss_db - noise_dbm)
    drawn_w = 10 ** (power_dbm / 10 - 3) / 0.35 + 0.1
    assert run.links.tx_energy_j.iloc[0] == pytest.approx(drawn_w.sum() * 5e-4)


def test_a_link_that_power_control_starves_is_refused_with_that_cause():
    with pytest.raises(InputError, match=r"never close.*power_control\.p0"):
        run_cell(phy={"kind": "nr", "power_control": {"p0": "-140 dBm"}})


@pytest.mark.parametrize("carrier_hz", [2e9, 3.5e9, 28e9])
def test_a_wider_band_never_has_fewer_resources_nor_more_than_fit(carrier_hz):
    widths_hz = np.geomspace(1e3, 1e9, 400)
    grids = [resource_grid(NewRadio(), carrier_hz, width_hz) for width_hz in widths_hz]
    used_hz = np.array([grid.resource_blocks * grid.resource_block_hz for grid in grids])
    assert (np.diff(used_hz) > -1e-6).all()
    assert (used_hz <= widths_hz).all() and (used_hz > 0.44 * widths_hz).all()
    np.testing.assert_allclose([grid.slot_s * grid.resource_block_hz for grid in grids], 180)


@pytest.mark.parametrize(("mhz", "blocks"), [(0.1, 1), (1, 2), (7, 16), (200, 546)])
def test_a_band_that_is_not_standard_runs_at_the_usual_efficiency(mhz, blocks):
    run = run_cell([(0, "hub", 1, mhz * 5e6)], bandwidth=f"{mhz} MHz")
    assert run.slots.resource_blocks.max() == blocks
    assert 1.8 < 5 / run.delivered_s[0] < 3
    assert any("narrower" in note for note in run.topology.notes) == (mhz == 0.1)


def test_fixed_slices_narrower_than_a_block_hold_on_average():
    network, sites = cell([100] * 30, phy="nr", bandwidth="5 MHz", slices="fixed")
    traffic = [(0, "hub", [1, 2, 17], 1e9)]
    slots = carry(network, traffic, sites, trace=["slots"], until_s=1).slots
    np.testing.assert_allclose(
        slots.groupby("dst").resource_blocks.sum(), 1600 * 11 / 30, rtol=0.02
    )
