"""What one layer reads: a graph's edges, a chunk of them or a sample, normalised on demand."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from dgi.graph.edges import Edges
from dgi.ops import SparseMatrix
from dgi.typing import Index, Integers

# The ways to normalise an adjacency. Each is a property of `Hop`.
Kind = Literal["own", "neighbours", "mean", "sum", "symmetric"]
# Along a directed edge, the symmetric form could otherwise grow without bound.
_MOST_RATIO = 1e6


@dataclass(frozen=True, eq=False)
class Hop:
    """A sparse matrix with a row for each target. A row lists the target, then its neighbours."""

    offsets: Tensor  # where each row starts in `columns`, [targets + 1]
    columns: Tensor  # [entries]
    shares: Tensor | None  # each neighbour's share of its row's weight, unless those are equal
    degree: Tensor  # each target's number of neighbours in the whole graph
    strength: Callable[[], Tensor]  # gives `Edges.strength` of each entry's node
    width: int  # the number of columns

    @classmethod
    def exact(
        cls,
        edges: Edges,
        rows: Index,
        device: torch.device,
        column_of: Integers | None = None,
        width: int | None = None,
    ) -> Hop:
        """Take all the edges into `rows`. `column_of` renumbers the nodes, to below `width`."""
        degree = edges.degree(rows)
        entries = edges.entries(rows)
        starts = np.cumsum(degree) - degree
        targets = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        nodes = edges.checked(np.insert(edges.sources[entries], starts, targets))
        shares = None
        if edges.weights is not None:
            totals = edges.strength[rows] * degree / (degree + 1)
            parts = np.insert(edges.weights[entries] / np.repeat(totals, degree), starts, 0)
            shares = torch.as_tensor(parts, dtype=torch.float32, device=device)
        return cls(
            torch.as_tensor(np.r_[0, np.cumsum(degree + 1)], device=device),
            torch.as_tensor(nodes if column_of is None else column_of.take(nodes), device=device),
            shares,
            torch.as_tensor(degree, dtype=torch.float32, device=device),
            lambda: torch.from_numpy(edges.strength.take(nodes)),
            width or edges.num_nodes,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of targets and of columns."""
        return len(self.degree), self.width

    def matrix(self, kind: Kind) -> SparseMatrix:
        """Return the adjacency, normalised in that way."""
        normalised: SparseMatrix = getattr(self, kind)
        return normalised

    @cached_property
    def own(self) -> SparseMatrix:
        """I, which picks the targets."""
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
        # Weights may lie far outside float32's range, so only their ratios are rounded.
        roots = self.strength().sqrt_().to(self.degree.device)
        ratios = roots[self.offsets[:-1]]
        ratios = ratios.repeat_interleave(self.offsets.diff(), output_size=len(roots))
        ratios = ratios.div_(roots).clamp_(max=_MOST_RATIO).to(self.degree)
        return self._with(self._mean_values().mul_(ratios))

    def _mean_values(self) -> Tensor:
        loop = 1 / (self.degree + 1)
        return self._values(loop, loop * self.degree)

    def _values(self, loop: Tensor, others: Tensor) -> Tensor:
        """Give each row's target the value `loop`, and share out `others` among its neighbours."""
        lengths = self.offsets.diff()
        if self.shares is None:
            others = others / (lengths - 1).clamp(min=1)
        values = others.repeat_interleave(lengths, output_size=len(self.columns))
        if self.shares is not None:
            values *= self.shares
        return values.index_copy_(0, self.offsets[:-1], loop)

    def _with(self, values: Tensor) -> SparseMatrix:
        return SparseMatrix.of(self.offsets, self.columns, values, self.shape)
