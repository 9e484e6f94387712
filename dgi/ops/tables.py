"""Operations on a table of features, which may be dense or sparse."""

import warnings
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from dgi.ops.aggregation import Chain, Term, aggregate
from dgi.ops.backend import backend_of, tuned
from dgi.ops.products import matmul
from dgi.ops.sparse import SparseMatrix
from dgi.ops.strips import to_strips
from dgi.typing import Index

type Table = Tensor | SparseMatrix


def product(table: Table, matrix: Tensor) -> Tensor:
    """Return `table @ matrix`, as a dense tensor."""
    if isinstance(table, Tensor):
        return matmul(table, matrix)
    if matrix.shape[1] == 0:
        return matrix.new_empty(len(table), 0)
    if matrix.shape[1] == 1 and tuned(matrix) and not matrix.requires_grad:
        # One column's strip would be nearly all padding.
        return torch.from_numpy(table.on_host @ matrix.numpy())
    return aggregate([Term(table)], matrix)


def product_into(matrix: SparseMatrix, table: Tensor, out: Tensor) -> None:
    """Write `matrix @ table` to `out`, with no gradient. Both are whole strips wide."""
    strips = to_strips(table)
    chain = Chain(strips)
    chain.multiply(matrix, strips, to_strips(out))
    chain.run()


def transposed(table: Table) -> Table:
    """Return the table's transpose."""
    return table.T if isinstance(table, Tensor) else table.transposed


def take(table: Table, rows: Tensor | Index) -> Table:
    """Return `table[rows]`."""
    if isinstance(table, Tensor):
        if isinstance(rows, slice):
            return table[rows]
        return table.index_select(0, torch.as_tensor(rows, device=table.device))
    if isinstance(rows, slice) and rows.indices(len(table)) == (0, len(table), 1):
        return table
    return table.take(rows)


def squared_lengths(table: Table) -> Tensor:
    """Return the squared length of each row, [rows, 1]."""
    if isinstance(table, Tensor):
        lengths: Tensor = torch.linalg.vector_norm(table, dim=1, keepdim=True)
        return lengths.square()
    sums: Tensor = torch.segment_reduce(table.values.square(), "sum", offsets=table.offsets)
    return sums[:, None]


def repeat(values: Tensor, counts: Tensor, total: int) -> Tensor:
    """Return each of `values` so many times over. `total` is the sum of `counts`."""
    if backend_of(values.device).on_host:  # NumPy needs no index, and is several times as fast
        return torch.from_numpy(values.numpy().repeat(counts.numpy()))
    return values.repeat_interleave(counts, output_size=total)


def read_only(array: NDArray[Any]) -> Tensor:
    """Return a tensor on the memory of an array, which may be a mapped file. Never write to it."""
    with warnings.catch_warnings(action="ignore"):
        return torch.from_numpy(array)
