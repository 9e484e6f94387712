"""What an encoder reads: features and adjacency on a device, in the layouts that are fastest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dgi.errors import DGIError
from dgi.graph.graph import Features, Graph, as_array
from dgi.ops import SparseMatrix, Table, take

# Features with a smaller share of non-zeros multiply as sparse. The CPU's figure is the measured
# break-even; the other is a cautious guess, as accelerators favour dense products.
_SPARSE_BELOW_ON_CPU = 0.4
_SPARSE_BELOW_ELSEWHERE = 0.05


@dataclass(frozen=True, eq=False)
class Adjacency:
    """A `Graph`'s edges. Each form is made on first use; normalised, a row is a target."""

    matrix: sp.csr_array
    directed: bool
    device: torch.device

    @cached_property
    def edge_index(self) -> Tensor:
        """[2, edges], sources above targets, as in PyG."""
        return torch.as_tensor(np.stack(self.matrix.tocoo().coords), device=self.device).long()

    @cached_property
    def edge_weight(self) -> Tensor:
        return torch.as_tensor(self.matrix.data.astype(np.float32), device=self.device)

    @cached_property
    def weighted(self) -> bool:
        return bool((self.matrix.data != 1).any())

    @cached_property
    def symmetric(self) -> SparseMatrix:
        """D^-1/2 (A + I) D^-1/2."""
        return self._normalised(0.5, 0.5)

    @cached_property
    def mean(self) -> SparseMatrix:
        """D^-1 (A + I)."""
        return self._normalised(1, 0)

    @cached_property
    def neighbours(self) -> SparseMatrix:
        """D^-1 A. A node that no edge enters is its own neighbour."""
        return self._normalised(1, 0, loop_all=False)

    @cached_property
    def degree(self) -> Tensor:
        """The number of edges into each node."""
        counts = np.diff(self._incoming.indptr)
        return torch.as_tensor(counts, dtype=torch.float32, device=self.device)

    @cached_property
    def _incoming(self) -> sp.csr_array:
        return self.matrix.T.tocsr() if self.directed else self.matrix

    def _normalised(
        self, target_power: float, source_power: float, loop_all: bool = True
    ) -> SparseMatrix:
        incoming = self._incoming
        # A self-loop weighs the mean of the edges into its node or, with none, out of it. The
        # unit of the weights then cancels out.
        loops = np.ones(incoming.shape[0])
        for edges in (self.matrix, incoming):
            counts = np.diff(edges.indptr)
            np.divide(edges.sum(1), counts, out=loops, where=counts > 0)
        if not loop_all:
            loops[counts > 0] = 0
        looped = incoming + sp.diags_array(loops, format="csr")
        degree = looped.sum(1)
        looped.data *= np.repeat(degree**-target_power, np.diff(looped.indptr))
        looped.data *= (degree**-source_power)[looped.indices]
        return SparseMatrix(looped.astype(np.float32), self.device)


@dataclass(frozen=True, eq=False)
class View:
    """A graph whose node i has the features `table[rows[i]]`, or `table[i]` with no `rows`.

    A shuffle changes only `rows`, so real and corrupted views share the work done on the table.
    Derive views with the methods here, which keep `rows` distinct as the kernels require.
    """

    table: Table
    adjacency: Adjacency
    rows: Tensor | None = None

    @classmethod
    def of(
        cls, graph: Graph, features: Features | None = None, device: torch.device | str = "cpu"
    ) -> View:
        """`graph` on `device`, with `features` (scaled ones, say) in place of its own."""
        device = torch.device(device)
        table = _table(graph.features if features is None else features, device)
        return cls(table, Adjacency(graph.adjacency, graph.directed, device))

    @property
    def num_nodes(self) -> int:
        return int(self.adjacency.matrix.shape[0])

    @property
    def ordered_table(self) -> Table:
        """The features in the nodes' order, dense or sparse."""
        return self.table if self.rows is None else take(self.table, self.rows)

    @property
    def x(self) -> Tensor:
        """A dense copy of the features, [nodes, columns]."""
        table = self.ordered_table
        return table.to_dense() if isinstance(table, SparseMatrix) else table.clone()

    def shuffled(self) -> View:
        """The same edges, with the feature rows in random order."""
        order = torch.randperm(self.num_nodes, dtype=torch.int32, device=self.adjacency.device)
        return replace(self, rows=order if self.rows is None else self.rows[order])

    def with_features(self, x: Tensor) -> View:
        if x.shape != (wanted := (self.num_nodes, self.table.shape[1])):
            raise DGIError(f"the view needs features of shape {list(wanted)}, not {list(x.shape)}")
        return View(x.float(), self.adjacency)

    def with_edges(self, adjacency: sp.sparray) -> View:
        """The same features on other edges, given as for `Graph`."""
        graph = Graph(adjacency, directed=self.adjacency.directed)
        if graph.num_nodes != self.num_nodes:
            raise DGIError(f"the view needs edges on {self.num_nodes} nodes, not {graph.num_nodes}")
        return replace(self, adjacency=replace(self.adjacency, matrix=graph.adjacency))


def _table(features: Features, device: torch.device) -> Table:
    features = features.astype(np.float32, copy=False)
    sparse_below = _SPARSE_BELOW_ON_CPU if device.type == "cpu" else _SPARSE_BELOW_ELSEWHERE
    filled = features != 0
    count = filled.nnz if sp.issparse(filled) else np.count_nonzero(filled)
    if count >= sparse_below * np.prod(features.shape):
        return torch.as_tensor(
            np.require(as_array(features), requirements=["C", "W"]), device=device
        )
    if not sp.issparse(features):
        # SciPy's own conversion from dense is several times slower than this.
        at, (rows, width) = np.flatnonzero(filled), features.shape
        offsets = np.searchsorted(at, np.arange(rows + 1) * width)
        features = sp.csr_array((features.take(at), at % width, offsets), (rows, width))
    return SparseMatrix(features, device)
