"""A graph layer over several views, with its products in the cheapest order."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor

from dgi.ops.activation import Rows, activate
from dgi.ops.aggregation import Aggregation, Term, aggregate
from dgi.ops.products import matmul
from dgi.ops.sparse import SparseMatrix
from dgi.ops.strips import from_strips, to_strips
from dgi.ops.tables import Table

# Strips, and the aggregation that they still need.
_Part = tuple[Tensor, Aggregation | None]

# Dense multiply-adds that fit in the time of one that gathers its row from main memory.
_GATHER_COST = 16


def convolve(
    terms: Sequence[Term], tables: Sequence[Table], weight: Tensor, bias: Tensor, slope: Tensor
) -> Rows:
    """`prelu(matrix @ table[rows] @ weight + bias, slope)` for each term and its table, stacked."""
    parts = _plan(terms, tables, weight)
    if len(parts) == 1:
        return activate(parts[0][0], bias, slope, parts[0][1])
    return activate(_run(parts), bias, slope)


def propagate(terms: Sequence[Term], tables: Sequence[Table], weight: Tensor) -> Tensor:
    """`matrix @ table[rows] @ weight` for each term and its table, stacked."""
    return from_strips(_run(_plan(terms, tables, weight)), weight.shape[1])


def biased_prelu(inputs: Tensor, bias: Tensor, slope: Tensor) -> Rows:
    """`prelu(inputs + bias, slope)`. It may overwrite `inputs`, which nothing else may use."""
    return activate(to_strips(inputs), bias, slope)


def _plan(terms: Sequence[Term], tables: Sequence[Table], weight: Tensor) -> list[_Part]:
    """Picking rows commutes with the product by `weight`, so consecutive terms with the same table
    share that product, unless the shapes make it cheaper to aggregate first."""
    parts: list[_Part] = []
    for _, group in groupby(zip(terms, tables, strict=True), key=lambda pair: id(pair[1])):
        sharing, (table, *_) = zip(*group, strict=True)
        if isinstance(table, SparseMatrix):
            parts.append((to_strips(weight), Aggregation(sharing, through=table)))
        elif _aggregate_first(sharing, table, weight):
            parts.append((_project(aggregate(sharing, table), weight), None))
        else:
            parts.append((_project(table, weight), Aggregation(sharing)))
    return parts


def _run(parts: Sequence[_Part]) -> Tensor:
    results = [step(strips) if step else strips for strips, step in parts]
    return results[0] if len(results) == 1 else torch.cat(results)


def _project(table: Tensor, weight: Tensor) -> Tensor:
    """`table @ weight`, in strips."""
    return to_strips(matmul(table, weight))


def _aggregate_first(terms: Sequence[Term], table: Tensor, weight: Tensor) -> bool:
    """Compare the multiply-adds of both orders, over the forward and the backward pass."""
    inputs, outputs = weight.shape
    gathers = _GATHER_COST * sum(len(matrix.values) for matrix, *_ in terms)
    rows = sum(len(matrix) for matrix, *_ in terms)
    table_passes = 1 + table.requires_grad
    per_row = inputs * outputs * (1 + table_passes)
    return (
        gathers * inputs * table_passes + rows * per_row
        < gathers * outputs * 2 + len(table) * per_row
    )
