"""The mean gains between each terminal and the cells around it, as the nodes move.

A terminal hears only its nearest sites, so the work grows with the terminals and not with the
cells. The sectors of a site share one path, with its line of sight and its shadowing.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from netsim.radio.antenna import pattern_db
from netsim.radio.cells.sites import CellPlan
from netsim.radio.draws import link_keys
from netsim.radio.propagation import Propagation

_PATHS_AT_ONCE = 20_000
_MOST_STEPS_AT_ONCE = 32


class Reception(NamedTuple):
    """Some steps of the nodes' movement. Arrays are by step, terminal and heard cell."""

    cells: np.ndarray
    """By terminal and heard cell: the cell's number."""
    gain_db: np.ndarray
    level_db: np.ndarray
    """The station's power at the terminal, in dBW; minus infinity beyond the path loss model."""


@dataclass(frozen=True, eq=False)
class Coverage:
    """`stations` has each cell's node, and `terminals` each terminal's. The rest is by node."""

    plan: CellPlan
    stations: np.ndarray
    terminals: np.ndarray
    power_w: np.ndarray
    keys: np.ndarray
    propagation: Propagation
    """Any pairs of the network's nodes."""
    step_s: float
    _latest: dict[int, Reception] = field(default_factory=dict, init=False)

    @property
    def paths_per_step(self) -> int:
        """The pairs of a terminal and a site that it hears."""
        settings = self.plan.settings
        sites = min(len(self.stations) // settings.sectors, settings.heard_sites)
        return len(self.terminals) * sites

    @property
    def block_steps(self) -> int:
        """How many steps a `Reception` covers."""
        if self.step_s == np.inf:
            return 1
        return int(np.clip(_PATHS_AT_ONCE // self.paths_per_step, 1, _MOST_STEPS_AT_ONCE))

    def paths_to(self, terminals: np.ndarray, cells: np.ndarray) -> Propagation:
        """The pairs of these terminals, which are nodes, and cells."""
        sites = self.stations[cells - cells % self.plan.settings.sectors]
        keys = link_keys(self.keys, terminals, sites, mutual=True)
        return replace(self.propagation, near=terminals, far=self.stations[cells], keys=keys)

    def reception(self, step: int) -> Reception:
        """The block of steps that has `step`. Blocks begin at the multiples of `block_steps`."""
        first = step - step % self.block_steps
        if first not in self._latest:
            # A slot that began before a block's start can end after it.
            for old in list(self._latest)[:-1]:
                del self._latest[old]
            steps = np.arange(first, first + self.block_steps)
            times_s = steps * self.step_s if self.step_s < np.inf else np.zeros(1)
            self._latest[first] = self._receive(times_s)
        return self._latest[first]

    def _receive(self, times_s: np.ndarray) -> Reception:
        sectors, propagation = self.plan.settings.sectors, self.propagation
        places_m = propagation.places_m(times_s)
        firsts = sectors * self._nearest_sites(places_m[0, :, :2])
        to_sites = self.paths_to(np.repeat(self.terminals, firsts.shape[1]), firsts.ravel())
        paths, shape = (
            replace(to_sites, azimuths=None).at(times_s),
            (len(times_s), *firsts.shape, 1),
        )
        cells = firsts[..., None] + np.arange(sectors)
        stations, own_db = self.stations[cells], propagation.node_gain_db
        gain_db = paths.gain_db.reshape(shape) + (own_db[stations] - own_db[stations[..., :1]])
        if propagation.azimuths is not None:
            offset_m = places_m[:, self.terminals, None, None] - places_m[:, stations[..., :1]]
            gain_db += pattern_db(offset_m, propagation.azimuths[stations], propagation.downtilt)
        in_range = paths.ground_m.reshape(shape) <= propagation.settings.pathloss.ground_range_m[1]
        level_db = np.where(in_range, gain_db + 10 * np.log10(self.power_w[stations]), -np.inf)
        flat = (len(times_s), len(cells), -1)
        return Reception(cells.reshape(flat[1:]), gain_db.reshape(flat), level_db.reshape(flat))

    def _nearest_sites(self, places_m: np.ndarray) -> np.ndarray:
        """A row of site numbers for each terminal."""
        settings = self.plan.settings
        sites_m = places_m[self.stations[:: settings.sectors]]
        if len(sites_m) <= settings.heard_sites:
            return np.tile(np.arange(len(sites_m)), (len(self.terminals), 1))
        from scipy.spatial import KDTree

        nearest = KDTree(sites_m).query(places_m[self.terminals], settings.heard_sites)[1]
        return nearest.reshape(len(self.terminals), -1)

    def strongest_cells(self) -> np.ndarray:
        """Each terminal's strongest cell at time 0. Of those out of range, gain alone decides."""
        cells, gain_db, level_db = self.reception(0)
        in_range = np.isfinite(level_db[0]).any(-1, keepdims=True)
        return cells[np.arange(len(cells)), np.where(in_range, level_db[0], gain_db[0]).argmax(-1)]
