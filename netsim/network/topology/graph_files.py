"""Reads GraphML, GML and edge-list files."""

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.parsers import expat

from netsim.errors import InputError, Key
from netsim.tabular.text_files import reading

if TYPE_CHECKING:
    import networkx as nx


def read_graph(path: Path, key: Key) -> "nx.Graph":
    """The graph in a file, whose suffix tells its format."""
    from netsim.network.topology.edge_lists import read_edge_list

    read = {".graphml": _read_graphml, ".xml": _read_graphml, ".gml": _read_gml}
    with reading(path, key):
        try:
            return read.get(path.suffix.lower(), read_edge_list)(path)
        except (OSError, ValueError):
            raise
        except Exception as error:  # networkx meets a malformed file with errors of any type
            raise ValueError(f"{error} ({type(error).__name__})") from None


def _read_graphml(path: Path) -> "nx.Graph":
    import networkx as nx

    def refuse_entity(name: str, *_: Any) -> None:
        problem = f"found the XML entity {name!r}, which could expand without bound; write it out"
        raise InputError(f"{path}, line {scanner.CurrentLineNumber}: {problem}")

    scanner = expat.ParserCreate()
    scanner.EntityDeclHandler = refuse_entity
    scanner.Parse(path.read_bytes(), True)
    with warnings.catch_warnings(action="ignore"):  # of ports, and of keys without a type
        graph = nx.read_graphml(path)
    # networkx reads the keys' defaults, but leaves them for its caller to apply.
    for items, kind in ((graph.nodes(data=True), "node"), (graph.edges(data=True), "edge")):
        for *_, data in items:
            data.update(graph.graph[f"{kind}_default"] | data)
    return graph


def _read_gml(path: Path) -> "nx.Graph":
    import networkx as nx

    from netsim.tabular.delimited import read_text

    text = read_text(path, ())
    if not re.search(r"\bmultigraph\s+1\b", text):
        # The Zoo's files have parallel links without saying so, which networkx refuses.
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1", text, count=1)
    return nx.parse_gml(text, label="id")
