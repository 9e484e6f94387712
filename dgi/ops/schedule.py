"""How the CPU kernel walks a sparse matrix."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Indices = NDArray[np.int32]

# One strip of a block of table rows fills a 32 KB L1 cache, and one of a job's output stays in L2.
_BLOCK_ROWS = 128
_JOB_ROWS = 1024
# With fewer entries per row and block, revisiting the output costs more than blocks save.
_MIN_BLOCK_ENTRIES = 8


class Schedule(NamedTuple):
    """Rows go to jobs of equal work. Long rows are also cut into blocks of columns.

    The entries are then sorted by block, so that all the rows of a job read one part of the table
    while it is in the cache. A cell is one row of one block.
    """

    jobs: Indices  # the first row of each job, and the end
    bounds: Indices  # the first entry of each cell, and the end
    columns: Indices
    order: Indices | None  # each entry's place in the matrix, if there are blocks
    every_row: Indices


def schedule(matrix: sp.csr_array) -> Schedule:
    rows, width = matrix.shape
    work = matrix.indptr + np.arange(rows + 1)
    jobs = np.searchsorted(work, np.linspace(0, work[-1], -(-rows // _JOB_ROWS) + 1))
    blocks, bounds, columns, order = -(-width // _BLOCK_ROWS), matrix.indptr, matrix.indices, None
    if blocks > 1 and matrix.nnz >= _MIN_BLOCK_ENTRIES * rows * blocks:
        cells = np.repeat(np.arange(rows, dtype=np.int32), np.diff(matrix.indptr))
        cells += columns // _BLOCK_ROWS * rows
        # Filed by place, since SciPy would merge the entries of a column that a row lists twice.
        places = np.arange(matrix.nnz, dtype=np.int32)
        by_cell = sp.csr_array((columns, (cells, places)), (blocks * rows, matrix.nnz))
        bounds, columns, order = by_cell.indptr, by_cell.data, by_cell.indices
    bounds, columns = (np.asarray(array, np.int32) for array in (bounds, columns))
    return Schedule(jobs.astype(np.int32), bounds, columns, order, np.arange(rows, dtype=np.int32))
