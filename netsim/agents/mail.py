"""Messages, and the mailbox in which they wait for their agent."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import count
from typing import Any

from netsim.learning.payload import fill_in


def round_of(progress: float) -> int:
    return max(1, math.ceil(progress))


@dataclass(frozen=True, slots=True)
class Message:
    """`src`, `kind`, `progress` and `step` stand in the packets' headers."""

    src: str
    kind: str
    value: Any
    """Shared by all its receivers: copy it before changing it."""
    bits: int
    progress: float
    step: int
    tag: int
    whole: bool = True
    """If not, `value` has NaN for the numbers that lost packets carried."""

    @property
    def round(self) -> int:
        return round_of(self.progress)

    def filled(self, fill: Any) -> Any:
        """The value, with `fill` (a number, or of the value's shape) where it was erased."""
        return self.value if self.whole else fill_in(self.value, fill)


class Mailbox:
    def __init__(self) -> None:
        self._queues: defaultdict[str, deque[tuple[int, Message]]] = defaultdict(deque)
        self._arrivals = count()

    def put(self, message: Message) -> None:
        self._queues[message.src].append((next(self._arrivals), message))

    def find(self, peer: str | None, kind: str | None, step: int) -> tuple[int, Message] | None:
        """The first message that fits. Those from before `step` are thrown away."""
        if peer is None:
            found = (self.find(src, kind, step) for src in list(self._queues))
            return min(filter(None, found), default=None)
        if peer not in self._queues:
            return None
        queue = self._queues[peer]
        while queue and queue[0][1].step < step:
            queue.popleft()
        if not queue:
            del self._queues[peer]
        return next((item for item in queue if kind in (None, item[1].kind)), None)

    def take(self, peer: str | None, kind: str | None, step: int, newest: bool) -> Message | None:
        """Remove the first message that fits; or all that do, and give the `newest`."""
        message = None
        while (newest or not message) and (item := self.find(peer, kind, step)):
            message = item[1]
            self._queues[message.src].remove(item)
        return message
