"""A constant sparse matrix, laid out for repeated products with dense tables."""

from copy import copy
from functools import cached_property
from math import isqrt
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from dgi.errors import DGIError
from dgi.ops.backend import backend_of
from dgi.typing import Index

type Indices = NDArray[np.int32]

# One strip of a block of table rows fills a 32 KB L1 cache, and one of a job's output stays in L2.
_BLOCK_ROWS = 128
_JOB_ROWS = 1024
# With fewer entries per row and block, revisiting the output costs more than blocks save.
_MIN_BLOCK_ENTRIES = 8
# The same for the shared cache, when a table is too tall for it: a strip of a block is 6 MB.
_TALL_BLOCK_ROWS = 24_576
_TALL_JOB_ROWS = 8192
_MIN_TALL_BLOCK_ENTRIES = 16
# A GPU sums a row's entries one after another, so a long row would keep all the others waiting.
_LEAST_PIECE = 32


class SparseMatrix:
    """A matrix in compressed rows (CSR) on a device. Products pass no gradient to its values."""

    def __init__(self, matrix: sp.csr_array, device: torch.device | str = "cpu") -> None:
        arrays = (matrix.indptr, matrix.indices, matrix.data)
        offsets, columns, values = (torch.as_tensor(array, device=device) for array in arrays)
        self._hold(offsets, columns, values, matrix.shape)

    @classmethod
    def of(
        cls, offsets: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]
    ) -> SparseMatrix:
        """Return a matrix of tensors that are already on the device. Their indices are trusted."""
        matrix = cls.__new__(cls)
        matrix._hold(offsets, columns, values, shape)
        return matrix

    def _hold(
        self, offsets: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]
    ) -> None:
        if max(len(values), *shape) > np.iinfo(np.int32).max:
            raise DGIError("a matrix may have at most 2,147,483,647 entries; use dgi convert")
        self.shape = shape
        self.offsets = offsets.int()
        self.columns = columns.int()
        self.values = values
        self._is_on_host = backend_of(values.device).on_host
        self._origin: SparseMatrix | None = None  # the matrix whose pattern this one shares

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def on_host(self) -> sp.csr_array:
        """The matrix as a SciPy array."""
        arrays = (self.values, self.columns, self.offsets)
        return sp.csr_array(tuple(array.cpu().numpy() for array in arrays), shape=self.shape)

    def to_dense(self) -> Tensor:
        """Return the matrix as a dense tensor on its device."""
        if self._is_on_host:
            return torch.from_numpy(self.on_host.toarray())
        rows = torch.repeat_interleave(self.offsets.diff(), output_size=len(self.columns))
        cells = (rows.long(), self.columns.long())
        return self.values.new_zeros(self.shape).index_put_(cells, self.values, accumulate=True)

    def take(self, rows: Tensor | Index) -> SparseMatrix:
        """Return these rows, in that order."""
        if self._is_on_host:
            return SparseMatrix(self.on_host[rows.numpy() if isinstance(rows, Tensor) else rows])
        device = self.values.device
        chosen = rows if isinstance(rows, slice) else torch.as_tensor(rows, device=device)
        starts = self.offsets[:-1][chosen]
        lengths = self.offsets[1:][chosen] - starts
        offsets = pad(lengths.cumsum(0), (1, 0))
        entries = (starts - offsets[:-1]).repeat_interleave(lengths)
        entries += torch.arange(len(entries), device=device)
        shape = (len(starts), self.shape[1])
        return SparseMatrix.of(offsets, self.columns[entries], self.values[entries], shape)

    def with_values(self, values: Tensor) -> SparseMatrix:
        """Return the same pattern with other values, [entries]. Its transpose costs one gather."""
        other = copy(self)
        for derived in ("on_host", "transposed", "scheduled_values"):
            vars(other).pop(derived, None)
        other.values = values
        other._origin = self._origin or self
        return other

    @cached_property
    def transposed(self) -> SparseMatrix:
        """The transpose, also in compressed rows."""
        if self._origin is not None:
            return self._origin.transposed.with_values(self.values[self._origin._column_order])
        if self._is_on_host:
            return SparseMatrix(self.on_host.T.tocsr())
        return self._transposed_on_device()

    def _transposed_on_device(self) -> SparseMatrix:
        order = self._column_order
        every_column = torch.arange(self.shape[1] + 1, dtype=torch.int32, device=order.device)
        offsets = torch.searchsorted(self.columns[order], every_column)
        columns = torch.searchsorted(self.offsets, order.int(), right=True) - 1
        return SparseMatrix.of(offsets, columns, self.values[order], self.shape[::-1])

    @cached_property
    def _column_order(self) -> Tensor:
        return self.columns.argsort(stable=True)

    @cached_property
    def pieces(self) -> Pieces | None:
        """How plain torch cuts up the long rows, or None if there are none."""
        return (
            _pieces(self.offsets, len(self.columns))
            if self._origin is None
            else self._origin.pieces
        )

    @cached_property
    def schedule(self) -> Schedule:
        """The order in which the CPU kernel walks the entries."""
        return _schedule(self.on_host) if self._origin is None else self._origin.schedule

    @cached_property
    def scheduled_values(self) -> NDArray[np.float32]:
        """The values in that order, [entries]."""
        values = self.values.float().numpy()
        return values if self.schedule.order is None else values[self.schedule.order]


class Pieces(NamedTuple):
    """Runs of a row's entries that are summed side by side, and then added up."""

    starts: Tensor  # each piece's first entry
    firsts: Tensor  # each row's first piece
    numbers: Tensor  # 0, 1, 2 and so on, for each piece


def _pieces(offsets: Tensor, entries: int) -> Pieces | None:
    lengths = offsets.diff()
    if entries <= _LEAST_PIECE:
        return None
    longest = int(lengths.max())
    # No shorter than the mean row, so that there are at most twice as many pieces as rows.
    size = max(_LEAST_PIECE, entries // len(lengths), isqrt(longest))
    if longest <= 2 * size:
        return None
    counts = (lengths + (size - 1)) // size
    firsts = (counts.cumsum(0) - counts).int()
    rows = torch.repeat_interleave(counts)
    numbers = torch.arange(len(rows), dtype=torch.int32, device=offsets.device)
    return Pieces(offsets[rows] + (numbers - firsts[rows]) * size, firsts, numbers)


class Schedule(NamedTuple):
    """How the CPU kernel walks a sparse matrix.

    Rows go to jobs of equal work. Long rows are also cut into blocks of columns, so that a job's
    rows all read one part of the table while it is in the cache. A cell is one row of one block.
    """

    jobs: Indices  # the first row of each job, and the end
    starts: Indices  # where each cell's entries start
    ends: Indices
    columns: Indices
    order: Indices | None  # each entry's place in the matrix, if they were sorted by block
    every_row: Indices


def _schedule(matrix: sp.csr_array) -> Schedule:
    rows, width = matrix.shape
    blocks = -(-width // _BLOCK_ROWS)
    tall_blocks = width // _TALL_BLOCK_ROWS
    bounds, columns, order = matrix.indptr, matrix.indices, None
    job_rows = _JOB_ROWS
    step = 1  # a cell ends at the bound that lies this far after its start
    if blocks > 1 and matrix.nnz >= _MIN_BLOCK_ENTRIES * rows * blocks:
        cells = np.repeat(np.arange(rows, dtype=np.int32), np.diff(matrix.indptr))
        cells += columns // _BLOCK_ROWS * rows
        # Filed by place, since SciPy would merge the entries of a column that a row lists twice.
        places = np.arange(matrix.nnz, dtype=np.int32)
        by_cell = sp.csr_array((columns, (cells, places)), (blocks * rows, matrix.nnz))
        bounds, columns, order = by_cell.indptr, by_cell.data, by_cell.indices
    elif tall_blocks > 1 and matrix.nnz >= _MIN_TALL_BLOCK_ENTRIES * rows * tall_blocks > 0:
        # A graph's rows are sorted, so equal cuts fall near the same columns, and nothing moves.
        cuts = np.arange(tall_blocks + 1)[:, None] * np.diff(matrix.indptr) // tall_blocks
        bounds = (matrix.indptr[:-1] + cuts).ravel()
        job_rows = _TALL_JOB_ROWS
        step = rows
    work = matrix.indptr + np.arange(rows + 1)
    firsts = np.searchsorted(work, np.linspace(0, work[-1], -(-rows // job_rows) + 1))
    jobs, bounds, columns = (np.asarray(array, np.int32) for array in (firsts, bounds, columns))
    every_row = np.arange(rows, dtype=np.int32)
    return Schedule(jobs, bounds[:-step], bounds[step:], columns, order, every_row)
