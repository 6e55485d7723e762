"""Quantities as people type them, and as people read them.

The annotated types turn "10 Mbit/s" into a float in SI units. A bare number is taken as SI
already, except for a size (bits or bytes?) and a power (watts or dBm?), which need their unit.
"""

import math
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, get_args

from pydantic import BeforeValidator, Field, PlainSerializer, ValidationInfo
from pydantic.fields import FieldInfo

if TYPE_CHECKING:
    import pint

# pint's own registry takes half a second to load, holds bits to be dimensionless (so that 10 MHz
# would pass as a capacity), and reads "Mb" as megabarn.
_DEFINITIONS = """
quecto- = 1e-30 = q-
ronto- = 1e-27 = r-
yocto- = 1e-24 = y-
zepto- = 1e-21 = z-
atto- = 1e-18 = a-
femto- = 1e-15 = f-
pico- = 1e-12 = p-
nano- = 1e-9 = n-
micro- = 1e-6 = µ- = μ- = u-
milli- = 1e-3 = m-
centi- = 1e-2 = c-
deci- = 1e-1 = d-
deca- = 1e1 = da-
hecto- = 1e2 = h-
kilo- = 1e3 = k- = K-
mega- = 1e6 = M-
giga- = 1e9 = G- = g-
tera- = 1e12 = T- = t-
peta- = 1e15 = P-
exa- = 1e18 = E-
zetta- = 1e21 = Z-
yotta- = 1e24 = Y-
ronna- = 1e27 = R-
quetta- = 1e30 = Q-
kibi- = 2**10 = Ki-
mebi- = 2**20 = Mi-
gibi- = 2**30 = Gi-
tebi- = 2**40 = Ti-
second = [time] = s = sec
minute = 60 * second = min
hour = 3600 * second = h = hr
day = 86400 * second
hertz = 1 / second = Hz
meter = [length] = m = metre
bit = [information] = b
byte = 8 * bit = B
bps = bit / second
Bps = byte / second
FLOP = [operation]
FLOPS = FLOP / second
joule = [energy] = J
watt = joule / second = W
watt_hour = watt * hour = Wh
milliwatt_level = 1e-3 watt; logbase: 10; logfactor: 10 = dBm
watt_level = watt; logbase: 10; logfactor: 10 = dBW
decibel = [gain] = dB = dBi
degree = [angle] = deg
"""
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_QUANTITY = re.compile(rf"\s*({NUMBER})\s*([^\W\d]+(?: ?/ ?\w+)?)?\s*")
# Letter case matters only in m and M, and in b and B.
_SPELLINGS = "FLOPS FLOP dBm dBW dBi dB Hz bit byte sec ps /s watt joule Wh W J"
_IN_ANY_CASE = {word.lower(): word for word in _SPELLINGS.split()}
_WORD = re.compile("|".join(_IN_ANY_CASE), re.IGNORECASE)
_DOUBTS = {
    r"m(?i:b|hz|flop).*": "'m' means a thousandth; write 'M' for a million",
    r"[pzyrq](?i:b|hz|flop).*": "a small prefix means a tiny fraction; write a capital one",
    r"P(?i:s|j|w)(/.*)?": "'P' means 10^15; write 'p' for 10^-12",
    r"M(?i:s|sec|m|w)": "'M' means a million; write 'm' for a thousandth",
    r"[KMGT]?B(PS|/S)|[gt]b(/s)?": "the case does not tell bits from bytes; write bit or byte",
}
_PRINTED = {"bps": "bit/s", "FLOPS": "FLOP/s"}
_PREFIXES = dict(enumerate(["p", "n", "µ", "m", "", "k", "M", "G", "T", "P"], -4))


@cache
def _registry() -> "pint.UnitRegistry":
    import pint

    return pint.UnitRegistry(_DEFINITIONS.splitlines())


@cache
def _convert(text: str, unit: str, expected: str) -> float:
    import pint

    if not (match := _QUANTITY.fullmatch(text)):
        hint = "; write decimals after a point, and no mark between thousands"
        has_marks = re.search(r"\d[, ']\d", text)
        raise ValueError(f"found {text!r}, expected {expected}{hint if has_marks else ''}")
    number, typed = float(match[1]), match[2]
    if not typed:
        return number
    for pattern, doubt in _DOUBTS.items():
        if re.fullmatch(pattern, typed):
            raise ValueError(f"in {text!r}, {doubt}")
    typed = _WORD.sub(lambda word: _IN_ANY_CASE[word[0].lower()], typed)
    try:
        with warnings.catch_warnings(action="ignore"):  # a level in dBm can overflow
            value = float(_registry().Quantity(number, typed).m_as(unit))
    except pint.PintError:
        raise ValueError(f"found {text!r}, expected {expected}") from None
    # Dropping the last bits makes "5 ms" and "0.005 s" one setting, with one hash.
    return float(f"{value:.15g}")


@dataclass(frozen=True)
class Quantity(BeforeValidator):
    """The validator of a setting that has a unit."""

    unit: str = ""
    expected: str = ""
    """What it is, such as "a time, such as 5 ms"."""


def quantity(unit: str, expected: str, per: str = "") -> Quantity:
    """A validator that gives a typed quantity's magnitude in `unit`.

    A setting that is an amount `per` something, such as a bit, may be typed with that or without.
    """

    def read(value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise ValueError(f"found {value!r}, expected {expected}")
        spelled_out = per and "/" in typed_unit(value)
        number = _convert(str(value), f"{unit}/{per}" if spelled_out else unit, expected)
        if not math.isfinite(number):
            raise ValueError(f"found {value!r}, expected a finite value: {expected}")
        return number

    return Quantity(read, unit=unit, expected=expected)


def unit_of(field: FieldInfo) -> str | None:
    """The SI unit of a setting, as it is printed."""

    def units(annotations: Iterable[Any]) -> Iterator[str]:
        for annotation in annotations:
            if isinstance(annotation, Quantity):
                yield _PRINTED.get(annotation.unit, annotation.unit)
            typed_as = getattr(annotation, "json_schema_input_type", None)
            yield from units([*get_args(annotation), *get_args(typed_as)])

    return next(units([field.annotation, *field.metadata]), None)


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


@dataclass(frozen=True)
class Bare(BeforeValidator):
    """The validator that lets a number go without its unit only if it is 0, or in a range."""

    low: float = math.inf
    high: float = math.inf


def likely(low: float, high: float = math.inf) -> Bare:
    """A typed bare number outside this range has more likely lost its unit than it is in SI."""

    def check(value: Any, info: ValidationInfo) -> Any:
        # Settings that netsim wrote itself hold SI numbers of any size.
        typed = low == math.inf or (info.context and info.context.get("typed"))
        match = _QUANTITY.fullmatch(str(value))
        bare = float(match[1]) if match and not match[2] else 0
        if typed and bare and not low <= bare < high:
            raise ValueError(f"found the bare number {value}; add its unit")
        return value

    return Bare(check, low=low, high=high)


_NEEDS_UNIT = likely(math.inf)
Seconds = Annotated[float, quantity("s", "a time, such as 5 ms"), Field(ge=0)]
LAST_S = 1e9
"""The end of simulated time. Up to here, a float resolves a tenth of a microsecond."""
Duration = Annotated[Seconds, Field(le=LAST_S)]
"""A time that the clock must get through, unlike a limit that it may never reach."""
Delay = Annotated[Seconds, likely(0, 1)]
Latency = Annotated[Delay, Field(le=LAST_S)]
Hertz = Annotated[float, quantity("Hz", "a frequency, such as 20 MHz"), Field(ge=0)]
Meters = Annotated[float, quantity("m", "a length, such as 200 m"), Field(ge=-1e9, le=1e9)]
MetersPerSecond = Annotated[float, quantity("m/s", "a speed, such as 3 km/h"), Field(ge=0)]
Bits = Annotated[
    float,
    quantity("bit", "a size, such as 1500 B"),
    _NEEDS_UNIT,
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
    _NEEDS_UNIT,
    PlainSerializer(lambda watts: f"{watts:.15g} W", when_used="json"),
    Field(ge=0),
]
Joules = Annotated[float, quantity("J", "an energy, such as 10 J"), Field(ge=0)]
JoulesPerBit = Annotated[
    float, quantity("J", "an energy for each bit, such as 5 nJ/bit", per="bit"), Field(ge=0)
]
Decibels = Annotated[float, quantity("dB", "a ratio, such as 5 dB")]
Degrees = Annotated[float, quantity("deg", "an angle, such as 12 deg")]


def readable(value: float, unit: str) -> str:
    """`value` to three figures with an SI prefix, such as "1.05 Mbit"; a dash for NaN."""
    if not math.isfinite(value):
        return "-"
    rounded = float(f"{value:.3g}")
    if unit == "s" and rounded >= 1000:
        return f"{value / 3600:.3g} h" if value >= 3600 else f"{value / 60:.3g} min"
    power = min(max(math.floor(math.log10(abs(rounded)) / 3), -4), 5) if rounded else 0
    return f"{rounded / 1000**power:.3g} {_PREFIXES[power]}{unit}"
