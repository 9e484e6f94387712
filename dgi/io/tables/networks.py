"""Files that hold a whole graph, as a table of its edges and a table of its nodes."""

import io
import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple
from xml.parsers import expat

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from dgi.errors import DGIError
from dgi.io.tables.dialect import Dialect
from dgi.io.tables.files import extension, open_text, read_bytes
from dgi.io.tables.records import from_records
from dgi.io.tables.table import MemoryTable, Table
from dgi.memory import require_memory
from dgi.typing import Record

MAX_NESTING = 100
_BYTES_PER_FILE_BYTE = 30
_BYTES_PER_NODE = 200
# What Gephi and yEd record of a drawing, and what networkx adds, says nothing about a node.
_NOT_ATTRIBUTES = {"viz", "graphics", "LabelGraphics", "spells", "parents", "pid", "shape_type"}
_GEPHI_DRAWING = {"x", "y", "r", "g", "b", "size"}


class Network(NamedTuple):
    """A graph file's tables, with the nodes in the column "id". `directed` is what it says."""

    edges: Table
    nodes: Table
    directed: bool
    named_by: str = "id"  # the attribute that the nodes' ids came from


def is_network(path: Path) -> bool:
    """Tell whether a file is GraphML, GEXF, GML or Matrix Market, by its extension."""
    return extension(path) in (".mtx", ".graphml", ".gexf", ".gml")


def read_network(path: Path, dialect: Dialect, id_column: object, bipartite: bool) -> Network:
    """Read a graph file. `id_column` is a node attribute to name the nodes by."""
    content = read_bytes(path, _BYTES_PER_FILE_BYTE)
    try:
        if extension(path) == ".mtx":
            return _from_matrix_market(path, content, bipartite)
        with warnings.catch_warnings(action="ignore"):  # of ports, and keys with no type
            graph = _to_networkx(path, content, dialect)
    except (DGIError, MemoryError):
        raise
    except RecursionError as error:
        raise DGIError(f"{path} is nested too deeply; save it without nested graphs") from error
    except Exception as error:  # the parsers let all kinds through for a damaged file
        kind = extension(path)[1:]
        raise DGIError(f"{path} cannot be read as {kind}: {str(error).strip()}") from error
    network = _from_networkx(path, graph, None if id_column is None else str(id_column))
    network.edges.dialect = Dialect(encoding=dialect.encoding)
    return network


def _to_networkx(path: Path, content: bytes, dialect: Dialect) -> Any:
    import networkx as nx

    if extension(path) == ".gml":
        return _gml(path, dialect)
    _check_xml(path, content)
    if extension(path) == ".gexf":
        return nx.read_gexf(io.BytesIO(content))
    graphs = list(nx.GraphMLReader(force_multigraph=True)(string=content))
    if len(graphs) != 1:
        raise DGIError(f"{path} must hold one graph in GraphML's namespace, but has {len(graphs)}")
    return graphs[0]


def _gml(path: Path, dialect: Dialect) -> Any:
    import networkx as nx

    with open_text(path, dialect) as text:
        # networkx refuses repeated edges unless the file declares them.
        plain = re.sub(r"(?m)^\s*multigraph\s+[01]\s*$", "", text.read())
    if not re.search(r"\bmultigraph\s+1\b", plain):
        plain = re.sub(r"(?m)(^|\"\s+)(\s*graph\s*\[)", r"\1\2 multigraph 1 ", plain, count=1)
    graph = nx.parse_gml(plain, label=None)
    # Ids in GML are mere numbers, so programs put the nodes' own names in the labels.
    labels = {str(label) for _, label in graph.nodes(data="label") if label is not None}
    graph.graph["named_by"] = "label" if len(labels) == len(graph) else None
    return graph


def _check_xml(path: Path, content: bytes) -> None:
    parser = expat.ParserCreate()
    depth = 0

    def refuse(problem: str) -> None:
        raise DGIError(f"{path}, line {parser.CurrentLineNumber}: {problem}")

    def move(step: int) -> None:
        nonlocal depth
        depth += step
        if depth > MAX_NESTING:
            refuse(f"elements are nested over the limit of {MAX_NESTING} deep; flatten the graph")

    parser.StartElementHandler = lambda *_: move(1)
    parser.EndElementHandler = lambda *_: move(-1)
    parser.EntityDeclHandler = lambda *_: refuse("XML entities are not read; write them out")
    parser.Parse(content, True)


def _from_networkx(path: Path, graph: Any, id_column: str | None) -> Network:
    def without(record: Record, skipped: set[str]) -> Record:
        return {name: value for name, value in record.items() if name not in skipped}

    key = id_column or graph.graph.get("named_by")
    defaults = graph.graph.get("node_default", {})
    names = {}
    nodes = []
    for node, stated in graph.nodes(data=True):
        drawing = _GEPHI_DRAWING if stated.keys() >= _GEPHI_DRAWING else set()
        record = without(defaults | stated, _NOT_ATTRIBUTES | drawing)
        if key not in (None, "id") and key not in record:
            raise DGIError(f"{path}: the node {node!r} has no attribute {key!r} to be named by")
        names[node] = node if key in (None, "id") else record.pop(key)
        if "id" in record:
            record["id attribute"] = record.pop("id")
        nodes.append({"id": names[node], **record})
    defaults = graph.graph.get("edge_default", {})
    skipped = _NOT_ATTRIBUTES | {"id", "networkx_key"}
    edges = [
        without(defaults | stated, skipped) | {"source": names[source], "target": names[target]}
        for source, target, stated in graph.edges(data=True)
    ]
    if not edges:
        raise DGIError(f"{path} has no edges")
    if any("weight" in edge for edge in edges):
        edges = [{"weight": 1} | edge for edge in edges]
    edge_place = "edge {source!r} to {target!r}"
    edge_table = from_records(path, edges, lambda row: edge_place.format_map(edges[row]))
    node_table = from_records(path, nodes, lambda row: f"node {[*graph][row]!r}")
    return Network(edge_table, node_table, graph.is_directed(), key or "id")


def _from_matrix_market(path: Path, content: bytes, bipartite: bool) -> Network:
    """Read a Matrix Market file. Nodes keep the file's numbers, which count from 1."""
    from scipy.io import mminfo, mmread

    rows, columns, entries, _, field, symmetry = mminfo(io.BytesIO(content))
    require_memory(_BYTES_PER_NODE * max(rows, columns, entries), f"{path}", "check its size line")
    if rows != columns and not bipartite:
        raise DGIError(f"{path} has {rows:,} rows and {columns:,} columns; pass --bipartite")
    if field == "complex":
        raise DGIError(f"{path} has complex entries, which cannot be weights")
    matrix = sp.coo_array(mmread(io.BytesIO(content)))
    sources = matrix.row + 1
    targets = matrix.col + 1
    weights = {} if field == "pattern" else {"weight": matrix.data}
    cells = pa.table({"source": sources, "target": targets, **weights})
    edges = MemoryTable(path, cells, lambda row: f"entry ({sources[row]}, {targets[row]})")
    ids: Any = np.arange(1, rows + 1)
    if bipartite:
        sides = (("source", rows), ("target", columns))
        ids = [f"{side}:{number}" for side, count in sides for number in range(1, count + 1)]
    return Network(edges, MemoryTable(path, pa.table({"id": ids})), symmetry == "general")
