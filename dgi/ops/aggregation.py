"""Sparse matrices times a dense table, with the gradient of the table."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import embedding_bag

from dgi.errors import DGIError
from dgi.ops.buffers import tuned
from dgi.ops.schedule import Indices
from dgi.ops.sparse import SparseMatrix
from dgi.ops.strips import empty_strips, from_strips, is_packed, to_strips

# A table whose rows are each read this often repays a packed copy.
_READS_WORTH_PACKING = 16


class Term(NamedTuple):
    """`matrix @ table[rows]`. `rows` are distinct indices, or None for all in order."""

    matrix: SparseMatrix
    rows: Tensor | None = None


def aggregate(terms: Sequence[Term], table: Tensor) -> Tensor:
    """Every term's product with one dense table, stacked by rows."""
    return from_strips(_Aggregate.apply(to_strips(table), terms, None, False), table.shape[1])


def aggregate_strips(
    terms: Sequence[Term], table: Tensor, through: SparseMatrix | None = None
) -> Tensor:
    """`aggregate` from strips to packed strips. The terms read `through @ table`, if given."""
    stacked: Tensor = _Aggregate.apply(table, terms, through, True)
    return stacked


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, table: Tensor, terms: Sequence[Term], through: SparseMatrix | None, packed: bool
    ) -> Tensor:
        ctx.terms, ctx.through = terms, through
        ctx.layout, ctx.sizes = (table.shape[0], is_packed(table)), [len(m) for m, _ in terms]
        out, chain = empty_strips(sum(ctx.sizes), table, packed), _Chain(table)
        if through is not None:
            table = chain.multiply(through, table, chain.scratch(len(through)))
        for (matrix, rows), part in zip(terms, out.split_with_sizes(ctx.sizes), strict=True):
            chain.multiply(matrix, table, part, sources=rows)
        chain.run()
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if upstream.stride(2) != 1:
            upstream = upstream.contiguous()
        out, chain = empty_strips(ctx.layout[0], upstream, ctx.layout[1]), _Chain(upstream)
        total = out if ctx.through is None else chain.scratch(len(ctx.through))
        add = ctx.terms[0].rows is not None
        if add:
            chain.zero(total)
        for (matrix, rows), part in zip(
            ctx.terms, upstream.split_with_sizes(ctx.sizes), strict=True
        ):
            chain.multiply(matrix.transposed, part, total, targets=rows, add=add)
            add = True
        if ctx.through is not None:
            chain.multiply(ctx.through.transposed, total, out)
        chain.run()
        return out, None, None, None


class _Chain:
    """Products that feed each other, run from first to last on one strip per thread at a time.

    What they pass on is then still in the cache, and needs memory only for those strips.
    """

    def __init__(self, like: Tensor) -> None:
        self.like, self.tuned, self.strips = like, tuned(like), like.shape[1]
        self.rounds = -(-self.strips // torch.get_num_threads())
        self.steps: list[tuple[Callable[..., None], list[Any]]] = []

    def scratch(self, rows: int) -> Tensor:
        return empty_strips(rows, self.like[:0, :: self.rounds], packed=True)

    def zero(self, out: Tensor) -> None:
        self._add(lambda strips: strips.__setitem__(..., 0), out)

    def multiply(
        self,
        matrix: SparseMatrix,
        table: Tensor,
        out: Tensor,
        sources: Tensor | None = None,
        targets: Tensor | None = None,
        add: bool = False,
    ) -> Tensor:
        """Plan `out[targets] = matrix @ table[sources]`, or `+=`. No target may repeat."""
        # The compiled loop checks no index.
        rows = (out if targets is None else targets).shape[0]
        needed = (rows, (table if sources is None else sources).shape[0])
        if needed != matrix.shape:
            raise DGIError(f"the product needs a matrix of shape {needed}, not {matrix.shape}")
        if not self.tuned:
            self._add(partial(_plain_product, matrix, sources, targets, add), table, out)
            return out
        from dgi.ops import kernels

        jobs, bounds, columns, _, every_row = matrix.schedule
        if not is_packed(table) and len(columns) >= _READS_WORTH_PACKING * table.shape[0]:
            self._add(kernels.copy, table, table := self.scratch(table.shape[0]))
        columns = columns if sources is None else _checked(sources, table).take(columns)
        places = every_row if targets is None else _checked(targets, out)
        entries = (jobs, bounds, columns, matrix.scheduled_values)
        self._add(partial(kernels.sparse_product, *entries, places, add), table, out)
        return out

    def run(self) -> None:
        # Backwards, since the kernels before and after go forwards: the last strip is still cached.
        for turn in reversed(range(self.rounds)):
            # Every `rounds`-th strip, so that a thread meets the same strips as in other kernels.
            own = slice(turn, None, self.rounds)
            reused = slice(len(range(self.strips)[own]))
            for step, operands in self.steps:
                step(*(x[:, own if x.shape[1] == self.strips else reused] for x in operands))

    def _add(self, step: Callable[..., None], *operands: Tensor) -> None:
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
    product = embedding_bag(
        columns, table[:, 0], matrix.offsets[:-1], mode="sum", per_sample_weights=weights
    )[:, None]
    if targets is not None:
        out.index_put_((targets,), out[targets] + product if add else product)
    elif add:
        out.add_(product)
    else:
        out.copy_(product)
