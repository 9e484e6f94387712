"""What an encoder reads: features and adjacency on a device, in the layouts that are fastest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dgi.errors import DGIError
from dgi.features import Features
from dgi.graph.edges import Edges, Index
from dgi.graph.graph import Graph, as_array, compact, incoming_edges
from dgi.graph.hop import Hop
from dgi.ops import SparseMatrix, Table, take

# Off the CPU, features with a smaller share of non-zeros multiply as sparse. It is a cautious
# guess, as accelerators favour dense products.
_SPARSE_BELOW_ELSEWHERE = 0.05


@dataclass(frozen=True, eq=False)
class Adjacency:
    """A `Graph`'s edges. Each form is made on first use."""

    matrix: sp.csr_array
    directed: bool
    device: torch.device

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of nodes that get a patch, and of nodes."""
        return self.matrix.shape[0], self.matrix.shape[1]

    @cached_property
    def edge_index(self) -> Tensor:
        """[2, edges], sources above targets, as in PyG."""
        return torch.as_tensor(np.stack(self.matrix.tocoo().coords), device=self.device).long()

    @cached_property
    def edge_weight(self) -> Tensor | None:
        """None if all are 1."""
        if (self.matrix.data == 1).all():
            return None
        return torch.as_tensor(self.matrix.data.astype(np.float32), device=self.device)

    @cached_property
    def edges(self) -> Edges:
        return incoming_edges(self.matrix, self.directed)

    @cached_property
    def whole(self) -> Hop:
        return Hop.exact(self.edges, slice(0, len(self.edges)), self.device)

    def hops(self, layers: int) -> list[Hop]:
        return [self.whole] * layers


@dataclass(frozen=True, eq=False)
class Sample:
    """In place of an `Adjacency`, the edges drawn for each layer. Only a batch gets patches."""

    drawn: list[Hop]
    device: torch.device
    edge_weight = None  # the draws honour the weights

    @property
    def shape(self) -> tuple[int, int]:
        return self.drawn[-1].shape[0], self.drawn[0].shape[1]

    @cached_property
    def edge_index(self) -> Tensor:
        """The widest hop, which has draws for every node but the outermost."""
        rows = self.drawn[0].columns.view(self.drawn[0].shape[0], -1).long()
        ends = torch.stack([rows, rows[:, :1].expand_as(rows)]).flatten(1)
        return ends[:, ends[0] != ends[1]]

    def hops(self, layers: int) -> list[Hop]:
        if layers != len(self.drawn):
            raise DGIError(f"the encoder has {layers} layers, so sampling needs layers={layers}")
        return self.drawn


@dataclass(frozen=True, eq=False)
class View:
    """A graph whose node i has the features `table[rows[i]]`, or `table[i]` with no `rows`.

    A shuffle changes only `rows`, so real and corrupted views share the work done on the table.
    Derive views with the methods here, which keep `rows` distinct as the kernels require.
    """

    table: Table
    adjacency: Adjacency | Sample
    rows: Tensor | None = None

    @classmethod
    def of(
        cls, graph: Graph, features: Features | None = None, device: torch.device | str = "cpu"
    ) -> View:
        """`graph` on `device`, with `features` (scaled ones, say) in place of its own."""
        device = torch.device(device)
        table = as_table(graph.features if features is None else features, device)
        return cls(table, Adjacency(graph.adjacency, graph.directed, device))

    @property
    def num_nodes(self) -> int:
        return self.adjacency.shape[1]

    @property
    def device(self) -> torch.device:
        return self.adjacency.device

    @property
    def whole(self) -> Adjacency:
        """The adjacency, for what cannot work on a sample."""
        if isinstance(self.adjacency, Sample):
            raise DGIError("changing edges needs the whole graph; raise batch_size to its nodes")
        return self.adjacency

    @property
    def edges(self) -> Edges:
        return self.whole.edges

    def resident(self) -> View:
        """Like `Streamed.resident`: a view is on its device already."""
        return self

    def features(self, nodes: Index | Tensor) -> Table:
        """Those of some nodes, dense or sparse."""
        return take(self.table, nodes if self.rows is None else self.rows[nodes])

    @property
    def x(self) -> Tensor:
        """A dense copy of the features, [nodes, columns]."""
        table = self.features(slice(None))
        return table.to_dense() if isinstance(table, SparseMatrix) else table.clone()

    def shuffled(self) -> View:
        """The same edges, with the feature rows in random order."""
        order = torch.randperm(self.num_nodes, dtype=torch.int32, device=self.device)
        return replace(self, rows=order if self.rows is None else self.rows[order])

    def with_features(self, x: Tensor) -> View:
        if x.shape != (wanted := (self.num_nodes, self.table.shape[1])):
            raise DGIError(f"the view needs features of shape {list(wanted)}, not {list(x.shape)}")
        return View(x.float(), self.adjacency)

    def with_edges(self, adjacency: sp.sparray) -> View:
        """The same features on other edges, given as for `Graph`."""
        graph = Graph(adjacency, directed=self.whole.directed)
        if graph.num_nodes != self.num_nodes:
            raise DGIError(f"the view needs edges on {self.num_nodes} nodes, not {graph.num_nodes}")
        return replace(self, adjacency=replace(self.whole, matrix=graph.adjacency))


def as_table(features: Features, device: torch.device) -> Table:
    """Dense or sparse, whichever multiplies faster on `device`."""
    features = features.astype(np.float32, copy=False)
    on_cpu = device.type == "cpu"
    features = compact(features) if on_cpu else compact(features, _SPARSE_BELOW_ELSEWHERE)
    if sp.issparse(features):
        return SparseMatrix(features, device)
    return torch.as_tensor(np.require(as_array(features), requirements=["C", "W"]), device=device)
