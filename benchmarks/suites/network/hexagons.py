"""Three-sector sites on a hexagonal grid: the SINR beside Sionna's, and the cost of many cells.

For the SINR, 19 sites send on their whole band, and each terminal is in its strongest cell. There
is no fast fading. Sionna makes the grid, the drop, the lines of sight, path loss, shadowing and
antenna gains; only the sum is made here. netsim's SINR is that of the `slots` table of a run.

Sionna can wrap the grid around, so that every site has two full rings of neighbours. netsim's
terminals are then those of the middle site, and the other cells have a full background load.
"""

import math
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

PERCENTILES = (5, 50, 95)
_CELLS, _NEAREST_M, _BLOCKS = 57, 10, 51
_NOISE_DBM = -174 + 7 + 10 * math.log10(_BLOCKS * 360e3)
_TERMINALS_PER_CELL = 10


class Deployment(NamedTuple):
    pathloss: str
    spacing_m: float
    height_m: float
    power_dbm: float
    indoors: bool = False
    wrapped: bool = False
    carrier_hz: float = 3.5e9

    @property
    def downtilt_deg(self) -> float:
        """Sionna's rule: toward the middle of the sector."""
        return math.degrees(math.atan(self.height_m / ((_NEAREST_M + self.spacing_m / 2) / 2)))


DEPLOYMENTS = {
    "umi": Deployment("umi", 200, 10, 44),
    "uma": Deployment("uma", 500, 25, 49),
    "rma": Deployment("rma", 1732, 35, 49, wrapped=True),
    "umi-wrapped": Deployment("umi", 200, 10, 44, wrapped=True),
    "uma-indoors-6ghz": Deployment("uma", 500, 25, 49, indoors=True, carrier_hz=6e9),
    # Below 6 GHz, Sionna has the 20 dB wall of TR 38.901's Table 7.4.3-3 whatever it is asked for.
    "uma-indoors": Deployment("uma", 500, 25, 49, indoors=True),
}


def _figures(sinr_db: Any, seconds: float) -> dict[str, Any]:
    found_db = np.percentile(sinr_db, PERCENTILES).tolist()
    return {"seconds": seconds, "terminals": len(sinr_db), "sinr_db": found_db}


def sionna(name: str, drops: int = 100) -> dict[str, Any]:
    import torch
    from sionna.phy import config
    from sionna.phy.channel import tr38901
    from sionna.sys import gen_hexgrid_topology

    torch.set_num_threads(1)
    config.seed, site, start = 0, DEPLOYMENTS[name], time.process_time()
    antenna, terminal = (
        tr38901.Antenna("single", "V", pattern, site.carrier_hz) for pattern in ("38.901", "omni")
    )
    kind = {"umi": tr38901.UMi, "uma": tr38901.UMa, "rma": tr38901.RMa}[site.pathloss]
    walls = {} if site.pathloss == "rma" else {"o2i_model": "low"}
    cars = {"in_car": torch.zeros(drops, _CELLS, dtype=torch.bool)} if not walls else {}
    model = kind(
        site.carrier_hz, ut_array=terminal, bs_array=antenna, direction="downlink", **walls
    )
    *topology, wrapped_sites = gen_hexgrid_topology(
        batch_size=drops,
        num_rings=2,
        num_ut_per_sector=1,
        scenario=site.pathloss,
        min_bs_ut_dist=_NEAREST_M,
        isd=site.spacing_m,
        bs_height=site.height_m,
        min_ut_height=1.5,
        max_ut_height=1.5,
        indoor_probability=float(site.indoors),
    )
    model.set_topology(*topology, wrapped_sites if site.wrapped else None, **cars)
    paths, scenario = model.sample_lsp(), model._scenario
    zenith, azimuth = torch.deg2rad(scenario.los_zod), torch.deg2rad(scenario.los_aod)
    local = model._cir_sampler._gcs_to_lcs(scenario.bs_orientations[:, :, None], zenith, azimuth)
    pattern = sum(part.abs() ** 2 for part in antenna.ant_pol1.field(*local))
    # By drop, cell and terminal.
    snr = (pattern * paths.sf).double() * 10 ** (
        (site.power_dbm - _NOISE_DBM - paths.pathloss) / 10
    )
    own = snr.max(1).values
    sinr_db = 10 * torch.log10(own / (1 + snr.sum(1) - own))
    return _figures(sinr_db.flatten().numpy(), time.process_time() - start)


def _hexagons(cells: int, terminals: int, **keys: Any) -> dict[str, Any]:
    shape = {"kind": "cells", "layout": "hexagonal", "sectors": 3}
    return shape | {"cells": cells, "nodes": terminals, **keys}


def netsim(name: str, terminals: int = 10_000, heard_sites: int = 37) -> dict[str, Any]:
    """Each terminal is sent more than its cell can deliver before the run stops."""
    import netsim

    site, start = DEPLOYMENTS[name], time.process_time()
    shape = _hexagons(_CELLS, terminals, spacing=site.spacing_m, downtilt=site.downtilt_deg)
    if site.wrapped:
        shape |= {"occupied": 3, "background": 1}
    radio = {
        "carrier": site.carrier_hz,
        "bandwidth": "20 MHz",
        "pathloss": site.pathloss,
        "station_power": f"{site.power_dbm} dBm",
        "penetration": "low-loss" if site.indoors else "none",
        "fading": "none",
        "tdd": "none",
        "slices": "equal",
        "phy": {"kind": "nr", "mcs": 0, "harq_attempts": 1},
    }
    if site.indoors:
        # netsim refuses a link that can never close. These keys leave the downlink's SINR alone.
        radio |= {"tx_power": "46 dBm", "phy": {"kind": "nr", "mcs": 0, "harq_attempts": 32}}
    slots = 10 + 5 * terminals // (shape.get("occupied", _CELLS) * _BLOCKS)
    # A cell that a few terminals have strayed into must be as full as the others.
    size = {"size": "3 MB", "from": "hub"}
    scenario = {
        "network": {
            "topology": shape | {"heard_sites": heard_sites},
            "radio": radio,
            "link": {"capacity": "1000 Pbit/s"},
            "packet": {"payload": "3 MB"},
            "transport": "reliable",
        },
        "schemes": [
            {"kind": "traffic", "messages": [size | {"to": at + 1} for at in range(terminals)]}
        ],
        "stop": {"time": slots * 0.5e-3},
        "trace": {"slots": True},
    }
    sent = netsim.run(scenario, f"out-{name}", workers=1, quiet=True).slots
    full = sent.groupby(["src", "start_s"]).resource_blocks.sum() == _BLOCKS
    sinr_db = sent.groupby("dst").snr_db.first()
    assert full.all() and len(sinr_db) == terminals, (full.mean(), len(sinr_db))
    return _figures(sinr_db, time.process_time() - start)


def tabulate(outcomes: Mapping[str, Any]) -> str:
    """The percentiles of both, and the largest difference."""
    from benchmarks.harness.tables import table  # which Sionna's environment cannot import

    rows = []
    for name, outcome in outcomes.items():
        own, peer = (outcome.entries[who].values("sinr_db")[0] for who in ("netsim", "Sionna"))
        cells = [" / ".join(f"{value:.1f}" for value in each) for each in (own, peer)]
        rows.append([f"`{name}`", *cells, f"{np.abs(np.subtract(own, peer)).max():.2f}"])
    return table(["case", "netsim, dB", "Sionna 2.2.0, dB", "largest difference, dB"], rows)


def many_cells(cells: int, phy: str, duration_s: float = 1.0) -> dict[str, Any]:
    """Ten terminals a cell drive at 30 km/h, with full buffers in both directions."""
    _loaded_cells(6, phy, 1.0)  # which pays for the imports, and for loading the compiled code
    start = time.process_time()
    folder = _loaded_cells(cells, phy, duration_s)
    seconds = time.process_time() - start

    import pandas as pd

    links, handovers = pd.read_parquet(folder / "links.parquet"), folder / "handovers.parquet"
    sent_bits = links.wire_bits[links.medium == "cell"].sum()
    return {
        "seconds": seconds / cells / duration_s,
        "in_all": seconds,
        "handovers": len(pd.read_parquet(handovers)) if handovers.exists() else 0,
        "Mbit/s_a_cell": float(sent_bits / cells / duration_s / 1e6),
    }


def _loaded_cells(cells: int, phy: str, duration_s: float) -> Path:
    """Lay out and run the network alone. Gives the folder of its tables."""
    from netsim.network import engine
    from netsim.network.network import Network
    from netsim.network.settings import NetworkSettings, NetworkTrace
    from netsim.network.topology import lay_out
    from netsim.trace.writer import TraceWriter

    terminals, folder = _TERMINALS_PER_CELL * cells, Path(tempfile.mkdtemp(dir="."))
    settings = {
        "topology": _hexagons(cells, terminals),
        "link": {"capacity": "100 Gbit/s"},
        "radio": {"phy": phy, "mobility": {"kind": "waypoint", "speed": "30 km/h"}},
        "packet": {"payload": "64 kB"},
        "transport": "reliable",
    }
    topology = lay_out(NetworkSettings.model_validate(settings), {}, seed=0)
    hub = topology.index[topology.hub]
    with TraceWriter(folder, "run") as writer:
        network = Network(topology, 0, NetworkTrace(), writer)
        for node in range(terminals):
            for src, dst in ((node, hub), (hub, node)):
                engine.submit(network.state, 0.0, src, dst, int(1e8 * duration_s), node, False)
        while engine.advance(network.state, duration_s) < duration_s:
            pass
        network.close(duration_s)
    return folder
