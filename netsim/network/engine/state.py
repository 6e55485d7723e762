"""The state of a network while a run goes on, as the compiled code sees it."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from netsim.compiled import Shared
from netsim.errors import SimulationError
from netsim.network.engine.events import EventQueue
from netsim.network.engine.link_ends import LinkEnds
from netsim.network.engine.storage import Log, Pool
from netsim.network.engine.tables import (
    FLOW,
    FREE,
    GAP,
    HOP,
    IN_FLIGHT,
    LINK,
    MESSAGE,
    TRAIN,
    TRANSMITTER,
    UNLIMITED,
)
from netsim.network.settings import NetworkTrace
from netsim.network.topology import Topology
from netsim.radio.draws import link_keys, node_keys
from netsim.trace.writer import TraceWriter
from netsim.units import LAST_S

_THE_END = (
    f"the end of netsim's clock, at {LAST_S:g} s (32 years); check the sizes, rates, speeds and "
    "times in the scenario, and their units"
)


class Setup:
    """What a medium or a transport is built from, and the tables in which it takes its place."""

    def __init__(
        self, topology: Topology, seed: int, trace: NetworkTrace, writer: TraceWriter
    ) -> None:
        self.topology, self.seed, self.trace, self.writer = topology, seed, trace, writer
        self.links = np.zeros(len(topology.link_src), LINK)
        self.links[["head", "tail", "flight_head", "flight_tail", "transmitter"]] = -1
        self.links["medium"], self.links["queue_limit"] = FREE, UNLIMITED
        holds_data = np.isin(topology.nodes, topology.data_nodes)
        self.links["from_device"] = holds_data[topology.link_src]
        self.links["to_device"] = holds_data[topology.link_dst]
        self.ends = LinkEnds(topology)
        self.events = EventQueue()
        self.events.add_sources(len(self.links))
        self.message_pool, self.flow_pool, self.train_pool = Pool(), Pool(), Pool()
        self.media: Sequence[Shared] = ()
        """They are built before the transport."""

    @cached_property
    def link_keys(self) -> np.ndarray:
        """Each link's stream of random draws, for `radio.draws.uniform`."""
        topology = self.topology
        keys = node_keys(self.seed, "link", topology.nodes)
        return link_keys(keys, topology.link_src, topology.link_dst, mutual=False)


class NetworkState(Shared):
    """The engine's tables. `media` stands for all of `each_medium`, and picks one by the link."""

    ended: np.ndarray
    gaps: np.ndarray
    gap_count: int
    ended_count: int
    drained: int
    on_change: Callable[[int], None]
    """Makes the changes, such as handovers, that are due by now, and sets the next `change_s`.

    It is called only if there is an event or a message at that time or later, so that nodes which
    move for ever keep no run going.
    """
    check_ins = 0

    def __init__(
        self,
        setup: Setup,
        media: Shared,
        transport: Shared,
        packet_log: Log,
    ) -> None:
        topology, each_medium = setup.topology, setup.media
        payload_bits, header_bits = topology.settings.packet_sizes
        broadcast = bool(topology.radio and topology.radio.settings.broadcast)
        watched = packet_log.wanted or broadcast or transport.hears_each_packet
        super().__init__(
            now_s=0.0,
            change_s=math.inf,
            payload_bits=payload_bits,
            packet_bits=payload_bits + header_bits,
            least_packet_bits=max(medium.least_packet_bits for medium in each_medium),
            broadcast=broadcast,
            packets_watched=watched,
            windowed=transport.is_windowed,
            media=media,
            transport=transport,
            events=setup.events,
            routes=Shared(**topology.routes()._asdict()),
            links=setup.links,
            transmitters=np.zeros(3 * len(topology.nodes) if broadcast else 0, TRANSMITTER),
            messages=np.zeros(0, MESSAGE),
            message_pool=setup.message_pool,
            flows=np.zeros(0, FLOW),
            flow_pool=setup.flow_pool,
            hops=np.zeros(0, HOP),
            hop_pool=Pool(),
            trains=np.zeros(0, TRAIN),
            train_pool=setup.train_pool,
            submitted=0,
            payloads=0,
            ended=np.zeros(0, MESSAGE),
            ended_count=0,
            drained=0,
            held_back=0,
            just_ended=False,
            gaps=np.zeros(0, GAP),
            gap_count=0,
            packet_log=packet_log,
            work=0,
        )
        self.each_medium = each_medium
        for table in ("message", "flow", "hop", "train"):
            getattr(self, f"{table}_pool").add_table(self, f"{table}s")

    def routed_flows(self) -> np.ndarray:
        """The flows that have hops."""
        return np.flatnonzero(self.flow_pool.in_use() & (self.flows["first_hop"] >= 0))

    def walk_routes(self, flows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Hop by hop: the places in `flows` of those whose route is that long, and their hops."""
        places, hops = np.arange(len(flows)), self.flows["first_hop"][flows]
        while len(hops):
            yield places, hops
            hops = self.hops["next"][hops]
            places, hops = places[hops >= 0], hops[hops >= 0]

    def take_ended(self) -> np.ndarray:
        """Take the log of ended messages, and forget which of their packets were lost.

        It is taken up to the first that may yet be charged for, so that its order is kept.
        """
        closed = self.ended["closed"][: self.ended_count]
        count = len(closed) if closed.all() else int(closed.argmin())
        rows = self.ended[:count].copy()
        self.ended_count = self.held_back = self.ended_count - count
        self.ended[: self.ended_count] = self.ended[count : count + self.ended_count]
        self.drained += count
        if self.gap_count:
            gaps, flying = self.gaps[: self.gap_count], self.messages["status"] == IN_FLIGHT
            kept = gaps[np.isin(gaps["message"], self.messages["message"][flying])]
            self.gaps[: len(kept)], self.gap_count = kept, len(kept)
        return rows

    def close_all_accounts(self) -> None:
        """The run is over, so ended messages cost what they have cost by now."""
        self.messages["closed"][self.messages["status"] != IN_FLIGHT] = True
        rows = self.messages[self.message_pool.in_use() & self.messages["closed"]]
        self.ended[rows["ended"] - self.drained] = rows

    # Compiled code calls the rest.

    def grow_ended(self, _: int) -> None:
        """Double the log of ended messages."""
        self.ended = np.concatenate([self.ended, np.zeros(max(len(self.ended), 16), MESSAGE)])

    def grow_gaps(self, _: int) -> None:
        """Double the log of lost packets."""
        self.gaps = np.concatenate([self.gaps, np.zeros(max(len(self.gaps), 16), GAP)])

    def check_in(self, open_ended: int) -> None:
        """Entering Python lets Ctrl-C be noticed. Now and then, see whether the run can end."""
        self.check_ins += 1
        if open_ended and self.check_ins.bit_count() == 1:
            self._refuse_endless_messages()

    def _refuse_endless_messages(self) -> None:
        """Spare the wait for the clock's end, if no message in flight could arrive before it."""
        rates_bps = np.full(len(self.links), np.inf)
        for medium in self.each_medium:
            rates_bps[medium.link_numbers] = medium.nominal_rates_bps()
        flows, slowest_bps = self.routed_flows(), np.full(len(self.messages), np.inf)
        flows = flows[self.flows["message"][flows] >= 0]
        for places, hops in self.walk_routes(flows):
            messages = self.flows["message"][flows[places]]
            np.minimum.at(slowest_bps, messages, rates_bps[self.hops["link"][hops]])
        flying = self.messages["status"] == IN_FLIGHT
        bits, slowest_bps = self.messages["payload_bits"][flying], slowest_bps[flying]
        if len(bits) and (bits > LAST_S * slowest_bps).all():
            raise SimulationError(
                f"a message of {bits[0]:.3g} bits at {slowest_bps[0]:.3g} bit/s would arrive after "
                f"{_THE_END}"
            )

    def refuse_lateness(self, _: int) -> None:
        """Stop a run that has reached the end of the clock."""
        raise SimulationError(f"the run would go on past {_THE_END}")

    def refuse_message(self, bits: int) -> None:
        """Stop a run that has submitted an impossible message."""
        raise SimulationError(
            f"a message of {bits} bits cannot be sent at {self.now_s} s: it needs a size from 0 to "
            "2^56 bits, two different nodes, and a finite time that the network has advanced to"
        )

    def refuse_time(self, _: int) -> None:
        """Stop a run whose next step would be lost in the rounding of the clock."""
        raise SimulationError(
            f"at {self.now_s:g} s the clock is too coarse for the network's shortest step (a slot, "
            "a fading block, a metre of movement or a background packet); check rates and speeds"
        )
