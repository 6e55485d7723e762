"""Makes Wi-Fi the radio between devices, gives it its own defaults, and refuses what it lacks."""

from collections.abc import Mapping
from typing import Any

from netsim.errors import InputError
from netsim.radio.pathloss import Tgax
from netsim.radio.settings import FixedSlices, NewRadio, RadioSettings
from netsim.radio.wifi.settings import WIDTHS_HZ, Wifi
from netsim.settings import Settings

_CHANNEL_6_HZ, _CHANNEL_36_HZ = 2.437e9, 5.18e9
_LOW_BAND_HZ, _LOW_BAND_WIDEST_HZ = (2.4e9, 2.5e9), 40e6
_POWER_W = 0.1
_NOISE_FIGURE_DB = 7.0
_AWAKE_S = 0.1
_TRIGGERED_SLICES = ("equal", "fixed", "round-robin")
_NOT_OF_WIFI = {
    "tdd": "Wi-Fi has no slots for each direction",
    "reuse_sir": "on Wi-Fi, `phy.carrier_sense` decides who sends at once",
}


def with_phy_kind(radio: Mapping[str, Any], has_cell: bool) -> Mapping[str, Any]:
    """`radio` as it was typed. Between devices, a `phy` block that names no kind is Wi-Fi's."""
    phy = radio.get("phy")
    if not isinstance(phy, Mapping) or "kind" in phy:
        return radio
    if not has_cell:
        return {**radio, "phy": {"kind": "wifi", **phy}}
    for key in phy:
        if key in Wifi.model_fields and key not in NewRadio.model_fields:
            raise InputError("is a key of Wi-Fi; add `kind: wifi` beside it", ("phy", key))
    return radio


def with_wifi_defaults(radio: RadioSettings, has_cell: bool) -> RadioSettings:
    """`radio` with Wi-Fi's values for the keys that it leaves out, if it is Wi-Fi."""
    phy = radio.phy or (None if has_cell else Wifi())
    if not isinstance(phy, Wifi):
        return radio
    _check(radio, phy, has_cell)
    # A mesh's links are longer than a station's, and the lower band reaches farther.
    low_band = not has_cell and not phy.is_legacy and radio.bandwidth <= _LOW_BAND_WIDEST_HZ
    usual: dict[str, Any] = {
        "carrier": _CHANNEL_6_HZ if low_band else _CHANNEL_36_HZ,
        "pathloss": Tgax(),
        "tx_power": _POWER_W,
        "station_power": _POWER_W,
        "noise_figure": _NOISE_FIGURE_DB,
    }
    listening = {"connected": radio.energy.receive, "inactivity": _AWAKE_S}
    energy = radio.energy.model_copy(update=_left_open(radio.energy, listening))
    return radio.model_copy(update=_left_open(radio, usual) | {"phy": phy, "energy": energy})


def _left_open(settings: Settings, usual: dict[str, Any]) -> dict[str, Any]:
    stated = {key for key in settings.model_fields_set if getattr(settings, key) is not None}
    return {key: value for key, value in usual.items() if key not in stated}


def _check(radio: RadioSettings, phy: Wifi, has_cell: bool) -> None:
    other = "" if radio.phy else ". Devices use Wi-Fi unless you give `phy: shannon` or `phy: nr`"
    widths_hz = WIDTHS_HZ[:1] if phy.is_legacy else WIDTHS_HZ
    if radio.bandwidth not in widths_hz:
        widths = ", ".join(f"{width_hz / 1e6:g} MHz" for width_hz in widths_hz)
        raise InputError(
            f"found {radio.bandwidth / 1e6:g} MHz, expected a channel of {phy.standard}: "
            f"{widths}{other}",
            ("bandwidth",),
        )
    if (
        _LOW_BAND_HZ[0] <= radio.carrier <= _LOW_BAND_HZ[1]
        and radio.bandwidth > _LOW_BAND_WIDEST_HZ
    ):
        raise InputError(
            f"found {radio.bandwidth / 1e6:g} MHz, and the 2.4 GHz band has channels of at most "
            f"40 MHz; lower it, or use a carrier such as 5.18 GHz{other}",
            ("bandwidth",),
        )
    for key, reason in _NOT_OF_WIFI.items():
        if getattr(radio, key) not in (RadioSettings.model_fields[key].default, None, "none"):
            raise InputError(f"{reason}; remove this key{other}", (key,))
    if phy.ofdma and not has_cell:
        raise InputError(
            "needs an access point to trigger the stations; remove it, or use `star` or `cells`",
            ("phy", "ofdma"),
        )
    if has_cell and not phy.ofdma and radio.slices.kind != "equal":
        raise InputError(
            "stations that contend have no slices; remove this key, or add `ofdma: true` to `phy`",
            ("slices",),
        )
    if phy.ofdma and radio.slices.kind not in _TRIGGERED_SLICES:
        raise InputError(
            f"found {radio.slices.kind}, expected one of Wi-Fi's: {', '.join(_TRIGGERED_SLICES)}",
            ("slices",),
        )
    if phy.ofdma and isinstance(radio.slices, FixedSlices) and radio.slices.shares:
        raise InputError(
            "Wi-Fi's fixed slices are all alike; remove this key", ("slices", "shares")
        )
