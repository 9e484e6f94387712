"""A directed graph's edges by source, which it does not store."""

import numpy as np

from dgi.compiled import compiled
from dgi.graph.edges import Edges
from dgi.graph.graph import Graph
from dgi.memory import large_array
from dgi.typing import Floats, Integers


def both_directions(graph: Graph) -> list[Edges]:
    """Return the edges into each node and, if they are directed, also those out of it.

    The second is only for reading neighbours and weights. Its `strength` is that of the first.
    """
    edges = graph.edges
    if not graph.directed:
        return [edges]
    degree = np.zeros(graph.num_nodes, np.int64)
    for rows in edges.chunks():
        np.add.at(degree, edges.checked(edges.sources[edges.entries(rows)]), 1)
    offsets = np.r_[0, degree.cumsum()].astype(edges.offsets.dtype)
    weights = np.empty(0) if edges.weights is None else edges.weights
    targets = large_array(edges.sources.shape, edges.sources.dtype, graph.mapped)
    moved = large_array(weights.shape, np.float64, graph.mapped)
    _scatter(edges.offsets, edges.sources, weights, offsets[:-1].copy(), targets, moved)
    return [edges, Edges(True, offsets, targets, edges.strength, moved if len(moved) else None)]


@compiled
def _scatter(
    offsets: Integers,
    sources: Integers,
    weights: Floats,
    next_place: Integers,
    targets: Integers,
    moved: Floats,
) -> None:
    for target in range(len(offsets) - 1):
        for entry in range(offsets[target], offsets[target + 1]):
            place = next_place[sources[entry]]
            next_place[sources[entry]] += 1
            targets[place] = target
            if len(weights):
                moved[place] = weights[entry]
