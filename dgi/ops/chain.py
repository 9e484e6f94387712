"""Kernels that feed each other, run from first to last on one strip per thread at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from dgi.errors import DGIError
from dgi.ops.buffers import empty, tuned
from dgi.ops.schedule import Indices
from dgi.ops.sparse import SparseMatrix
from dgi.ops.strips import is_packed

# A table whose rows are each read this often repays a packed copy.
_READS_WORTH_PACKING = 16


class Chain:
    """What one step passes to the next is still in the cache, and needs only scratch memory."""

    def __init__(self, like: Tensor) -> None:
        self.like, self.tuned, self.strips = like, tuned(like), like.shape[1]
        self.rounds = -(-self.strips // torch.get_num_threads())
        self.steps: list[tuple[Callable[..., None], list[Any]]] = []

    def scratch(self, rows: int) -> Tensor:
        strips = -(-self.strips // self.rounds)
        return empty((strips, rows, self.like.shape[2]), self.like).transpose(0, 1)

    def zero(self, out: Tensor) -> None:
        self.add(lambda strips: strips.__setitem__(..., 0), out)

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
        # Backwards, since the kernels before and after go forwards: the last strip is still cached.
        for turn in reversed(range(self.rounds)):
            # Every `rounds`-th strip, so that a thread meets the same strips as in other kernels.
            own = slice(turn, None, self.rounds)
            reused = slice(len(range(self.strips)[own]))
            for step, operands in self.steps:
                step(*(x[:, own if x.shape[1] == self.strips else reused] for x in operands))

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
    product = embedding_bag(
        columns, table[:, 0], matrix.offsets[:-1], mode="sum", per_sample_weights=weights
    )[:, None]
    if targets is not None:
        out.index_put_((targets,), out[targets] + product if add else product)
    elif add:
        out.add_(product)
    else:
        out.copy_(product)
