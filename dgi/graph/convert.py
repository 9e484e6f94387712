"""Other libraries' graphs as a `Graph`."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from dgi.errors import DGIError
from dgi.features import Attributes, Column
from dgi.features.cells import as_cells
from dgi.graph.edges import Edges
from dgi.graph.graph import Graph
from dgi.graph.nodes import NodeFeatures
from dgi.matrices import from_tensor, is_a
from dgi.typing import Floats, Integers, Record

if TYPE_CHECKING:
    import networkx as nx
    from torch_geometric.data import Data, Dataset

log = logging.getLogger(__name__)

GraphLike: TypeAlias = "Graph | Data | Dataset | nx.Graph | sp.sparray | Sequence[GraphLike]"

_PYG = "torch_geometric.data"


def as_graph(
    source: GraphLike, features: ArrayLike | sp.sparray | None = None, *, directed: bool = False
) -> Graph:
    """Convert a PyG `Data`, a networkx graph or a SciPy sparse adjacency. A `Graph` passes through.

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
        return _from_pyg(foreign, features, directed)
    if is_a(foreign, "networkx", "Graph"):
        return _from_networkx(foreign, features, directed)
    raise DGIError(
        "expected a dgi.Graph (dgi.read_graph takes files and DataFrames), a PyG Data, a networkx "
        f"graph or a SciPy sparse matrix, not {type(source).__name__}"
    )


def is_graph(source: object) -> bool:
    """Tell whether `source` is of a type that `as_graph` converts."""
    if isinstance(source, list | tuple):
        return bool(source) and is_graph(source[0])
    classes = [(_PYG, "Data"), (_PYG, "Dataset"), ("networkx", "Graph")]
    is_foreign = any(is_a(source, module, name) for module, name in classes)
    return is_foreign or isinstance(source, Graph) or bool(sp.issparse(source))


def with_x_alone(graph: nx.Graph) -> nx.Graph:
    """Return a networkx graph whose nodes have no attribute but `x`."""
    if all(record.keys() <= {"x"} for _, record in graph.nodes.data()):
        return graph
    plain = graph.copy()
    for _, record in plain.nodes.data():
        for name in record.keys() - {"x"}:
            del record[name]
    return plain


def edge_matrix(ends: Integers, weights: Floats | None, nodes: int) -> sp.coo_array:
    """Return the adjacency of `ends`, [2, edges]. Repeats add their weights, or else count once."""
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise DGIError(f"edges must be integers of shape [2, edges], not {list(ends.shape)}")
    if ends.size and not 0 <= ends.min() <= ends.max() < nodes:
        raise DGIError(f"edges name rows {ends.min()} to {ends.max()}, but there are {nodes} nodes")
    values = np.ones(ends.shape[1], bool) if weights is None else weights  # True + True is True
    if values.shape != ends.shape[1:]:
        raise DGIError(f"weights of shape {list(values.shape)} do not match {ends.shape[1]} edges")
    return sp.coo_array((values, tuple(ends)), (nodes, nodes))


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
    )


def _from_pyg(data: Data, features: ArrayLike | sp.sparray | None, directed: bool) -> Graph:
    features = data.x if features is None else features
    if features is not None and np.ndim(features) == 1:
        features = np.asarray(from_tensor(features))[:, None]
    if data.edge_index is None and "adj_t" in data:  # its rows are the targets
        transposed = data.adj_t
        is_tensor = is_a(transposed, "torch", "Tensor")
        matrix = from_tensor(transposed) if is_tensor else transposed.to_scipy(layout="coo")
        return Graph(matrix.T, features, directed=directed)
    if not is_a(data.edge_index, "torch", "Tensor"):
        raise DGIError("the Data object needs a tensor as its edge_index")
    if data.edge_attr is not None:
        log.warning("edge_attr is not used; weights are read from edge_weight")
    weights = data.edge_weight
    if weights is None and "weight" in data and data.is_edge_attr("weight"):
        weights = data.weight  # where PyG's from_networkx puts them
    if weights is not None:
        weights = from_tensor(weights).astype(float)
        weights = weights[:, 0] if weights.shape[1:] == (1,) else weights
    nodes = data.num_nodes if features is None else np.shape(features)[0]
    is_wrapped = is_a(data.edge_index, "torch_geometric", "EdgeIndex")
    ends = from_tensor(data.edge_index.as_tensor() if is_wrapped else data.edge_index)
    return Graph(edge_matrix(ends, weights, nodes), features, directed=directed)


def _from_networkx(
    graph: nx.Graph, features: ArrayLike | sp.sparray | None, directed: bool
) -> Graph:
    row_of = {node: row for row, node in enumerate(graph)}
    edges = list(graph.edges(data="weight"))
    ends = np.array([(row_of[a], row_of[b]) for a, b, _ in edges], np.int64).reshape(-1, 2).T
    weights = None
    if any(weight is not None for *_, weight in edges):
        try:
            weights = np.array([1 if weight is None else weight for *_, weight in edges], float)
        except (TypeError, ValueError) as error:
            raise DGIError(f"each 'weight' must be a number: {error}") from error
    adjacency = edge_matrix(ends, weights, len(row_of))
    if directed and not graph.is_directed():  # networkx lists each undirected edge one way
        adjacency = adjacency + adjacency.T
    converted = Graph(adjacency, features, ids=graph, directed=directed)
    if features is not None:
        return converted
    return converted.replace(nodes=_node_features([record for _, record in graph.nodes.data()]))


def _node_features(records: list[Record]) -> NodeFeatures:
    """Return the attribute `x` if it is a vector or the only one, and otherwise encode them all."""
    names = [*dict.fromkeys(chain.from_iterable(records))]
    vectors = [record.get("x") for record in records]
    given = [vector for vector in vectors if vector is not None]
    if not given or not (np.ndim(given[0]) or names == ["x"]):
        columns = {
            str(name): Column(as_cells([record.get(name) for record in records]), decimal=".")
            for name in names
            if name != "embedding"  # where `Embeddings.to_networkx` puts its vectors
        }
        listed = np.zeros(len(records), bool)
        if not columns:
            return NodeFeatures.from_matrix(np.empty((len(records), 0)))
        nodes = NodeFeatures.from_attributes(Attributes(columns, len(records)), listed)
        assert nodes.encoding is not None
        log.info("node attributes: %s", "; ".join(nodes.encoding.describe()))
        return nodes
    featureless = np.array([vector is None for vector in vectors])
    try:
        features = np.zeros((len(vectors), np.size(from_tensor(given[0]))))
        features[~featureless] = np.stack([np.atleast_1d(vector) for vector in given])
    except (TypeError, ValueError) as error:
        raise DGIError(f"each 'x' must be numbers of one length: {error}") from error
    if featureless.any():
        log.warning("nodes with no attribute 'x', embedded from neighbours: %d", featureless.sum())
    return NodeFeatures.from_matrix(features, featureless=featureless)
