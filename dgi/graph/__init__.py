"""Graphs, and what a model learns about them. The names here need no torch."""

from importlib import import_module
from typing import TYPE_CHECKING

from dgi.graph.convert import GraphLike, as_graph, is_graph
from dgi.graph.edges import Edges, edge_matrix
from dgi.graph.graph import Graph, GraphColumns
from dgi.graph.nodes import NodeFeatures

__all__ = [
    "Edges",
    "Graph",
    "GraphColumns",
    "GraphLike",
    "Hop",
    "NodeFeatures",
    "Sweep",
    "View",
    "as_graph",
    "edge_matrix",
    "is_graph",
]

if TYPE_CHECKING:
    from dgi.graph.device import Hop, Sweep, View
else:

    def __getattr__(name: str) -> object:
        if name in ("Hop", "Sweep", "View"):
            return getattr(import_module("dgi.graph.device"), name)
        raise AttributeError(f"module 'dgi.graph' has no attribute {name!r}")
