"""Encoders turn views of a graph into patches: a vector per node."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from dgi.graph import Adjacency, View
from dgi.ops import Rows, SparseMatrix, Table, Term, convolve, dense


class Encoder(nn.Module, ABC):
    """Encodes several views in one call, so that they can share work."""

    @abstractmethod
    def encode(self, *views: View) -> Rows:
        """Like `forward`, but the last activation may be left for its reader to fuse."""

    def forward(self, *views: View) -> Tensor:
        """The patches of all the views, stacked: [nodes of all views, dim]."""
        return dense(self.encode(*views))


class _Layer(nn.Module):
    """PReLU(Â X W + b), with one learned slope as in the authors' code."""

    def __init__(self, inputs: int, dim: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, dim)))
        self.bias = nn.Parameter(torch.zeros(dim))
        self.slope = nn.Parameter(torch.full((1,), 0.25))

    def forward(self, terms: Sequence[Term], tables: Sequence[Table]) -> Rows:
        return convolve(terms, tables, self.weight, self.bias, self.slope)


class _Convolutions(Encoder):
    def __init__(self, features: int, dim: int = 512, layers: int = 1) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_Layer(n, dim) for n in [features] + [dim] * (layers - 1))

    @abstractmethod
    def normalised(self, adjacency: Adjacency) -> SparseMatrix:
        """The layers' Â."""

    def encode(self, *views: View) -> Rows:
        terms = [Term(self.normalised(view.adjacency), view.rows) for view in views]
        first, *deeper = self.layers
        patches: Rows = first(terms, [view.table for view in views])
        for layer in deeper:
            hidden = dense(patches)
            rows = torch.arange(len(hidden), dtype=torch.int32, device=hidden.device)
            own_rows = rows.split([view.num_nodes for view in views])
            terms = [Term(term.matrix, own) for term, own in zip(terms, own_rows, strict=True)]
            patches = layer(terms, [hidden] * len(views))
        return patches


class GCN(_Convolutions):
    """Layers of PReLU(D^-1/2 (A + I) D^-1/2 X W + b)."""

    def normalised(self, adjacency: Adjacency) -> SparseMatrix:
        return adjacency.symmetric


class MeanPool(_Convolutions):
    """Layers of PReLU(D^-1 (A + I) X W + b)."""

    def normalised(self, adjacency: Adjacency) -> SparseMatrix:
        return adjacency.mean


# Each entry builds an encoder from the number of features, the width and the depth.
ENCODERS: dict[str, Callable[[int, int, int], Encoder]] = {"gcn": GCN, "mean-pool": MeanPool}
