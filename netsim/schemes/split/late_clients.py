"""What `wait` adds to split learning: the hub skips a client that is late or dead.

A client that died with the only current weights would end the run, so here they pass through the
hub, which doubles the hand-offs' payload. What a skipped client did to its part is lost.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from netsim.agents import Message, Node
from netsim.learning.codecs import Codec
from netsim.learning.payload import Coding, freeze
from netsim.schemes.split.hand_off import HandOff
from netsim.schemes.split.state import SplitState
from netsim.schemes.split.step import Client

if TYPE_CHECKING:
    from netsim.schemes.split.model import SplitModel


class HandOffThroughHub(HandOff):
    """The hub lends the weights to each client in turn. There is no scoring inside a round."""

    def __init__(self, model: SplitModel, codec: Codec) -> None:
        super().__init__(model, codec)
        self._held = freeze(model.message(model.start[self.problem.hub].weights))
        """The clients' parts, as the hub last got them back."""

    async def take_turns(
        self, node: Node, client: Client, turn: Callable[[], Awaitable[None]]
    ) -> None:
        hub, code_weights, running = self.problem.hub, client.sender(self.codec), None

        async def borrow(weights: Any) -> None:
            client.load(weights)
            node.send(hub, None, "ready")
            await turn()
            node.send(hub, code_weights(None), "handoff")

        if node.name == self.problem.nodes[0]:
            node.offer(client.coder_state)
        while True:
            message = await node.next_message(hub, "handoff", newest=True)
            if running:
                running.cancel()
            running = node.spawn(borrow(message.filled(client.weights())))

    async def serve_round(self, hub: Node, serve_turn: Callable[[str], Awaitable[None]]) -> None:
        await hub.reachable(self.problem.nodes)
        for client in self.problem.nodes:
            hub.step += 1
            back = None
            if hub.live.reaches(hub.name, client):
                hub.send(client, self._held, "handoff")
                back = await _lend(hub, client, serve_turn)
            if back:
                # The hub passes on the bytes that it got, and the next client decodes them again.
                codings = (Coding(0.0, back.decoding),) if back.decoding else ()
                weights = freeze(back.filled(self._held.value))
                self._held = replace(weights, bits=back.bits, codings=codings)
            hub.note_update(client, used=bool(back))

    def at_hub(self, middle: SplitState) -> SplitState:
        return replace(middle, weights={**self._held.value, **middle.weights})


async def _lend(
    hub: Node, client: str, serve_turn: Callable[[str], Awaitable[None]]
) -> Message | None:
    """The weights that `client` hands back after its turn, unless it is late or cut off."""
    if not await _unless_cut_off(hub, client):
        return None
    try:
        await serve_turn(client)
    except TimeoutError:
        return None
    return await _unless_cut_off(hub, client)


async def _unless_cut_off(hub: Node, client: str) -> Message | None:
    """The client's next message. A hand-off takes longer than a step, so this has no time limit."""
    while hub.live.reaches(hub.name, client):
        if message := await hub.message_or_change(f"a message from {client}"):
            return message
    return None
