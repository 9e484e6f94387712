"""Features from the edges alone, for a graph that has none of its own."""

from __future__ import annotations

import logging
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.graph.graph import Graph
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
    def fit(cls, graph: Graph) -> Structure:
        if graph.sizes is not None:  # the graphs of a list share no nodes
            return cls(0, graph.directed, ())
        lowest = np.unique(_hashes(graph))[:_REMEMBERED_IDS]
        return cls(_BUCKETS, graph.directed, tuple(lowest.tolist()))

    def apply(self, graph: Graph) -> Graph:
        """`graph` with these features, after its own or in their place."""
        size = _BYTES_PER_EDGE * graph.num_edges
        require_memory(
            size, "making features from the edges", "give the nodes features of their own"
        )
        adjacency = graph.adjacency
        if graph.directed and not self.directed:
            adjacency = adjacency.maximum(adjacency.T)
        sides = [adjacency.T.tocsr(), adjacency] if self.directed else [adjacency]
        blocks = [sp.csr_array(_roles(side)) for side in sides]
        if self.buckets:
            self._compare(hashes := _hashes(graph))
            blocks += [_positions(side, hashes, self.buckets) for side in sides]
        if not self.beside:
            return graph.with_features(sp.hstack(blocks, format="csr"))
        added = [f"structure[{place}]" for place in range(sum(block.shape[1] for block in blocks))]
        names = None if graph.feature_names is None else [*graph.feature_names, *added]
        return graph.with_features(sp.hstack([_filled(graph), *blocks], format="csr"), names)

    def _compare(self, hashes: NDArray[np.uint32]) -> None:
        whole = len(self.hashes) < _REMEMBERED_IDS
        comparable = hashes if whole else hashes[hashes <= self.hashes[-1]]
        common = np.isin(comparable, self.hashes).sum()
        if common < _FEW_IN_COMMON * min(len(comparable), len(self.hashes)):
            log.warning(
                "this graph has almost no ids in common with the model's, so only the structural "
                "part of the vectors carries over: their positions cannot be compared"
            )


def _filled(graph: Graph) -> sp.csr_array:
    """The graph's own features. A node that had none now counts, so it gets what blanks do."""
    features = sp.csr_array(graph.features)
    if graph.encoding is None:
        return features
    return features + sp.csr_array(graph.featureless[:, None]) @ sp.csr_array(
        [graph.encoding.fills]
    )


def _hashes(graph: Graph) -> NDArray[np.uint32]:
    """Saved models depend on these. CRC-32 is linear, so a product mixes it."""
    codes = (zlib.crc32(name.encode(errors="surrogatepass")) for name in graph.ids)
    mixed = np.fromiter(codes, np.uint64, graph.num_nodes) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(32)).astype(np.uint32)


def _roles(adjacency: sp.csr_array) -> NDArray[np.float32]:
    """The degree's logarithm; its mean, spread, least and most among the neighbours; and a rank."""
    degree = np.diff(adjacency.indptr)
    logs, linked = np.log1p(degree), degree > 0
    shares = _shares(adjacency)
    mean = shares @ logs
    roles = np.zeros((len(degree), 6), np.float32)
    roles[:, 0], roles[:, 1] = logs, mean
    roles[:, 2] = np.sqrt(np.maximum(shares @ logs**2 - mean**2, 0).round(9))
    around, starts = logs.astype(np.float32)[adjacency.indices], adjacency.indptr[:-1][linked]
    for column, extreme in ((3, np.minimum), (4, np.maximum)):
        roles[linked, column] = extreme.reduceat(around, starts)
    roles[:, 5] = np.log1p(degree * (shares @ (1 / np.maximum(degree, 1))))
    return roles


def _positions(adjacency: sp.csr_array, hashes: NDArray[np.uint32], buckets: int) -> Any:
    """A count sketch of each row of the adjacency."""
    signs = np.where(hashes >> 31, np.float32(1), np.float32(-1))
    values = np.sqrt(_shares(adjacency).data, dtype=np.float32) * signs[adjacency.indices]
    places = (hashes % buckets).astype(np.int32)[adjacency.indices]
    sketch = sp.csr_array((values, places, adjacency.indptr.copy()), (len(hashes), buckets))
    sketch.sum_duplicates()
    return sketch


def _shares(adjacency: sp.csr_array) -> sp.csr_array:
    totals = np.repeat(adjacency.sum(1), np.diff(adjacency.indptr))
    return sp.csr_array(
        (adjacency.data / totals, adjacency.indices, adjacency.indptr), adjacency.shape
    )
