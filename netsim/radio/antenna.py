"""The pattern of a sector's antenna: one element of TR 38.901, Table 7.3-1.

    A = -min(12 (elevation / 65°)^2 + 12 (azimuth / 65°)^2, 30) dB

Both angles are measured from where the antenna points. It is tilted as a whole, so that its back
points up as far as its front points down. The peak gain is the station's `antenna_gain`.
"""

import numpy as np

PEAK_GAIN_DB = 8.0
_BEAMWIDTH = np.radians(65)
_MOST_LOSS_DB = 30.0


def pattern_db(offset_m: np.ndarray, azimuth: np.ndarray, downtilt: float) -> np.ndarray:
    """The gain, less the peak's, toward the x, y and height in the last axis of `offset_m`.

    Angles are in radians.
    """
    x, y, z = np.moveaxis(offset_m, -1, 0)
    level, left = (
        x * np.cos(azimuth) + y * np.sin(azimuth),
        y * np.cos(azimuth) - x * np.sin(azimuth),
    )
    ahead = level * np.cos(downtilt) - z * np.sin(downtilt)
    up = level * np.sin(downtilt) + z * np.cos(downtilt)
    off_axis = np.arctan2(up, np.hypot(ahead, left)) ** 2 + np.arctan2(left, ahead) ** 2
    return -np.minimum(12 * off_axis / _BEAMWIDTH**2, _MOST_LOSS_DB)
