"""The resource-allocation index of two nodes: the sum of 1 / degree over their shared neighbours.

`linked` is a symmetric adjacency. SciPy would first build each source's whole neighbourhood of two
hops, which beside hubs is most of the graph.
"""

import numpy as np
import scipy.sparse as sp

from dgi.compiled import compiled
from dgi.typing import Integers, Vectors


def with_all(linked: sp.csr_array, sources: Integers, targets: Integers) -> Vectors:
    """Return the index of every source with every one of the distinct `targets`."""
    column_of = np.full(linked.shape[0], len(targets))  # a spare column takes all other nodes
    column_of[targets] = np.arange(len(targets))
    table = np.zeros((len(sources), len(targets) + 1), np.float32)
    _spread(linked.indptr, linked.indices, sources.astype(np.int64), column_of, table)
    return table[:, :-1]


def with_own(linked: sp.csr_array, sources: Integers, targets: Integers) -> Vectors:
    """Return the index of each source with each of its own row of `targets`, in that shape."""
    table = np.zeros(targets.shape, np.float32)
    ends = (np.ascontiguousarray(nodes, np.int64) for nodes in (sources, targets))
    _collect(linked.indptr, linked.indices, *ends, table)
    return table


@compiled
def _spread(
    offsets: Integers, nodes: Integers, sources: Integers, column_of: Integers, table: Vectors
) -> None:
    for row, source in enumerate(sources):
        for middle in nodes[offsets[source] : offsets[source + 1]]:
            share = np.float32(1 / (offsets[middle + 1] - offsets[middle]))
            for target in nodes[offsets[middle] : offsets[middle + 1]]:
                table[row, column_of[target]] += share


@compiled
def _collect(
    offsets: Integers, nodes: Integers, sources: Integers, targets: Integers, table: Vectors
) -> None:
    shares = np.zeros(len(offsets), np.float32)
    for row, source in enumerate(sources):
        middles = nodes[offsets[source] : offsets[source + 1]]
        for middle in middles:
            shares[middle] = 1 / (offsets[middle + 1] - offsets[middle])
        for column, target in enumerate(targets[row]):
            total = np.float32(0)
            for middle in nodes[offsets[target] : offsets[target + 1]]:
                total += shares[middle]
            table[row, column] = total
        shares[middles] = 0
