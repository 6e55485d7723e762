"""Federated averaging: McMahan et al., "Communication-Efficient Learning of Deep Networks from
Decentralized Data" (2017). With the proximal term of Li et al. (FedProx, 2020), and the server
optimizers of Reddi et al. ("Adaptive Federated Optimization", 2021).

A round: the hub sends its model to the chosen clients, each trains it with a fresh optimizer and
sends it back, and the hub takes the mean weighted by their samples.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field, model_validator

from netsim import learning
from netsim.agents import Node, Team
from netsim.errors import InputError
from netsim.learning.codecs import Codec
from netsim.learning.data import Data
from netsim.learning.payload import VALUE_BITS, Encoded
from netsim.learning.settings import OptimizerSettings
from netsim.schemes.base import LocalWork
from netsim.settings import Count, Number
from netsim.streams import generator

if TYPE_CHECKING:
    from torch import Tensor

    from netsim.network.topology import Topology


class ServerSettings(OptimizerSettings):
    """The hub's optimizer, whose gradient is its model less the clients' mean.

    It defaults to `sgd` at rate 1; the adaptive ones to rate 0.01, smoothing 0.99, epsilon 0.001.
    """

    @model_validator(mode="before")
    @classmethod
    def _server_defaults(cls, value: Any) -> Any:
        block = {"optimizer": value} if isinstance(value, str) else value
        if not isinstance(block, Mapping):
            return value
        if block.get("optimizer", "sgd") == "sgd":
            return {"optimizer": "sgd", "lr": 1.0, **block}
        return {"lr": 0.01, "smoothing": 0.99, "epsilon": 1e-3, **block}


class Server:
    """The hub's model, and what its clients know of it."""

    def __init__(
        self,
        problem: learning.Problem,
        net: learning.Net,
        codec: Codec,
        rule: ServerSettings | None,
    ) -> None:
        self.weights, self._trained = net.initial.clone(), net.trained
        self._optimizer = learning.Optimizer(rule, self.weights[net.trained]) if rule else None
        self._coder = problem.weight_coder(codec, net.whole, problem.hub)
        self.published = net.initial
        """The model as the clients decode it."""
        self._bits_until = [0]  # what the differences cost, from the start to each version
        self._version_at = dict.fromkeys(problem.nodes, 0)

    def publish(self) -> None:
        coded = self._coder.track(self.weights.clone(), self.published)
        self.published = coded.value
        self._bits_until.append(self._bits_until[-1] + coded.bits)

    def send(self, node: Node, clients: Sequence[str]) -> None:
        """Each client gets the differences that it lacks, or the whole model if that is less."""
        by_bits: dict[int, list[str]] = {}
        for client in clients:
            lacking = self._bits_until[-1] - self._bits_until[self._version_at[client]]
            by_bits.setdefault(min(lacking, VALUE_BITS * len(self.weights)), []).append(client)
            self._version_at[client] = len(self._bits_until) - 1
        for bits, group in by_bits.items():
            node.send(group, Encoded(self.published, bits), "weights")

    def step_to(self, mean: Tensor) -> None:
        """Move by what the clients, whose mean is `mean`, made of the published model."""
        target = mean + (self.weights - self.published)
        if self._optimizer:
            self._optimizer.step((self.weights - target)[self._trained])
            target[self._trained] = self.weights[self._trained]
        self.weights.copy_(target)


class Fl(LocalWork):
    timing_blind: ClassVar[bool] = True

    kind: str = "fl"
    clients_per_round: Count | None = None
    """How many clients are drawn, without replacement, for each round; by default all."""
    proximal: Annotated[Number, Field(ge=0)] = 0.0
    """FedProx's mu."""
    server: ServerSettings | None = None
    """An optimizer at the hub, such as `{momentum: 0.9}` or `adam`."""

    def check(self, topology: Topology, data: Data | None) -> list[str]:
        if (self.clients_per_round or 0) > (nodes := len(topology.data_nodes)):
            raise InputError(
                f"found {self.clients_per_round}, but there are only {nodes} data nodes",
                ("clients_per_round",),
            )
        return []

    def choose(self, problem: learning.Problem, round: int) -> list[str]:
        count = self.clients_per_round or len(problem.nodes)
        drawn = generator(problem.seed, "clients", round).choice(len(problem.nodes), count, False)
        return [problem.nodes[index] for index in sorted(drawn)]

    async def client(self, problem: learning.Problem, net: learning.Net, node: Node) -> None:
        shard = problem.shard(node.name)
        coder = problem.weight_coder(self.codec, net.whole, node.name)

        def update(weights: Tensor, batches: learning.Batches, round: int) -> Encoded:
            learner = problem.learner(net, node.name, round)
            learner.load(weights)
            if self.proximal:
                learner.stay_near(weights, self.proximal)
            batches.fit(learner)
            return coder.update(learner.weights(), weights)

        async def serve(weights: Tensor) -> None:
            batches = self.batches(shard, node.round)
            work = partial(update, weights, batches, node.round)
            sent = await node.compute(batches.flops(net), work, kind="train", steps=len(batches))
            node.send(problem.hub, sent, "update")

        while True:  # between rounds a client holds no model
            await serve(await node.recv(problem.hub))

    async def hub(self, problem: learning.Problem, net: learning.Net, node: Node) -> None:
        server = Server(problem, net, self.down, self.server)
        for round in node.rounds():
            samples = {name: len(problem.shard(name)) for name in self.choose(problem, round)}
            server.publish()
            server.send(node, list(samples))
            mean, total = net.initial.new_zeros(net.whole.size), sum(samples.values())
            for name, count in samples.items():
                mean.add_(await node.recv(name), alpha=count / total)
            await node.compute(2 * len(samples) * len(mean), kind="aggregate")
            server.step_to(mean)
            node.checkpoint(server.weights.clone())

    def team(self, problem: learning.Problem) -> Team:
        net = problem.whole_net()
        clients = dict.fromkeys(problem.nodes, partial(self.client, problem, net))
        agents = {**clients, problem.hub: partial(self.hub, problem, net)}
        return Team(agents, learning.HubModel(problem, net))
