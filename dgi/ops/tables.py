"""A table of features is dense or sparse. These take either."""

import torch
from torch import Tensor

from dgi.ops.aggregation import Term, aggregate
from dgi.ops.sparse import SparseMatrix

Table = Tensor | SparseMatrix


def product(table: Table, matrix: Tensor) -> Tensor:
    """`table @ matrix`."""
    return table @ matrix if isinstance(table, Tensor) else aggregate([Term(table)], matrix)


def transposed(table: Table) -> Table:
    return table.T if isinstance(table, Tensor) else table.transposed


def take(table: Table, rows: Tensor) -> Table:
    """`table[rows]`."""
    if isinstance(table, Tensor):
        return table.index_select(0, rows)
    return SparseMatrix(table.on_host[rows.cpu().numpy()], table.values.device)


def squared_lengths(table: Table) -> Tensor:
    """Of each row, as a column."""
    if isinstance(table, Tensor):
        lengths: Tensor = torch.linalg.vector_norm(table, dim=1, keepdim=True)
        return lengths.square()
    sums: Tensor = torch.segment_reduce(table.values.square(), "sum", offsets=table.offsets)
    return sums[:, None]
