"""A graph's relations, one by one and in balance."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from dgi.graph.edges import Edges
from dgi.graph.graph import Graph
from dgi.memory import require_memory
from dgi.typing import Floats, Integers

# At each node, a relation with n edges has a say of n to this power. 0 is an equal say for each.
SAY = 0.25
_BYTES_PER_ROW = 150


def by_relation(graph: Graph) -> Iterator[tuple[str, Edges]]:
    """Yield each relation's name and edges."""
    if len(graph.relations) == 1:
        yield graph.relations[0], graph.edges
        return
    for name, sources, targets, weights in _entries(graph):
        shape = (graph.num_nodes, graph.num_nodes)
        adjacency = sp.coo_array((weights, (sources, targets)), shape)
        yield name, Edges.from_adjacency(adjacency, graph.directed)


def balanced(graph: Graph, say: float) -> Graph:
    """Return the graph with weights under which no relation drowns another at any node.

    A node's weights add up to its degree. The two directions of an edge may differ in weight.
    """
    if len(graph.relations) == 1:
        return graph
    ends = []
    shares = []
    for _, sources, targets, weights in _entries(graph):
        _, rows, counts = np.unique(targets, return_inverse=True, return_counts=True)
        shares.append(weights * (counts**say / np.bincount(rows, weights))[rows])
        ends.append(np.stack([targets, sources]).astype(np.int32))
    shape = (graph.num_nodes, graph.num_nodes)
    incoming = sp.csr_array((np.concatenate(shares), tuple(np.hstack(ends))), shape)
    degree = np.diff(incoming.indptr)
    incoming.data *= np.repeat(degree, degree) / np.repeat(incoming.sum(1), degree)
    outgoing = incoming.T.tocsr() if graph.directed else incoming
    return graph.replace(edges=Edges.from_rows(incoming, outgoing, graph.directed, True))


def _entries(graph: Graph) -> Iterator[tuple[str, Integers, Integers, Floats]]:
    """Yield each relation with its distinct sources, targets and weights, as `Edges` has them."""
    parts = graph.edge_rows
    count = sum(len(part.relations) for part in parts)
    remedy = "read it as one relation, with --exclude on the relation column"
    require_memory(_BYTES_PER_ROW * count, "weighing the graph's relations", remedy)
    ends = np.hstack([part.ends for part in parts])
    relations = np.concatenate([part.relations for part in parts])
    # An edge with no weight counts once, however many rows it has.
    weights = np.concatenate(
        [np.full(len(p.relations), np.nan) if p.weights is None else p.weights for p in parts]
    )
    order = np.flatnonzero((ends[0] != ends[1]) & (weights != 0))
    order = order[relations[order].argsort(stable=True)]
    bounds = relations[order].searchsorted(np.arange(1, len(graph.relations)))
    for name, rows in zip(graph.relations, np.split(order, bounds), strict=True):
        if not len(rows):
            continue
        sources, targets = ends[:, rows].astype(np.int64)
        keys, places = np.unique(sources << 32 | targets, return_inverse=True)
        totals: Floats = np.nan_to_num(np.bincount(places, weights[rows]), nan=1).astype(float)
        if not graph.directed:
            keys, places = np.unique(np.r_[keys, keys << 32 | keys >> 32], return_inverse=True)
            larger = np.zeros(len(keys))
            np.maximum.at(larger, places, np.r_[totals, totals])
            totals = larger
        yield name, keys >> 32, keys & 0xFFFFFFFF, totals
