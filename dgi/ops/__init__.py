"""Tuned kernels. Each has a plain torch form for CUDA and for types other than float32."""

from dgi.ops.activation import Activated, Rows, dense
from dgi.ops.aggregation import Term, aggregate
from dgi.ops.buffers import recycling
from dgi.ops.convolution import convolve
from dgi.ops.sampling import Sampler
from dgi.ops.sparse import SparseMatrix
from dgi.ops.tables import Table, product, squared_lengths, take, transposed

__all__ = [
    "Activated",
    "Rows",
    "Sampler",
    "SparseMatrix",
    "Table",
    "Term",
    "aggregate",
    "convolve",
    "dense",
    "product",
    "recycling",
    "squared_lengths",
    "take",
    "transposed",
]
