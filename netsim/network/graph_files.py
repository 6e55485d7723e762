"""Reads GraphML, GML and edge-list files."""

import ast
import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from netsim.errors import InputError, Key
from netsim.network.drawing import in_natural_order

if TYPE_CHECKING:
    import networkx as nx

_HEADERS = (["from", "to"], ["source", "target"], ["src", "dst"])


def read_graph(path: Path, key: Key) -> "nx.Graph":
    import networkx as nx

    read = {".graphml": nx.read_graphml, ".xml": nx.read_graphml, ".gml": _read_gml}
    try:
        return read.get(path.suffix.lower(), _read_edge_list)(path)
    except (nx.NetworkXError, SyntaxError, OSError, ValueError, KeyError) as error:
        raise InputError(f"cannot read {path}: {error}", key) from None


def _read_gml(path: Path) -> "nx.Graph":
    import networkx as nx

    text = path.read_text(encoding="utf-8-sig")
    if not re.search(r"^\s*multigraph\s", text, re.MULTILINE):
        # The Zoo's files have parallel links without saying so, which networkx refuses.
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1", text, count=1)
    return nx.parse_gml(text, label="id")


def _read_edge_list(path: Path) -> "nx.Graph":
    """Columns apart by commas or blanks, under an optional header, or as networkx writes them."""
    import networkx as nx

    columns = ["from", "to", "capacity", "latency"]
    edges: list[tuple[str, str, dict[str, Any]]] = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        plain, brace, literal = line.partition("#")[0].partition("{")
        fields = next(csv.reader([plain], skipinitialspace=True)) if "," in plain else plain.split()
        if not (fields := [field.strip() for field in fields]):
            continue
        if not edges and [field.lower() for field in fields[:2]] in _HEADERS:
            columns = [field.lower() for field in fields]
            continue
        try:
            given = dict(ast.literal_eval(brace + literal)) if brace else {}
        except (SyntaxError, ValueError, TypeError):
            fields = []
        if not 2 <= len(fields) <= len(columns) or not all(fields[:2]):
            raise ValueError(f"line {number} is {line[:60]!r}, expected: {' '.join(columns)}")
        given |= {
            name: value for name, value in zip(columns[2:], fields[2:], strict=False) if value
        }
        edges.append((fields[0], fields[1], given))
    graph = nx.MultiGraph()
    graph.add_nodes_from(in_natural_order(end for a, b, _ in edges for end in (a, b)))
    graph.add_edges_from(edges)
    return graph
