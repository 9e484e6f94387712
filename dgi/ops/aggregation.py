"""Sparse matrices times a dense table, with the gradient of the table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from dgi.ops.chain import Chain
from dgi.ops.sparse import SparseMatrix
from dgi.ops.strips import empty_strips, from_strips, is_packed, strips_in_place


class Term(NamedTuple):
    """`matrix @ table[rows]`. `rows` are distinct indices, or None for all in order.

    Terms that are `apart` read each row of their table exactly once between them.
    """

    matrix: SparseMatrix
    rows: Tensor | None = None
    apart: bool = False


def aggregate(terms: Sequence[Term], table: Tensor) -> Tensor:
    """Every term's product with one dense table, stacked by rows."""
    return from_strips(Aggregation(terms, packed=False)(strips_in_place(table)), table.shape[1])


class Aggregation:
    """One use of `aggregate`, on strips. With `through`, the terms read `through @ table`."""

    def __init__(
        self, terms: Sequence[Term], through: SparseMatrix | None = None, packed: bool = True
    ) -> None:
        self.terms, self.through, self.packed = terms, through, packed
        self.sizes = [len(matrix) for matrix, *_ in terms]

    def __call__(self, table: Tensor) -> Tensor:
        stacked: Tensor = _Differentiable.apply(table, self)
        return stacked

    def forward(self, table: Tensor) -> Tensor:
        self.table_rows, self.table_packed = table.shape[0], is_packed(table)
        out, chain = empty_strips(sum(self.sizes), table, self.packed), Chain(table)
        if self.through is not None:
            table = chain.multiply(self.through, table, chain.scratch(len(self.through)))
        for (matrix, rows, _), part in zip(
            self.terms, out.split_with_sizes(self.sizes), strict=True
        ):
            chain.multiply(matrix, table, part, sources=rows)
        chain.run()
        return out

    def backward(self, upstream: Tensor, chain: Chain) -> Tensor:
        """The table's gradient. `chain` may hold earlier steps, which then fill `upstream`."""
        out = empty_strips(self.table_rows, chain.like, self.table_packed)
        total = out if self.through is None else chain.scratch(len(self.through))
        add = self.terms[0].rows is not None and not self.terms[0].apart
        parts = upstream.split_with_sizes(self.sizes)
        if add:
            chain.zero(total)
        for (matrix, rows, apart), part in zip(self.terms, parts, strict=True):
            chain.multiply(matrix.transposed, part, total, targets=rows, add=add)
            add = not apart
        if self.through is not None:
            chain.multiply(self.through.transposed, total, out)
        chain.run()
        return out


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, aggregation: Aggregation) -> Tensor:
        ctx.aggregation = aggregation
        return aggregation.forward(table)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        if upstream.stride(2) != 1:
            upstream = upstream.contiguous()
        return ctx.aggregation.backward(upstream, Chain(upstream)), None
