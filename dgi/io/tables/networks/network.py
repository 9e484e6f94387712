"""What every parser of a graph file gives, and the two tables that are made of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dgi.errors import DGIError
from dgi.io.tables.records import from_records
from dgi.io.tables.table import Table
from dgi.typing import Record

# Parsing a graph file takes about so many bytes of memory for each of its own.
GROWTH = 30
_NOT_ATTRIBUTES = {"graphics", "LabelGraphics", "networkx_key"}
_GEPHI_DRAWING = {"x", "y", "r", "g", "b", "size"}


class Network(NamedTuple):
    """A graph file's tables, with the nodes in the column "id". `directed` is what it says."""

    edges: Table
    nodes: Table
    directed: bool
    named_by: str = "id"  # the attribute that the nodes' ids came from
    drawing: tuple[str, ...] = ()  # the node columns that say only where a program drew each


class Edge(NamedTuple):
    """One edge of a file, between the file's own names for its nodes."""

    source: object
    target: object
    directed: bool
    attributes: Record


@dataclass
class ParsedGraph:
    """Each node's attributes, and the edges. The other fields are as in `Network`."""

    nodes: dict[object, Record] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    named_by: str = "id"
    drawing: tuple[str, ...] = ()

    def name_by_labels(self) -> None:
        """Take the labels as ids if they all differ, for a format whose ids are mere numbers."""
        labels = {str(record["label"]) for record in self.nodes.values() if "label" in record}
        if len(labels) == len(self.nodes):
            self.named_by = "label"


def as_tables(path: Path, graph: ParsedGraph, directed: bool) -> Network:
    """Return the tables. If `directed`, an edge with no direction gets a row for each."""
    if not graph.edges:
        raise DGIError(f"{path} has no edges")
    for edge in graph.edges:  # not every format makes a file declare its nodes
        graph.nodes.setdefault(edge.source, {})
        graph.nodes.setdefault(edge.target, {})
    nodes = [_node_record(path, *node, graph.named_by) for node in graph.nodes.items()]
    row_of = {node: row for row, node in enumerate(graph.nodes)}
    weight = {"weight": 1} if any("weight" in edge.attributes for edge in graph.edges) else {}
    edges = []
    for source, target, has_direction, attributes in graph.edges:
        ends = (row_of[source], row_of[target])
        pairs = [ends]
        if not has_direction:  # one way round for all, so that parallel edges add up
            pairs = [ends, ends[::-1]] if directed else [(min(ends), max(ends))]
        record = weight | _without(attributes, _NOT_ATTRIBUTES | {"id"})
        edges += [record | {"source": nodes[a]["id"], "target": nodes[b]["id"]} for a, b in pairs]
    edge_place = "edge {source!r} to {target!r}"
    return Network(
        from_records(path, edges, lambda row: edge_place.format_map(edges[row])),
        from_records(path, nodes, lambda row: f"node {[*graph.nodes][row]!r}"),
        any(edge.directed for edge in graph.edges),
        graph.named_by,
        graph.drawing,
    )


def _node_record(path: Path, node: object, attributes: Record, named_by: str) -> Record:
    drawing = _GEPHI_DRAWING if attributes.keys() >= _GEPHI_DRAWING else set()
    record = _without(attributes, _NOT_ATTRIBUTES | drawing)
    if named_by != "id" and named_by not in record:
        raise DGIError(f"{path}: the node {node!r} has no attribute {named_by!r} to be named by")
    name = node if named_by == "id" else record.pop(named_by)
    if "id" in record:
        record["id attribute"] = record.pop("id")
    return {"id": name, **record}


def _without(record: Record, skipped: set[str]) -> Record:
    return {name: value for name, value in record.items() if name not in skipped}
