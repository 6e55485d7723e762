"""Path loss, line of sight and shadowing, as NumPy functions of the geometry.

The cellular, office and factory models are those of 3GPP TR 38.901, Tables 7.4.1-1 and 7.4.2-1.
Every argument may be an array. Nothing here checks a model's range: `ground_range_m` and
`carrier_range_hz` state it.
"""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from netsim.settings import Number, Settings, kinds
from netsim.units import Decibels, Meters

Values = np.ndarray | float
Flags = np.ndarray | bool

LIGHT_M_PER_S = 299_792_458.0
_ROUNDED_LIGHT_M_PER_S = 3e8  # as TR 38.901 has it, in the breakpoint distances


class PathLossModel(Settings):
    """What every model answers. `ground_m` is the horizontal distance between the antennas."""

    ground_range_m: ClassVar[tuple[float, float]] = (0.0, np.inf)
    shortest_path_m: ClassVar[float] = 1.0
    carrier_range_hz: ClassVar[tuple[float, float]] = (0.5e9, 100e9)
    terminal_height_range_m: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    lowest_station_m: ClassVar[float] = -np.inf
    station_height_m: ClassVar[float] = 10.0
    station_power_dbm: ClassVar[float] = 44.0
    station_gain_db: ClassVar[float] = 8.0
    cell_radius_m: ClassVar[float] = 100.0
    _sigmas_db: ClassVar[tuple[float, float]] = (0.0, 0.0)
    _correlations_m: ClassVar[tuple[float, float]] = (10.0, 10.0)

    kind: str

    def loss_db(
        self, carrier_hz: float, ground_m: Values, station_m: Values, terminal_m: Values, los: Flags
    ) -> np.ndarray:
        """Mean path loss between antennas at the heights `station_m` and `terminal_m`."""
        path_m = np.hypot(ground_m, np.subtract(station_m, terminal_m))
        clear = self._los_db(carrier_hz, ground_m, path_m, station_m, terminal_m)
        blocked = self._nlos_db(carrier_hz, path_m, station_m, terminal_m)
        return np.where(los, clear, np.maximum(clear, blocked))

    def los_probability(
        self, ground_m: Values, station_m: Values, terminal_m: Values
    ) -> np.ndarray:
        """The chance that nothing stands between the antennas."""
        return np.ones_like(ground_m, dtype=float)

    def shadow_sigma_db(
        self, carrier_hz: float, ground_m: Values, station_m: Values, terminal_m: Values, los: Flags
    ) -> np.ndarray:
        """Standard deviation of the log-normal shadowing."""
        return np.where(los, *self._sigmas_db) + np.zeros_like(ground_m)

    def shadow_correlation_m(self, los: Flags) -> np.ndarray:
        """The distance over which the shadowing's correlation falls to 1/e."""
        return np.where(los, *self._correlations_m)

    def _los_db(self, hz: float, ground: Values, path: Values, bs: Values, ut: Values) -> Values:
        raise NotImplementedError

    def _nlos_db(self, hz: float, path: Values, bs: Values, ut: Values) -> Values:
        return -np.inf


def _free_space_db(carrier_hz: float, path_m: Values) -> Values:
    return 20 * np.log10(4 * np.pi * path_m * carrier_hz / LIGHT_M_PER_S)


class FreeSpace(PathLossModel):
    """Friis's law, 20 log10(4 pi d f / c), with no shadowing."""

    carrier_range_hz = (1e6, np.inf)

    kind: Literal["free-space"] = "free-space"

    def _los_db(self, hz: float, ground: Values, path: Values, bs: Values, ut: Values) -> Values:
        return _free_space_db(hz, path)


class LogDistance(PathLossModel):
    """L(d) = L(d0) + 10 n log10(d / d0)."""

    carrier_range_hz = (1e6, np.inf)

    kind: Literal["log-distance"] = "log-distance"
    exponent: Annotated[Number, Field(gt=0, le=10)] = 3.0
    """The exponent n."""
    reference: Annotated[Meters, Field(gt=0)] = 1.0
    """The distance d0."""
    reference_loss: Decibels | None = None
    """The loss at d0; by default that of free space."""
    sigma: Annotated[Decibels, Field(ge=0)] = 6.0
    """Standard deviation of the shadowing."""

    def shadow_sigma_db(
        self, carrier_hz: float, ground_m: Values, station_m: Values, terminal_m: Values, los: Flags
    ) -> np.ndarray:
        return np.full(np.broadcast(ground_m, los).shape, self.sigma)

    def _los_db(self, hz: float, ground: Values, path: Values, bs: Values, ut: Values) -> Values:
        given = self.reference_loss
        near_db = _free_space_db(hz, self.reference) if given is None else given
        return near_db + 10 * self.exponent * np.log10(path / self.reference)


class _Urban(PathLossModel):
    """The form that UMi and UMa share: two slopes in line of sight, over an environment 1 m high.

    From 13 m up, UMa draws the environment's height at random, which is not modelled.
    """

    ground_range_m = (10.0, 5000.0)
    _intercept_db: ClassVar[float]
    _near_slope_db: ClassVar[float]
    _los_decay_m: ClassVar[float]

    def los_probability(
        self, ground_m: Values, station_m: Values, terminal_m: Values
    ) -> np.ndarray:
        near = 18 / np.maximum(ground_m, 18)
        return np.asarray(near + np.exp(-ground_m / self._los_decay_m) * (1 - near))

    def _los_db(self, hz: float, ground: Values, path: Values, bs: Values, ut: Values) -> Values:
        break_m = 4 * (bs - 1) * (ut - 1) * hz / _ROUNDED_LIGHT_M_PER_S
        near = self._near_slope_db * np.log10(path)
        lift_db = (40 - self._near_slope_db) * np.log10(np.hypot(break_m, bs - ut))
        far = 40 * np.log10(path) - lift_db
        return self._intercept_db + 20 * np.log10(hz / 1e9) + np.where(ground <= break_m, near, far)


class UrbanMicro(_Urban):
    """TR 38.901 UMi, street canyon."""

    terminal_height_range_m = (1.5, 22.5)
    _intercept_db, _near_slope_db, _los_decay_m = 32.4, 21.0, 36.0
    _sigmas_db, _correlations_m = (4.0, 7.82), (10.0, 13.0)

    kind: Literal["umi"] = "umi"

    def _nlos_db(self, hz: float, path: Values, bs: Values, ut: Values) -> Values:
        return 22.4 + 35.3 * np.log10(path) + 21.3 * np.log10(hz / 1e9) - 0.3 * (ut - 1.5)


class UrbanMacro(_Urban):
    """TR 38.901 UMa."""

    terminal_height_range_m = (1.5, 13.0)
    station_height_m, station_power_dbm = 25.0, 49.0
    _intercept_db, _near_slope_db, _los_decay_m = 28.0, 22.0, 63.0
    _sigmas_db, _correlations_m = (4.0, 6.0), (37.0, 50.0)

    kind: Literal["uma"] = "uma"

    def _nlos_db(self, hz: float, path: Values, bs: Values, ut: Values) -> Values:
        return 13.54 + 39.08 * np.log10(path) + 20 * np.log10(hz / 1e9) - 0.6 * (ut - 1.5)


class RuralMacro(PathLossModel):
    """TR 38.901 RMa. Its range is that of the blocked path; a clear one would reach 10 km."""

    ground_range_m = (10.0, 5000.0)
    carrier_range_hz = (0.5e9, 30e9)
    terminal_height_range_m = (1.0, 10.0)
    lowest_station_m, station_height_m, station_power_dbm = 10.0, 35.0, 49.0
    _correlations_m = (37.0, 120.0)

    kind: Literal["rma"] = "rma"
    building_height: Annotated[Meters, Field(ge=5, le=50)] = 5.0
    """Mean height of the buildings."""
    street_width: Annotated[Meters, Field(ge=5, le=50)] = 20.0
    """Mean width of the streets."""

    def los_probability(
        self, ground_m: Values, station_m: Values, terminal_m: Values
    ) -> np.ndarray:
        return np.asarray(np.exp(-np.maximum(ground_m - 10, 0) / 1000))

    def shadow_sigma_db(
        self, carrier_hz: float, ground_m: Values, station_m: Values, terminal_m: Values, los: Flags
    ) -> np.ndarray:
        near = ground_m <= self._break_m(carrier_hz, station_m, terminal_m)
        return np.where(los, np.where(near, 4.0, 6.0), 8.0)

    @staticmethod
    def _break_m(hz: float, bs: Values, ut: Values) -> Values:
        return 2 * np.pi * bs * ut * hz / _ROUNDED_LIGHT_M_PER_S

    def _near_db(self, hz: float, path: Values) -> Values:
        height = self.building_height
        return (
            20 * np.log10(40 * np.pi * path * hz / 3e9)
            + min(0.03 * height**1.72, 10) * np.log10(path)
            - min(0.044 * height**1.72, 14.77)
            + 0.002 * np.log10(height) * path
        )

    def _los_db(self, hz: float, ground: Values, path: Values, bs: Values, ut: Values) -> Values:
        break_m = self._break_m(hz, bs, ut)
        far = self._near_db(hz, break_m) + 40 * np.log10(path / break_m)
        return np.where(ground <= break_m, self._near_db(hz, path), far)

    def _nlos_db(self, hz: float, path: Values, bs: Values, ut: Values) -> Values:
        return (
            161.04
            - 7.1 * np.log10(self.street_width)
            + 7.5 * np.log10(self.building_height)
            - (24.37 - 3.7 * (self.building_height / bs) ** 2) * np.log10(bs)
            + (43.42 - 3.1 * np.log10(bs)) * (np.log10(path) - 3)
            + 20 * np.log10(hz / 1e9)
            - (3.2 * np.log10(11.75 * ut) ** 2 - 4.97)
        )


class IndoorOffice(PathLossModel):
    """TR 38.901 InH."""

    ground_range_m = (0.0, 150.0)
    station_height_m, station_power_dbm, station_gain_db, cell_radius_m = 3.0, 24.0, 5.0, 30.0
    _sigmas_db, _correlations_m = (3.0, 8.03), (10.0, 6.0)

    kind: Literal["indoor"] = "indoor"
    office: Literal["mixed", "open"] = "mixed"
    """The floor plan, which sets the chance of a line of sight."""

    def los_probability(
        self, ground_m: Values, station_m: Values, terminal_m: Values
    ) -> np.ndarray:
        if self.office == "mixed":
            near = np.exp(-np.maximum(ground_m - 1.2, 0) / 4.7)
            return np.where(ground_m < 6.5, near, 0.32 * np.exp(-(ground_m - 6.5) / 32.6))
        near = np.exp(-np.maximum(ground_m - 5, 0) / 70.8)
        return np.where(ground_m <= 49, near, 0.54 * np.exp(-(ground_m - 49) / 211.7))

    def _los_db(self, hz: float, ground: Values, path: Values, bs: Values, ut: Values) -> Values:
        return 32.4 + 17.3 * np.log10(path) + 20 * np.log10(hz / 1e9)

    def _nlos_db(self, hz: float, path: Values, bs: Values, ut: Values) -> Values:
        return 17.3 + 38.3 * np.log10(path) + 24.9 * np.log10(hz / 1e9)


class _Factory(PathLossModel):
    """TR 38.901 InF, with the clutter of its Table 7.8-7 by default.

    The forms for a high base station hold on links with an antenna above the clutter. Other links
    of such a hall, like those between its sensors, have the forms for a low one.
    """

    ground_range_m = (0.0, 600.0)
    station_height_m, station_power_dbm, station_gain_db, cell_radius_m = 1.5, 24.0, 5.0, 30.0
    _has_high_station: ClassVar[bool] = False
    _high_db: ClassVar[tuple[float, float]]
    """The intercept and slope of a blocked path from a high station."""
    _blocked_sigmas_db: ClassVar[tuple[float, float]]
    """From a high station, and from a low one."""

    clutter_density: float
    clutter_size: float
    clutter_height: float

    def los_probability(
        self, ground_m: Values, station_m: Values, terminal_m: Values
    ) -> np.ndarray:
        mean_free_m = -self.clutter_size / np.log1p(-self.clutter_density)
        below_m = np.maximum(self.clutter_height - terminal_m, 0)
        in_clutter = below_m / np.maximum(np.subtract(station_m, terminal_m), 1e-9)
        return np.exp(-ground_m * np.where(self._is_high(station_m), in_clutter, 1) / mean_free_m)

    def shadow_sigma_db(
        self, carrier_hz: float, ground_m: Values, station_m: Values, terminal_m: Values, los: Flags
    ) -> np.ndarray:
        blocked_db = np.where(self._is_high(station_m), *self._blocked_sigmas_db)
        return np.where(los, 4.3, blocked_db) + np.zeros_like(ground_m)

    def _is_high(self, station_m: Values) -> Flags:
        return self._has_high_station & (station_m > self.clutter_height)

    def _los_db(self, hz: float, ground: Values, path: Values, bs: Values, ut: Values) -> Values:
        return 31.84 + 21.5 * np.log10(path) + 19 * np.log10(hz / 1e9)

    def _nlos_db(self, hz: float, path: Values, bs: Values, ut: Values) -> Values:
        intercept_db, slope_db = self._high_db
        high_db = intercept_db + slope_db * np.log10(path)
        return np.where(self._is_high(bs), high_db, self._low_db(path)) + 20 * np.log10(hz / 1e9)

    def _low_db(self, path: Values) -> Values:
        return 33 + 25.5 * np.log10(path)


class _SparseFactory(_Factory):
    _high_db, _blocked_sigmas_db = (32.4, 23.0), (5.9, 5.7)

    clutter_density: Annotated[Number, Field(gt=0, lt=1)] = 0.2
    """The share of the floor that machines and shelves cover."""
    clutter_size: Annotated[Meters, Field(gt=0)] = 10.0
    """Their typical size."""
    clutter_height: Annotated[Meters, Field(gt=0)] = 2.0
    """Their height."""


class _DenseFactory(_Factory):
    _high_db, _blocked_sigmas_db = (33.63, 21.9), (4.0, 7.2)

    clutter_density: Annotated[Number, Field(gt=0, lt=1)] = 0.6
    """The share of the floor that machines and shelves cover."""
    clutter_size: Annotated[Meters, Field(gt=0)] = 2.0
    """Their typical size."""
    clutter_height: Annotated[Meters, Field(gt=0)] = 6.0
    """Their height."""

    def _low_db(self, path: Values) -> Values:
        return np.maximum(18.6 + 35.7 * np.log10(path), super()._low_db(path))


class FactorySparseLow(_SparseFactory):
    """TR 38.901 InF-SL: sparse clutter, with the base station in it."""

    kind: Literal["inf-sl"] = "inf-sl"


class FactoryDenseLow(_DenseFactory):
    """TR 38.901 InF-DL: dense clutter, with the base station in it."""

    kind: Literal["inf-dl"] = "inf-dl"


class FactorySparseHigh(_SparseFactory):
    """TR 38.901 InF-SH: sparse clutter, with the base station above it."""

    _has_high_station, station_height_m = True, 8.0

    kind: Literal["inf-sh"] = "inf-sh"


class FactoryDenseHigh(_DenseFactory):
    """TR 38.901 InF-DH: dense clutter, with the base station above it."""

    _has_high_station, station_height_m = True, 8.0

    kind: Literal["inf-dh"] = "inf-dh"


class Tgax(PathLossModel):
    """The enterprise model of IEEE 802.11's task group ax, without its walls.

    L(d) = 40.05 + 20 log10(f / 2.4 GHz) + 20 log10(min(d, 10 m)) + 35 log10(max(d / 10 m, 1))
    """

    station_height_m, station_power_dbm, station_gain_db, cell_radius_m = 3.0, 24.0, 5.0, 30.0
    _sigmas_db = (5.0, 5.0)

    kind: Literal["tgax"] = "tgax"

    def _los_db(self, hz: float, ground: Values, path: Values, bs: Values, ut: Values) -> Values:
        beyond_db = 15 * np.log10(np.maximum(path / 10, 1))
        return 40.05 + 20 * np.log10(hz / 2.4e9 * path) + beyond_db


PathLoss = Annotated[
    UrbanMicro | UrbanMacro | RuralMacro | IndoorOffice | FactorySparseLow | FactoryDenseLow
    | FactorySparseHigh | FactoryDenseHigh | Tgax | FreeSpace | LogDistance,
    kinds(
        UrbanMicro, UrbanMacro, RuralMacro, IndoorOffice, FactorySparseLow, FactoryDenseLow,
        FactorySparseHigh, FactoryDenseHigh, Tgax, FreeSpace, LogDistance,
    ),
]  # fmt: skip


def wall_loss_db(
    building: Literal["low-loss", "high-loss"], carrier_hz: float
) -> tuple[float, float]:
    """Mean and standard deviation of the loss through an outer wall (TR 38.901, 7.4.3.1)."""
    ghz = carrier_hz / 1e9
    concrete_db = 5 + 4 * ghz
    glass_share, glass_db, sigma_db = {
        "low-loss": (0.3, 2 + 0.2 * ghz, 4.4),
        "high-loss": (0.7, 23 + 0.3 * ghz, 6.5),
    }[building]
    through = glass_share * 10 ** (-glass_db / 10) + (1 - glass_share) * 10 ** (-concrete_db / 10)
    return float(5 - 10 * np.log10(through)), sigma_db
