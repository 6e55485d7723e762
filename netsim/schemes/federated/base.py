"""The clients that all federated schemes share, and the team that they make with a hub."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from netsim import learning
from netsim.agents import Node, Team
from netsim.errors import InputError
from netsim.learning.codecs import Codec
from netsim.learning.payload import Encoded
from netsim.schemes.base import LocalWork
from netsim.schemes.federated.proximal import proximal_term
from netsim.schemes.federated.server import Server, ServerSettings
from netsim.settings import Number

if TYPE_CHECKING:
    from torch import Tensor

    from netsim.network.topology import Topology
    from netsim.schemes.federated.model import FederatedModel


class Federated(LocalWork):
    """A client trains the model that it is sent with a fresh optimizer, and sends it back."""

    proximal: Annotated[Number, Field(ge=0)] = 0.0
    """FedProx's mu."""
    server: ServerSettings | None = None
    """An optimizer at the hub, such as `{momentum: 0.9}` or `adam`."""

    @staticmethod
    def require_clients(count: int | None, topology: Topology, key: str) -> None:
        nodes = len(topology.data_nodes)
        if count and count > nodes:
            raise InputError(f"found {count}, but there are only {nodes} data nodes", (key,))

    def tracks(self, codec: Codec) -> bool:
        return codec is self.down

    @property
    @abstractmethod
    def outlasts_clients(self) -> bool:
        """Whether the hub goes on when a client that it has asked is late, or never answers."""

    @abstractmethod
    async def hub(
        self, problem: learning.Problem, server: Server, state: Callable[[], Any], node: Node
    ) -> None:
        """The hub's agent, which hands in `state()` at the end of each round."""

    def upload(self, coder: learning.WeightCoder, weights: Tensor, start: Tensor) -> Encoded:
        """The message of a client that has trained from `start` to `weights`."""
        return coder.update(weights, start)

    def _learner(self, model: FederatedModel, node: Node, weights: Tensor) -> learning.Learner:
        learner = model.problem.learner(model.net, node.name, node.step)
        learner.hold(weights)
        if self.proximal:
            start = weights[model.net.trained].to(learner.host.device)
            learner.correct_gradients(proximal_term(self.proximal, start))
        return learner

    async def client(self, model: FederatedModel, node: Node) -> None:
        problem, shard = model.problem, model.problem.shard(node.name)
        coder = problem.weight_coder(self.codec, model.shared, node.name)

        async def serve(start: Tensor) -> Tensor:
            learner = self._learner(model, node, model.weights_at(node.name, start))
            batches = replace(self.batches(shard, node.step), lr=self.train.lr_in(node.round))

            def code() -> Encoded:
                return self.upload(coder, model.shared_of(learner.release()), start)

            update = await node.train(learner, batches, code)
            model.keep_local_part(node.name, learner)
            node.send(problem.hub, update, "update")
            return start if node.gets_erasures else model.initial

        # What stands in for erased values. Without erasures a client holds nothing between rounds.
        known, newest = model.initial, self.outlasts_clients
        while True:
            known = await serve((await node.next_message(problem.hub, newest=newest)).filled(known))

    def team(self, problem: learning.Problem) -> Team:
        from netsim.schemes.federated.model import FederatedModel

        net = problem.whole_net()
        model = FederatedModel(problem, net, self.exchanged(net.whole))
        server = Server(problem, model.initial, model.shared, self.down, self.server)
        hub = partial(self.hub, problem, server, lambda: model.state(server.weights.clone()))
        clients = dict.fromkeys(problem.nodes, partial(self.client, model))
        return Team({**clients, problem.hub: hub}, model, outlasts_peers=self.outlasts_clients)
