"""A graph layer over several views, with its products in the cheapest order."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from dgi.ops.activation import Rows, activate
from dgi.ops.buffers import empty, tuned
from dgi.ops.sparse import SparseMatrix
from dgi.ops.strips import empty_strips, from_strips, is_packed, to_strips

Table = Tensor | SparseMatrix

# Dense multiply-adds that fit in the time of one that gathers its row from main memory.
_GATHER_COST = 16


class Term(NamedTuple):
    """`matrix @ table[rows]`. `rows` are distinct int32 indices, or None for all in order."""

    matrix: SparseMatrix
    rows: Tensor | None = None


class _Aggregate(torch.autograd.Function):
    """In strips. The result is packed if asked, and the gradient if the table is."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, terms: Sequence[Term], packed: bool) -> Tensor:
        ctx.terms, ctx.rows, ctx.packed = terms, table.shape[0], is_packed(table)
        ctx.sizes = [len(matrix) for matrix, _ in terms]
        out = empty_strips(sum(ctx.sizes), table, packed)
        for (matrix, rows), part in zip(terms, out.split_with_sizes(ctx.sizes), strict=True):
            matrix.multiply(table, part, sources=rows)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        if upstream.stride(2) != 1:
            upstream = upstream.contiguous()
        out = empty_strips(ctx.rows, upstream, ctx.packed)
        add = ctx.terms[0].rows is not None
        if add:
            out.zero_()
        for (matrix, rows), part in zip(
            ctx.terms, upstream.split_with_sizes(ctx.sizes), strict=True
        ):
            matrix.transposed.multiply(part, out, targets=rows, add=add)
            add = True
        return out, None, None


class _DenseProduct(torch.autograd.Function):
    """`table @ weight`, into recycled memory."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(table, weight)
        return torch.mm(table, weight, out=empty((len(table), weight.shape[1]), weight))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor]:
        table, weight = ctx.saved_tensors
        to_table = _DenseProduct.apply(upstream, weight.T) if ctx.needs_input_grad[0] else None
        return to_table, table.T @ upstream


def aggregate(terms: Sequence[Term], table: Tensor) -> Tensor:
    """Every term's product with one dense table, stacked by rows."""
    return from_strips(_Aggregate.apply(to_strips(table), terms, False), table.shape[1])


def convolve(
    terms: Sequence[Term], tables: Sequence[Table], weight: Tensor, bias: Tensor, slope: Tensor
) -> Rows:
    """`prelu(matrix @ table[rows] @ weight + bias, slope)` for each term and its table, stacked.

    Picking rows commutes with the product by `weight`, so consecutive terms with the same table
    share that product, unless the shapes make it cheaper to aggregate first.
    """
    parts = []
    for _, group in groupby(zip(terms, tables, strict=True), key=lambda pair: id(pair[1])):
        sharing, (table, *_) = zip(*group, strict=True)
        if isinstance(table, Tensor) and _aggregate_first(sharing, table, weight):
            parts.append(_project(aggregate(sharing, table), weight))
        else:
            parts.append(_Aggregate.apply(_project(table, weight), sharing, True))
    return activate(parts[0] if len(parts) == 1 else torch.cat(parts), bias, slope)


def _project(table: Table, weight: Tensor) -> Tensor:
    """`table @ weight`, in strips."""
    if isinstance(table, SparseMatrix):
        strips: Tensor = _Aggregate.apply(to_strips(weight), [Term(table)], True)
        return strips
    return to_strips(_DenseProduct.apply(table, weight) if tuned(weight) else table @ weight)


def _aggregate_first(terms: Sequence[Term], table: Tensor, weight: Tensor) -> bool:
    """Compare the multiply-adds of both orders, over the forward and the backward pass."""
    inputs, outputs = weight.shape
    gathers = _GATHER_COST * sum(len(matrix.values) for matrix, _ in terms)
    rows = sum(len(matrix) for matrix, _ in terms)
    table_passes = 1 + table.requires_grad
    per_row = inputs * outputs * (1 + table_passes)
    return (
        gathers * inputs * table_passes + rows * per_row
        < gathers * outputs * 2 + len(table) * per_row
    )
