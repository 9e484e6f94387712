"""Other libraries' graphs as a `Graph`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from dgi.errors import DGIError
from dgi.graph.convert.from_networkx import from_networkx
from dgi.graph.convert.from_pyg import from_data, from_hetero_data
from dgi.graph.edge_rows import EdgeRows, joined_rows
from dgi.graph.edges import Edges
from dgi.graph.graph import Graph
from dgi.graph.nodes import NodeFeatures
from dgi.matrices import is_a

if TYPE_CHECKING:
    import networkx as nx
    from torch_geometric.data import Data, Dataset, HeteroData

type GraphLike = Graph | Data | HeteroData | Dataset | nx.Graph | sp.sparray | Sequence[GraphLike]

_PYG = "torch_geometric.data"


def as_graph(
    source: GraphLike, features: ArrayLike | sp.sparray | None = None, *, directed: bool = False
) -> Graph:
    """Convert a graph of PyG or networkx, or a SciPy sparse adjacency. A `Graph` passes through.

    `features`, [nodes, columns] in node order, replaces the nodes' attributes. Weights come from
    `edge_weight` in PyG and from the edge attribute `weight` in networkx. A list of graphs becomes
    one graph with `sizes`, whose ids are "0:a" for the first graph's node a.
    """
    if isinstance(source, Graph):
        if features is not None or (directed and not source.directed):
            raise DGIError("a dgi.Graph takes its features and direction when it is built or read")
        return source
    foreign: Any = source
    if is_a(foreign, _PYG, "Batch"):
        foreign = foreign.to_data_list()
    if isinstance(foreign, list | tuple) or is_a(foreign, _PYG, "Dataset"):
        if features is not None:
            raise DGIError("each graph of a list brings its own features")
        return _joined([_member(member, place, directed) for place, member in enumerate(foreign)])
    if sp.issparse(foreign):
        return Graph(foreign, features, directed=directed)
    if is_a(foreign, _PYG, "Data"):
        return from_data(foreign, features, directed)
    if is_a(foreign, _PYG, "HeteroData"):
        if features is not None:
            raise DGIError("each type of a HeteroData brings its own features, as x")
        return from_hetero_data(foreign, directed)
    if is_a(foreign, "networkx", "Graph"):
        return from_networkx(foreign, features, directed)
    raise DGIError(
        "expected a dgi.Graph (dgi.read_graph takes files and DataFrames), a PyG Data, a networkx "
        f"graph or a SciPy sparse matrix, not {type(source).__name__}"
    )


def is_graph(source: object) -> bool:
    """Tell whether `source` is of a type that `as_graph` converts."""
    if isinstance(source, list | tuple):
        return bool(source) and is_graph(source[0])
    classes = [(_PYG, "Data"), (_PYG, "HeteroData"), (_PYG, "Dataset"), ("networkx", "Graph")]
    is_foreign = any(is_a(source, module, name) for module, name in classes)
    return is_foreign or isinstance(source, Graph) or bool(sp.issparse(source))


def _member(source: GraphLike, place: int, directed: bool) -> Graph:
    try:
        return as_graph(source, directed=directed)
    except DGIError as error:
        raise DGIError(f"graph {place} of the list: {error}") from error


def _joined(graphs: list[Graph]) -> Graph:
    if not graphs:
        raise DGIError("the list has no graphs")
    first = graphs[0]
    for place, graph in enumerate(graphs):
        if graph.directed != first.directed:
            raise DGIError(f"of graphs 0 and {place} of the list, only one is directed")
    adjacency = sp.block_diag([graph.adjacency for graph in graphs])
    return Graph.from_parts(
        Edges.from_adjacency(adjacency, first.directed),
        NodeFeatures.joined([graph.nodes for graph in graphs]),
        given_ids=[f"{place}:{name}" for place, graph in enumerate(graphs) for name in graph.ids],
        sizes=np.array([graph.num_nodes for graph in graphs]),
        columns=first.columns,
    ).with_rows(*_joined_rows(graphs))


def _joined_rows(graphs: list[Graph]) -> tuple[list[str], list[EdgeRows]]:
    """Return the relations of all the graphs, and their rows, if any graph kept its own."""
    relations = sorted({name for graph in graphs for name in graph.relations})
    if not any(graph.edge_rows for graph in graphs):
        return relations, []
    by_table: dict[tuple[object, ...], list[EdgeRows]] = {}
    starts = np.cumsum([0, *(graph.num_nodes for graph in graphs)])
    for graph, start in zip(graphs, starts, strict=False):
        codes = np.searchsorted(relations, graph.relations)
        for rows in graph.edge_rows or [graph.plain_rows()]:
            moved = replace(rows, ends=rows.ends + start, relations=codes[rows.relations])
            kinds = ((name, column.kind) for name, column in rows.attributes.columns.items())
            by_table.setdefault((rows.number, *kinds), []).append(moved)
    tables = enumerate(map(joined_rows, by_table.values()))
    return relations, [replace(rows, number=number) for number, rows in tables]
