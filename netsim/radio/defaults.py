"""The defaults of a radio that depend on its physical layer, carrier and bandwidth.

An NR cell is equipped as in the dense urban and indoor evaluations of Report ITU-R M.2412, Table 5,
at 4 GHz or at 30 GHz. Wi-Fi comes with its own defaults filled in. Every other radio is the
textbook's: alike at both ends, and without delays.
"""

from typing import Any

from netsim.radio.nr import FR1_TOP_HZ
from netsim.radio.settings import NewRadio, Phy, RadioSettings

_NOISE_FIGURE_DB = 5.0
_POWER_BANDWIDTH_HZ = 20e6
_LOWEST_TDD_HZ = 2.3e9  # TS 38.104, Table 5.2-1: only n7 and n30 are FDD above it
_CORE_LATENCY_S = 4e-3


class SettledRadio(RadioSettings):
    """A radio's settings, with a value for each key that was left to its default."""

    phy: Phy
    station_power: float
    station_gain: float
    terminal_gain: float
    noise_figure: float
    station_noise_figure: float
    terminal_noise_figure: float
    core_latency: float

    @property
    def connected_power_w(self) -> float:
        """What a terminal draws for being connected."""
        if self.energy.connected is not None:
            return self.energy.connected
        return 0.25 if self.phy.kind == "nr" else 0.0


def settle(settings: RadioSettings, has_cell: bool) -> SettledRadio:
    """Fill in what the scenario leaves open."""
    phy = settings.phy or NewRadio()
    values: dict[str, Any] = {
        "phy": phy,
        "station_power": 10 ** (settings.pathloss.station_power_dbm / 10 - 3),
        "station_gain": 0.0,
        "terminal_gain": 0.0,
        "noise_figure": _NOISE_FIGURE_DB,
        "station_noise_figure": _NOISE_FIGURE_DB,
        "terminal_noise_figure": _NOISE_FIGURE_DB,
        "core_latency": 0.0,
        "tdd": None,
    }
    if has_cell and isinstance(phy, NewRadio):
        values |= _nr_cell(settings, values["station_power"])
    if settings.noise_figure is not None:
        values["station_noise_figure"] = values["terminal_noise_figure"] = settings.noise_figure
    for key, value in settings:
        left_open = value == "auto" if key == "tdd" else value is None
        if not left_open:
            values[key] = value
    if values["tdd"] == "none":
        values["tdd"] = None
    return SettledRadio.model_construct(**values)


def _nr_cell(settings: RadioSettings, usual_power_w: float) -> dict[str, Any]:
    power_w = usual_power_w * settings.bandwidth / _POWER_BANDWIDTH_HZ
    values = {
        "station_power": power_w,
        "station_gain": settings.pathloss.station_gain_db,
        "terminal_noise_figure": 7.0,
        "core_latency": _CORE_LATENCY_S,
        "tdd": "DDDSU" if settings.carrier >= _LOWEST_TDD_HZ else None,
    }
    if settings.carrier > FR1_TOP_HZ:
        values |= {
            "station_power": power_w / 10,  # 40 dBm in 80 MHz, where 4 GHz has 44 dBm in 20 MHz
            "terminal_gain": 5.0,
            "station_noise_figure": 7.0,
            "terminal_noise_figure": 10.0,
        }
    return values
