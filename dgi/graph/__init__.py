"""Graphs, their feature scaling, and the views, batches and chunks of them that encoders read."""

from dgi.features import Features
from dgi.graph.batches import (
    Batches,
    GraphLists,
    Graphs,
    Indices,
    Neighbourhoods,
    PathBatches,
    Paths,
    Subgraphs,
    Walks,
    WholeGraph,
)
from dgi.graph.convert import as_graph, edge_matrix, is_graph
from dgi.graph.edges import Edges
from dgi.graph.graph import Graph, as_array
from dgi.graph.hop import Hop, Kind
from dgi.graph.sampler import Sampler
from dgi.graph.scaling import Scaling
from dgi.graph.schema import Schema
from dgi.graph.source import Source, Streamed
from dgi.graph.structure import Structure
from dgi.graph.sweep import Lazy, Sweep
from dgi.graph.view import Adjacency, View

__all__ = [
    "Adjacency",
    "Batches",
    "Edges",
    "Features",
    "Graph",
    "GraphLists",
    "Graphs",
    "Hop",
    "Indices",
    "Kind",
    "Lazy",
    "Neighbourhoods",
    "PathBatches",
    "Paths",
    "Sampler",
    "Scaling",
    "Schema",
    "Source",
    "Streamed",
    "Structure",
    "Subgraphs",
    "Sweep",
    "View",
    "Walks",
    "WholeGraph",
    "as_array",
    "as_graph",
    "edge_matrix",
    "is_graph",
]
