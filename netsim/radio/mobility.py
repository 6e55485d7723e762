"""Where nodes stand, and how they move."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from netsim.radio.settings import Linear, RandomWaypoint

_WAYPOINTS = 256
_FOR_EVER_S = 1e12


def point_in_ring(
    stream: np.random.Generator, inner_m: float, outer_m: float, count: int | None = None
) -> np.ndarray:
    """A point, or `count` of them, uniform over the area between two circles around the origin."""
    radius_m = np.sqrt(stream.uniform(inner_m**2, outer_m**2, count))
    angle = stream.uniform(0, 2 * np.pi, count)
    return np.array([radius_m * np.cos(angle), radius_m * np.sin(angle)]).T


@dataclass(frozen=True)
class Track:
    """Straight stretches between `points_m`, reached at `times_s`. A closed track repeats."""

    times_s: np.ndarray
    points_m: np.ndarray
    speed_m_per_s: float
    closed: bool

    def at(self, times_s: np.ndarray) -> np.ndarray:
        """A row of x and y for each time."""
        times_s = times_s % self.times_s[-1] if self.closed else times_s
        return np.stack([np.interp(times_s, self.times_s, axis) for axis in self.points_m.T], -1)

    @cached_property
    def _along_m(self) -> np.ndarray:
        return np.append(0, np.linalg.norm(np.diff(self.points_m, axis=0), axis=1).cumsum())

    def travelled_m(self, times_s: np.ndarray) -> np.ndarray:
        """How far the node has come by each time."""
        laps, times_s = np.divmod(times_s, self.times_s[-1]) if self.closed else (0, times_s)
        return laps * self._along_m[-1] + np.interp(times_s, self.times_s, self._along_m)


def straight_track(mobility: Linear, start_m: np.ndarray) -> Track:
    """A track at one velocity, which ends after its duration."""
    times_s = np.array([0, mobility.duration or _FOR_EVER_S])
    points_m = start_m + np.outer(times_s, mobility.velocity)
    return Track(times_s, points_m, float(np.hypot(*mobility.velocity)), closed=False)


def waypoint_track(
    mobility: RandomWaypoint,
    start_m: np.ndarray,
    middle_m: np.ndarray,
    radius_m: float,
    stream: np.random.Generator,
) -> Track:
    """The random waypoint model at one speed. From the last point the node returns to its start."""
    stops_m = middle_m + point_in_ring(stream, 0, radius_m, _WAYPOINTS)
    points_m = np.repeat(np.vstack([start_m, stops_m, start_m]), 2, axis=0)[1:]
    stretches_s = np.linalg.norm(np.diff(points_m, axis=0), axis=1) / mobility.speed
    stretches_s[1::2] = mobility.pause
    return Track(np.append(0, stretches_s.cumsum()), points_m, mobility.speed, closed=True)
