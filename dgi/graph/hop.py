"""What one layer reads: a graph's edges, a chunk of them or a sample, normalised on demand."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dgi.errors import DGIError
from dgi.graph.edges import Edges, Index
from dgi.ops import SparseMatrix

Kind = Literal["own", "neighbours", "mean", "sum", "symmetric"]


@dataclass(frozen=True, eq=False)
class Hop:
    """A row per target, which lists the target's own column and then its neighbours'.

    `shares` has each neighbour's part of its row's weight, unless those are equal. `degree` is the
    targets' in the whole graph, and `strength` gives that of `Edges` for each entry.
    """

    offsets: Tensor
    columns: Tensor
    shares: Tensor | None
    degree: Tensor
    strength: Callable[[], Tensor]
    width: int

    @classmethod
    def exact(
        cls,
        edges: Edges,
        rows: Index,
        device: torch.device,
        numbers: NDArray[Any] | None = None,
        width: int | None = None,
    ) -> Hop:
        """All edges into `rows`. If given, `numbers` has each node's column, out of `width`."""
        degree, at = edges.degree(rows), edges.entries(rows)
        starts = np.cumsum(degree) - degree
        own = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        columns, shares = np.insert(edges.sources[at], starts, own), None
        # The kernels check no index, and these may come from a file.
        if not 0 <= columns.min() <= columns.max() < len(edges):
            raise DGIError("an edge names a node that the graph lacks; its files are damaged")
        if edges.weights is not None:
            totals = edges.strength[rows] * degree / (degree + 1)
            parts = np.insert(edges.weights[at] / np.repeat(totals, degree), starts, 0)
            shares = torch.as_tensor(parts, dtype=torch.float32, device=device)
        return cls(
            torch.as_tensor(np.r_[0, np.cumsum(degree + 1)], device=device),
            torch.as_tensor(columns if numbers is None else numbers.take(columns), device=device),
            shares,
            torch.as_tensor(degree, dtype=torch.float32, device=device),
            lambda: torch.from_numpy(edges.strength.take(columns)),
            width or len(edges),
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.degree), self.width

    def matrix(self, kind: Kind) -> SparseMatrix:
        found: SparseMatrix = getattr(self, kind)
        return found

    @cached_property
    def own(self) -> SparseMatrix:
        """Picks the targets."""
        offsets = torch.arange(len(self.offsets), device=self.offsets.device)
        columns = self.columns[self.offsets[:-1]]
        return SparseMatrix.of(offsets, columns, torch.ones_like(self.degree), self.shape)

    @cached_property
    def neighbours(self) -> SparseMatrix:
        """D^-1 A. A node that no edge enters is its own neighbour."""
        linked = self.degree.sign()
        return self._with(self._values(1 - linked, linked))

    @cached_property
    def mean(self) -> SparseMatrix:
        """D^-1 (A + I)."""
        return self._with(self._mean_values())

    @cached_property
    def sum(self) -> SparseMatrix:
        """A + I, with each row's weights scaled to a mean of 1."""
        return self._with(self._values(torch.ones_like(self.degree), self.degree))

    @cached_property
    def symmetric(self) -> SparseMatrix:
        """D^-1/2 (A + I) D^-1/2."""
        roots = self.strength().sqrt_().to(self.degree)
        return self._with(self._mean_values(roots[self.offsets[:-1]]).div_(roots))

    def _mean_values(self, factor: Tensor | int = 1) -> Tensor:
        own = factor / (self.degree + 1)
        return self._values(own, own * self.degree)

    def _values(self, own: Tensor, others: Tensor) -> Tensor:
        """Each row gives `own` to its target, and shares out `others` among its neighbours."""
        lengths = self.offsets.diff()
        if self.shares is None:
            others = others / (lengths - 1).clamp(min=1)
        values = others.repeat_interleave(lengths, output_size=len(self.columns))
        if self.shares is not None:
            values *= self.shares
        return values.index_copy_(0, self.offsets[:-1], own)

    def _with(self, values: Tensor) -> SparseMatrix:
        return SparseMatrix.of(self.offsets, self.columns, values, self.shape)
