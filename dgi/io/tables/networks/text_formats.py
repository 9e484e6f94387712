"""GML, Pajek, Cytoscape's SIF and networkx's adjacency lists."""

import re
from pathlib import Path
from typing import Any

from dgi.errors import DGIError
from dgi.io.tables.dialect import Dialect
from dgi.io.tables.files import read_text
from dgi.io.tables.networks.network import GROWTH, Edge, ParsedGraph
from dgi.io.tables.roles import is_number
from dgi.memory import require_memory

# A string or a comment, which stay as they are; a number such as 5e-05; or igraph's Inf and NaN.
_GML_VALUE = re.compile(r'("[^"]*"|#.*)|(?<=\s)([-+]?\d+)(?=[eE][-+]?\d)|(?<=[\s-])(Inf|NaN)(?=\s)')
_PAJEK_WORD = re.compile(r'"([^"]*)"|(\S+)')
_PAJEK_EDGES = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")
_BYTES_PER_NODE = 600


def parse_gml(path: Path, dialect: Dialect) -> ParsedGraph:
    """Return a GML file's graph."""
    import networkx as nx

    # networkx reads 5e-05 as 5, and refuses repeated edges unless the file declares them.
    text = _GML_VALUE.sub(_as_networkx_reads, read_text(path, dialect, GROWTH))
    text = re.sub(r"(?m)^\s*multigraph\s+[01]\s*$", "", text)
    if not re.search(r"\bmultigraph\s+1\b", text):
        text = re.sub(r"(?m)(^|\"\s+)(\s*graph\s*\[)", r"\1\2 multigraph 1 ", text, count=1)
    parsed = _from_networkx(nx.parse_gml(text, label=None))
    parsed.name_by_labels()
    return parsed


def parse_adjlist(path: Path, dialect: Dialect) -> ParsedGraph:
    """Return the graph of a file in which each line has a node, and then its neighbours."""
    import networkx as nx

    lines = filter(None, map(str.strip, read_text(path, dialect, 3 * GROWTH).splitlines()))
    delimiter = None if dialect.delimiter == " " else dialect.delimiter
    return _from_networkx(nx.parse_adjlist(lines, "#", delimiter, nx.MultiDiGraph))


def parse_sif(path: Path, dialect: Dialect) -> ParsedGraph:
    """Return the graph of a file in which each line has a node, an interaction and its targets."""
    text = read_text(path, dialect, 3 * GROWTH)
    delimiter = "\t" if "\t" in text else None  # with tabs, a name may have spaces
    parsed = ParsedGraph()
    for number, line in enumerate(text.splitlines(), 1):
        words = [*filter(None, map(str.strip, line.split(delimiter)))]
        if len(words) == 2:
            raise DGIError(f"{path}, line {number}: expected a node, an interaction and a target")
        parsed.nodes.update((node, {}) for node in words[:1] + words[2:])
        parsed.edges += [Edge(words[0], end, True, {"interaction": words[1]}) for end in words[2:]]
    return parsed


def parse_pajek(path: Path, dialect: Dialect) -> ParsedGraph:
    """Return a Pajek file's graph. networkx's reader loses lists of arcs, and mixed directions."""
    parsed = ParsedGraph()
    section = ""
    row = 0
    for number, line in enumerate(read_text(path, dialect, 3 * GROWTH).splitlines(), 1):
        words = [quoted or plain for quoted, plain in _PAJEK_WORD.findall(line)]
        if not words or words[0].startswith("%"):
            continue
        if words[0].startswith("*"):
            section = words[0].lower()
            row = 0
            if section == "*vertices":
                require_memory(_BYTES_PER_NODE * int(words[1]), f"{path}", "check its *Vertices")
                parsed.nodes = {node: {} for node in range(1, int(words[1]) + 1)}
            continue
        row += 1
        if section == "*vertices":  # what follows the label describes a drawing
            parsed.nodes[int(words[0])] = {"label": words[1]} if words[1:] else {}
        elif section in _PAJEK_EDGES:
            parsed.edges += _pajek_edges(section, words, row, len(parsed.nodes))
        else:
            raise DGIError(f"{path}, line {number}: expected *Vertices, *Edges or *Arcs above it")
    parsed.name_by_labels()
    return parsed


def _pajek_edges(section: str, words: list[str], row: int, nodes: int) -> list[Edge]:
    directed = not section.startswith("*edges")
    if section == "*matrix":  # a matrix of two kinds of node has columns for the second only
        cells = enumerate(words, nodes - len(words) + 1)
        return [Edge(row, end, True, {"weight": cell}) for end, cell in cells if float(cell)]
    if section.endswith("list"):
        return [Edge(int(words[0]), int(end), directed, {}) for end in words[1:]]
    weight = {"weight": words[2]} if words[2:] and is_number(words[2]) else {}
    return [Edge(int(words[0]), int(words[1]), directed, weight)]


def _as_networkx_reads(value: re.Match[str]) -> str:
    kept, digits, special = value.groups()
    return kept or (f"{digits}.0" if digits else special.upper())


def _from_networkx(graph: Any) -> ParsedGraph:
    directed = graph.is_directed()
    edges = [Edge(source, target, directed, data) for source, target, data in graph.edges.data()]
    return ParsedGraph(dict(graph.nodes.data()), edges)
