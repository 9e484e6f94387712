"""A graph in one checked form, whether it is in memory or mapped from a folder."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from dgi.errors import DGIError
from dgi.features import Attributes
from dgi.graph.edges import Edges
from dgi.graph.nodes import NodeFeatures
from dgi.ids import ArrowIds, as_names, index_of, require_distinct, rows_named
from dgi.typing import Features, Flags, Integers


@dataclass(frozen=True)
class GraphColumns:
    """The columns that a graph was read from. A model keeps them, to read later files alike."""

    source_column: str | None = None
    target_column: str | None = None
    weight_column: str | None = None
    id_column: str | None = None
    bipartite: bool = False


@dataclass(frozen=True, eq=False)
class EdgeSet:
    """The edges of one relation.

    `attributes` is for the other columns of the edge table. Their row i belongs to the edge from
    `ends[0, i]` to `ends[1, i]`, since `edges` merges repeated rows.
    """

    relation: str
    edges: Edges
    ends: Integers | None = None
    attributes: Attributes | None = None


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Graph:
    """Nodes with ids and features, and weighted edges. Labels stay outside, unseen by `fit`.

    Args:
        adjacency: [nodes, nodes], dense or sparse. Entry (i, j) weighs the edge from i to j.
            Self-loops are dropped, since encoders add their own.
        features: [nodes, columns], dense or sparse.
        ids: One for each node, kept as text. The default is the row numbers.
        directed: Without it, an edge runs both ways with the larger of its two weights.
        feature_names: One for each column. A model then matches columns by name.
        featureless: Flags for the nodes whose row of features is only a placeholder.
        sizes: If this is a list of graphs joined into one, the number of nodes of each.

    A graph never changes. `notes` says how it was read from files.
    """

    edge_sets: tuple[EdgeSet, ...]
    nodes: NodeFeatures
    given_ids: Sequence[str] | None = None
    node_types: tuple[str, ...] = ("node",)
    type_of: Integers | None = None  # each node's place in `node_types`, if there are several
    sizes: Integers | None = None
    columns: GraphColumns = GraphColumns()
    notes: Sequence[str] = ()
    folder_digest: int | None = None  # the checksum of the folder that the arrays are mapped from

    def __init__(
        self,
        adjacency: ArrayLike | sp.sparray,
        features: ArrayLike | sp.sparray | None = None,
        *,
        ids: Iterable[object] | None = None,
        directed: bool = False,
        feature_names: Sequence[str] | None = None,
        featureless: Flags | None = None,
        sizes: Integers | None = None,
    ) -> None:
        edges = Edges.from_adjacency(adjacency, directed)
        count = edges.num_nodes
        if features is None:
            features = np.empty((count, 0))
        nodes = NodeFeatures.from_matrix(features, feature_names, featureless)
        if nodes.values.shape[0] != count:
            raise DGIError(f"{nodes.values.shape[0]:,} feature rows do not match {count:,} nodes")
        if ids is not None:
            ids = as_names(list(ids) if isinstance(ids, str) else ids)
            require_distinct("id", ids, count)
        vars(self).update(vars(Graph.from_parts(edges, nodes, given_ids=ids, sizes=sizes)))

    @classmethod
    def from_parts(cls, edges: Edges, nodes: NodeFeatures, **other_fields: object) -> Graph:
        """Build a graph with one relation from parts that are already checked."""
        graph = cls.__new__(cls)
        vars(graph).update(edge_sets=(EdgeSet("edge", edges),), nodes=nodes, **other_fields)
        return graph

    def replace(self, **changes: object) -> Graph:
        """Return a graph with these fields changed, unchecked."""
        graph = Graph.__new__(Graph)
        vars(graph).update({field.name: getattr(self, field.name) for field in fields(self)})
        vars(graph).update(changes)
        return graph

    @cached_property
    def ids(self) -> Sequence[str]:
        """Each node's id."""
        return self.given_ids or [str(row) for row in range(self.num_nodes)]

    @property
    def features(self) -> Features:
        """The unscaled features, [nodes, columns]."""
        return self.nodes.read()

    @property
    def feature_names(self) -> list[str] | None:
        """The name of each column of `features`, if they have names."""
        return self.nodes.names

    @property
    def relations(self) -> tuple[str, ...]:
        """The name of each kind of edge."""
        return tuple(edge_set.relation for edge_set in self.edge_sets)

    @property
    def edges(self) -> Edges:
        """The edges that encoders read."""
        (only,) = self.edge_sets
        return only.edges

    @cached_property
    def adjacency(self) -> sp.csr_array:
        """A copy of the edges in memory, [nodes, nodes]. Entry (i, j) is the edge from i to j."""
        return self.edges.to_scipy()

    @property
    def directed(self) -> bool:
        """Whether an edge runs from its source to its target only."""
        return self.edges.directed

    @property
    def mapped(self) -> bool:
        """Whether the arrays are left in the files of a folder."""
        return self.folder_digest is not None

    @property
    def num_nodes(self) -> int:
        """The number of nodes."""
        return self.edges.num_nodes

    @property
    def num_edges(self) -> int:
        """The number of edges. An undirected edge counts once."""
        return len(self.edges.sources) // (1 if self.directed else 2)

    def rows(self, ids: Iterable[object]) -> list[int]:
        """Return the row of each id. An unknown id is an error."""
        return rows_named(self._index, ids, "the graph has no node")

    def digest(self) -> int:
        """Return a checksum of the edges and the features, by which a checkpoint knows its data."""
        if self.folder_digest is not None:
            return self.folder_digest
        x: Any = self.features
        feature_arrays = (x.indptr, x.indices, x.data) if sp.issparse(x) else (x,)
        edge_arrays = (self.edges.offsets, self.edges.sources, self.edges.weights)
        total = 0
        for array in (*edge_arrays, self.sizes, *feature_arrays):
            if array is not None:
                total = zlib.crc32(array.ravel("K").data, total)
        return total

    def subgraph(self, rows: Integers) -> Graph:
        """Return these nodes, in the graph's order, with the edges between them."""
        rows = np.unique(rows)
        sizes = self.sizes
        if sizes is not None:
            sizes = np.diff(rows.searchsorted(np.cumsum(sizes)), prepend=0)
            sizes = sizes[sizes > 0]
        return self.with_edges(self.edges.to_scipy()[rows][:, rows]).replace(
            nodes=self.nodes.take(rows),
            given_ids=[self.ids[row] for row in rows],
            type_of=None if self.type_of is None else self.type_of[rows],
            sizes=sizes,
            notes=(),
        )

    def with_edges(self, adjacency: sp.sparray) -> Graph:
        """Return the same nodes with other edges, given as for the constructor."""
        edges = Edges.from_adjacency(adjacency, self.directed)
        return self.replace(edge_sets=(EdgeSet("edge", edges),), folder_digest=None)

    @cached_property
    def _index(self) -> Mapping[str, int] | ArrowIds:
        return index_of(self.ids)

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        sizes = f"{self.num_nodes:,} nodes, {self.num_edges:,} {kind} edges"
        if self.sizes is not None:
            sizes = f"{len(self.sizes):,} graphs, {sizes}"
        return f"Graph({sizes}, {self.nodes.values.shape[1]:,} features)"
