"""A networkx graph as a `Graph`."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from dgi.errors import DGIError
from dgi.features import Attributes, Column, NodeTypes
from dgi.features.cells import as_cells
from dgi.features.edge_names import NODE_TYPES, RELATIONS, time_column
from dgi.graph.edge_rows import PLAIN, EdgeRows
from dgi.graph.edges import edge_matrix
from dgi.graph.graph import Graph
from dgi.graph.nodes import NodeFeatures
from dgi.matrices import from_tensor
from dgi.typing import Integers, Record

if TYPE_CHECKING:
    import networkx as nx

log = logging.getLogger(__name__)


def from_networkx(
    graph: nx.Graph, features: ArrayLike | sp.sparray | None, directed: bool
) -> Graph:
    """Convert a graph. An edge's relation is its attribute `type` or the like, or a key of text."""
    row_of = {node: row for row, node in enumerate(graph)}
    edges = list(graph.edges(keys=True, data=True) if graph.is_multigraph() else graph.edges.data())
    if directed and not graph.is_directed():  # networkx lists each undirected edge one way
        edges += [(target, source, *rest) for source, target, *rest in edges]
    ends = np.array([(row_of[a], row_of[b]) for a, b, *_ in edges], np.int64).reshape(-1, 2).T
    records = [edge[-1] for edge in edges]
    names = [*dict.fromkeys(chain.from_iterable(records))]
    weights = None
    if "weight" in names:
        try:
            weights = np.array(
                [1 if r.get("weight") is None else r["weight"] for r in records], float
            )
        except (TypeError, ValueError) as error:
            raise DGIError(f"each 'weight' must be a number: {error}") from error
    relation = next((name for name in names if str(name).casefold() in RELATIONS), None)
    kinds = [record.get(relation, PLAIN) for record in records]
    if relation is None and graph.is_multigraph():
        kinds = [key if isinstance(key, str) else PLAIN for _, _, key, _ in edges]
    relations, codes = _coded(kinds)
    columns = _columns(records, [name for name in names if name not in ("weight", relation)])
    attributes = Attributes(columns, len(edges))
    rows = EdgeRows(ends, codes, np.arange(len(edges)), weights, attributes, time_column(columns))
    converted = Graph(
        edge_matrix(ends, weights, len(row_of)), features, ids=graph, directed=directed
    )
    if features is None:
        nodes = _node_features([record for _, record in graph.nodes.data()], len(relations) > 1)
        converted = converted.replace(nodes=nodes)
    return converted.with_rows(relations or [PLAIN], [rows])


def with_x_alone(graph: nx.Graph) -> nx.Graph:
    """Return a networkx graph whose nodes have no attribute but `x`."""
    if all(record.keys() <= {"x"} for _, record in graph.nodes.data()):
        return graph
    plain = graph.copy()
    for _, record in plain.nodes.data():
        for name in record.keys() - {"x"}:
            del record[name]
    return plain


def _coded(values: Sequence[object]) -> tuple[tuple[str, ...], Integers]:
    names, codes = np.unique(np.array([*map(str, values)], str), return_inverse=True)
    return tuple(names.tolist()), codes


def _columns(records: Sequence[Record], names: Sequence[str]) -> dict[str, Column]:
    cells = (as_cells([record.get(name) for record in records]) for name in names)
    return {str(name): Column(own, decimal=".") for name, own in zip(names, cells, strict=True)}


def _node_features(records: list[Record], has_relations: bool) -> NodeFeatures:
    """Return the attribute `x` if it is a vector or the only one, and otherwise encode them all."""
    # "embedding" is where `Embeddings.to_networkx` puts its vectors.
    names = [name for name in dict.fromkeys(chain.from_iterable(records)) if name != "embedding"]
    given = [record["x"] for record in records if record.get("x") is not None]
    if given and (np.ndim(given[0]) or names == ["x"]):
        return _vectors(records, given)
    if not names:
        return NodeFeatures.from_matrix(np.empty((len(records), 0)))
    type_name = next((n for n in names if has_relations and str(n).casefold() in NODE_TYPES), None)
    types = None
    if type_name is not None:
        types = NodeTypes(*_coded([record.get(type_name, "node") for record in records]))
    columns = _columns(records, [name for name in names if name != type_name])
    attributes = Attributes(columns, len(records), types=types)
    nodes = NodeFeatures.from_attributes(attributes, np.zeros(len(records), bool), types=types)
    assert nodes.encoding is not None
    log.info("node attributes: %s", "; ".join(nodes.encoding.describe()))
    return nodes


def _vectors(records: list[Record], given: list[object]) -> NodeFeatures:
    featureless = np.array([record.get("x") is None for record in records])
    try:
        features = np.zeros((len(records), np.size(from_tensor(given[0]))))
        features[~featureless] = np.stack([np.atleast_1d(from_tensor(x)) for x in given])
    except (TypeError, ValueError) as error:
        raise DGIError(f"each 'x' must be numbers of one length: {error}") from error
    if featureless.any():
        log.warning("nodes with no attribute 'x', embedded from neighbours: %d", featureless.sum())
    return NodeFeatures.from_matrix(features, featureless=featureless)
