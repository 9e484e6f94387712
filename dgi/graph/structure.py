"""Features from the edges alone, for a graph that has none of its own."""

from __future__ import annotations

import logging
import zlib
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.graph.graph import Graph
from dgi.graph.nodes import NodeFeatures
from dgi.memory import require_memory

log = logging.getLogger(__name__)

_BUCKETS = 4096
_REMEMBERED_IDS = 512
_FEW_IN_COMMON = 0.05
_BYTES_PER_EDGE = 120


@dataclass(frozen=True)
class Structure:
    """A node's role is statistics of degrees, and its position is its neighbours' hashed ids.

    Both are local and ignore the order of the rows, so they carry over to a grown graph. `hashes`
    has the lowest of the fitted graph's, by which another graph's overlap with it is estimated.
    """

    buckets: int
    directed: bool
    hashes: tuple[int, ...]
    beside: bool = False  # whether the graph's own features stay

    @classmethod
    def fit(cls, graph: Graph, beside: bool) -> Structure:
        """Remember enough of the graph's ids to recognise them later."""
        if graph.sizes is not None:  # the graphs of a list share no nodes
            return cls(0, graph.directed, (), beside)
        lowest = np.unique(_hashes(graph))[:_REMEMBERED_IDS]
        return cls(_BUCKETS, graph.directed, tuple(lowest.tolist()), beside)

    def apply(self, graph: Graph) -> Graph:
        """Return `graph` with these features, after its own or in their place."""
        remedy = "give the nodes features of their own"
        require_memory(_BYTES_PER_EDGE * graph.num_edges, "making features from the edges", remedy)
        adjacency = graph.edges.to_scipy()
        if graph.directed and not self.directed:
            adjacency = adjacency.maximum(adjacency.T)
        sides = [adjacency.T.tocsr(), adjacency] if self.directed else [adjacency]
        blocks = [sp.csr_array(_roles(side)) for side in sides]
        if self.buckets:
            hashes = _hashes(graph)
            self._warn_if_unrelated(hashes)
            blocks += [_positions(side, hashes, self.buckets) for side in sides]
        names = None
        if self.beside:
            added = sum(block.shape[1] for block in blocks)
            if graph.feature_names is not None:
                names = [*graph.feature_names, *(f"structure[{n}]" for n in range(added))]
            blocks.insert(0, _filled(graph.nodes))
        values = sp.hstack(blocks, format="csr")
        return graph.replace(nodes=NodeFeatures(values, np.zeros(graph.num_nodes, bool), names))

    def _warn_if_unrelated(self, hashes: NDArray[np.uint32]) -> None:
        remembers_all = len(self.hashes) < _REMEMBERED_IDS
        comparable = hashes if remembers_all else hashes[hashes <= self.hashes[-1]]
        common = np.isin(comparable, self.hashes).sum()
        if common < _FEW_IN_COMMON * min(len(comparable), len(self.hashes)):
            log.warning(
                "this graph has almost no ids in common with the model's, so only the structural "
                "part of the vectors carries over: their positions cannot be compared"
            )


def _filled(nodes: NodeFeatures) -> sp.csr_array:
    """Return the nodes' own features. A node that had none now counts, as a row of blanks."""
    features = sp.csr_array(nodes.values)
    if nodes.encoding is None:
        return features
    blanks = sp.csr_array([nodes.encoding.fills])
    return features + sp.csr_array(nodes.featureless[:, None]) @ blanks


def _hashes(graph: Graph) -> NDArray[np.uint32]:
    """Hash each id. Saved models depend on the result. CRC-32 is linear, so a product mixes it."""
    codes = (zlib.crc32(name.encode(errors="surrogatepass")) for name in graph.ids)
    mixed = np.fromiter(codes, np.uint64, graph.num_nodes) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(32)).astype(np.uint32)


def _roles(adjacency: sp.csr_array) -> NDArray[np.float32]:
    """Return each log degree; its mean, spread, least and most among neighbours; and a rank."""
    degree = np.diff(adjacency.indptr)
    logs = np.log1p(degree)
    shares = _shares(adjacency)
    mean = shares @ logs
    roles = np.zeros((len(degree), 6), np.float32)
    roles[:, 0] = logs
    roles[:, 1] = mean
    roles[:, 2] = np.sqrt(np.maximum(shares @ logs**2 - mean**2, 0).round(9))
    linked = degree > 0
    neighbours_logs = logs.astype(np.float32)[adjacency.indices]
    roles[linked, 3] = np.minimum.reduceat(neighbours_logs, adjacency.indptr[:-1][linked])
    roles[linked, 4] = np.maximum.reduceat(neighbours_logs, adjacency.indptr[:-1][linked])
    roles[:, 5] = np.log1p(degree * (shares @ (1 / np.maximum(degree, 1))))
    return roles


def _positions(adjacency: sp.csr_array, hashes: NDArray[np.uint32], buckets: int) -> sp.csr_array:
    """Return a count sketch of each row of the adjacency, [nodes, buckets]."""
    signs = np.where(hashes >> 31, np.float32(1), np.float32(-1))
    values = np.sqrt(_shares(adjacency).data, dtype=np.float32) * signs[adjacency.indices]
    places = (hashes % buckets).astype(np.int32)[adjacency.indices]
    sketch = sp.csr_array((values, places, adjacency.indptr.copy()), (len(hashes), buckets))
    sketch.sum_duplicates()
    return sketch


def _shares(adjacency: sp.csr_array) -> sp.csr_array:
    """Return the adjacency with each row divided by its sum."""
    shares = adjacency.data / np.repeat(adjacency.sum(1), np.diff(adjacency.indptr))
    return sp.csr_array((shares, adjacency.indices, adjacency.indptr), adjacency.shape)
