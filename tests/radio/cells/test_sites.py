import numpy as np
import pytest
from pydantic import ValidationError

from netsim.errors import InputError
from netsim.network.settings import NetworkSettings
from netsim.radio.antenna import pattern_db
from tests.network.rig import topology_of
from tests.radio.cells.rig import FAST_WIRE

HEXAGONS = {"kind": "cells", "layout": "hexagonal", "sectors": 3, "spacing": 300}


def cells(shape, nodes=None, **radio):
    return topology_of({"topology": shape, "link": FAST_WIRE, "radio": radio}, nodes)


def places_m(topology, names):
    return topology.positions_m[[topology.index[name] for name in names], :2]


def stations_of(topology):
    return [topology.route(node, "hub")[1] for node in topology.data_nodes]


def toward(azimuth_deg, elevation_deg):
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    level = np.cos(elevation)
    return np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])


@pytest.mark.parametrize(
    ("direction", "tilt_deg", "expected_db"),
    [
        ((40, 0), 0, 0),
        ((40 + 32.5, 0), 0, -3),
        ((40, -32.5), 0, -3),
        ((40 - 65, 65), 0, -24),
        ((220, 0), 0, -30),
        ((40, -12), 12, 0),
        ((40, 20.5), 12, -3),
        ((130, 0), 12, -12 * (90 / 65) ** 2),
    ],
)
def test_the_antenna_has_the_standard_s_pattern(direction, tilt_deg, expected_db):
    found_db = pattern_db(toward(*direction), np.radians(40), np.radians(tilt_deg))
    assert found_db == pytest.approx(expected_db, abs=1e-9)


def test_sites_form_rings_and_terminals_fill_their_own_sectors_evenly():
    topology = cells(HEXAGONS | {"cells": 57, "nodes": 2850, "handover": "none"})
    sites_m = places_m(topology, [f"bs{cell}" for cell in range(1, 58, 3)])
    rings = np.sort(np.hypot(*sites_m.T)) / 300
    np.testing.assert_allclose(rings, np.repeat([0, 1, 3**0.5, 2], [1, 6, 6, 6]), atol=1e-12)
    assert len(np.unique(sites_m.round(), axis=0)) == 19

    terminals_m, cell = places_m(topology, topology.data_nodes), np.arange(2850) // 50
    assert stations_of(topology) == [f"bs{number + 1}" for number in cell]
    apart_m = np.linalg.norm(terminals_m[:, None] - sites_m, axis=-1)
    assert (apart_m.argmin(1) == cell // 3).all()
    offsets = (terminals_m - sites_m[cell // 3]) @ [1, 1j]
    assert np.abs(np.angle(offsets / np.exp(1j * np.radians(30 + 120 * cell)), deg=True)).max() < 60
    # The circle inside a hexagon has this share of its area.
    assert (np.abs(offsets) < 150).mean() == pytest.approx(np.pi / 12**0.5, abs=0.02)


def test_terminals_start_in_the_strongest_cell_and_sectors_share_their_path():
    shape = HEXAGONS | {"cells": 21, "nodes": 60, "occupied": 3}
    topology = cells(shape)
    coverage = topology.radio.coverage
    paths = [
        coverage.paths_to(coverage.terminals, np.full(60, cell)).at(np.zeros(1))
        for cell in range(21)
    ]
    best = np.argmax([each.gain_db[0] for each in paths], axis=0)
    assert stations_of(topology) == [f"bs{cell + 1}" for cell in best]
    assert best.max() > 2
    assert (paths[3].shadowing_db == paths[5].shadowing_db).all()
    assert (paths[3].shadowing_db != paths[6].shadowing_db).all()


@pytest.mark.parametrize(("pathloss", "spacing_m"), [("umi", 200), ("uma", 500), ("rma", 1732)])
def test_the_sites_that_are_not_heard_matter_no_more_than_the_manual_says(pathloss, spacing_m):
    """In the middle of 127 sites at full load, and without noise, where they matter most."""
    shape = HEXAGONS | {"cells": 381, "nodes": 600, "occupied": 3, "spacing": spacing_m}
    sirs_db = []
    for heard in ({}, {"heard_sites": 127}):
        coverage = cells(shape | heard, pathloss=pathloss).radio.coverage
        gains = 10 ** (coverage.reception(0).gain_db[0] / 10)
        sirs_db.append(-10 * np.log10(gains.sum(1) / gains.max(1) - 1))
    median_db, high_db = np.percentile(sirs_db[0] - sirs_db[1], [50, 95])
    print(f"{pathloss}: too high by {median_db:.2f} dB in the median, {high_db:.2f} dB at 95%")
    assert 0 <= median_db < 0.2 and high_db < 2


def test_a_station_s_power_counts_in_its_strength():
    shape, sites = {"kind": "cells", "nodes": 1}, {1: {"position": [90, 0]}}
    plain = {"los": False, "shadowing": False}
    assert stations_of(cells(shape, sites, **plain)) == ["bs1"]
    assert stations_of(cells(shape, sites | {"bs2": {"tx_power": "50 dBm"}}, **plain)) == ["bs2"]


MOVING = {"mobility": {"kind": "linear", "velocity": [1, 0]}}
SHARES = {"slices": {"kind": "fixed", "shares": {1: 0.5}}}


@pytest.mark.parametrize(
    ("shape", "nodes", "radio", "words"),
    [
        ({"cells": 4, "sectors": 3}, {}, {}, "a multiple of the 3 sectors"),
        ({"occupied": 3}, {}, {}, "there are 2 cells"),
        ({"band": "separate", "background": 0.5}, {}, {}, "no cell hears"),
        ({"spacing": 15}, {}, {}, "choose another spacing"),
        ({"cells": 3, "sectors": 3}, {"bs1": {"position": [5, 0]}}, {}, "the same position"),
        ({"cells": 3, "sectors": 3}, {"bs2": MOVING}, {}, "cannot move"),
        ({}, {}, {"phy": {"kind": "nr", "csi_delay": 10_000}}, "remember each other"),
        ({"handover": {"hysteresis": 1}}, {}, {"phy": "wifi"}, "not for Wi-Fi's access points"),
        ({}, {}, MOVING | SHARES, "cannot each keep a share"),
    ],
)
def test_cells_that_cannot_be_are_refused(shape, nodes, radio, words):
    with pytest.raises((InputError, ValidationError), match=words):
        cells({"kind": "cells"} | shape, nodes, **radio)


@pytest.mark.parametrize("key", ["time_to_trigger", "interruption"])
def test_milliseconds_of_a_handover_that_lost_their_unit_are_refused(key):
    network = {"topology": {"kind": "cells", "handover": {key: 40}}}
    with pytest.raises(ValidationError, match="bare number 40"):
        NetworkSettings.model_validate(network, context={"typed": True})


def test_a_note_says_that_only_sectors_are_tilted():
    shape = {"kind": "cells", "cells": 3, "downtilt": 5}
    assert "`downtilt` has no effect" in cells(shape).notes[0]
    assert not cells(shape | {"sectors": 3}).notes


def test_a_note_says_when_no_cell_is_left_for_the_background():
    shape = {"kind": "cells", "background": 0.5, "handover": "none"}
    assert "`background` loads only" in cells(shape).notes[0]
    assert not cells(shape | {"occupied": 1}).notes
