"""An adjacency matrix in a Matrix Market file."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from dgi.errors import DGIError
from dgi.io.tables.files import read_bytes
from dgi.io.tables.networks.network import GROWTH, Network
from dgi.io.tables.table import MemoryTable
from dgi.memory import require_memory

_BYTES_PER_NODE = 200


def read_matrix_market(path: Path, bipartite: bool) -> Network:
    """Return the tables. Nodes keep the file's numbers, which count from 1."""
    from scipy.io import mminfo, mmread

    content = read_bytes(path, GROWTH)
    rows, columns, entries, _, field, symmetry = mminfo(io.BytesIO(content))
    require_memory(_BYTES_PER_NODE * max(rows, columns, entries), f"{path}", "check its size line")
    if rows != columns and not bipartite:
        raise DGIError(f"{path} has {rows:,} rows and {columns:,} columns; pass --bipartite")
    if field == "complex":
        raise DGIError(f"{path} has complex entries, which cannot be weights")
    # It has both halves, if the file is symmetric.
    matrix = sp.coo_array(mmread(io.BytesIO(content), spmatrix=False))
    sources = matrix.row + 1
    targets = matrix.col + 1
    weights = {} if field == "pattern" else {"weight": matrix.data}
    cells = pa.table({"source": sources, "target": targets, **weights})
    edges = MemoryTable(path, cells, lambda row: f"entry ({sources[row]}, {targets[row]})")
    ids: Any = np.arange(1, rows + 1)
    if bipartite:
        sides = (("source", rows), ("target", columns))
        ids = [f"{side}:{number}" for side, count in sides for number in range(1, count + 1)]
    return Network(edges, MemoryTable(path, pa.table({"id": ids})), symmetry == "general")
