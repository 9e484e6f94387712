"""The frozen result of every guess about a graph's files."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.features import Encoding
from dgi.graph import GraphColumns
from dgi.graph.edge_rows import EdgeRows
from dgi.io.graphs.options import NodeSource
from dgi.io.tables import Chunk, Table
from dgi.typing import Floats

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EdgeTable:
    """A table of edges, with the role of each column."""

    table: Table
    source: str
    target: str
    weight: str | None
    # In a typed or bipartite graph, the types that the ids of sources and of targets start with.
    sides: tuple[str, str] | None = None
    sides_in_doubt: bool = False  # whether a number at both ends may name two different nodes
    relation: str | None = None  # of all its rows, unless they each have one in `relation_column`
    relation_column: str | None = None
    columns: tuple[str, ...] = ()  # those that become features of the ends
    time: str | None = None  # which of those is the time
    types: Mapping[str, str] = field(default_factory=dict)
    exclude: tuple[str, ...] = ()
    where: Mapping[str, Sequence[str]] = field(
        default_factory=dict
    )  # the values of the rows to keep
    values: str = "both"  # the ends that get the columns: "both", "target" or "none"

    def ids(self, chunk: Chunk, optional: bool = False) -> list[pa.Array]:
        """Return the sources' and the targets' ids as the graph has them."""
        ends = zip((self.source, self.target), self.sides or (None, None), strict=True)
        return [prefixed(side, chunk.ids(name, optional=optional)) for name, side in ends]


@dataclass(frozen=True)
class NodeTable:
    """A table of nodes, with the role of each column."""

    table: Table
    id: str
    side: str | None  # the type that its ids are to start with
    features: Mapping[str, str]  # from the name that a column goes by to its name in the table
    labels: tuple[str, ...]
    exclude: tuple[str, ...]
    types: Mapping[str, str]  # of the columns whose type is not left to their cells
    named_by: str | None = None  # in a graph file, the attribute that the ids came from
    node_type: str | None = None  # of all its nodes, where ids do not say
    type_column: str | None = None


@dataclass(frozen=True)
class ReadPlan:
    """Says how to read every file. `notes` has that in words."""

    edges: tuple[EdgeTable, ...]
    nodes: tuple[NodeTable, ...]
    matrices: tuple[NodeSource, ...]  # of features, which have no columns to give roles
    directed: bool
    exact_ids: bool
    text_model: str | None
    encoding: Encoding | None  # a model's, in place of one that is fitted to these tables
    streamed: bool  # whether the one table of nodes is read a chunk at a time
    notes: tuple[str, ...]
    typed: bool = False
    may_be_bipartite: bool = False  # whether the user left that open, and could still ask for it

    @property
    def columns(self) -> GraphColumns:
        """What a graph, and then a model, remembers of the plan."""
        id_column = self.nodes[0].id if self.nodes else None
        type_column = next(filter(None, (table.type_column for table in self.nodes)), None)
        columns = GraphColumns(id_column=id_column, typed=self.typed, node_type_column=type_column)
        if len(self.edges) > 1 or self.typed:
            return columns
        (edges,) = self.edges
        source, target = edges.sides or (edges.source, edges.target)
        return replace(
            columns,
            source_column=source,
            target_column=target,
            weight_column=edges.weight,
            bipartite=edges.sides is not None,
            relation_column=edges.relation_column,
        )

    @property
    def keeps_rows(self) -> bool:
        """Whether the rows of the edges say more than their adjacency does."""
        return len(self.edges) > 1 or bool(self.edges[0].columns or self.edges[0].relation_column)

    def weights(self, rows: EdgeRows) -> Floats | None:
        """Return the rows' weights in the adjacency. Beside weighted tables, another's are 1."""
        if rows.weights is None and any(edges.weight for edges in self.edges):
            return np.ones(len(rows.relations))
        return rows.weights

    @property
    def prefixes(self) -> tuple[str, ...]:
        """The types that ids start with, if they do."""
        names = [side for edges in self.edges for side in edges.sides or ()]
        return tuple(dict.fromkeys([*names, *filter(None, (table.side for table in self.nodes))]))


class Notes(list[str]):
    """Sentences about how files are read. Each also goes to the log at once."""

    def __init__(self, earlier: Sequence[str] = (), quiet: bool = False) -> None:
        super().__init__(earlier)
        self._quiet = quiet

    def info(self, text: str) -> None:
        """Add what the user may want to check."""
        if not (self._quiet or text in self):
            self.append(text)
            log.info("%s", text)

    def warning(self, text: str) -> None:
        """Add what the user may not expect."""
        self.append(text)
        log.warning("%s", text)


def prefixed(node_type: str | None, ids: pa.Array) -> pa.Array:
    """Return the ids as "type:id", or as they are if there is no type."""
    return ids if node_type is None else pc.utf8_replace_slice(ids, 0, 0, f"{node_type}:")
