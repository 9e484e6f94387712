"""Other libraries' graphs as a `Graph`."""

import logging
import sys
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from torch import Tensor

from dgi.errors import DGIError
from dgi.features import Attributes, stacked
from dgi.graph.graph import Graph
from dgi.graph.scaling import matching_columns

log = logging.getLogger(__name__)


def as_graph(source: Any, features: Any = None, *, directed: bool = False) -> Graph:
    """Convert a PyG `Data`, a networkx graph or a SciPy sparse adjacency. A `Graph` passes through.

    `features`, in node order, replaces the attribute `x`. Weights come from `edge_weight` in PyG
    and from the edge attribute `weight` in networkx. A list of graphs becomes one with `sizes`,
    whose ids are "0:a" for the first graph's node a.
    """
    if isinstance(source, Graph):
        if features is not None or (directed and not source.directed):
            raise DGIError("a dgi.Graph takes its features and direction when it is built or read")
        return source
    if _is_a(source, "torch_geometric.data", "Batch"):
        source = source.to_data_list()
    if isinstance(source, list | tuple) or _is_a(source, "torch_geometric.data", "Dataset"):
        if features is not None:
            raise DGIError("each graph of a list brings its own features")
        return _joined([_member(one, place, directed) for place, one in enumerate(source)])
    if sp.issparse(source):
        return Graph(source, features, directed=directed)
    if _is_a(source, "torch_geometric.data", "Data"):
        return _from_pyg(source, features, directed)
    if _is_a(source, "networkx", "Graph"):
        return _from_networkx(source, features, directed)
    raise DGIError(
        "expected a dgi.Graph (dgi.read_graph takes files and DataFrames), a PyG Data, a networkx "
        f"graph or a SciPy sparse matrix, not {type(source).__name__}"
    )


def is_graph(source: Any) -> bool:
    """Whether it is of a type that `as_graph` converts."""
    if isinstance(source, list | tuple):
        return bool(source) and is_graph(source[0])
    foreign = [("torch_geometric.data", name) for name in ("Data", "Dataset")]
    if any(_is_a(source, *kind) for kind in (*foreign, ("networkx", "Graph"))):
        return True
    return isinstance(source, Graph) or bool(sp.issparse(source))


def edge_matrix(ends: NDArray[Any], weights: NDArray[Any] | None, nodes: int) -> sp.coo_array:
    """The adjacency of `ends`, [2, edges]. Repeats add their weights, or else count once."""
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise DGIError(f"edges must be integers of shape [2, edges], not {list(ends.shape)}")
    if ends.size and not 0 <= ends.min() <= ends.max() < nodes:
        raise DGIError(f"edges name rows {ends.min()} to {ends.max()}, but there are {nodes} nodes")
    if weights is None:
        weights = np.ones(ends.shape[1], bool)  # True + True is True
    if weights.shape != ends.shape[1:]:
        raise DGIError(f"weights of shape {list(weights.shape)} do not match {ends.shape[1]} edges")
    return sp.coo_array((weights, tuple(ends)), (nodes, nodes))


def _member(source: Any, place: int, directed: bool) -> Graph:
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
    joined = Graph(
        sp.block_diag([graph.adjacency for graph in graphs]),
        _joined_features(graphs),
        ids=[f"{place}:{name}" for place, graph in enumerate(graphs) for name in graph.ids],
        directed=first.directed,
        feature_names=first.feature_names,
        featureless=np.concatenate([graph.featureless for graph in graphs]),
        columns=first.columns,
    )
    joined.sizes = np.array([graph.num_nodes for graph in graphs])
    return joined


def _joined_features(graphs: list[Graph]) -> Any:
    first, tables = graphs[0], []
    read = [g.attributes for g in graphs if g.attributes is not None and g.attributes.columns]
    if len(read) == len(graphs):
        return Attributes.joined(read)
    for place, graph in enumerate(graphs):
        try:
            columns = matching_columns(graph, first.feature_names, first.features.shape[1])
        except DGIError as error:
            raise DGIError(f"graph {place} of the list differs from graph 0: {error}") from error
        tables.append(graph.features[:, columns])
    return stacked(tables)


def _is_a(source: Any, module: str, name: str) -> bool:
    # Importing PyG takes seconds, and a library that is not loaded made no objects.
    return module in sys.modules and isinstance(source, getattr(sys.modules[module], name))


def _from_pyg(data: Any, features: Any, directed: bool) -> Graph:
    if not isinstance(data.edge_index, Tensor):
        raise DGIError("the Data object needs a tensor as its edge_index")
    if data.edge_attr is not None:
        log.warning("edge_attr is not used; weights are read from edge_weight")
    weights = data.edge_weight
    if (
        weights is None
        and getattr(data, "weight", None) is not None
        and data.is_edge_attr("weight")
    ):
        weights = data.weight  # where PyG's from_networkx puts them
    weights = None if weights is None else weights.detach().cpu().double().numpy()
    features = data.x if features is None else features
    nodes = data.num_nodes if features is None else np.shape(features)[0]
    adjacency = edge_matrix(data.edge_index.cpu().numpy(), weights, nodes)
    return Graph(adjacency, features, directed=directed)


def _from_networkx(graph: Any, features: Any, directed: bool) -> Graph:
    row_of = {node: row for row, node in enumerate(graph)}
    edges = list(graph.edges(data="weight"))
    ends = np.array([(row_of[a], row_of[b]) for a, b, _ in edges], np.int64).reshape(-1, 2).T
    weights = featureless = None
    vectors = [vector for _, vector in graph.nodes(data="x")]
    try:
        if any(weight is not None for *_, weight in edges):
            weights = np.array([1 if weight is None else weight for *_, weight in edges], float)
        if features is None and (given := [np.atleast_1d(x) for x in vectors if x is not None]):
            featureless = np.array([vector is None for vector in vectors])
            features = np.zeros((len(vectors), len(given[0])))
            features[~featureless] = np.stack(given)
    except (TypeError, ValueError) as error:
        wanted = "each 'weight' must be a number, and each 'x' numbers of one length"
        raise DGIError(f"{wanted}: {error}") from error
    if featureless is not None and featureless.any():
        log.warning("nodes with no attribute 'x', embedded from neighbours: %d", featureless.sum())
    adjacency = edge_matrix(ends, weights, len(row_of))
    if directed and not graph.is_directed():  # networkx lists each undirected edge one way
        adjacency = adjacency + adjacency.T
    return Graph(adjacency, features, ids=graph, directed=directed, featureless=featureless)
