"""Tuned kernels. Each has a plain torch form for CUDA and for types other than float32."""

from dgi.ops.activation import Activated, Rows, dense
from dgi.ops.aggregation import Term, aggregate
from dgi.ops.buffers import recycling
from dgi.ops.convolution import Table, convolve
from dgi.ops.sparse import SparseMatrix

__all__ = [
    "Activated",
    "Rows",
    "SparseMatrix",
    "Table",
    "Term",
    "aggregate",
    "convolve",
    "dense",
    "recycling",
]
