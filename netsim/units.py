"""Quantities as people type them, and as people read them.

The annotated types turn "10 Mbit/s" into a float in SI units. A bare number is taken as SI
already, except for a size (bits or bytes?) and a power (watts or dBm?), which need their unit.
"""

import math
import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, ValidationInfo

if TYPE_CHECKING:
    import pint

# pint's own registry takes half a second to load, holds bits to be dimensionless (so that 10 MHz
# would pass as a capacity), and reads "Mb" as megabarn.
_DEFINITIONS = """
nano- = 1e-9 = n-
micro- = 1e-6 = µ- = μ- = u-
milli- = 1e-3 = m-
centi- = 1e-2 = c-
kilo- = 1e3 = k- = K-
mega- = 1e6 = M-
giga- = 1e9 = G-
tera- = 1e12 = T-
peta- = 1e15 = P-
kibi- = 2**10 = Ki-
mebi- = 2**20 = Mi-
gibi- = 2**30 = Gi-
second = [time] = s = sec
minute = 60 * second = min
hour = 3600 * second = h = hr
day = 86400 * second
hertz = 1 / second = Hz = hz
meter = [length] = m = metre
bit = [information] = b = Bit
byte = 8 * bit = B = Byte
bps = bit / second
Bps = byte / second
FLOP = [operation] = _ = flop
FLOPS = FLOP / second = _ = flops
joule = [energy] = J
watt = joule / second = W
watt_hour = watt * hour = Wh
milliwatt_level = 1e-3 watt; logbase: 10; logfactor: 10 = dBm = dbm
watt_level = watt; logbase: 10; logfactor: 10 = dBW
decibel = [gain] = dB = dBi = db
"""
_QUANTITY = re.compile(
    r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\W\d]+(?: ?/ ?\w+)?)?\s*"
)
_PREFIXES = {-3: "n", -2: "µ", -1: "m", 0: "", 1: "k", 2: "M", 3: "G", 4: "T", 5: "P"}


@cache
def _registry() -> "pint.UnitRegistry":
    import pint

    return pint.UnitRegistry(_DEFINITIONS.splitlines())


@cache
def _convert(text: str, unit: str, expected: str) -> float:
    import pint

    if not (match := _QUANTITY.fullmatch(text)):
        raise ValueError(f"found {text!r}, expected {expected}")
    number, typed = float(match[1]), match[2]
    if not typed:
        return number
    if re.match("m[bB]|mhz|mHz|mflop|mFLOP", typed):
        raise ValueError(f"in {text!r}, 'm' means a thousandth; write 'M' for a million")
    try:
        value = float(_registry().Quantity(number, typed).m_as(unit))
    except pint.PintError:
        raise ValueError(f"found {text!r}, expected {expected}") from None
    # Dropping the last bits makes "5 ms" and "0.005 s" one setting, with one hash.
    return float(f"{value:.15g}")


@dataclass(frozen=True)
class Quantity(BeforeValidator):
    """The validator of a setting that has a unit."""

    unit: str = ""


def quantity(unit: str, expected: str) -> Quantity:
    """A validator that gives a typed quantity's magnitude in `unit`."""

    def read(value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise ValueError(f"found {value!r}, expected {expected}")
        number = _convert(value, unit, expected) if isinstance(value, str) else float(value)
        if not math.isfinite(number):
            raise ValueError(f"found {value!r}, expected a finite value: {expected}")
        return number

    return Quantity(read, json_schema_input_type=str | float, unit=unit)


def typed_unit(value: str | float) -> str:
    """The unit that `value` was typed with: "Mbps" for "10 Mbps", and "" for a bare number."""
    match = _QUANTITY.fullmatch(str(value))
    return (match and match[2]) or ""


def magnitude(value: str | float, unit: str) -> float:
    """`value` in the `unit` that another value was typed with. Both have a unit, or neither."""
    expected = f"a value in a unit like {unit}" if unit else "a number without a unit"
    if bool(typed_unit(value)) != bool(unit):
        raise ValueError(f"found {value!r}, expected {expected}")
    return quantity(unit, expected).func(value)  # type: ignore[call-arg]


def _needs_unit(value: Any) -> Any:
    match = _QUANTITY.fullmatch(str(value))
    if match and not match[2] and float(match[1]) != 0:
        raise ValueError(f"found the bare number {value}; add its unit")
    return value


def likely(low: float, high: float = math.inf) -> BeforeValidator:
    """A typed bare number outside this range has more likely lost its unit than it is in SI."""

    def check(value: Any, info: ValidationInfo) -> Any:
        typed = info.context and info.context.get("typed")
        doubtful = typed and type(value) in (int, float) and value > 0 and not low <= value < high
        return _needs_unit(value) if doubtful else value

    return BeforeValidator(check)


Seconds = Annotated[float, quantity("s", "a time, such as 5 ms"), Field(ge=0)]
Delay = Annotated[Seconds, likely(0, 1)]
Hertz = Annotated[float, quantity("Hz", "a frequency, such as 20 MHz"), Field(ge=0)]
Meters = Annotated[float, quantity("m", "a length, such as 200 m")]
MetersPerSecond = Annotated[float, quantity("m/s", "a speed, such as 3 km/h"), Field(ge=0)]
Bits = Annotated[
    float,
    quantity("bit", "a size, such as 1500 B"),
    BeforeValidator(_needs_unit),
    PlainSerializer(lambda bits: f"{bits:.15g} bit", when_used="json"),
    Field(ge=0),
]
BitsPerSecond = Annotated[
    float, quantity("bps", "a bit rate, such as 10 Mbit/s"), likely(1e3), Field(gt=0)
]
FlopsPerSecond = Annotated[
    float, quantity("FLOPS", "a speed, such as 10 GFLOP/s"), likely(1e3), Field(gt=0)
]
Watts = Annotated[
    float,
    quantity("W", "a power, such as 23 dBm or 0.2 W"),
    BeforeValidator(_needs_unit),
    PlainSerializer(lambda watts: f"{watts:.15g} W", when_used="json"),
    Field(ge=0),
]
Joules = Annotated[float, quantity("J", "an energy, such as 10 J"), Field(ge=0)]
Decibels = Annotated[float, quantity("dB", "a ratio, such as 5 dB")]


def readable(value: float, unit: str) -> str:
    """`value` to three figures with an SI prefix, such as "1.05 Mbit"; a dash for NaN."""
    if not math.isfinite(value):
        return "-"
    rounded = float(f"{value:.3g}")
    if unit == "s" and rounded >= 1000:
        return f"{value / 3600:.3g} h" if value >= 3600 else f"{value / 60:.3g} min"
    power = min(max(math.floor(math.log10(abs(rounded)) / 3), -3), 5) if rounded else 0
    return f"{rounded / 1000**power:.3g} {_PREFIXES[power]}{unit}"
