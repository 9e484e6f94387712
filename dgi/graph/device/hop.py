"""What one layer reads: a graph's edges, a chunk of them or a sample, normalised on demand."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from dgi.graph.edges import Edges
from dgi.ops import SparseMatrix, read_only, repeat
from dgi.typing import Index, Integers

# The ways to normalise an adjacency. Each is a property of `Hop`.
type Kind = Literal["own", "neighbours", "mean", "sum", "symmetric"]
# Along a directed edge, the symmetric form could otherwise grow without bound.
_MOST_RATIO = 1e6


@dataclass(frozen=True, eq=False)
class Hop:
    """A sparse matrix with a row for each target. A row lists the target, then its neighbours."""

    offsets: Tensor  # where each row starts in `columns`, [targets + 1]
    columns: Tensor  # [entries]
    shares: Tensor | None  # each neighbour's share of its row's weight, unless those are equal
    degree: Tensor  # each target's number of neighbours in the whole graph
    strength: Tensor  # `Edges.strength` of each column's node, [columns]

    @classmethod
    def exact(
        cls, edges: Edges, rows: Index, strength: Tensor, column_of: Integers | None = None
    ) -> Hop:
        """Take all the edges into `rows`, onto the device that `strength` is on.

        `column_of` renumbers the nodes as the columns that `strength` describes.
        """
        device = strength.device
        degree = edges.degree(rows)
        entries = edges.entries(rows)
        sources = edges.checked(edges.sources[entries])
        targets = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        if column_of is not None:
            sources = column_of.take(sources)
            targets = column_of.take(targets)
        offsets = torch.as_tensor(np.r_[0, np.cumsum(degree + 1)], device=device)
        columns = _headed(offsets, torch.tensor(targets, device=device), read_only(sources))
        shares = None
        if edges.weights is not None:
            totals = edges.strength[rows] * degree / (degree + 1)
            parts = (edges.weights[entries] / np.repeat(totals, degree)).astype(np.float32)
            shares = _headed(offsets, offsets.new_zeros(len(degree)), torch.from_numpy(parts))
        counts = torch.as_tensor(degree, dtype=torch.float32, device=device)
        return cls(offsets, columns, shares, counts, strength)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of targets and of columns."""
        return len(self.degree), len(self.strength)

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
        own = self.strength.index_select(0, self.columns[self.offsets[:-1]])
        ratios = self._for_each_entry(own).div_(self.strength.index_select(0, self.columns))
        ratios = ratios.sqrt_().clamp_(max=_MOST_RATIO).to(self.degree)
        return self._with(self._mean_values().mul_(ratios))

    def _mean_values(self) -> Tensor:
        loop = 1 / (self.degree + 1)
        return self._values(loop, loop * self.degree)

    def _values(self, loop: Tensor, others: Tensor) -> Tensor:
        """Give each row's target the value `loop`, and share out `others` among its neighbours."""
        if self.shares is None:
            others = others / (self.offsets.diff() - 1).clamp(min=1)
        values = self._for_each_entry(others)
        if self.shares is not None:
            values *= self.shares
        return values.index_copy_(0, self.offsets[:-1], loop)

    def _for_each_entry(self, by_row: Tensor) -> Tensor:
        return repeat(by_row, self.offsets.diff(), len(self.columns))

    def _with(self, values: Tensor) -> SparseMatrix:
        return SparseMatrix.of(self.offsets, self.columns, values, self.shape)


def _headed(offsets: Tensor, heads: Tensor, others: Tensor) -> Tensor:
    """Return the entries of rows that start at `offsets`: each row's head, then its `others`."""
    others = others.to(offsets.device)
    is_other = torch.ones(len(heads) + len(others), dtype=torch.bool, device=offsets.device)
    is_other[offsets[:-1]] = False
    entries = others.new_empty(len(is_other)).masked_scatter_(is_other, others)
    return entries.index_copy_(0, offsets[:-1], heads.to(others))
