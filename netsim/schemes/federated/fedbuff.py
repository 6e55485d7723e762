"""FedBuff: Nguyen et al., "Federated Learning with Buffered Asynchronous Aggregation" (2022).

Clients train whenever they are free. The hub buffers their differences, each weighted by
(1 + staleness)^-exponent, and steps by their mean when the buffer is full. With a buffer of 1 this
is FedAsync, on differences. A round is as many steps as take one update for each data node.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from netsim import learning
from netsim.agents import Message, Node
from netsim.schemes.federated.base import Federated
from netsim.schemes.federated.selection import left_out
from netsim.schemes.federated.server import Server
from netsim.settings import Count, Number
from netsim.streams import generator

if TYPE_CHECKING:
    from torch import Tensor

    from netsim.network.topology import Topology


@dataclass(frozen=True)
class _Assignment:
    """What a working client was sent."""

    ticket: int
    """Comes back as the step in the update's header."""
    version: int
    weights: Tensor


class _Dispatcher:
    """Keeps `concurrency` clients at work on the newest model."""

    def __init__(
        self, problem: learning.Problem, server: Server, hub: Node, concurrency: int
    ) -> None:
        self._clients, self._server, self._hub = problem.nodes, server, hub
        self._concurrency, self._tickets = concurrency, count(1)
        self._rng = generator(problem.seed, "clients")
        self._working: dict[str, _Assignment] = {}
        self._idle: list[str] = []
        self._reached = list(problem.nodes)
        self._written_off: set[str] = set()  # in this round
        self._changes_seen = -1

    def _write_off_unreachable(self) -> None:
        hub = self._hub
        reached = dict.fromkeys(at for at in self._clients if hub.live.reaches(hub.name, at))
        for client in [client for client in self._working if client not in reached]:
            del self._working[client]
            self._written_off.add(client)
            hub.note_update(client, used=False)
        self._reached = list(reached)
        self._idle = [client for client in reached if client not in self._working]

    def _fill_free_places(self, version: int) -> None:
        hub = self._hub
        if hub.live.changes != self._changes_seen:
            self._changes_seen = hub.live.changes
            self._write_off_unreachable()
        while self._idle and len(self._working) < self._concurrency:
            client = self._idle.pop(self._rng.integers(len(self._idle)))
            hub.step = next(self._tickets)
            self._server.send(hub, [client])
            self._working[client] = _Assignment(hub.step, version, self._server.published)
            hub.step = 0

    def end_round(self) -> None:
        """A client that was out of reach, with nobody to take its place, has missed the round."""
        for client in left_out(self._clients, self._reached, self._concurrency):
            if client not in self._written_off:
                self._hub.note_update(client, used=False)
        self._written_off.clear()

    async def next_update(self, version: int, what: str) -> tuple[Message, _Assignment]:
        """The next update from a client that has not been written off, and what it began with."""
        while True:
            self._fill_free_places(version)
            message = await self._hub.message_or_change(what)
            assignment = self._working.get(message.src) if message else None
            if message and assignment and assignment.ticket == message.step:
                self._idle.append(message.src)
                return message, self._working.pop(message.src)


class FedBuff(Federated):
    """Asynchronous federated learning with a buffer of updates (Nguyen et al., 2022)."""

    kind: str = "fedbuff"
    buffer: Count | None = None
    """Updates for each step of the hub; by default half of `concurrency`, and at most 10."""
    concurrency: Count | None = None
    """How many clients work at a time; by default all."""
    staleness_exponent: Annotated[Number, Field(ge=0)] = 0.5
    """0 weighs all updates alike."""

    @property
    def outlasts_clients(self) -> bool:
        return True

    def asked_of(self, node: Node, shard: learning.Shard) -> learning.Batches:
        batches = super().asked_of(node, shard)  # whose step is a ticket, one for each update
        return replace(batches, steps_before=(node.round - 1) * len(batches))

    def why_coupled(self) -> str:
        return "it takes updates in the order in which they come"

    def check(self, topology: Topology) -> list[str]:
        self.require_clients(self.concurrency, topology, "concurrency")
        if topology.hub_host in topology.data_nodes:
            return [
                f"the hub sits at node {topology.hub_host}, whose free link lets it supply most of "
                f"{self.name}'s updates; list it in network.relays to leave it out"
            ]
        return []

    async def hub(
        self, problem: learning.Problem, server: Server, state: Callable[[], Any], node: Node
    ) -> None:
        concurrency = self.concurrency or len(problem.nodes)
        size = self.buffer or min(math.ceil(concurrency / 2), 10)
        dispatcher, version = _Dispatcher(problem, server, node, concurrency), 0

        async def add_next_update(mean: Tensor) -> None:
            what = f"an update for its buffer of {size}"
            message, assignment = await dispatcher.next_update(version, what)
            start, staleness = assignment.weights, version - assignment.version
            weight = (1 + staleness) ** -self.staleness_exponent / size
            node.note_update(message.src, used=True, staleness=staleness, weight=weight)
            weights, statistics = message.filled(start), slice(server.trained.stop, None)
            difference = weights - start
            # Statistics are averaged: stale differences could drive a variance below zero.
            difference[statistics] = (weights - server.published)[statistics].nan_to_num(0, 0, 0)
            mean += weight * difference
            # One that starts at infinity, as a running minimum does, takes the first finite value.
            mean[statistics] = mean[statistics].where(
                ~mean[statistics].isinf(), weights[statistics]
            )

        server.publish()
        for _ in node.rounds():
            for _ in range(math.ceil(len(problem.nodes) / size)):
                mean = server.published.clone()
                for _ in range(size):
                    await add_next_update(mean)
                await server.step(node, mean, size)
                server.publish()
                version += 1
            dispatcher.end_round()
            node.checkpoint(state())
