"""In-network learning: Moldoveanu and Zaidi, "In-Network Learning: Distributed Training and
Inference in Networks".

Node j holds view j of all samples, and the hub holds the labels. For each batch, latents flow along
a directed acyclic graph to the hub, and each node's slice of the error flows back. All nodes draw
the same batches from the seed, so no sample numbers are sent. The loss that is minimized is

    per-view, eq. (9):   CE(all latents) + s * sum_j [CE(latent j) + rate_j]
    hops, eq. (35):      CE(all latents) + s * sum_j hops_j * rate_j
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from netsim import learning
from netsim.agents import Node, Team
from netsim.schemes.inl_settings import InlSettings

if TYPE_CHECKING:
    from torch import Tensor


def _batches(
    node: Node, model: learning.InNetworkModel, learner: learning.Learner, coders: Mapping[str, Any]
) -> Iterator[Tensor]:
    """Every batch of the run in turn, with a checkpoint wherever there is a scoring."""
    problem = model.problem
    shard = problem.aligned_shard([], problem.labels)
    for round in node.rounds():
        batches = shard.batches(round)
        learner.optimizer.lr = batches.lr
        for share, span in problem.intervals(len(batches)):
            node.begin(round, share)
            yield from batches[span]
            snapshots = {sink: coder.snapshot() for sink, coder in coders.items()}
            node.checkpoint(learning.StationState(learner.weights(), snapshots))


async def _latents(node: Node, sources: Any) -> list[Tensor]:
    return [(await node.recv(source)).detach().requires_grad_() for source in sources]


class Inl(InlSettings):
    async def station(self, model: learning.InNetworkModel, node: Node) -> None:
        problem, name = model.problem, node.name
        role, net = model.roles[name], model.nets[name]
        learner = problem.learner(net, name)
        views = [problem.train_views[model.view_of[name]]] if name in model.view_of else []
        up = {to: problem.batch_coder(coder, name, to) for to, coder in model.coders(name).items()}
        down = [problem.batch_coder(self.down.coder(), name, to) for to in role.sources]

        def forward(batch: Tensor, incoming: list[Tensor]) -> Any:
            own = [view.index_select(0, batch) for view in views]
            latent, rate = learner.forward(*own, *incoming)
            return latent, rate, [coder(latent) for coder in up.values()]

        def backward(latent: Tensor, rate: Tensor, errors: list[Tensor], incoming: Any) -> Any:
            outputs, slopes = [latent], [sum(errors[1:], errors[0])]
            if role.rate_weight and rate.requires_grad:
                outputs.append(rate)
                slopes.append(rate.new_full(rate.shape, role.rate_weight / len(rate)))
            back = learner.step(outputs, slopes, incoming)
            return [coder(error) for coder, error in zip(down, back, strict=True)]

        for batch in _batches(node, model, learner, up):
            incoming = await _latents(node, role.sources)
            work, flops = partial(forward, batch, incoming), len(batch) * net.forward_flops
            latent, rate, sent = await node.compute(flops, work, kind="forward", steps=1)
            for sink, message in zip(up, sent, strict=True):
                node.send(sink, message, "activations")
            errors = [
                coder.gate(await node.recv(sink), message)
                for (sink, coder), message in zip(up.items(), sent, strict=True)
            ]
            work = partial(backward, latent, rate, errors, incoming)
            back = await node.compute(len(batch) * net.backward_flops, work, kind="backward")
            for source, message in zip(role.sources, back, strict=True):
                node.send(source, message, "gradients")

    async def hub(self, model: learning.InNetworkModel, node: Node) -> None:
        problem, net, sources = model.problem, model.nets[node.name], model.hub_sources
        learner = problem.learner(net, node.name)
        down = [problem.batch_coder(self.down.coder(), node.name, to) for to in sources]

        def both_ways(labels: Tensor, incoming: list[Tensor]) -> list[learning.Encoded]:
            joint, *singles = (problem.task.loss(out, labels) for out in learner.forward(*incoming))
            loss = joint + self.s * sum(singles) if singles else joint
            back = learner.step([loss], None, incoming)
            return [coder(error) for coder, error in zip(down, back, strict=True)]

        for batch in _batches(node, model, learner, {}):
            work = partial(both_ways, problem.labels[batch], await _latents(node, sources))
            flops = len(batch) * (net.forward_flops + net.backward_flops)
            back = await node.compute(flops, work, kind="train", steps=1)
            for source, message in zip(sources, back, strict=True):
                node.send(source, message, "gradients")

    def team(self, problem: learning.Problem) -> Team:
        model = self.in_network_model(problem)
        stations = dict.fromkeys(model.roles, partial(self.station, model))
        return Team({**stations, problem.hub: partial(self.hub, model)}, model)
