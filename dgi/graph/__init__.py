"""Graphs, their feature scaling, and the views of them that encoders read."""

from dgi.graph.convert import as_graph, edge_matrix
from dgi.graph.graph import Features, Graph, as_array
from dgi.graph.scaling import Scaling
from dgi.graph.view import Adjacency, View
from dgi.graph.walks import Neighbourhoods, neighbourhoods

__all__ = [
    "Adjacency",
    "Features",
    "Graph",
    "Neighbourhoods",
    "Scaling",
    "View",
    "as_array",
    "as_graph",
    "edge_matrix",
    "neighbourhoods",
]
