"""Reads GraphML, GML and edge-list files."""

import ast
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.parsers import expat

from netsim.errors import Key
from netsim.network.drawing import in_natural_order
from netsim.network.text_files import THOUSANDS, BadLine, cells_of, read_lines, read_text, reading

if TYPE_CHECKING:
    import networkx as nx

_COLUMNS = ["from", "to", "capacity", "latency"]
_SYNONYMS = {"source": "from", "src": "from", "target": "to", "dst": "to", "destination": "to"}
_TITLE_ROWS = 20


def read_graph(path: Path, key: Key) -> "nx.Graph":
    read = {".graphml": _read_graphml, ".xml": _read_graphml, ".gml": _read_gml}
    with reading(path, key):
        try:
            return read.get(path.suffix.lower(), _read_edge_list)(path)
        except (OSError, ValueError):
            raise
        except Exception as error:  # networkx meets a malformed file with errors of any type
            raise ValueError(f"{error} ({type(error).__name__})") from None


def _read_graphml(path: Path) -> "nx.Graph":
    import networkx as nx

    def refuse_entity(name: str, *_: Any) -> None:
        problem = f"found the XML entity {name!r}, which could expand without bound; write it out"
        raise BadLine(scanner.CurrentLineNumber, problem)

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

    text = read_text(path)
    if not re.search(r"\bmultigraph\s+1\b", text):
        # The Zoo's files have parallel links without saying so, which networkx refuses.
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1", text, count=1)
    return nx.parse_gml(text, label="id")


def _read_edge_list(path: Path) -> "nx.Graph":
    """Rows under an optional title and header, or as networkx writes them: `a b {attributes}`."""
    import networkx as nx

    lines = read_lines(path)
    rows = list(cells_of([line.partition("{")[0] for line in lines]))
    columns, start = _header(rows)
    edges = []
    for number, cells in rows[start:]:
        _, brace, literal = lines[number - 1].partition("{")
        given = {name: cell for name, cell in zip(columns, cells, strict=False) if cell}
        try:
            if any(cells[len(columns) :]):
                raise ValueError
            attributes = dict(ast.literal_eval(brace + literal)) if brace else {}
            ends = given.pop("from"), given.pop("to")
        except (SyntaxError, ValueError, TypeError, KeyError):
            found = f"found {lines[number - 1][:60]!r}"
            raise BadLine(number, f"{found}, expected: {' '.join(columns)}") from None
        edges.append((*ends, attributes | {name: _with_point(given[name]) for name in given}))
    # Many lists have a row for each direction, which must not pass for parallel links.
    graph = nx.MultiDiGraph(is_edge_list=True)
    graph.add_nodes_from(in_natural_order(end for a, b, _ in edges for end in (a, b)))
    graph.add_edges_from(edges)
    return graph


def _with_point(cell: str) -> str:
    return cell if THOUSANDS.match(cell) else re.sub(r"^(\d+),(?=\d)", r"\1.", cell)


def _header(rows: list[tuple[int, list[str]]]) -> tuple[list[str], int]:
    """The names of the columns, and the place of the first row of data."""
    for place, (number, cells) in enumerate(rows[:_TITLE_ROWS]):
        names = [_SYNONYMS.get(cell.lower(), cell.lower()) for cell in cells]
        if "from" in names and "to" in names:
            if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                raise BadLine(number, f"two columns stand for `{twice[0]}`; remove one")
            return names, place + 1
    return _COLUMNS, 0
