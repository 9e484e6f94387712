"""Sparse matrices times a dense table, with the gradient of the table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from dgi.errors import DGIError
from dgi.ops.backend import tuned
from dgi.ops.sparse import Indices, SparseMatrix
from dgi.ops.strips import empty, empty_strips, from_strips, is_packed, strips_in_place

# A table whose rows are each read this often repays a packed copy.
_READS_WORTH_PACKING = 16


class Term(NamedTuple):
    """Stands for `matrix @ table[rows]`. `rows` are distinct indices, or None for all in order.

    Terms that are `apart` read each row of their table exactly once between them.
    """

    matrix: SparseMatrix
    rows: Tensor | None = None
    apart: bool = False


def aggregate(terms: Sequence[Term], table: Tensor) -> Tensor:
    """Return every term's product with one dense table, stacked: [rows of all terms, width]."""
    return from_strips(Aggregation(terms, packed=False)(strips_in_place(table)), table.shape[1])


@dataclass
class Aggregation:
    """One use of `aggregate`, on strips. With `through`, the terms read `through @ table`."""

    terms: Sequence[Term]
    through: SparseMatrix | None = None
    packed: bool = True

    def __call__(self, table: Tensor) -> Tensor:
        stacked: Tensor = _Differentiable.apply(table, self)
        return stacked

    def forward(self, table: Tensor) -> Tensor:
        """Return the stacked products, in strips. Unlike a call, this records no gradient."""
        self.sizes = [len(term.matrix) for term in self.terms]
        self.table_rows = table.shape[0]
        self.table_packed = is_packed(table)
        out = empty_strips(sum(self.sizes), table, self.packed)
        chain = Chain(table)
        if self.through is not None:
            table = chain.multiply(self.through, table, chain.scratch(len(self.through)))
        for term, product in zip(self.terms, out.split_with_sizes(self.sizes), strict=True):
            chain.multiply(term.matrix, table, product, sources=term.rows)
        chain.run()
        return out

    def backward(self, upstream: Tensor, chain: Chain) -> Tensor:
        """Return the table's gradient. `chain` may hold earlier steps, which fill `upstream`."""
        out = empty_strips(self.table_rows, chain.like, self.table_packed)
        total = out if self.through is None else chain.scratch(len(self.through))
        add = self.terms[0].rows is not None and not self.terms[0].apart
        if add:
            chain.add(lambda strips: strips.__setitem__(..., 0), total)
        for term, gradient in zip(self.terms, upstream.split_with_sizes(self.sizes), strict=True):
            chain.multiply(term.matrix.transposed, gradient, total, targets=term.rows, add=add)
            add = not term.apart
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
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return _Transposed.apply(upstream, ctx.aggregation), None


class _Transposed(torch.autograd.Function):
    """The gradient of an aggregation. As that is linear, this one's gradient is the aggregation."""

    @staticmethod
    def forward(ctx: Any, upstream: Tensor, aggregation: Aggregation) -> Tensor:
        ctx.aggregation = aggregation
        if upstream.stride(2) != 1:
            upstream = upstream.contiguous()
        return aggregation.backward(upstream.detach(), Chain(upstream))

    @staticmethod
    def backward(ctx: Any, table: Tensor) -> tuple[Tensor, None]:
        return ctx.aggregation(table.contiguous()), None


class Chain:
    """Kernels that feed each other, run from first to last on one strip per thread at a time.

    What one step passes to the next is still in the cache, and needs only scratch memory.
    """

    def __init__(self, like: Tensor) -> None:
        self.like = like
        self.tuned = tuned(like)
        self.strips = like.shape[1]
        self.rounds = -(-self.strips // torch.get_num_threads())
        self.steps: list[tuple[Callable[..., None], list[Any]]] = []

    def scratch(self, rows: int) -> Tensor:
        """Return uninitialised, packed strips, only as many as the threads work on at once."""
        strips = -(-self.strips // self.rounds)
        return empty((strips, rows, self.like.shape[2]), self.like).transpose(0, 1)

    def multiply(
        self,
        matrix: SparseMatrix,
        table: Tensor,
        out: Tensor,
        sources: Tensor | None = None,
        targets: Tensor | None = None,
        add: bool = False,
    ) -> Tensor:
        """Plan `out[targets] = matrix @ table[sources]` or `+=`. No target may repeat."""
        # The compiled loop checks no index.
        rows = (out if targets is None else targets).shape[0]
        needed = (rows, (table if sources is None else sources).shape[0])
        if needed != matrix.shape:
            raise DGIError(f"the product needs a matrix of shape {needed}, not {matrix.shape}")
        if not self.tuned:
            self.add(partial(_plain_product, matrix, sources, targets, add), table, out)
            return out
        from dgi.ops import kernels

        jobs, starts, ends, columns, _, every_row = matrix.schedule
        if not is_packed(table) and len(columns) >= _READS_WORTH_PACKING * table.shape[0]:
            packed = self.scratch(table.shape[0])
            self.add(kernels.copy, table, packed)
            table = packed
        columns = columns if sources is None else _checked(sources, table).take(columns)
        places = every_row if targets is None else _checked(targets, out)
        entries = (jobs, starts, ends, columns, matrix.scheduled_values)
        self.add(partial(kernels.sparse_product, *entries, places, add), table, out)
        return out

    def run(self) -> None:
        """Run the planned steps."""
        # Backwards, since the kernels before and after go forwards: the last strip is still cached.
        for turn in reversed(range(self.rounds)):
            # Every `rounds`-th strip, so that a thread meets the same strips as in other kernels.
            strips = slice(turn, None, self.rounds)
            scratch = slice(len(range(self.strips)[strips]))
            for step, operands in self.steps:
                step(*(x[:, strips if x.shape[1] == self.strips else scratch] for x in operands))

    def add(self, step: Callable[..., None], *operands: Tensor) -> None:
        """Plan `step(*operands)`. Each operand has all the strips, or is scratch."""
        self.steps.append((step, [x.numpy() if self.tuned else x for x in operands]))


def _checked(index: Tensor, strips: Tensor) -> Indices:
    rows = index.numpy()
    if rows.min(initial=0) < 0 or rows.max(initial=0) >= strips.shape[0]:
        raise DGIError(f"a row index lies outside the table's {strips.shape[0]} rows")
    return np.ascontiguousarray(rows, np.int32)


def _plain_product(
    matrix: SparseMatrix,
    sources: Tensor | None,
    targets: Tensor | None,
    add: bool,
    table: Tensor,
    out: Tensor,
) -> None:
    columns = matrix.columns if sources is None else sources.index_select(0, matrix.columns)
    weights = matrix.values.to(table.dtype)
    pieces = matrix.pieces
    starts = matrix.offsets[:-1] if pieces is None else pieces.starts
    product = embedding_bag(columns, table[:, 0], starts, mode="sum", per_sample_weights=weights)
    if pieces is not None:
        product = embedding_bag(pieces.numbers, product, pieces.firsts, mode="sum")
    product = product[:, None]
    if targets is not None:
        out.index_put_((targets,), out[targets] + product if add else product)
    elif add:
        out.add_(product)
    else:
        out.copy_(product)
