"""Rows of a table that are scored where they lie, and never copied."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from dgi.errors import DGIError
from dgi.ops.backend import tuned
from dgi.ops.derivatives import first_order
from dgi.ops.strips import empty, from_strips, to_strips


@dataclass(frozen=True)
class Gathered:
    """Stands for `table[index]`, [anchors, candidates, width]."""

    table: Tensor
    index: Tensor

    def __len__(self) -> int:
        return len(self.index)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the result."""
        return (*self.index.shape, self.table.shape[1])

    def dense(self) -> Tensor:
        """Return the result as a tensor."""
        return self.table.index_select(0, self.index.flatten()).view(self.shape)

    def dots(self, queries: Tensor) -> Tensor:
        """Return each anchor's query times each of its candidates, [anchors, candidates]."""
        fitting = queries.shape == (len(self), self.table.shape[1])
        if not (fitting and tuned(queries) and tuned(self.table)):
            return (self.dense() @ queries[:, :, None])[:, :, 0]
        least, most = self.index.aminmax()
        if least < 0 or most >= len(self.table):  # the compiled loop checks no index
            raise DGIError(f"a row index lies outside the table's {len(self.table)} rows")
        dots: Tensor = _Dots.apply(queries, self.table, self.index.long())
        return dots


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, table: Tensor, index: Tensor) -> Tensor:
        from dgi.ops import kernels

        ctx.width = table.shape[1]
        operands = (to_strips(queries.detach()), to_strips(table.detach()), index)
        ctx.save_for_backward(*operands)
        out = queries.new_empty(index.shape)
        kernels.gathered_dots(*operands, out)
        return out

    @staticmethod
    @first_order
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        from dgi.ops import kernels

        queries, table, index = ctx.saved_tensors
        to_queries = empty(queries.shape, queries)
        to_table = empty(table.shape, table)
        kernels.gathered_backward(queries, table, index, upstream, to_queries, to_table)
        return from_strips(to_queries, ctx.width), from_strips(to_table, ctx.width), None
