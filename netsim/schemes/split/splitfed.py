"""SplitFed, version 1: Thapa et al., "SplitFed: When Federated Learning Meets Split Learning"
(2022).

All clients train at once, each against its own copy of the hub's part. At the round's end the hub
averages both sides by samples. It learns what FedAvg learns, and sends and computes differently.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from netsim import learning
from netsim.agents import Node, Team
from netsim.learning.codecs import AnyCodec, Float32
from netsim.learning.data import Data
from netsim.schemes.footprint import Footprint
from netsim.schemes.search import SearchSpace, quantized
from netsim.schemes.split.state import SplitState
from netsim.schemes.split.step import Client, SplitScheme, Stage, serve

if TYPE_CHECKING:
    from netsim.schemes.split.model import SplitModel


class SplitFed(SplitScheme):
    """Split learning with all clients at once, averaged each round (Thapa et al., 2022)."""

    kind: str = "splitfed"
    update_codec: AnyCodec = Float32()
    """The codec of the change in a client's weights, which it sends at the round's end."""

    def search_space(self) -> SearchSpace:
        return super().search_space() | quantized("update_codec", self.update_codec)

    def footprint(self, data: Data, nodes: tuple[str, ...]) -> Footprint:
        one = super().footprint(data, nodes)
        return replace(one, encoders_in_training=len(nodes), decoders_in_training=len(nodes))

    async def client(self, model: SplitModel, node: Node) -> None:
        problem, client = model.problem, Client(self, model, node)
        update = client.sender(self.update_codec)
        for round in node.rounds():
            start = await node.recv(problem.hub, fill=client.weights())
            client.load(start)
            for stage in client.stages.values():
                stage.learner.reset_optimizer()
            batches = client.shard.batches(round)
            for step, batch in enumerate(batches):
                await client.step(node, batch, batches.lr_at(step))
            node.send(problem.hub, update(start), "update")
            if node.name == problem.nodes[0]:
                node.checkpoint(client.coder_state())

    async def hub(self, model: SplitModel, node: Node) -> None:
        problem = model.problem
        stages = {name: Stage(self, model, "middle", node.name, name) for name in problem.nodes}
        shards = {name: problem.shard(name) for name in problem.nodes}
        shares = [len(shard) / sum(map(len, shards.values())) for shard in shards.values()]
        node.keep("stages", stages)
        weights = node.keep("weights", {part: net.initial for part, net in model.nets.items()})
        for round in node.rounds():
            node.send(problem.nodes, model.message(weights), "weights")
            for stage in stages.values():
                stage.learner.load(weights["middle"])
                stage.learner.reset_optimizer()
            for step in range(max(shard.steps for shard in shards.values())):
                for name, stage in stages.items():
                    if step < shards[name].steps:
                        steps_before = (round - 1) * shards[name].steps + step
                        lr = self.train.warmed(self.train.lr_in(round), steps_before)
                        await serve(node, stage, name, lr)
            trained = [
                {**await node.recv(name, fill=weights), "middle": stage.learner.weights()}
                for name, stage in stages.items()
            ]
            await node.compute(2 * len(trained) * sum(map(len, weights.values())), kind="aggregate")
            weights = node.state["weights"] = {
                part: learning.weighted_sum([each[part] for each in trained], shares)
                for part in weights
            }
            coder = stages[problem.nodes[0]].activations.snapshot()
            node.checkpoint(SplitState(weights, {"middle": coder}))

    def team(self, problem: learning.Problem) -> Team:
        model = self.split(problem)
        clients = dict.fromkeys(problem.nodes, partial(self.client, model))
        return Team({**clients, problem.hub: partial(self.hub, model)}, model)
