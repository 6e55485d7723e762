"""A node as its agent sees it."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar, overload

from netsim.errors import SimulationError
from netsim.learning.payload import freeze

if TYPE_CHECKING:
    from netsim.agents.world import World
    from netsim.learning import Batches, Learner

Result = TypeVar("Result")


def round_of(progress: float) -> int:
    return max(1, math.ceil(progress))


class RunOver(BaseException):
    """Ends an agent that begins work beyond the run's last scoring."""


@dataclass(frozen=True, slots=True)
class Message:
    src: str
    kind: str
    value: Any
    """Shared by all its receivers: copy it before changing it."""
    progress: float
    """The sender's progress, which stands in the header."""
    tag: int

    @property
    def round(self) -> int:
        return round_of(self.progress)


class Node:
    """An agent's only way to reach time and other agents."""

    def __init__(self, name: str, index: int, world: "World") -> None:
        self.name, self.index, self._world = name, index, world
        self.progress = 0.0
        """The rounds that will be done at the scoring which the node now works towards."""
        self.waiting_for: str | None = None
        self._follows = True
        self._mail: defaultdict[str, deque[tuple[int, Message]]] = defaultdict(deque)
        self._arrivals = count()
        self._waiters: list[tuple[str | None, asyncio.Future[None]]] = []

    @property
    def round(self) -> int:
        return round_of(self.progress)

    def begin(self, round: int, share: float = 1.0) -> None:
        """Count what follows towards `round`, or towards the scoring at that `share` of it.

        A node that never calls this is in the round of the last message that it received.
        """
        self.progress, self._follows = round - 1 + share, False
        if self.progress > self._world.observer.final:
            raise RunOver

    def rounds(self) -> Iterator[int]:
        """Begin each round of the run in turn."""
        for round in range(1, self._world.observer.rounds + 1):
            self.begin(round)
            yield round

    def send(self, to: str | Sequence[str], payload: Any, kind: str = "data") -> None:
        """Hand `payload`, as it is now, to the network. This never waits."""
        peers = [to] if isinstance(to, str) else to
        self._world.send(self, [self._peer(peer) for peer in peers], freeze(payload), kind)

    async def recv(self, peer: str) -> Any:
        """The next payload from `peer`."""
        return (await self.next_message(peer)).value

    async def next_message(self, peer: str | None = None) -> Message:
        """The next message from `peer`, or from anyone. Cancelling the wait loses nothing."""
        if peer is None:
            self._world.loop.need_time("take a message from whoever sends first")
        else:
            self._peer(peer)
        while (src := self._sender(peer)) is None:
            waiter = (peer, self._world.loop.create_future())
            self._waiters.append(waiter)
            self.waiting_for = peer or "anyone"
            try:
                await waiter[1]
            finally:
                self._waiters.remove(waiter)
                self.waiting_for = None
        _, message = self._mail[src].popleft()
        if not self._mail[src]:
            del self._mail[src]
        if self._follows:
            self.progress = message.progress
        self._world.received(self, message)
        return message

    @overload
    async def compute(
        self, flops: int, work: Callable[[], Result], *, kind: str = ..., steps: int = ...
    ) -> Result: ...

    @overload
    async def compute(self, flops: int, *, kind: str = ..., steps: int = ...) -> None: ...

    async def compute(
        self, flops: int, work: Any = None, *, kind: str = "compute", steps: int = 0
    ) -> Any:
        """Be busy for `flops` and the overhead of `steps` steps, and give what `work` returns.

        `work` may run in another thread, beside that of other nodes.
        """
        if not 0 <= flops < 2**63:
            raise SimulationError(f"node {self.name} was asked to compute {flops} FLOPs")
        return await self._world.compute(self, int(flops), steps, kind, work)

    async def train(self, learner: "Learner", batches: "Batches") -> None:
        """Take a step on each of `batches`."""
        flops = batches.flops(learner.net) + len(batches) * learner.step_flops
        await self.compute(flops, partial(batches.fit, learner), kind="train", steps=len(batches))

    def checkpoint(self, state: Any) -> None:
        """Show the judge this node's part of the model, which must not change afterwards."""
        self._world.checkpoint(self, state)

    @property
    def now_s(self) -> float:
        return self._world.loop.time()

    async def sleep_until(self, time_s: float) -> None:
        if time_s > self.now_s:
            woken = self._world.loop.create_future()
            self._world.loop.call_at(time_s, lambda: woken.done() or woken.set_result(None))
            await woken

    def deliver(self, message: Message) -> None:
        """For the network: put `message` in the mailbox."""
        self._mail[message.src].append((next(self._arrivals), message))
        for peer, woken in self._waiters:
            if peer in (None, message.src) and not woken.done():
                woken.set_result(None)

    def _sender(self, peer: str | None) -> str | None:
        if peer is None:
            return min(self._mail, key=lambda src: self._mail[src][0][0], default=None)
        return peer if peer in self._mail else None

    def _peer(self, name: str) -> "Node":
        if name == self.name or name not in self._world.nodes:
            raise SimulationError(f"node {self.name} named {name!r}, which is not another node")
        return self._world.nodes[name]
