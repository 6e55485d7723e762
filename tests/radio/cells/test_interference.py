import numpy as np
import pandas as pd
import pytest

from tests.network.rig import carry, standard_errors_off
from tests.radio.cells.rig import (
    BAND_HZ,
    NOISE_W_PER_HZ,
    NR,
    POWER_W,
    gain,
    rate_bps,
    row_of_cells,
    sinr,
)

STATIONS_M, TERMINALS_M = [0, 1000], [300, 800]
NR_BAND_HZ = 24 * 360e3
# The distances to the other cell's sender, for the first cell's link and the second's.
OTHERS_M = {"down": (700, 800), "up": (800, 700)}


def ends(way, cell):
    return (f"bs{cell}", str(cell)) if way == "down" else (str(cell), f"bs{cell}")


@pytest.mark.parametrize("way", OTHERS_M)
def test_a_shannon_link_is_slowed_only_while_the_other_cell_sends(way):
    network, sites = row_of_cells(STATIONS_M, TERMINALS_M)
    run = carry(network, [(0, *ends(way, 1), 9e6), (0.05, *ends(way, 2), 1e6)], sites)
    alone, shared = rate_bps(300), rate_bps(300, [OTHERS_M[way][0]])
    together_s = 1e6 / rate_bps(200, [OTHERS_M[way][1]])
    first_s = together_s + (9e6 - shared * together_s) / alone
    assert run.delivered_s == pytest.approx([first_s, 0.05 + together_s], abs=2e-6)


def test_opposite_directions_and_separate_bands_do_not_interfere():
    alone_s = [1e6 / rate_bps(300), 1e6 / rate_bps(200)]
    network, sites = row_of_cells(STATIONS_M, TERMINALS_M)
    opposite = carry(network, [(0, 1, "bs1", 1e6), (0, "bs2", 2, 1e6)], sites)
    assert opposite.delivered_s == pytest.approx(alone_s, abs=2e-6)
    network, sites = row_of_cells(STATIONS_M, TERMINALS_M, {"band": "separate"})
    apart = carry(network, [(0, "bs1", 1, 1e6), (0, "bs2", 2, 1e6)], sites)
    assert apart.delivered_s == pytest.approx(alone_s, abs=2e-6)


@pytest.mark.parametrize("way", OTHERS_M)
def test_only_the_part_of_the_band_that_is_sent_on_is_disturbed(way):
    slices = {"kind": "fixed", "shares": {2: 0.25}}
    network, sites = row_of_cells(STATIONS_M, [*TERMINALS_M, 900], slices=slices)
    run = carry(network, [(0, *ends(way, 1), 1e6), (0, *ends(way, 2), 1e9)], sites, until_s=1)
    # A terminal gathers its power on its quarter, as if it were half as far away.
    other_m = OTHERS_M[way][0] / (2 if way == "up" else 1)
    expected_bps = 0.25 * rate_bps(300, [other_m]) + 0.75 * rate_bps(300)
    assert run.delivered_s[0] == pytest.approx(1e6 / expected_bps, abs=2e-6)


@pytest.mark.parametrize("way", OTHERS_M)
def test_an_nr_slot_meets_what_the_other_cell_sends_in_that_slot(way):
    network, sites = row_of_cells(STATIONS_M, TERMINALS_M, phy=NR)
    bursts = [(at_s, *ends(way, 2), 2e5) for at_s in (0.02, 0.1, 0.2)]
    run = carry(network, [(0, *ends(way, 1), 1e9), *bursts], sites, trace=["slots"], until_s=0.3)
    slots = run.slots
    own, other = (slots[slots.src == ends(way, cell)[0]].set_index("start_s") for cell in (1, 2))
    own = own[own.resource_blocks == 24]
    other_blocks = other.resource_blocks.reindex(own.index, fill_value=0)
    clear, hit = own.snr_db[other_blocks == 0], own.snr_db[other_blocks == 24]
    assert min(len(clear), len(hit)) > 20
    np.testing.assert_allclose(10 ** (clear / 10), sinr(300, [], NR_BAND_HZ))
    np.testing.assert_allclose(10 ** (hit / 10), sinr(300, [OTHERS_M[way][0]], NR_BAND_HZ))


@pytest.mark.parametrize("delay", [0, 4, 9])
def test_link_adaptation_learns_of_interference_as_late_as_of_the_channel(delay):
    network, sites = row_of_cells(STATIONS_M, TERMINALS_M, phy=NR | {"csi_delay": delay})
    messages = [(0, "bs1", 1, 1e9), (0.05, "bs2", 2, 1e9)]
    slots = carry(network, messages, sites, trace=["slots"], until_s=0.07).slots
    begins_s = slots.start_s[slots.src == "bs2"].min()
    new = slots.query("src == 'bs1' and attempt == 1 and start_s >= @begins_s")
    outdated = new.start_s < begins_s + (delay - 0.5) * 0.5e-3
    assert (new.mcs[outdated] == 28).all() and not new.decoded[outdated].any()
    assert outdated.any() == (delay > 0)
    assert len(new) > outdated.sum() and (new.mcs[~outdated] < 18).all()


@pytest.mark.parametrize("way", OTHERS_M)
def test_signal_and_interference_fade_apart(way):
    """With Rayleigh fading on both and no noise, P(SIR > mean SIR) is a half."""
    fading = {"kind": "rayleigh", "coherence": "1 ms", "subband": BAND_HZ}
    network, sites = row_of_cells(STATIONS_M, TERMINALS_M, fading=fading, noise_figure=0)
    messages = [(0, *ends(way, cell), 1e12) for cell in (1, 2)]
    slots = carry(network, messages, sites, trace=["slots"], until_s=6).slots
    mean_db = 10 * np.log10(gain(300) / gain(OTHERS_M[way][0]))
    snr_db = slots.snr_db[slots.src == ends(way, 1)[0]]
    assert standard_errors_off(snr_db > mean_db, 1 / 2) < 4
    assert standard_errors_off(snr_db > mean_db + 10 * np.log10(9), 1 / 10) < 4


@pytest.mark.parametrize("phy", ["shannon", NR], ids=["shannon", "nr"])
@pytest.mark.parametrize("way", OTHERS_M)
@pytest.mark.parametrize("heard", [37, 3])
def test_many_loaded_cells_add_up_as_far_as_they_are_heard(phy, way, heard):
    stations_m = 1000.0 * np.arange(14)
    terminals_m = stations_m + 100
    network, sites = row_of_cells(stations_m, terminals_m, {"heard_sites": heard}, phy=phy)
    messages = [(0, *ends(way, cell + 1), 1e9) for cell in range(14)]
    slots = carry(network, messages, sites, trace=["slots"], until_s=0.01).slots
    apart_m = np.abs(terminals_m[:, None] - stations_m)
    hears = (apart_m.argsort().argsort() < heard) & ~np.eye(14, dtype=bool)
    if way == "up":
        apart_m, hears = apart_m.T, hears.T
    band_hz = BAND_HZ if phy == "shannon" else NR_BAND_HZ
    expected = [sinr(100, apart_m[cell, hears[cell]], band_hz) for cell in range(14)]
    last_db = slots.groupby("src").snr_db.last()[[ends(way, cell + 1)[0] for cell in range(14)]]
    np.testing.assert_allclose(10 ** (last_db / 10), expected)


def test_among_many_busy_shannon_cells_a_change_is_heard_within_a_slot():
    stations_m = 1000.0 * np.arange(12)
    network, sites = row_of_cells(stations_m, stations_m + 400)
    others = [(0, f"bs{cell}", cell, 1e9) for cell in (1, *range(3, 13))]
    run = carry(network, [(0, "bs2", 2, 1e3), *others], sites, trace=["slots"], until_s=0.01)
    own = run.slots.query("src == 'bs1'")
    quiet = own[np.isclose(10 ** (own.snr_db / 10), sinr(400, stations_m[2:] - 400))]
    assert run.delivered_s[0] < quiet.start_s.min() <= 1e-3


def test_an_empty_cell_sends_its_background_until_it_is_down():
    network, sites = row_of_cells(STATIONS_M, [300], {"background": 0.25})
    messages = [(0, "bs1", 1, 1e6), (1, "bs1", 1, 1e6)]
    run = carry(network, messages, sites, events=[(0.9, "bs2", False)])
    expected_s = [1e6 / rate_bps(300, [2 * 700]), 1 + 1e6 / rate_bps(300)]
    assert run.delivered_s == pytest.approx(expected_s, abs=2e-6)


def test_the_background_s_terminals_disturb_the_uplink():
    # They stand within 10 m of the second station, so all are about as far from the first.
    network, sites = row_of_cells(STATIONS_M, [300], {"background": 0.5, "radius": 10})
    slots = carry(network, [(0, 1, "bs1", 1e6)], sites, trace=["slots"]).slots
    expected = POWER_W * gain(300) / (0.5 * POWER_W * gain(1000) + NOISE_W_PER_HZ * BAND_HZ)
    assert 10 ** (slots.snr_db.item() / 10) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("phy", ["shannon", "nr"])
@pytest.mark.parametrize("slices", ["equal", "proportional-fair"])
def test_a_cell_among_silent_ones_is_a_cell_alone(phy, slices):
    radio = {"phy": phy, "slices": slices, "fading": "rayleigh", "tdd": "DDSU"}
    messages = [(0, 1, "bs1", 3e5), (0, 2, "bs1", 1e5), (0, "bs1", 1, 2e5), (0, "bs1", 2, 4e5)]
    tables = []
    for band in ("shared", "separate"):
        network, sites = row_of_cells(STATIONS_M, [300, -450, 800], {"band": band}, **radio)
        tables.append(carry(network, messages, sites).messages)
    pd.testing.assert_frame_equal(*tables, rtol=1e-9)
