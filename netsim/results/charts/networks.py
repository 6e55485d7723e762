"""Where a run's nodes stand in a picture, and the links between them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from netsim.results.reading.quantities import node_order
from netsim.results.reading.traces import Traces

HOST = "hosts the hub"
"""The role of a node that the hub is joined to by a free link, and so is drawn as part of."""


class Drawing(NamedTuple):
    """`nodes` has each node's `role`, `x` and `y`, which are in metres if `on_the_ground`."""

    nodes: pd.DataFrame
    links: pd.DataFrame
    on_the_ground: bool


def drawing(results: Traces, run: str, columns: Sequence[str]) -> Drawing:
    """The network of a run, with these further `columns` of its links."""
    links = results.read("links", [run], ["src", "dst", "medium", *columns]).to_pandas()
    rows = results.read("nodes", [run], ["node", "role", "x_m", "y_m"]).to_pylist()
    free = (links["medium"] == "free").to_numpy()
    hosts = set(links["src"][free])
    rows = sorted(rows, key=lambda row: node_order(row["node"]))
    rows = [row for row in rows if not (hosts and row["role"] == "hub")]
    names, links = [row["node"] for row in rows], links[~free]
    at = np.array([(row["x_m"], row["y_m"]) for row in rows], float).reshape(-1, 2)
    placed = not np.isnan(at).any()
    if not placed:
        at = _layout(tuple(names), tuple(zip(links["src"], links["dst"], strict=True)))
    roles = [HOST if row["node"] in hosts else row["role"] for row in rows]
    nodes = pd.DataFrame({"role": roles, "x": at[:, 0], "y": at[:, 1]}, names)
    # Positions mean something only to a radio.
    return Drawing(nodes, links, placed and bool(set(links["medium"].dropna()) - {"wired"}))


@lru_cache(maxsize=16)
def _layout(nodes: tuple[str, ...], links: tuple[tuple[str, str], ...]) -> np.ndarray:
    graph = nx.Graph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(links)
    # Kamada and Kawai's layout draws rings round, but needs the distances between all pairs.
    at = nx.kamada_kawai_layout(graph) if len(graph) <= 200 else nx.spring_layout(graph, seed=0)
    return np.array([at[node] for node in nodes])
