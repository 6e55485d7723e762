"""What the other users' terminals in a cell without nodes put into the uplinks of the rest.

Some terminals are dropped on every cell's ground, and each attaches to its strongest cell. Those of
a cell take turns at the whole band, under the same power control as the nodes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from netsim.radio.draws import node_keys
from netsim.radio.layout import RadioLayout
from netsim.streams import generator

_USERS_PER_CELL = 10


class UplinkLoad(NamedTuple):
    """At full load, the cells `source` each put `power_w` on every unit at the cells `victim`."""

    source: np.ndarray
    victim: np.ndarray
    power_w: np.ndarray


def uplink_load(layout: RadioLayout, seed: int) -> UplinkLoad:
    """The users are equipped and housed like the nodes, taken in turn, and stand still."""
    coverage = layout.coverage
    assert coverage
    plan, propagation, nodes = coverage.plan, coverage.propagation, len(coverage.keys)
    homes = np.repeat(np.arange(len(plan.stations)), _USERS_PER_CELL)
    streams = [generator(seed, "background", name) for name in plan.stations]
    like = np.append(np.arange(nodes), np.resize(coverage.terminals, len(homes)))
    positions_m = propagation.positions_m[like]
    positions_m[nodes:, :2] = positions_m[coverage.stations[homes], :2]
    positions_m[nodes:, :2] += [plan.offset_m(cell, streams[cell]) for cell in homes.tolist()]
    users = replace(
        coverage,
        terminals=np.arange(nodes, len(like)),
        keys=np.append(coverage.keys, node_keys(seed, "background", map(str, range(len(homes))))),
        step_s=np.inf,
        propagation=replace(
            propagation,
            positions_m=positions_m,
            tracks={},
            node_gain_db=propagation.node_gain_db[like],
            indoor_m=propagation.indoor_m[like],
        ),
    )
    own, (heard, gain_db, _) = users.strongest_cells(), users.reception(0)
    gains, is_own = 10 ** (gain_db[0] / 10), heard == own[:, None]
    sent_w = coverage.power_w[like[nodes:]] / layout.units
    if layout.power_control:
        sent_w = np.minimum(sent_w, layout.allowed_w(gains[is_own]))
    power_w = (sent_w / np.bincount(own)[own])[:, None] * gains
    source = np.broadcast_to(own[:, None], heard.shape)
    return UplinkLoad(source[~is_own], heard[~is_own], power_w[~is_own])
