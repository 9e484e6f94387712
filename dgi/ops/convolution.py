"""A graph layer over several views, with its products in the cheapest order."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor

from dgi.ops.activation import Rows, activate, activate_in_place
from dgi.ops.aggregation import Aggregation, Term, aggregate
from dgi.ops.backend import tuned
from dgi.ops.products import matmul
from dgi.ops.sparse import SparseMatrix
from dgi.ops.strips import from_strips, to_strips
from dgi.ops.tables import Table

# Strips, and the aggregation that they still need.
type _Stage = tuple[Tensor, Aggregation | None]

# Dense multiply-adds that fit in the time of one that gathers its row from main memory.
_GATHER_COST = 16


def convolve(
    terms: Sequence[Term], tables: Sequence[Table], weight: Tensor, bias: Tensor, slope: Tensor
) -> Rows:
    """Return `prelu(matrix @ table[rows] @ weight + bias, slope)` of each term, stacked by rows."""
    stages = _plan(terms, tables, weight)
    strips, aggregation = stages[0] if len(stages) == 1 else (_run(stages), None)
    return activate(strips, bias, slope, aggregation)


def propagate(terms: Sequence[Term], tables: Sequence[Table], weight: Tensor) -> Tensor:
    """Return `matrix @ table[rows] @ weight` of each term and its table, stacked by rows."""
    return from_strips(_run(_plan(terms, tables, weight)), weight.shape[1])


def biased_prelu(inputs: Tensor, bias: Tensor, slope: Tensor) -> Rows:
    """Return `prelu(inputs + bias, slope)`. It may overwrite `inputs`, so use them nowhere else."""
    if tuned(inputs) and not torch.is_grad_enabled():
        return activate_in_place(to_strips(inputs), bias, slope)
    return activate(to_strips(inputs), bias, slope)


def _plan(terms: Sequence[Term], tables: Sequence[Table], weight: Tensor) -> list[_Stage]:
    """Return a stage for each run of terms that read the same table.

    Picking rows commutes with the product by `weight`, so the terms of a run share that product,
    unless the shapes make it cheaper to aggregate first.
    """
    stages: list[_Stage] = []
    for _, group in groupby(zip(terms, tables, strict=True), key=lambda pair: id(pair[1])):
        sharing, (table, *_) = zip(*group, strict=True)
        if isinstance(table, SparseMatrix):
            stages.append((to_strips(weight), Aggregation(sharing, through=table)))
        elif _aggregate_first(sharing, table, weight):
            stages.append((to_strips(matmul(aggregate(sharing, table), weight)), None))
        else:
            stages.append((to_strips(matmul(table, weight)), Aggregation(sharing)))
    return stages


def _run(stages: Sequence[_Stage]) -> Tensor:
    results = [aggregation(strips) if aggregation else strips for strips, aggregation in stages]
    return results[0] if len(results) == 1 else torch.cat(results)


def _aggregate_first(terms: Sequence[Term], table: Tensor, weight: Tensor) -> bool:
    """Compare the multiply-adds of both orders, over the forward and the backward pass."""
    inputs, outputs = weight.shape
    gathers = _GATHER_COST * sum(len(term.matrix.values) for term in terms)
    rows = sum(len(term.matrix) for term in terms)
    table_passes = 1 + table.requires_grad
    per_row = inputs * outputs * (1 + table_passes)
    aggregating_first = gathers * inputs * table_passes + rows * per_row
    projecting_first = gathers * outputs * 2 + len(table) * per_row
    return aggregating_first < projecting_first
