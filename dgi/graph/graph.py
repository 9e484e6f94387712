"""A graph in one checked form, whether it is in memory or mapped from a folder."""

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
from dgi.graph.edge_rows import PLAIN, EdgeRows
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
    typed: bool = False  # whether ids read "type:id"
    relation_column: str | None = None
    node_type_column: str | None = None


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

    edges: Edges  # of all relations together
    nodes: NodeFeatures
    given_ids: Sequence[str] | None = None
    relations: tuple[str, ...] = (PLAIN,)
    edge_rows: tuple[EdgeRows, ...] = ()  # kept if there are several relations, or edge columns
    sizes: Integers | None = None
    columns: GraphColumns = GraphColumns()
    notes: Sequence[str] = ()
    seems_bipartite: bool = False  # read as one kind of node, though no source is also a target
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
        """Build a graph from parts that are already checked."""
        graph = cls.__new__(cls)
        vars(graph).update(edges=edges, nodes=nodes, **other_fields)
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
    def node_types(self) -> tuple[str, ...]:
        """The name of each type of node."""
        return ("node",) if self.nodes.types is None else self.nodes.types.names

    @property
    def type_of(self) -> Integers | None:
        """Each node's place in `node_types`, or None if the nodes have no types."""
        return None if self.nodes.types is None else self.nodes.types.codes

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
        number_of = np.full(self.num_nodes, -1)
        number_of[rows] = np.arange(len(rows))
        return self.replace(
            edges=Edges.from_adjacency(self.edges.to_scipy()[rows][:, rows], self.directed),
            edge_rows=tuple(part.renumbered(number_of) for part in self.edge_rows),
            nodes=self.nodes.take(rows),
            given_ids=[self.ids[row] for row in rows],
            sizes=sizes,
            notes=(),
            folder_digest=None,
        )

    def with_edges(self, adjacency: sp.sparray) -> Graph:
        """Return the graph with some of its edges, given as for the constructor.

        An edge that is gone takes its rows with it, and so its values.
        """
        graph = self.replace(
            edges=Edges.from_adjacency(adjacency, self.directed), folder_digest=None
        )

        def remaining(rows: EdgeRows) -> EdgeRows:
            sources, targets = rows.ends
            stays = (graph.adjacency[sources, targets] > 0) | (sources == targets)
            return rows.take(np.flatnonzero(stays))

        return graph.replace(edge_rows=tuple(remaining(p) for p in self.edge_rows if p.ends.size))

    def with_rows(self, relations: Sequence[str], rows: Sequence[EdgeRows]) -> Graph:
        """Return the graph with its relations' names, and with its rows if those say more."""
        says_more = len(relations) > 1 or any(part.attributes.columns for part in rows)
        return self.replace(relations=tuple(relations), edge_rows=tuple(rows) if says_more else ())

    def plain_rows(self) -> EdgeRows:
        """Return a row for each edge, for a graph that kept none."""
        entries = sp.coo_array(self.adjacency)
        relations = np.zeros(entries.nnz, np.int32)
        weights = None if self.edges.weights is None else entries.data
        ends = np.stack(entries.coords)
        return EdgeRows(
            ends, relations, np.arange(entries.nnz), weights, Attributes({}, entries.nnz)
        )

    @cached_property
    def _index(self) -> Mapping[str, int] | ArrowIds:
        return index_of(self.ids)

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        sizes = f"{self.num_nodes:,} nodes, {self.num_edges:,} {kind} edges"
        if len(self.node_types) > 1:
            sizes += f", {len(self.node_types):,} node types"
        if len(self.relations) > 1:
            sizes += f", {len(self.relations):,} relations"
        if self.sizes is not None:
            sizes = f"{len(self.sizes):,} graphs, {sizes}"
        return f"Graph({sizes}, {self.nodes.values.shape[1]:,} features)"
