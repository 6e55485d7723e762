"""Federated averaging: McMahan et al., "Communication-Efficient Learning of Deep Networks from
Decentralized Data" (2017). With the proximal term of Li et al. (FedProx, 2020), and the server
optimizers of Reddi et al. ("Adaptive Federated Optimization", 2021).

A round: the hub sends its model to the chosen clients, each trains it with a fresh optimizer and
sends it back, and the hub takes the mean of those that came in time, weighted by their samples.
"""

from __future__ import annotations

import asyncio
import math
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import Field, model_validator

from netsim import learning
from netsim.agents import Node
from netsim.agents.settings import Span
from netsim.errors import InputError
from netsim.learning.codecs import Float32
from netsim.learning.payload import Encoded
from netsim.schemes.federated import Federated, Server
from netsim.schemes.over_the_air import OverTheAir
from netsim.schemes.selection import Selection, choose
from netsim.settings import Count, Number

if TYPE_CHECKING:
    from torch import Tensor

    from netsim.network.topology import Topology


class Fl(Federated):
    timing_blind: ClassVar[bool] = True

    kind: str = "fl"
    clients_per_round: Count | None = None
    """How many updates a round needs; by default one from every client."""
    select: Selection = "random"
    """Who is asked: `random`, the best by `channel`, or whom `file.py:function` picks."""
    over_select: Annotated[Number, Field(ge=1)] = 1.0
    """Ask this many times `clients_per_round`, and use the first to answer."""
    deadline: Span | None = None
    """How long after its start a round goes on with the updates that have come."""
    over_the_air: OverTheAir | None = None
    """Let the radio channel add up the updates, in place of sending them as bits."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        for key, given in (
            ("over_select", self.over_select > 1),
            ("select", self.select == "channel"),
        ):
            if given and not self.clients_per_round:
                raise InputError("has no effect without clients_per_round", (key,))
        if self.over_the_air and type(self.codec) is not Float32:
            raise InputError("analog updates have no codec; set only downlink_codec", ("codec",))
        return self

    def why_coupled(self) -> str | None:
        if self.deadline or self.over_select > 1:
            return "it goes on without updates that are late"
        if self.over_the_air:
            return "the channel adds up its updates"
        if self.select != "random":
            return "it picks clients by what the network is like"
        return super().why_coupled()

    def check(self, topology: Topology) -> list[str]:
        self.require_clients(self.clients_per_round, topology, "clients_per_round")
        if self.over_the_air and not topology.shares_hub_cell(topology.data_nodes):
            raise InputError(
                "needs every data node in a radio cell of the hub's", ("over_the_air",)
            )
        return []

    def upload(self, coder: learning.WeightCoder, weights: Tensor, start: Tensor) -> Encoded:
        if self.over_the_air:
            return self.over_the_air.announce(weights, coder.trained)
        return super().upload(coder, weights, start)

    async def _in_time(
        self, node: Node, asked: list[str], needed: int, start: Tensor
    ) -> dict[str, Tensor]:
        came: dict[str, Tensor] = {}
        with suppress(TimeoutError):
            async with asyncio.timeout(self.deadline):
                while len(came) < min(needed, len(asked)):
                    message = await node.next_message()
                    came[message.src] = message.filled(start)
        return {name: came[name] for name in asked if name in came}

    async def hub(self, problem: learning.Problem, server: Server, node: Node) -> None:
        needed, coupled = self.clients_per_round or len(problem.nodes), bool(self.why_coupled())
        for round in node.rounds():
            node.step = round
            count = math.ceil(needed * self.over_select - 1e-9)
            asked = await choose(self.select, count, problem, node, among_reachable=coupled)
            server.publish()
            server.send(node, asked)
            start = server.published
            came = await self._in_time(node, asked, needed, start) if coupled else {}
            samples = {name: len(problem.shard(name)) for name in (came if coupled else asked)}
            total = sum(samples.values())
            if self.over_the_air and came:
                mean = await self.over_the_air.mean(problem, node, came, samples, server)
            else:
                mean = 0 * start
                for name, count in samples.items():
                    update = came[name] if coupled else await node.recv(name, fill=start)
                    mean.add_(update, alpha=count / total)
            for name in asked if coupled else ():
                weight = samples[name] / total if name in came else 0.0
                node.live.note_update(node, name, used=name in came, weight=weight)
            await node.compute(2 * len(samples) * len(mean), kind="aggregate")
            if samples:
                server.step_to(mean)
            node.checkpoint(server.weights.clone())
