"""How the CPU kernel walks a sparse matrix."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Indices = NDArray[np.int32]

# One strip of a block of table rows fills a 32 KB L1 cache, and one of a job's output stays in L2.
_BLOCK_ROWS = 128
_JOB_ROWS = 1024
# With fewer entries per row and block, revisiting the output costs more than blocks save.
_MIN_BLOCK_ENTRIES = 8
# The same for the shared cache, when a table is too tall for it: a strip of a block is 6 MB.
_TALL_BLOCK_ROWS = 24_576
_TALL_JOB_ROWS = 8192
_MIN_TALL_BLOCK_ENTRIES = 16


class Schedule(NamedTuple):
    """Rows go to jobs of equal work. Long rows are also cut into blocks of columns.

    All the rows of a job then read one part of the table while it is in the cache. A cell is one
    row of one block.
    """

    jobs: Indices  # the first row of each job, and the end
    starts: Indices  # of each cell's entries
    ends: Indices
    columns: Indices
    order: Indices | None  # each entry's place in the matrix, if they were sorted by block
    every_row: Indices


def schedule(matrix: sp.csr_array) -> Schedule:
    rows, width = matrix.shape
    blocks, tall_blocks = -(-width // _BLOCK_ROWS), width // _TALL_BLOCK_ROWS
    bounds, columns, order, job_rows, step = matrix.indptr, matrix.indices, None, _JOB_ROWS, 1
    if blocks > 1 and matrix.nnz >= _MIN_BLOCK_ENTRIES * rows * blocks:
        cells = np.repeat(np.arange(rows, dtype=np.int32), np.diff(matrix.indptr))
        cells += columns // _BLOCK_ROWS * rows
        # Filed by place, since SciPy would merge the entries of a column that a row lists twice.
        places = np.arange(matrix.nnz, dtype=np.int32)
        by_cell = sp.csr_array((columns, (cells, places)), (blocks * rows, matrix.nnz))
        bounds, columns, order = by_cell.indptr, by_cell.data, by_cell.indices
    elif tall_blocks > 1 and matrix.nnz >= _MIN_TALL_BLOCK_ENTRIES * rows * tall_blocks > 0:
        # A graph's rows are sorted, so equal cuts fall near the same columns, and nothing moves.
        cuts = np.arange(tall_blocks + 1)[:, None] * np.diff(matrix.indptr) // tall_blocks
        bounds, job_rows, step = (matrix.indptr[:-1] + cuts).ravel(), _TALL_JOB_ROWS, rows
    work = matrix.indptr + np.arange(rows + 1)
    jobs: NDArray[Any] = np.searchsorted(work, np.linspace(0, work[-1], -(-rows // job_rows) + 1))
    jobs, bounds, columns = (np.asarray(array, np.int32) for array in (jobs, bounds, columns))
    every_row = np.arange(rows, dtype=np.int32)
    return Schedule(jobs, bounds[:-step], bounds[step:], columns, order, every_row)
