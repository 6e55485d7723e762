"""The mean gain between pairs of antennas: path loss, line of sight, shadowing and walls."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from netsim.radio.antenna import pattern_db
from netsim.radio.draws import normals, uniforms
from netsim.radio.mobility import Track
from netsim.radio.settings import RadioSettings

_WAVES = 16
_LOS_DRAW, _SHADOW_DRAW, _WAVE_DRAWS = 0, 1, 2


class Paths(NamedTuple):
    """A row for each time, and a column for each pair."""

    ground_m: np.ndarray
    distance_m: np.ndarray
    los: np.ndarray
    pathloss_db: np.ndarray
    shadowing_db: np.ndarray
    gain_db: np.ndarray
    """All of the above, with walls and antenna gains."""


@dataclass(frozen=True, eq=False)
class Propagation:
    """Pairs of nodes. In a cell `near` is the terminal and `far` the base station.

    A pair closer than the model's range is taken to be at its edge.
    """

    settings: RadioSettings
    positions_m: np.ndarray
    tracks: dict[int, Track]
    node_gain_db: np.ndarray
    """Each node's antenna gain, less the loss of the building that it is in."""
    indoor_m: np.ndarray
    near: np.ndarray
    far: np.ndarray
    keys: np.ndarray
    azimuths: np.ndarray | None = None
    """By node: the way that a sector faces, in radians. If given, every `far` is a sector."""
    downtilt: float = 0.0

    def places_m(self, times_s: np.ndarray) -> np.ndarray:
        """By time and node: x, y and height."""
        places_m = np.repeat(self.positions_m[None], len(times_s), axis=0)
        for node, track in self.tracks.items():
            places_m[:, node, :2] = track.at(times_s)
        return places_m

    def at(self, times_s: np.ndarray) -> Paths:
        settings, model = self.settings, self.settings.pathloss
        places_m = self.places_m(times_s)
        travelled_m = np.zeros(places_m.shape[:2])
        for node, track in self.tracks.items():
            travelled_m[:, node] = track.travelled_m(times_s)
        offset_m = places_m[:, self.near] - places_m[:, self.far]
        ground_m = np.linalg.norm(offset_m[..., :2], axis=-1)
        low_m, high_m = np.sort(self.positions_m[[self.near, self.far], 2], axis=0)
        distance_m = np.hypot(ground_m, high_m - low_m)

        too_near_m = np.sqrt(np.maximum(model.shortest_path_m**2 - (high_m - low_m) ** 2, 0))
        ranged_m = np.maximum(ground_m, np.maximum(too_near_m, model.ground_range_m[0]))
        if settings.los == "random":
            outdoor_m = ranged_m - self.indoor_m[self.near] - self.indoor_m[self.far]
            chance = model.los_probability(np.maximum(outdoor_m, 0), high_m, low_m)
            los = uniforms(self.keys, _LOS_DRAW) < chance
        else:
            los = np.full(ground_m.shape, settings.los)
        geometry = (settings.carrier, ranged_m, high_m, low_m, los)
        pathloss_db, shadowing_db = model.loss_db(*geometry), np.zeros(ground_m.shape)
        if settings.shadowing:
            moved_m = travelled_m[:, self.near] + travelled_m[:, self.far]
            shadow = self._shadow(moved_m / model.shadow_correlation_m(los))
            shadowing_db = shadow * model.shadow_sigma_db(*geometry)
        ends_db = self.node_gain_db[self.near] + self.node_gain_db[self.far]
        if self.azimuths is not None:
            ends_db = ends_db + pattern_db(offset_m, self.azimuths[self.far], self.downtilt)
        gain_db = ends_db - pathloss_db - shadowing_db
        return Paths(ground_m, distance_m, los, pathloss_db, shadowing_db, gain_db)

    def _shadow(self, moved: np.ndarray) -> np.ndarray:
        """A unit Gaussian process in `moved` whose correlation is exp(-lag), as Gudmundson's is.

        It is a sum of waves with Cauchy wavenumbers and Gaussian weights, which starts at the value
        that a pair at rest has.
        """
        start = normals(self.keys, _SHADOW_DRAW)
        if not moved.any():
            return start
        draws = _WAVE_DRAWS + np.arange(3 * _WAVES).reshape(3, _WAVES, 1, 1)
        phase = np.tan(np.pi * (uniforms(self.keys, draws[0]) - 0.5)) * moved
        even, odd = normals(self.keys, draws[1]), normals(self.keys, draws[2])
        even += start / np.sqrt(_WAVES) - even.mean(0)
        return (even * np.cos(phase) + odd * np.sin(phase)).sum(0) / np.sqrt(_WAVES)
