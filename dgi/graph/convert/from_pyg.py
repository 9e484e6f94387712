"""PyG's `Data` and `HeteroData` as a `Graph`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import ArrayLike

from dgi.errors import DGIError
from dgi.features import Attributes, Column, NodeTypes
from dgi.graph.edge_rows import PLAIN, EdgeRows
from dgi.graph.edges import Edges, edge_matrix
from dgi.graph.graph import Graph, GraphColumns
from dgi.graph.nodes import NodeFeatures
from dgi.matrices import as_array, checked_features, compact, from_tensor, is_a
from dgi.typing import Features

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

# A wider `edge_attr` is one vector, and a narrower one so many columns.
_MOST_COLUMNS = 32
_MOST_CATEGORIES = 32


def from_data(data: Data, features: ArrayLike | sp.sparray | None, directed: bool) -> Graph:
    """Convert a `Data`. `edge_type` gives relations, and `edge_attr` and a time give columns."""
    features = data.x if features is None else features
    features = None if features is None else _as_matrix(features)
    nodes = data.num_nodes if features is None else features.shape[0]
    rows = _edge_rows(data)
    graph = Graph(edge_matrix(rows.ends, rows.weights, nodes), features, directed=directed)
    relations: tuple[str, ...] = (PLAIN,)
    if "edge_type" in data:
        kinds, codes = np.unique(from_tensor(data.edge_type), return_inverse=True)
        relations = tuple(map(str, kinds))
        rows.relations[:] = codes
    return graph.with_rows(relations, [rows])


def from_hetero_data(data: HeteroData, directed: bool) -> Graph:
    """Convert a `HeteroData`. Ids read "paper:0", and relations "author writes paper"."""
    counts = [store.num_nodes for store in data.node_stores]
    if None in counts or not data.edge_types:
        raise DGIError("the HeteroData needs edges, and x or num_nodes for each type of node")
    count_of = dict(zip(data.node_types, counts, strict=True))
    starts = dict(zip(data.node_types, np.cumsum([0, *counts]).tolist(), strict=False))
    total = sum(counts)
    relations: list[str] = []
    parts = []
    for kind, store in data.edge_items():
        source, name, target = kind
        if (
            name.startswith("rev_")
            and not directed
            and (target, name[4:], source) in data.edge_types
        ):
            continue  # ToUndirected's copy of edges that run both ways here anyway
        rows = _edge_rows(store, " ".join(kind))
        limits = [[count_of.get(source, 0)], [count_of.get(target, 0)]]
        if ((rows.ends < 0) | (rows.ends >= limits)).any():
            raise DGIError(f"the edges {kind} name nodes that the HeteroData lacks")
        rows.ends[:] += [[starts.get(source, 0)], [starts.get(target, 0)]]
        rows.relations[:] = len(relations)
        relations.append(" ".join(kind))
        parts.append(rows)
    columns = {}
    for name, store in data.node_items():
        if "x" in store:
            own_rows = np.arange(total) - starts[name]
            own_rows[(own_rows < 0) | (own_rows >= count_of[name])] = -1
            columns[f"x of {name}"] = Column(compact(_as_matrix(store.x))).take(own_rows)
    types = NodeTypes(tuple(data.node_types), np.arange(len(counts)).repeat(counts))
    nodes = NodeFeatures.from_attributes(
        Attributes(columns, total, types=types), np.zeros(total, bool), types=types
    )
    adjacency = sum(edge_matrix(rows.ends, rows.weights, total) for rows in parts[1:])
    adjacency += edge_matrix(parts[0].ends, parts[0].weights, total)
    graph = Graph.from_parts(
        Edges.from_adjacency(adjacency, directed),
        nodes,
        given_ids=[f"{name}:{row}" for name, count in count_of.items() for row in range(count)],
        columns=GraphColumns(typed=True),
    )
    return graph.with_rows(relations, parts)


def _as_matrix(features: Any) -> Features:
    features = from_tensor(features)
    return checked_features(np.asarray(features)[:, None] if np.ndim(features) == 1 else features)


def _edge_rows(store: Any, table: str = "the edges") -> EdgeRows:
    """Return the edges of a `Data`, or of one relation of a `HeteroData`, in new arrays."""
    if "edge_index" not in store and "adj_t" in store:  # its rows are the targets
        is_tensor = is_a(store.adj_t, "torch", "Tensor")
        matrix = sp.coo_array(from_tensor(store.adj_t) if is_tensor else store.adj_t.to_scipy())
        ends = np.stack(matrix.coords[::-1])
        weights = matrix.data.astype(float)
    else:
        index: Any = getattr(store, "edge_index", None)
        if not is_a(index, "torch", "Tensor"):
            raise DGIError("the Data object needs a tensor as its edge_index")
        is_wrapped = is_a(index, "torch_geometric", "EdgeIndex")
        ends = from_tensor(index.as_tensor() if is_wrapped else index).copy()
        weights = _of_edges(store, "edge_weight", "weight")  # from_networkx writes the second
        weights = None if weights is None else weights.astype(float)
    count = ends.shape[-1]
    columns = edge_attr_columns(store.edge_attr) if "edge_attr" in store else {}
    times = _of_edges(store, "edge_time", "time")
    if times is not None:
        columns["time"] = Column(pa.array(times), "number")
    if any(
        np.shape(c.cells)[0] != count if c.is_matrix else len(c.cells) != count
        for c in columns.values()
    ):
        raise DGIError(f"edge_attr and times need a row for each of the {count:,} edges")
    relations = np.zeros(count, np.int32)
    time = None if times is None else "time"
    return EdgeRows(
        ends, relations, np.arange(count), weights, Attributes(columns, count), time, table
    )


def edge_attr_columns(edge_attr: ArrayLike) -> dict[str, Column]:
    """Return `edge_attr`, [edges, columns], as columns. Small integers are categories."""
    table = as_array(from_tensor(edge_attr))
    table = table[:, None] if table.ndim == 1 else table
    if table.shape[1] > _MOST_COLUMNS:
        return {"edge_attr": Column(checked_features(table))}
    is_coded = (
        table.dtype.kind in "iub"
        and 0 <= table.min(initial=0) <= table.max(initial=0) < _MOST_CATEGORIES
    )
    kind = "category" if is_coded else "number"
    return {f"edge_attr {n}": Column(pa.array(column), kind) for n, column in enumerate(table.T)}


def _of_edges(store: Any, name: str, other: str) -> Any:
    """Return the attribute `name`, or else `other` if that is one of edges, as [edges] or None."""
    if name not in store and not (other in store and store.is_edge_attr(other)):
        return None
    values = from_tensor(store[name if name in store else other])
    return values[:, 0] if values.shape[1:] == (1,) else values
