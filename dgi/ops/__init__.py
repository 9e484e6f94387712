"""Tuned kernels. Each has a plain torch form for CUDA and for types other than float32."""

from dgi.ops.activation import Activated, Candidates, Rows, dense
from dgi.ops.aggregation import Term, aggregate
from dgi.ops.backend import backend_of
from dgi.ops.convolution import biased_prelu, convolve, propagate
from dgi.ops.derivatives import first_order
from dgi.ops.gathered import Gathered
from dgi.ops.lengths import unit
from dgi.ops.minimising import minimise
from dgi.ops.products import Linear, matmul, top_k
from dgi.ops.recurrent import fast_gru, suits_fast_gru
from dgi.ops.softmax import cross_entropies
from dgi.ops.sparse import SparseMatrix
from dgi.ops.strips import Buffers, padded, padded_width, recycling
from dgi.ops.tables import (
    Table,
    product,
    product_into,
    read_only,
    repeat,
    squared_lengths,
    take,
    transposed,
)
