"""Refuses radio links that their models do not cover, or that could never carry anything."""

from collections.abc import Mapping

import numpy as np

from netsim.errors import InputError, Key
from netsim.radio.plan import UPLINK, RadioPlan
from netsim.radio.settings import Antenna
from netsim.units import readable

_RADIO: Key = ("network", "radio")


def check_radio(plan: RadioPlan, scattered: set[str], antennas: Mapping[str, Antenna]) -> list[str]:
    """Gives the notes to disclose. `scattered` names the nodes that were placed at random."""
    notes, settings = [], plan.settings
    unused = ("tdd", "core_latency") + ("slices",) * (settings.slices.kind != "equal")
    if UPLINK not in plan.direction and (given := [k for k in unused if getattr(settings, k)]):
        notes.append(f"there is no cell, so these have no effect: {', '.join(given)}")
    _check_ranges(plan, scattered, antennas, notes)
    _check_budgets(plan)
    return notes


def _check_ranges(
    plan: RadioPlan, scattered: set[str], antennas: Mapping[str, Antenna], notes: list[str]
) -> None:
    model, names, links = plan.settings.pathloss, plan.radios.names, plan.links
    ground_m, distance_m = (values[0, plan.pair[links]] for values in plan.start[:2])
    nearest_m, farthest_m = model.ground_range_m
    # The allowance keeps a link of exactly the shortest length clear of rounding.
    too_near = np.minimum(ground_m - nearest_m, distance_m - model.shortest_path_m) < -1e-9
    nearest_m = max(nearest_m, model.shortest_path_m)
    for at in np.flatnonzero(too_near | (ground_m > farthest_m + 1e-9)):
        ends = names[plan.src[links[at]]], names[plan.dst[links[at]]]
        if not (too_near[at] and scattered.intersection(ends)):
            placed = [end for end in ends if end in antennas and antennas[end].position]
            raise InputError(
                f"{ends[0]} and {ends[1]} are {ground_m[at]:.4g} m apart on the ground, but the "
                f"{model.kind} model holds from {nearest_m:g} m to {farthest_m:g} m; move them, or "
                "choose another pathloss",
                ("nodes", placed[0], "position") if placed else ("network", "topology"),
            )
    highest_m = plan.propagation.positions_m[[plan.src[links], plan.dst[links]], 2].max(0)
    if highest_m.min() < model.lowest_station_m:
        raise InputError(
            f"both antennas of the link {plan.name(links[highest_m.argmin()])} are below "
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


def _check_budgets(plan: RadioPlan) -> None:
    shortfall_db = plan.shortfall_db(plan.start, plan.links)[0]
    if shortfall_db.max() > 0:
        link = plan.links[shortfall_db.argmax()]
        _, distance_m, _, _, _, gain_db = (values[0, plan.pair[link]] for values in plan.start)
        raise InputError(
            f"the link {plan.name(link)} can never close: it loses {-gain_db:.0f} dB over "
            f"{readable(distance_m, 'm')}, which is {shortfall_db.max():.1f} dB too much for "
            f"{readable(plan.radios.power_w[plan.src[link]], 'W')}; raise the power or antenna "
            "gain, or move the nodes closer",
            _RADIO,
        )
