"""The `network` block, and the network's part of the `nodes` and `trace` blocks."""

from collections.abc import Mapping
from math import inf
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from netsim.errors import InputError
from netsim.network.link import Link, Packet
from netsim.network.presets import PRESETS, with_preset
from netsim.network.topology.shapes import Shape, Star, has_cell
from netsim.network.transport import TRANSPORTS, TransportKind, TransportSettings
from netsim.radio.settings import Antenna, RadioSettings
from netsim.radio.wifi.defaults import with_phy_kind, with_wifi_defaults
from netsim.radio.wifi.settings import MOST_PACKET_BITS
from netsim.settings import NodeName, Settings
from netsim.units import Seconds

_USUAL_NAMES = {"udp": "datagram"} | {
    name: f"{{kind: tcp, congestion: {name}}}" for name in ("cubic", "reno", "bbr")
}


class Site(Antenna):
    """How one node's place in the network differs from the others'."""

    link: Link | None = None
    """Settings for the wired links at this node, in place of those in `network.link`."""


class NetworkTrace(Settings):
    """The network's tables that are written on request, because they are large."""

    packets: bool = False
    """Write `packets`: a row for each packet on each link."""
    slots: bool = False
    """Write `slots`: a row for each radio link in each slot that it sends in."""


class NetworkSettings(Settings):
    """The physical network that all schemes share."""

    preset: Literal[*PRESETS] | None = None  # type: ignore[valid-type]
    """A network by name, which the other keys change."""
    topology: Shape = Star()
    """The nodes, and which of them are joined."""
    link: Link | None = None
    """The wired links."""
    radio: RadioSettings | None = None
    """The radio. It makes a star a cell, and the links of other shapes device-to-device."""
    packet: Packet = Packet()
    """How messages are cut into packets."""
    transport: TransportSettings = Field(default="tcp")  # type: ignore[assignment]
    """How messages get from end to end: `tcp`, the ideal `reliable`, or `datagram`."""
    give_up: Seconds = 10.0
    """How long a `tcp` or `reliable` message waits for a route, if a failure leaves it none."""
    hub: NodeName | None = None
    """Where the hub is attached if the topology has none; by default at the most central node."""
    data_nodes: tuple[NodeName, ...] | None = None
    """The nodes that hold data; by default all but the hub, base stations and `relays`."""
    relays: tuple[NodeName, ...] = ()
    """Nodes that hold no data and only pass it on."""

    @property
    def transport_kind(self) -> TransportKind:
        """What the transport asks of the links, and promises its users."""
        return TRANSPORTS[self.transport.kind]

    @property
    def packet_sizes(self) -> tuple[int, int]:
        """The bits of a full packet's payload, and of every packet's header."""
        stated = self.packet.payload, self.packet.header
        payload, header = (
            8 * usual if bits is None else int(bits)
            for bits, usual in zip(stated, self.transport_kind.default_packet_bytes, strict=True)
        )
        return payload, header

    @model_validator(mode="before")
    @classmethod
    def _preset(cls, value: Any) -> Any:
        return with_preset(value) if isinstance(value, Mapping) else value

    @model_validator(mode="before")
    @classmethod
    def _broadcasts_are_reliable(cls, value: Any) -> Any:
        """TCP has no broadcast, so `reliable` is its transport unless the scenario names one."""
        radio = value.get("radio") if isinstance(value, Mapping) else None
        keys = vars(radio) if isinstance(radio, RadioSettings) else radio
        if isinstance(keys, Mapping) and keys.get("broadcast"):
            return {"transport": "reliable", **value}
        return value

    @field_validator("transport", mode="before")
    @classmethod
    def _usual_names(cls, value: Any) -> Any:
        if isinstance(value, str) and (meant := _USUAL_NAMES.get(value.lower())):
            raise InputError(f"found {value}, which is written `{meant}`")
        return value

    @field_validator("radio", mode="before")
    @classmethod
    def _phy_kind(cls, radio: Any, info: ValidationInfo) -> Any:
        if not isinstance(radio, Mapping) or "topology" not in info.data:
            return radio
        return with_phy_kind(radio, has_cell(info.data["topology"]))

    @field_validator("radio")
    @classmethod
    def _wifi(cls, radio: RadioSettings | None, info: ValidationInfo) -> RadioSettings | None:
        if radio is None or "topology" not in info.data:
            return radio
        return with_wifi_defaults(radio, has_cell(info.data["topology"]))

    @model_validator(mode="after")
    def _a_packet_fits_a_frame(self) -> Self:
        bits, phy = sum(self.packet_sizes), self.radio.phy if self.radio else None
        if phy and phy.kind == "wifi" and bits > MOST_PACKET_BITS:
            raise InputError(
                f"makes packets of {bits / 8:g} B with their header, and Wi-Fi carries at most "
                f"{MOST_PACKET_BITS // 8} B; lower it, or choose another `radio.phy`",
                ("packet", "payload" if self.packet.payload else "header"),
            )
        return self

    @model_validator(mode="after")
    def _no_broadcast_over_tcp(self) -> Self:
        if self.radio and self.radio.broadcast and self.transport.kind == "tcp":
            raise InputError(
                "a TCP connection has one receiver, so nothing can be broadcast; remove this key, "
                "or use `transport: reliable`",
                ("radio", "broadcast"),
            )
        return self

    @model_validator(mode="after")
    def _a_packet_fits_the_buffer(self) -> Self:
        payload_bits, _ = self.packet_sizes
        if self.transport.kind == "tcp" and (self.transport.send_buffer or inf) < payload_bits:
            raise InputError(
                f"holds less than one packet of {payload_bits / 8:g} B; raise it, or lower "
                "`packet.payload`",
                ("transport", "send_buffer"),
            )
        return self

    @model_validator(mode="after")
    def _one_list_of_roles(self) -> Self:
        if self.data_nodes is not None and self.relays:
            raise InputError("give either data_nodes or relays; one implies the other", ("relays",))
        return self
