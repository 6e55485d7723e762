"""Refuses radio links that their models do not cover, or that could never carry anything."""

from collections.abc import Mapping

import numpy as np

from netsim.errors import InputError, Key
from netsim.radio.cells.settings import CellSettings
from netsim.radio.layout import UPLINK, RadioLayout
from netsim.radio.settings import Antenna, FixedSlices, NewRadio
from netsim.radio.wifi.settings import Wifi
from netsim.units import readable

_RADIO: Key = ("network", "radio")
_LONGEST_CSI_DELAY = 200


def check_radio(
    layout: RadioLayout, scattered: set[str], antennas: Mapping[str, Antenna]
) -> list[str]:
    """Gives the notes to disclose. `scattered` names the nodes that were placed at random."""
    notes, settings = [], layout.settings
    for_cells = [key for key in ("tdd", "core_latency") if getattr(settings, key)]
    if settings.slices.kind != "equal":
        for_cells.append("slices")
    if for_cells and UPLINK not in layout.direction:
        notes.append(f"there is no cell, so these have no effect: {', '.join(for_cells)}")
    if layout.grid and layout.grid.stretch > 1:
        notes.append(
            "the band is narrower than an NR resource block, so its subcarriers are closer and its "
            "slots longer than the standard's"
        )
    cells = sum(band.direction == UPLINK for band in layout.bands)
    if isinstance(settings.phy, Wifi) and cells > 1 and layout.radios.tracks:
        notes.append("Wi-Fi's stations do not roam: each keeps its first access point as it moves")
    if layout.coverage:
        _check_cells(layout, notes)
    _check_ranges(layout, scattered, antennas, notes)
    _check_budgets(layout)
    return notes


def _check_cells(layout: RadioLayout, notes: list[str]) -> None:
    coverage, phy, slices = layout.coverage, layout.settings.phy, layout.settings.slices
    assert coverage
    settings, names, tracks = coverage.plan.settings, layout.radios.names, layout.radios.tracks
    if settings.background and len(set(layout.serving_cells)) == len(coverage.stations):
        notes.append(
            "`background` loads only the cells that have none of the nodes, and at the start there "
            "is no such cell; add cells, and keep the nodes in the first with `occupied`"
        )
    if settings.sectors == 1 and settings.downtilt != CellSettings().downtilt:
        notes.append("`downtilt` has no effect without `sectors: 3`")
    positions_m = layout.propagation.positions_m
    for first, *others in coverage.stations.reshape(-1, settings.sectors).tolist():
        for other in others:
            site = f"{names[first]} and {names[other]} are sectors of one site"
            if first in tracks or other in tracks:
                mover = names[first if first in tracks else other]
                raise InputError(f"{site}, which cannot move", ("nodes", mover, "mobility"))
            if (positions_m[first] != positions_m[other]).any():
                raise InputError(
                    f"{site}; give all of its sectors the same position",
                    ("nodes", names[other], "position"),
                )
    if layout.shares_band and isinstance(phy, NewRadio) and phy.csi_delay > _LONGEST_CSI_DELAY:
        raise InputError(
            f"found {phy.csi_delay} slots, and cells that share a band remember each other's last "
            f"{_LONGEST_CSI_DELAY}; lower it",
            (*_RADIO, "phy", "csi_delay"),
        )
    if settings.handover and tracks and isinstance(slices, FixedSlices) and slices.shares:
        raise InputError(
            "terminals that change cells cannot each keep a share; remove the shares, or give the "
            "topology `handover: none`",
            (*_RADIO, "slices", "shares"),
        )


def _check_ranges(
    layout: RadioLayout, scattered: set[str], antennas: Mapping[str, Antenna], notes: list[str]
) -> None:
    model, names, links = layout.settings.pathloss, layout.radios.names, layout.links
    ground_m, distance_m = (values[0, layout.pair[links]] for values in layout.start[:2])
    nearest_m, farthest_m = model.ground_range_m
    # The allowance keeps a link of exactly the shortest length clear of rounding.
    too_near = np.minimum(ground_m - nearest_m, distance_m - model.shortest_path_m) < -1e-9
    nearest_m = max(nearest_m, model.shortest_path_m)
    for at in np.flatnonzero(too_near | (ground_m > farthest_m + 1e-9)):
        ends = names[layout.src[links[at]]], names[layout.dst[links[at]]]
        if not (too_near[at] and scattered.intersection(ends)):
            placed = [end for end in ends if end in antennas and antennas[end].position]
            raise InputError(
                f"{ends[0]} and {ends[1]} are {ground_m[at]:.4g} m apart on the ground, but the "
                f"{model.kind} model holds from {nearest_m:g} m to {farthest_m:g} m; move them, or "
                "choose another pathloss",
                ("nodes", placed[0], "position") if placed else ("network", "topology"),
            )
    highest_m = layout.propagation.positions_m[[layout.src[links], layout.dst[links]], 2].max(0)
    if highest_m.min() < model.lowest_station_m:
        raise InputError(
            f"both antennas of the link {layout.name(links[highest_m.argmin()])} are below "
            f"{model.lowest_station_m:g} m, where the {model.kind} model does not hold; raise one, "
            "or choose another pathloss",
            (*_RADIO, "pathloss"),
        )
    if model.kind in ("umi", "uma") and (highest_m < model.station_height_m / 2).any():
        notes.append(
            f"the {model.kind} model was fitted with one antenna {model.station_height_m:g} m "
            f"high, and is used here on links as low as {highest_m.min():g} m"
        )
    if too_near.any():
        notes.append(
            f"{too_near.sum() // 2} links between nodes placed at random are shorter than the "
            f"{model.kind} model allows, and have its path loss at {nearest_m:g} m"
        )


def _check_budgets(layout: RadioLayout) -> None:
    shortfall_db = layout.shortfall_db(layout.start, layout.links)[0]
    if shortfall_db.max() > 0:
        link = layout.links[shortfall_db.argmax()]
        _, distance_m, _, _, _, gain_db = (values[0, layout.pair[link]] for values in layout.start)
        power_w, remedy = layout.radios.power_w[layout.src[link]], "raise the power"
        radiated_w = layout.radiated_w(10 ** (gain_db / 10), np.array([link]), 1.0)[0]
        if radiated_w < power_w:
            remedy = "raise phy.power_control.p0"
        phy = layout.settings.phy
        if isinstance(phy, Wifi) and phy.mcs is not None:
            remedy = f"lower the mcs, {remedy}"
        ideal = "" if phy.kind == "shannon" else "; `phy: shannon` reaches farther"
        raise InputError(
            f"the link {layout.name(link)} can never close: it loses {-gain_db:.0f} dB over "
            f"{readable(distance_m, 'm')}, which is {shortfall_db.max():.1f} dB too much for "
            f"{readable(radiated_w, 'W')}; {remedy} or the antenna gain, or move the nodes "
            f"closer{ideal}",
            _RADIO,
        )
