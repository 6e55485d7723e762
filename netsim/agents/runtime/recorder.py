"""Trains a timing-blind team on an instant network, and writes down what each node does."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np

from netsim.agents.mail import Message
from netsim.agents.node import Node, Work
from netsim.agents.runtime.base import Runtime
from netsim.agents.runtime.observer import Observer, RunLength
from netsim.agents.runtime.recording import (
    CHECKPOINT,
    CODE,
    COMPUTE,
    OPERATION,
    PROGRAM,
    RECV,
    SEND,
    Recording,
)
from netsim.agents.team import Team
from netsim.errors import SimulationError
from netsim.kernel import Clock, Loop
from netsim.learning.payload import Encoded
from netsim.learning.training.thread_pool import Batchable, ThreadPool, is_heavy
from netsim.trace.writer import TraceWriter

_OPERATIONS_HELD = 2**16
_GROWTH_BETWEEN_TESTS = 1.25

OutOfTime = Callable[[Recording], bool]
"""Whether a training, as far as it has been recorded, outlasts every budget of simulated time."""


class _Recorder(Runtime):
    """When a stop ends the run, the nodes that are ahead cannot know it before the last holder has
    got there, and what they send meanwhile may delay that one. So each node is recorded until news
    from every holder has reached it: on no network could it get further in time to matter.
    """

    def __init__(
        self, team: Team, observer: Observer, file: BinaryIO, out_of_time: OutOfTime | None
    ) -> None:
        super().__init__(Loop(Clock(), timeless=True), list(team.agents), observer)
        self._file, self._written = file, 0
        self._held: list[tuple[float, int, int, int, int, int, int, bool]] = []
        self._is_out_of_time, self._out_of_time, self._next_test = out_of_time, False, 0.0
        self._has_sent = False
        self._unheard: dict[str, frozenset[str]] = {}
        """Once the run's end is known: for each node, the holders that it has had no news from."""
        self._unheard_by_sender: dict[int, frozenset[str]] = {}

    def recording(self) -> Recording:
        observer = self.observer
        assert observer.judge is not None
        scored = (observer.judge.holders, observer.scores, observer.guess, observer.diverged)
        return Recording(list(self.nodes), list(self.kinds), *scored, self._out_of_time)

    def goes_on(self, node: Node) -> bool:
        could_matter = bool(self._unheard.get(node.name)) and node.progress <= self.observer.rounds
        return super().goes_on(node) or could_matter

    def _note(
        self,
        node: Node,
        code: int,
        amount: int = 0,
        kind: int = 0,
        *,
        peer: int = 0,
        steps: int = 0,
        copy: bool = False,
    ) -> int:
        if len(self._held) == _OPERATIONS_HELD:
            self.flush()
        self._held.append((node.progress, amount, node.index, peer, steps, kind, code, copy))
        return self._written + len(self._held) - 1

    def flush(self) -> None:
        self._file.write(np.array(self._held, OPERATION).tobytes())
        self._file.flush()
        self._written += len(self._held)
        self._held.clear()

    def post(self, node: Node, peer: Node, payload: Encoded, kind: str, copy: bool) -> None:
        tag = self._note(node, SEND, payload.bits, self.kind_code(kind), peer=peer.index, copy=copy)
        self.observer.count_bits(node.progress, payload.bits)
        self._has_sent = True
        if self._unheard:
            self._unheard_by_sender[tag] = self._unheard[node.name]
        peer.deliver(Message.of(node.name, kind, payload, node.progress, node.step, tag))

    def received(self, node: Node, message: Message) -> None:
        self._note(node, RECV, message.tag)
        if message.tag in self._unheard_by_sender:
            self._unheard[node.name] &= self._unheard_by_sender.pop(message.tag)

    def code(self, node: Node, work: int, kind: str) -> None:
        self._note(node, CODE, work, self.kind_code(kind))

    async def compute(self, node: Node, flops: int, steps: int, kind: str, work: Work) -> Any:
        self._note(node, COMPUTE, flops, self.kind_code(kind), steps=steps)
        step_flops = flops / max(steps, 1)
        if work and (is_heavy(step_flops) or isinstance(work, Batchable)):
            return await self.do(work, step_flops)
        return work() if work else None  # nothing is gained by waiting for other nodes' work

    def checkpoint(self, node: Node, state: Any) -> None:
        observer = self.observer
        if not observer.wants(node.progress):
            return
        self._note(node, CHECKPOINT)
        observer.hand_in(node.name, node.progress, state)
        if self._is_out_of_time and not observer.finished and observer.scored > self._next_test:
            self._next_test = _GROWTH_BETWEEN_TESTS * observer.scored
            self.flush()
            self._out_of_time = self._is_out_of_time(self.recording())
            if self._out_of_time:
                observer.final = observer.scored
        if observer.finished and self._has_sent and 0 < observer.final < observer.rounds:
            holders = frozenset(observer.states)
            self._unheard = dict.fromkeys(self.nodes, holders)
            self._unheard |= {holder: holders - {holder} for holder in holders}


def record(
    team: Team, observer: Observer, folder: Path, out_of_time: OutOfTime | None = None
) -> None:
    """Train `team`, and leave its program and its `Recording` in `folder`."""
    with (folder / PROGRAM).open("wb") as file:
        recorder = _Recorder(team, observer, file, out_of_time)
        recorder.run_team(team)
        recorder.flush()
    recorder.recording().save(folder)


def verify_blind(make_team: Callable[[], Team], length: RunLength) -> None:
    """Check that a team does the same whichever of its agents gets to run first.

    The loop refuses timers and the clock. This catches what it cannot see: agents that share
    state behind the network's back, or draw from a random stream that is not their own.
    """
    outcomes = []
    for backwards in (False, True):
        team = make_team()
        order = list(team.agents.items())[:: -1 if backwards else 1]
        with TemporaryDirectory() as scratch, TraceWriter(Path(scratch), "") as writer:
            folder = Path(scratch)
            observer = Observer(team.judge, length, writer, ThreadPool(), lambda _: None)
            record(replace(team, agents=dict(order)), observer, folder)
            outcomes.append((repr(observer.scores), _actions(folder)))
    if outcomes[0] != outcomes[1]:
        raise SimulationError(
            "the scheme is declared timing-blind, but what it learns or sends depends on which "
            "agent runs first; let agents share nothing but messages and draw only from named "
            "streams, or set `timing_blind = False`"
        )


def _actions(folder: Path) -> dict[str, list[tuple[Any, ...]]]:
    """What each node computed and sent, in its own order."""
    recording, program = Recording.load(folder), np.fromfile(folder / PROGRAM, OPERATION)
    actions: dict[str, list[tuple[Any, ...]]] = {name: [] for name in recording.nodes}
    for progress, amount, node, peer, _, _, code, _ in program[program["code"] != RECV].tolist():
        receiver = recording.nodes[peer] if code == SEND else None
        actions[recording.nodes[node]].append((progress, amount, receiver))
    return actions
