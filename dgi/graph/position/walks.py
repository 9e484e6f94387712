"""Steps of a lazy random walk on tables with a row for each node, for a graph of any size."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dgi.graph.edges import Edges
from dgi.graph.graph import Graph
from dgi.graph.held_out import pair_chances
from dgi.graph.position.hashing import Hashes
from dgi.graph.reversal import both_directions
from dgi.memory import large_array
from dgi.ops import SparseMatrix, product_into

# A node keeps this share of its own row. As one more neighbour, it would count for too little at a
# hub, and the two sides of a bipartite graph would then cancel.
STAY = 0.3
# A denser graph is thinned to so many entries in all, or to so many for each node if that is more.
_MOST_ENTRIES = 1 << 24
_LEAST_NEIGHBOURS = 24
_SAMPLED_NODES = 32_768
_ROWS_AT_ONCE = 1 << 13

# A step's matrix, as the rows that each of its chunks gives.
type Step = list[tuple[slice, SparseMatrix]]


class Walker:
    """Holds a table, [nodes, width], and changes it one pass at a time.

    Of a graph in a folder, large tables and matrices live in temporary files.
    """

    def __init__(self, graph: Graph, hashes: Hashes) -> None:
        self.graph = graph
        self.hashes = hashes
        self.directions = both_directions(graph)
        self.degree = np.sum([edges.degree() for edges in self.directions], 0)
        self.linked = self.degree > 0
        # Statistics come from the nodes with the lowest hashes, so the rows' order has no effect.
        candidates = np.flatnonzero(self.linked)
        self.sample = candidates[hashes[candidates].argsort()[:_SAMPLED_NODES]]
        self.table = self._spare = torch.empty(graph.num_nodes, 0)

    def matrix(self, directions: Sequence[Edges], held_out: float = 0) -> Step:
        """Return the step along these edges, without the share `held_out` of them."""
        chunks = self.graph.edges.chunks()
        return [(rows, self._chunk(directions, rows, held_out)) for rows in chunks]

    def rows(self) -> Iterator[slice]:
        """Yield the rows in blocks that fit in the cache."""
        starts = range(0, self.graph.num_nodes, _ROWS_AT_ONCE)
        return (slice(start, start + _ROWS_AT_ONCE) for start in starts)

    def sampled(self) -> Tensor:
        """Return the table's rows for a fixed sample of the linked nodes."""
        return self.table.index_select(0, torch.from_numpy(self.sample))

    def fill(self, width: int, new_rows: Callable[[slice], Tensor]) -> None:
        """Replace the table by one of that width. `new_rows` may read the old one."""
        table = self._spare_table(width)
        for rows in self.rows():
            table[rows] = new_rows(rows)
        self._swap(table)

    def walk(self, step: Step, count: int) -> None:
        """Take `count` steps: each row becomes a mean of itself and its neighbours."""
        for _ in range(count):
            table = self._spare_table(self.table.shape[1])
            for rows, matrix in step:
                product_into(matrix, self.table, table[rows])
            self._swap(table)

    def walk_without_staying(self, step: Step) -> None:
        """Take one step in which each row becomes a multiple of its neighbours' mean."""
        self.walk(step, 1)
        self.table.sub_(self._spare, alpha=STAY)

    def _spare_table(self, width: int) -> Tensor:
        if self._spare.shape[1] != width:
            self._spare = torch.empty(0)  # frees it first
            shape = (self.graph.num_nodes, width)
            self._spare = torch.from_numpy(large_array(shape, np.float32, self.graph.mapped))
        return self._spare

    def _swap(self, table: Tensor) -> None:
        self._spare = self.table
        self.table = table

    def _chunk(self, directions: Sequence[Edges], rows: slice, held_out: float) -> SparseMatrix:
        weights = directions[0].rows_as_scipy(rows)
        for other in directions[1:]:
            weights = weights.maximum(other.rows_as_scipy(rows))
        degree = np.diff(weights.indptr)
        shares = weights.data / np.repeat(weights.sum(1), degree)
        thinned = sum(len(edges.sources) for edges in directions) > _MOST_ENTRIES
        if thinned or held_out:
            targets = np.repeat(self.hashes[rows], degree)
            chances = pair_chances(self.hashes[weights.indices], targets)
            keep = chances >= held_out
            if thinned:  # each edge stays in proportion to its weight, and stands for the others
                neighbours = max(_MOST_ENTRIES / self.graph.num_nodes, _LEAST_NEIGHBOURS)
                keep &= 1 - chances <= neighbours * shares
                shares = np.maximum(shares, 1 / neighbours)
            shares *= keep
        weights = sp.csr_array((shares, weights.indices, weights.indptr), weights.shape, copy=True)
        weights.eliminate_zeros()
        totals = weights.sum(1)
        moving = weights.data * ((1 - STAY) / np.repeat(totals, np.diff(weights.indptr)))
        starts = weights.indptr[:-1]
        size = weights.nnz + len(starts)
        # Each array of a folder's chunk goes to a file, whatever its size: all are held at once.
        spill = self.graph.mapped and thinned
        values = large_array((size,), np.float32, spill, above=0)
        columns = large_array((size,), np.int32, spill, above=0)
        values[:] = np.insert(moving.astype(np.float32), starts, np.where(totals > 0, STAY, 1))
        columns[:] = np.insert(weights.indices, starts, np.arange(rows.start, rows.stop))
        offsets = weights.indptr + np.arange(len(starts) + 1)
        ends, places, entries = map(torch.from_numpy, (offsets, columns, values))
        return SparseMatrix.of(ends, places, entries, weights.shape)
