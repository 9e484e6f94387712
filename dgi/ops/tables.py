"""A table of features is dense or sparse. These take either."""

import warnings
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from dgi.ops.aggregation import Term, aggregate
from dgi.ops.products import matmul
from dgi.ops.sparse import SparseMatrix

Table = Tensor | SparseMatrix


def product(table: Table, matrix: Tensor) -> Tensor:
    """`table @ matrix`."""
    if isinstance(table, Tensor):
        return matmul(table, matrix)
    if matrix.shape[1] == 0:
        return matrix.new_empty(len(table), 0)
    if matrix.shape[1] == 1 and matrix.is_cpu and not matrix.requires_grad:
        return torch.from_numpy(
            table.on_host @ matrix.numpy()
        )  # a strip would be nearly all padding
    return aggregate([Term(table)], matrix)


def transposed(table: Table) -> Table:
    return table.T if isinstance(table, Tensor) else table.transposed


def take(table: Table, rows: Tensor | NDArray[Any] | slice) -> Table:
    """`table[rows]`."""
    if isinstance(table, Tensor):
        if isinstance(rows, slice):
            return table[rows]
        return table.index_select(0, torch.as_tensor(rows, device=table.device))
    if isinstance(rows, slice) and rows.indices(len(table)) == (0, len(table), 1):
        return table
    rows = rows.cpu().numpy() if isinstance(rows, Tensor) else rows
    return SparseMatrix(table.on_host[rows], table.values.device)


def squared_lengths(table: Table) -> Tensor:
    """Of each row, as a column."""
    if isinstance(table, Tensor):
        lengths: Tensor = torch.linalg.vector_norm(table, dim=1, keepdim=True)
        return lengths.square()
    sums: Tensor = torch.segment_reduce(table.values.square(), "sum", offsets=table.offsets)
    return sums[:, None]


def read_only(array: NDArray[Any]) -> Tensor:
    """A tensor on the memory of an array that may be mapped from a file. Never write to it."""
    with warnings.catch_warnings(action="ignore"):
        return torch.from_numpy(array)
