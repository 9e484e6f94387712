"""Features from the edges alone: each node's role, for a graph that has no features of its own."""

import logging
import zlib
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.graph.edges import Edges
from dgi.graph.graph import Graph
from dgi.graph.reversal import both_directions
from dgi.memory import require_memory
from dgi.typing import Features

log = logging.getLogger(__name__)

_ROLE_NAMES = (
    "degree",
    "neighbours' mean degree",
    "spread of neighbours' degrees",
    "neighbours' least degree",
    "neighbours' largest degree",
    "degree beside its neighbours'",
)
_ROLES = len(_ROLE_NAMES)
_REMEMBERED_IDS = 512
_FEW_IN_COMMON = 0.05
_BYTES_PER_SKETCHED_EDGE = 120


@dataclass(frozen=True)
class Structure:
    """Adds statistics of each node's degree and its neighbours', in each direction.

    A model of format 1 also reads a count sketch of the neighbours' ids, in so many `buckets`.
    `hashes` has the lowest of its graph's, by which another graph's overlap with it is estimated.
    """

    directed: bool
    beside: bool  # whether the graph's own features stay
    buckets: int = 0
    hashes: tuple[int, ...] = ()
    sparse: bool = True  # as in format 1, whose checkpoints know their features by that layout

    @classmethod
    def of_format_1(cls, graph: Graph, beside: bool) -> Structure:
        """Return what a run that a checkpoint of format 1 belongs to has made of this graph."""
        if graph.sizes is not None:
            return cls(graph.directed, beside)
        lowest = np.unique(_hashes(graph))[:_REMEMBERED_IDS]
        return cls(graph.directed, beside, 4096, tuple(lowest.tolist()))

    @property
    def width(self) -> int:
        """The number of features that it adds."""
        return (_ROLES + self.buckets) * (2 if self.directed else 1)

    @property
    def meanings(self) -> dict[str, str]:
        """What each role's feature says, by its name."""
        directions = (" (in)", " (out)") if self.directed else ("",)
        roles = (name + direction for direction in directions for name in _ROLE_NAMES)
        return {f"structure[{number}]": name for number, name in enumerate(roles)}

    def apply(self, graph: Graph) -> Graph:
        """Return `graph` with these features, after its own or in their place."""
        if graph.directed and not self.directed:
            directions = [Edges.from_adjacency(graph.edges.to_scipy(), directed=False)]
        else:
            directions = both_directions(graph)
        blocks: list[Features] = [_roles(edges) for edges in directions]
        if self.buckets:
            size = _BYTES_PER_SKETCHED_EDGE * graph.num_edges
            require_memory(size, "making this model's features from the edges", "fit a new model")
            hashes = _hashes(graph)
            self._warn_if_unrelated(hashes)
            blocks += [_sketch(edges, hashes, self.buckets) for edges in directions]
        blocks = [sp.csr_array(block) if self.sparse else block for block in blocks]
        nodes = graph.nodes if self.beside else graph.nodes.without_columns()
        names = [f"structure[{n}]" for n in range(self.width)]
        return graph.replace(nodes=nodes.with_columns(blocks, names, [None] * self.width))

    def _warn_if_unrelated(self, hashes: NDArray[np.uint32]) -> None:
        remembers_all = len(self.hashes) < _REMEMBERED_IDS
        comparable = hashes if remembers_all else hashes[hashes <= self.hashes[-1]]
        common = np.isin(comparable, self.hashes).sum()
        if common < _FEW_IN_COMMON * min(len(comparable), len(self.hashes)):
            log.warning(
                "this graph has almost no ids in common with the model's, so only the structural "
                "part of the vectors carries over: their positions cannot be compared"
            )


def _roles(edges: Edges) -> NDArray[np.float32]:
    """Return each log degree; its mean, spread, least and most among neighbours; and a rank."""
    degree = edges.degree()
    logs = np.log1p(degree)
    averaged = np.column_stack([logs, logs**2, 1 / np.maximum(degree, 1)])
    roles = np.zeros((len(degree), _ROLES), np.float32)
    roles[:, 0] = logs
    for rows in edges.chunks():
        shares = _shares(edges, rows)
        mean, mean_square, mean_inverse = (shares @ averaged).T
        chunk = roles[rows]
        chunk[:, 1] = mean
        chunk[:, 2] = np.sqrt(np.maximum(mean_square - mean**2, 0).round(9))
        linked = degree[rows] > 0
        neighbours_logs = roles[shares.indices, 0]
        chunk[linked, 3] = np.minimum.reduceat(neighbours_logs, shares.indptr[:-1][linked])
        chunk[linked, 4] = np.maximum.reduceat(neighbours_logs, shares.indptr[:-1][linked])
        chunk[:, 5] = np.log1p(degree[rows] * mean_inverse)
    return roles


def _shares(edges: Edges, rows: slice) -> sp.csr_array:
    """Return these rows of the edges, each divided by its sum."""
    weights = edges.rows_as_scipy(rows)
    shares = weights.data / np.repeat(weights.sum(1), np.diff(weights.indptr))
    return sp.csr_array((shares, weights.indices, weights.indptr), weights.shape)


def _hashes(graph: Graph) -> NDArray[np.uint32]:
    """Hash each id as format 1 does. CRC-32 is linear, so a product mixes it."""
    codes = (zlib.crc32(name.encode(errors="surrogatepass")) for name in graph.ids)
    mixed = np.fromiter(codes, np.uint64, graph.num_nodes) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(32)).astype(np.uint32)


def _sketch(edges: Edges, hashes: NDArray[np.uint32], buckets: int) -> sp.csr_array:
    """Return a count sketch of each node's neighbours, [nodes, buckets]."""
    shares = _shares(edges, slice(0, edges.num_nodes))
    signs = np.where(hashes >> 31, np.float32(1), np.float32(-1))
    values = np.sqrt(shares.data, dtype=np.float32) * signs[shares.indices]
    places = (hashes % buckets).astype(np.int32)[shares.indices]
    sketch = sp.csr_array((values, places, shares.indptr.copy()), (len(hashes), buckets))
    sketch.sum_duplicates()
    return sketch
