"""HierFAVG: Liu et al., "Client-Edge-Cloud Hierarchical Federated Learning" (2020).

A round: the hub sends its model to the edge servers. Each runs `edge_rounds` rounds of FedAvg with
its own clients, and sends back the result. The hub takes the mean of those, each weighted by its
clients' samples. The paper's kappa_1 is `local_steps`, and its kappa_2 `edge_rounds`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from netsim import learning
from netsim.agents import Agent, Node
from netsim.errors import InputError
from netsim.network.topology import require_nodes
from netsim.schemes.base import Edges
from netsim.schemes.federated.base import Federated
from netsim.schemes.federated.client import Client
from netsim.schemes.federated.server import Server, shares_of
from netsim.schemes.search import SearchSpace, multiples
from netsim.settings import Count, NodeName

if TYPE_CHECKING:
    from netsim.network.topology import Topology
    from netsim.schemes.federated.model import FederatedModel


class HierarchicalFl(Federated):
    """Edge servers average their own clients, and the hub averages those (Liu et al., 2020)."""

    timing_blind: ClassVar[bool] = True

    kind: str = "hierarchical-fl"
    edge_rounds: Annotated[Count, Field(le=10_000)] = 2
    """How often each edge server averages its clients in one round of the hub's."""
    edge_servers: Annotated[tuple[NodeName, ...], Field(min_length=1)] | None = None
    """The nodes that may average; by default the base stations and relays."""

    @property
    def outlasts_clients(self) -> bool:
        return False

    def search_space(self) -> SearchSpace:
        return super().search_space() | {"edge_rounds": multiples(self.edge_rounds, 1 / 2, 2, 4)}

    def edges(self, topology: Topology) -> Edges:
        """Each data node with its edge server: the first on its route to the hub or, if there is
        none, the last node of that route, which may be itself."""
        at_hub = {topology.hub, topology.hub_host}
        require_nodes(self.edge_servers or (), topology.index, ("edge_servers",))
        servers = set(self.edge_servers or set(topology.nodes) - set(topology.data_nodes) - at_hub)
        pairs = []
        for client in topology.data_nodes:
            route = topology.route(client, topology.hub)[:-1]
            last = next((node for node in reversed(route) if node not in at_hub), client)
            pairs.append((client, next((node for node in route if node in servers), last)))
        if idle := set(self.edge_servers or ()) - {server for _, server in pairs}:
            raise InputError(
                f"node {min(idle)} would average nobody: a data node uses the first edge server on "
                "its way to the hub; name nodes on those ways",
                ("edge_servers",),
            )
        return pairs

    def check(self, topology: Topology) -> list[str]:
        if any(client != server for client, server in self.edges(topology)):
            return []
        return [
            f"nothing lies between the data nodes and the hub, so {self.name} is fl with "
            "`edge_rounds` times the local work; use cells, a tree or relays"
        ]

    def agents(self, model: FederatedModel) -> dict[str, Agent]:
        problem = model.problem
        clients = {client: partial(self.client, model, server) for client, server in problem.edges}
        servers = {
            server: partial(self.edge_server, model, samples)
            for server, samples in _samples_by_server(problem).items()
        }
        return {**clients, **servers}

    async def edge_server(self, model: FederatedModel, samples: dict[str, int], node: Node) -> None:
        """A client of the hub, and the server of the clients in `samples`."""
        client = Client(self, model, node, model.problem.hub)
        server = node.keep("server", Server(model, node.name, self.down))
        shares, others = shares_of(samples), [name for name in samples if name != node.name]
        for _ in node.rounds():
            start = (await client.receive())["weights"]
            server.weights.copy_(start)
            for _ in range(self.edge_rounds):
                node.step += 1
                server.publish()
                server.send(node, others)
                own = 0.0
                if node.name in shares:
                    own = shares[node.name] * await client.train(server.weights, server.as_update)
                mean = await server.mean(node, {name: shares[name] for name in others})
                await server.step(node, mean + own, len(shares))
            client.send(client.code(server.weights.clone(), start))

    async def hub(
        self, problem: learning.Problem, server: Server, state: Callable[[], Any], node: Node
    ) -> None:
        groups = _samples_by_server(problem)
        shares = shares_of({name: sum(samples.values()) for name, samples in groups.items()})
        for round in node.rounds():
            node.step = round * self.edge_rounds
            server.publish()
            server.send(node, list(shares))
            await server.step(node, await server.mean(node, shares), len(shares))
            node.checkpoint(state())


def _samples_by_server(problem: learning.Problem) -> dict[str, dict[str, int]]:
    """Each edge server's clients, with their numbers of samples."""
    groups: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for client, server in problem.edges:
        groups[server][client] = problem.samples(client)
    return groups
