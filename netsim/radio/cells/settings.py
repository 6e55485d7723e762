"""The keys of the topology `cells` that concern its radio."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from netsim.errors import InputError
from netsim.settings import Count, Settings, Share
from netsim.units import Decibels, Degrees, Delay, Latency


class Handover(Settings):
    """A terminal moves to a cell that has been clearly stronger than its own for a while."""

    hysteresis: Annotated[Decibels, Field(ge=0, le=100)] = 3.0
    """How much stronger the other cell must be."""
    time_to_trigger: Latency = 0.256
    """How long it must stay so."""
    interruption: Annotated[Delay, Field(le=60)] = 0.04
    """How long the terminal can then neither send nor receive."""


def _on_or_off(value: Any) -> Any:
    if value is True:
        return {}
    return None if value is False or value == "none" else value


class CellSettings(Settings):
    """What the cells of a network have in common."""

    sectors: Literal[1, 3] = 1
    """Cells at each site. Three have TR 38.901's antenna pattern; one radiates evenly."""
    downtilt: Annotated[Degrees, Field(ge=-90, le=90)] = 12.0
    """How far a sector's antenna points below the horizon."""
    band: Literal["shared", "separate"] = "shared"
    """Whether all cells use one band, and so interfere, or each has its own."""
    background: Share = 0.0
    """The share of the band that other users fill in each cell that has none of the nodes."""
    heard_sites: Count = 37
    """How many of the nearest sites a terminal hears, and is heard by."""
    handover: Annotated[Handover | None, BeforeValidator(_on_or_off)] = Handover()
    """Terminals start in the strongest cell, and change cells. With `none`, each stays in the one
    that it was placed in."""

    @model_validator(mode="after")
    def _background_needs_one_band(self) -> Self:
        if self.background and self.band == "separate":
            raise InputError(
                "no cell hears another's load on `band: separate`; remove one of the two",
                ("background",),
            )
        return self
