"""One batch as an encoder reads it: features and edges on a device, in their fastest layouts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dgi.errors import DGIError
from dgi.graph.device.hop import Hop
from dgi.graph.edges import Edges
from dgi.graph.graph import Graph
from dgi.matrices import as_array, compact
from dgi.ops import SparseMatrix, Table, backend_of, read_only, take
from dgi.typing import Features


@dataclass(frozen=True, eq=False)
class Adjacency:
    """All of a graph's edges, for a device. Each form is made on first use."""

    edges: Edges
    device: torch.device

    @property
    def shape(self) -> tuple[int, int]:
        """The number of nodes that get a patch, and the number of all nodes."""
        return self.edges.num_nodes, self.edges.num_nodes

    @cached_property
    def matrix(self) -> sp.csr_array:
        """The edges as `Graph.adjacency` has them."""
        return self.edges.to_scipy()

    @cached_property
    def edge_index(self) -> Tensor:
        """The edges as PyG has them: [2, edges], with sources above targets."""
        return torch.as_tensor(np.stack(self.matrix.tocoo().coords), device=self.device).long()

    @cached_property
    def edge_weight(self) -> Tensor | None:
        """The weight of each column of `edge_index`, or None if all are 1."""
        if (self.matrix.data == 1).all():
            return None
        return torch.as_tensor(self.matrix.data.astype(np.float32), device=self.device)

    @cached_property
    def hop(self) -> Hop:
        """The edges as a layer reads them."""
        strength = read_only(self.edges.strength).to(self.device)
        return Hop.exact(self.edges, slice(0, self.edges.num_nodes), strength)

    def hops(self, layers: int) -> list[Hop]:
        """Return each layer's edges."""
        return [self.hop] * layers


@dataclass(frozen=True, eq=False)
class Sample:
    """The edges that were drawn for each layer, in place of an `Adjacency`."""

    drawn: list[Hop]
    device: torch.device
    edge_weight = None  # the draws honour the weights

    @property
    def shape(self) -> tuple[int, int]:
        """The number of nodes in the batch, which alone get patches, and of all nodes drawn."""
        return self.drawn[-1].shape[0], self.drawn[0].shape[1]

    @cached_property
    def edge_index(self) -> Tensor:
        """The widest hop as PyG's [2, edges]. It has draws for every node but the outermost."""
        rows = self.drawn[0].columns.view(self.drawn[0].shape[0], -1).long()
        ends = torch.stack([rows, rows[:, :1].expand_as(rows)]).flatten(1)
        return ends[:, ends[0] != ends[1]]

    def hops(self, layers: int) -> list[Hop]:
        """Return each layer's edges."""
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
        """Put `graph` on `device`. `features`, such as scaled ones, replace its own."""
        device = torch.device(device)
        table = as_table(graph.features if features is None else features, device)
        return cls(table, Adjacency(graph.edges, device))

    @property
    def num_nodes(self) -> int:
        """The number of nodes that have features."""
        return self.adjacency.shape[1]

    @property
    def num_targets(self) -> int:
        """The number of nodes that get a patch. They are the first ones."""
        return self.adjacency.shape[0]

    @property
    def device(self) -> torch.device:
        """The device that the tensors are on."""
        return self.adjacency.device

    @property
    def whole(self) -> Adjacency:
        """The adjacency, for what cannot work on a sample."""
        if isinstance(self.adjacency, Sample):
            raise DGIError("changing edges needs the whole graph; raise batch_size to its nodes")
        return self.adjacency

    @property
    def x(self) -> Tensor:
        """A dense copy of the features, [nodes, columns]."""
        table = self.table if self.rows is None else take(self.table, self.rows)
        return table.to_dense() if isinstance(table, SparseMatrix) else table.clone()

    def shuffled(self) -> View:
        """Return the same edges, with the feature rows in random order."""
        order = torch.randperm(self.num_nodes, dtype=torch.int32, device=self.device)
        return replace(self, rows=order if self.rows is None else self.rows[order])

    def with_features(self, x: Tensor) -> View:
        """Return the same edges with the features `x`, [nodes, columns]."""
        wanted = [self.num_nodes, self.table.shape[1]]
        if list(x.shape) != wanted:
            raise DGIError(f"the view needs features of shape {wanted}, not {list(x.shape)}")
        return View(x.float(), self.adjacency)

    def with_edges(self, adjacency: sp.sparray) -> View:
        """Return the same features on other edges, given as for `Graph`."""
        edges = Edges.from_adjacency(adjacency, self.whole.edges.directed)
        if edges.num_nodes != self.num_nodes:
            raise DGIError(f"the view needs edges on {self.num_nodes} nodes, not {edges.num_nodes}")
        return replace(self, adjacency=Adjacency(edges, self.device))


def as_table(features: Features, device: torch.device) -> Table:
    """Put features on `device` as dense or sparse, whichever multiplies faster there."""
    features = features.astype(np.float32, copy=False)
    features = compact(features, backend_of(device).sparse_below)
    if sp.issparse(features):
        return SparseMatrix(features, device)
    return torch.as_tensor(np.require(as_array(features), requirements=["C", "W"]), device=device)
