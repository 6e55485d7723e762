"""The `phy` block of Wi-Fi."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from netsim.errors import InputError
from netsim.settings import Count, Settings, Whole
from netsim.units import Bits, Seconds, Watts

LEGACY_RATES_MBPS = (6, 9, 12, 18, 24, 36, 48, 54)
WIDTHS_HZ = (20e6, 40e6, 80e6, 160e6)
MOST_PACKET_BITS = 8 * (2304 - 8)
"""An MSDU, less its LLC header."""
TOP_MCS = 11
WINDOW = 64
"""The packets that one block acknowledgement covers."""
_GUARD_INTERVALS_NS = (800, 1600, 3200)
_OF_AX = ("guard_interval", "aggregate", "ofdma")


class Wifi(Settings):
    """IEEE 802.11: all nodes contend for one channel, with backoff, collisions and retries."""

    kind: Literal["wifi"] = "wifi"
    standard: Literal["802.11ax", "802.11a"] = "802.11ax"
    """802.11a sends one packet in a frame, on 20 MHz. 802.11ax aggregates them."""
    mcs: Whole | None = None
    """A fixed MCS from 0 to 11, or for 802.11a the rate in Mbit/s. Without it the rate adapts."""
    guard_interval: Seconds = 0.8e-6
    """That of 802.11ax: 0.8, 1.6 or 3.2 us."""
    aggregate: Annotated[Count, Field(le=WINDOW)] = WINDOW
    """The most packets in a frame of 802.11ax."""
    ofdma: bool = False
    """Whether the stations of 802.11ax send only when their access point triggers them, side by
    side on the parts of the channel that `slices` gives them."""
    rts: bool = False
    """Whether RTS and CTS reserve the channel for a data frame."""
    rts_threshold: Annotated[Bits, Field(le=2**30)] = 0.0
    """With `rts`, frames up to this size go without."""
    attempts: Annotated[Count, Field(le=255)] | None = None
    """Tries after which a packet is lost, except under `reliable`: by default 30, or 7 for
    802.11a."""
    cw_min: Annotated[Count, Field(le=32767)] = 15
    """The first contention window: a backoff lasts from 0 to this many slots."""
    cw_max: Annotated[Count, Field(le=32767)] = 1023
    """The window doubles with each failure, up to this."""
    carrier_sense: Annotated[Watts, Field(gt=0, le=1)] = Field(default="-82 dBm")  # type: ignore[assignment]
    """The power, in each 20 MHz, from which a node defers to another's frame."""
    capture: bool = False
    """Whether the stronger of frames that begin together can be received."""

    @property
    def is_legacy(self) -> bool:
        """Whether it is 802.11a."""
        return self.standard == "802.11a"

    @field_validator("standard", mode="before")
    @classmethod
    def _no_other_standard(cls, value: Any) -> Any:
        """802.11n or 802.11ac is no slip of the pen, so the nearest spelling is no advice."""
        if re.fullmatch(r"802\.11([bgnp]|a[cdhy]|be)", str(value).lower()):
            raise InputError(f"found {value}, which is not modelled; expected 802.11ax or 802.11a")
        return value

    @model_validator(mode="after")
    def _fits_the_standard(self) -> Self:
        if self.is_legacy:
            if self.mcs not in (None, *LEGACY_RATES_MBPS):
                rates = ", ".join(map(str, LEGACY_RATES_MBPS))
                raise InputError(
                    f"found {self.mcs}, expected a rate of 802.11a in Mbit/s: {rates}", ("mcs",)
                )
            for key in _OF_AX:
                if getattr(self, key) != Wifi.model_fields[key].default:
                    raise InputError("802.11a has none; remove it, or use 802.11ax", (key,))
        elif (self.mcs or 0) > TOP_MCS:
            raise InputError(
                f"found {self.mcs}, expected an MCS of 802.11ax from 0 to {TOP_MCS}; only with "
                "`standard: 802.11a` is it a rate",
                ("mcs",),
            )
        if round(self.guard_interval * 1e9, 3) not in _GUARD_INTERVALS_NS:
            raise InputError(
                f"found {self.guard_interval * 1e6:g} us, expected 0.8 us, 1.6 us or 3.2 us",
                ("guard_interval",),
            )
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cw_min > self.cw_max:
            raise InputError(
                f"found {self.cw_min}, expected at most cw_max, which is {self.cw_max}", ("cw_min",)
            )
        if self.rts_threshold and not self.rts:
            raise InputError("has no effect without `rts: true`", ("rts_threshold",))
        return self
