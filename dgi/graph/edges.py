"""A graph's edges by target, in arrays that may be mapped from files."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Index = slice | NDArray[np.integer[Any]]


@dataclass(frozen=True, eq=False)
class Edges:
    """The edges into node i come from `sources[offsets[i] : offsets[i + 1]]`.

    Encoders add a self-loop that weighs the mean of the edges into its node or, with none, out of
    it. The unit of the weights then cancels out. `strength` is the sum of both.
    """

    offsets: NDArray[Any]
    sources: NDArray[Any]
    strength: NDArray[np.float64]
    weights: NDArray[np.float64] | None = None  # None if all are 1
    # The running sum, from 0, of each weight's share of its row. Weighted sampling searches it.
    cumulative: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, incoming: sp.csr_array, outgoing: sp.csr_array, weighted: bool) -> Edges:
        """From the same rows of the transposed adjacency and of the adjacency."""
        counts = np.diff(incoming.indptr)
        if not weighted:
            return cls(incoming.indptr, incoming.indices, counts + 1.0)
        loops = np.ones(len(counts))
        for matrix in (outgoing, incoming):
            totals, entries = matrix.sum(1), np.diff(matrix.indptr)
            np.divide(totals, entries, out=loops, where=entries > 0)
        cumulative = np.r_[0, np.cumsum(incoming.data / np.repeat(totals, counts))]
        return cls(incoming.indptr, incoming.indices, totals + loops, incoming.data, cumulative)

    def __len__(self) -> int:
        return len(self.strength)

    def degree(self, rows: Index) -> NDArray[Any]:
        """The number of edges into each of `rows`."""
        return np.asarray(self.offsets[1:][rows] - self.offsets[:-1][rows])

    def entries(self, rows: Index) -> Index:
        """Where the edges into `rows` lie in `sources` and `weights`."""
        if isinstance(rows, slice):
            return slice(self.offsets[rows.start], self.offsets[rows.stop])
        return ranges(self.offsets[rows], self.degree(rows))


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> NDArray[np.int64]:
    """`arange(start, start + length)` for each pair, joined."""
    joined: NDArray[np.int64] = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    joined += np.arange(len(joined))
    return joined
