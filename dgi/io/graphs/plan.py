"""The frozen result of every guess about a graph's files."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dgi.features import Encoding
from dgi.features.cells import flags
from dgi.graph import GraphColumns
from dgi.io.graphs.options import NodeSource
from dgi.io.tables import Table
from dgi.typing import Record

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EdgeTable:
    """A table of edges, with the role of each column."""

    table: Table
    source: str
    target: str
    weight: str | None
    # In a bipartite graph, the names that the ids of sources and of targets start with.
    sides: tuple[str, str] | None = None
    sides_in_doubt: bool = False  # whether a number at both ends may name two different nodes

    def prefix(self, column: str | None) -> str:
        """Return what the ids of that end column start with, such as "user:"."""
        if self.sides is None or column is None:
            return ""
        return f"{self.sides[column == self.target]}:"

    def prefixed(self, column: str | None, ids: pa.Array) -> pa.Array:
        """Return ids of that end column as the graph has them."""
        prefix = self.prefix(column)
        return pc.utf8_replace_slice(ids, 0, 0, prefix) if prefix else ids


@dataclass(frozen=True)
class NodeTable:
    """A table of nodes, with the role of each column."""

    table: Table
    id: str
    side: str | None  # in a bipartite graph, the end column whose nodes it lists
    features: Mapping[str, str]  # from the name that a column goes by to its name in the table
    labels: tuple[str, ...]
    exclude: tuple[str, ...]
    types: Mapping[str, str]  # of the columns whose type is not left to their cells
    named_by: str | None = None  # in a graph file, the attribute that the ids came from


@dataclass(frozen=True)
class ReadPlan:
    """Says how to read every file. `notes` has that in words."""

    edges: EdgeTable
    nodes: tuple[NodeTable, ...]
    matrices: tuple[NodeSource, ...]  # of features, which have no columns to give roles
    directed: bool
    exact_ids: bool
    text_model: str | None
    encoding: Encoding | None  # a model's, in place of one that is fitted to these tables
    streamed: bool  # whether the one table of nodes is read a chunk at a time
    notes: tuple[str, ...]

    @property
    def columns(self) -> GraphColumns:
        """What a graph, and then a model, remembers of the plan."""
        edges = self.edges
        source, target = edges.sides or (edges.source, edges.target)
        id_column = self.nodes[0].id if self.nodes else None
        return GraphColumns(source, target, edges.weight, id_column, edges.sides is not None)


class Notes(list[str]):
    """Sentences about how files are read. Each also goes to the log at once."""

    def info(self, text: str) -> None:
        """Add what the user may want to check."""
        self.append(text)
        log.info("%s", text)

    def warning(self, text: str) -> None:
        """Add what the user may not expect."""
        self.append(text)
        log.warning("%s", text)


def node_types(ids: pa.Array, columns: GraphColumns) -> Record:
    """Return a `Graph`'s fields for its node types. A bipartite graph's are its two sides."""
    if not columns.bipartite:
        return {}
    is_target = ~flags(pc.starts_with(ids, f"{columns.source_column}:"))
    names = (columns.source_column, columns.target_column)
    return {"node_types": names, "type_of": is_target.view("int8")}
