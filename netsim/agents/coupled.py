"""Runs agents and the real network together, for schemes that can see time."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Generator
from itertools import count
from typing import Any

import numpy as np
import simpy

from netsim.agents.ledger import Ledger
from netsim.agents.node import Message, Node
from netsim.agents.observer import Observer
from netsim.agents.settings import Devices, busy_s
from netsim.agents.team import Team
from netsim.agents.wire import Wire
from netsim.agents.world import Work, World
from netsim.kernel import Clock, Loop, Turn
from netsim.learning.payload import Encoded
from netsim.network import engine
from netsim.trace.writer import TraceWriter

_ROWS_HELD = 2**16


class Coupled(World):
    """If `runs_dry`, what is under way at the last round's end may finish; else it is cut off."""

    def __init__(
        self, wire: Wire, devices: Devices, observer: Observer, writer: TraceWriter, runs_dry: bool
    ) -> None:
        super().__init__(Loop(Clock()), wire.nodes, observer)
        self.ledger = Ledger(writer, wire.nodes, self.kinds, devices)
        self._wire, self._devices, self._runs_dry = wire, devices, runs_dry
        self._processors: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._tags = count()
        self._outbox: list[tuple[int, int, int, int, bool]] = []
        self._in_flight: dict[int, tuple[Node, Message]] = {}
        self._labels: dict[int, tuple[float, int]] = {}
        self._just_computed: list[tuple[Any, ...]] = []
        self._computed: list[tuple[Any, ...]] = []
        self._listening: set[str] = set()

    def run(self, team: Team, until_s: float = math.inf) -> None:
        self._listening = set(team.agents) if team.judge else set()
        self.loop.clock.process(self._drive())
        if not self.observer.finished:
            self.run_team(team, until_s)
        self._hand_over()
        self._write(*self._wire.close(self.loop.clock.now))
        if not team.judge:
            self.ledger.checkpoint(1.0, -1, self.loop.clock.now)

    def post(self, node: Node, peer: Node, payload: Encoded, kind: str, copy: bool) -> None:
        tag = next(self._tags)
        self._outbox.append((node.index, peer.index, payload.bits, tag, copy))
        self._labels[tag] = (node.progress, self.kind_code(kind))
        if peer.name in self._listening:
            self._in_flight[tag] = (
                peer,
                Message(node.name, kind, payload.value, node.progress, tag),
            )

    async def compute(self, node: Node, flops: int, steps: int, kind: str, work: Work) -> Any:
        clock, progress, at = self.loop.clock, node.progress, node.index
        duration_s = busy_s(flops, steps, self._devices.speed[at], self._devices.step_overhead[at])
        async with self._processors[at]:
            result = await self.do(work, flops / max(steps, 1)) if work else None
            start_s, end_s = clock.now, clock.now + float(duration_s)
            try:
                await node.sleep_until(end_s)
            finally:
                if clock.now < end_s:  # cut off: what was done so far still cost energy
                    flops = int(flops * (clock.now - start_s) / duration_s)
                row = (progress, at, self.kind_code(kind), flops, start_s, clock.now)
                self._just_computed.append(row)
        return result

    def checkpoint(self, node: Node, state: Any) -> None:
        observer = self.observer
        if observer.wants(node.progress):
            self.ledger.checkpoint(node.progress, node.index, self.loop.clock.now)
            observer.hand_in(node.name, node.progress, state)
            if observer.finished and not (self._runs_dry and observer.final == observer.rounds):
                self.loop.halt()

    def _drive(self) -> Generator[simpy.Event, None, None]:
        """The one SimPy process that moves all links: up to the next delivery or other event."""
        clock, state, seen = self.loop.clock, self._wire.state, 0
        while True:
            yield clock.at(clock.now, Turn.NETWORK)
            try:
                self._hand_over()
                if engine.wants_drain(state) or len(self._computed) > _ROWS_HELD:
                    self._write(*self._wire.drain())
                    seen = 0
                limit_s = min(clock.peek(), self.loop.until_s)
                next_s = engine.advance(state, limit_s)
            except Exception as error:
                self.loop.fail(error)
                return
            ended = range(seen, seen := engine.ended_count(state))
            if next_s == math.inf or (next_s == clock.now == self.loop.until_s and not ended):
                return
            yield clock.at(next_s)
            for index in ended:
                peer, message = self._in_flight.pop(engine.ended_tag(state, index), (None, None))
                if peer and message and engine.ended_whole(state, index):
                    peer.deliver(message)

    def _hand_over(self) -> None:
        """Pass on what the agents did at this instant, in node order, as a replay would."""
        now_s, state = self.loop.clock.now, self._wire.state
        for sent in sorted(self._outbox, key=lambda sent: sent[0]):
            engine.submit(state, now_s, *sent)
        self._computed += sorted(self._just_computed, key=lambda row: row[1])
        self._outbox.clear()
        self._just_computed.clear()

    def _write(self, tags: np.ndarray, ended: dict[str, Any]) -> None:
        if labels := [self._labels.pop(tag) for tag in tags.tolist()]:
            self.ledger.messages(ended, *map(np.array, zip(*labels, strict=True)))
        if self._computed:
            self.ledger.computing(*map(np.array, zip(*self._computed, strict=True)))
            self._computed.clear()
