"""Where the sites stand, which way their sectors face, and the ground that each cell covers."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from netsim.radio.cells.settings import CellSettings
from netsim.radio.mobility import point_in_ring

_TO_NEIGHBOURS = np.exp(1j * np.pi / 3 * np.arange(6))
_FIRST_AZIMUTH = np.pi / 6
"""Sectors face 30, 150 and 270 degrees, each between two neighbouring sites: TR 38.901, 7.8."""


def hexagonal_sites() -> Iterator[complex]:
    """The points x + iy of a hexagonal grid of unit spacing, ring by ring from the origin."""
    yield 0j
    for ring in itertools.count(1):
        for side in range(6):
            for along in range(ring):
                yield ring * _TO_NEIGHBOURS[side] + along * _TO_NEIGHBOURS[(side + 2) % 6]


@dataclass(frozen=True)
class CellPlan:
    """The base stations, one for each cell. Those of a site follow one another."""

    settings: CellSettings
    stations: tuple[str, ...]
    nearest_m: float
    """A site's terminals lie from this distance out to `radius_m`."""
    radius_m: float
    hexagon: bool
    """Whether they lie only in the hexagon whose corners are that far out."""

    def azimuths(self) -> np.ndarray:
        """The direction that each cell's antenna faces, in radians."""
        sectors = self.settings.sectors
        return _FIRST_AZIMUTH + 2 * np.pi / sectors * (np.arange(len(self.stations)) % sectors)

    def offset_m(self, cell: int, stream: np.random.Generator) -> np.ndarray:
        """A point, seen from the cell's site, that is uniform over the cell's ground."""
        point = complex(*point_in_ring(stream, self.nearest_m, self.radius_m))
        while self.hexagon and (point * _TO_NEIGHBOURS).real.max() > self.radius_m * 3**0.5 / 2:
            point = complex(*point_in_ring(stream, self.nearest_m, self.radius_m))
        if self.settings.sectors > 1:
            width = 2 * np.pi / self.settings.sectors
            sector = round((np.angle(point) - _FIRST_AZIMUTH) / width)
            point *= np.exp(1j * width * (cell % self.settings.sectors - sector))
        return np.array([point.real, point.imag])
