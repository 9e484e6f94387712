"""Feature matrices, which may be dense or sparse."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from dgi.errors import DGIError
from dgi.typing import Features, Vectors

# Features with a smaller share of non-zeros multiply faster as sparse, as measured on the CPU.
SPARSE_BELOW = 0.4


def is_a(value: object, module: str, name: str) -> bool:
    """Tell whether `value` is an instance of another library's class, without importing it."""
    # A library that is not loaded has made no objects.
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def from_tensor(value: Any) -> Any:
    """Return a torch tensor as a NumPy or SciPy array, and anything else as it is."""
    if not is_a(value, "torch", "Tensor"):
        return value
    tensor = value.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if tensor.layout == sys.modules["torch"].strided:
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sp.coo_array((entries.values().numpy(), entries.indices().numpy()), tuple(tensor.shape))


def as_array(matrix: ArrayLike | sp.sparray) -> NDArray[Any]:
    """Return a dense or sparse matrix as a dense array."""
    sparse: Any = matrix
    return np.asarray(sparse.toarray() if sp.issparse(matrix) else matrix)


def unit_length(vectors: Vectors) -> Vectors:
    """Return dense rows scaled to length 1. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))


def stacked(matrices: Sequence[Features]) -> Features:
    """Put matrices one below another. The result is sparse if any of them is."""
    if any(map(sp.issparse, matrices)):
        return sp.vstack([sp.csr_array(matrix) for matrix in matrices], format="csr")
    return np.vstack(matrices)


def side_by_side(optional: Sequence[Features | None], rows: int) -> Features:
    """Join blocks of columns with so many rows. The result is sparse if any block is."""
    blocks = [block for block in optional if block is not None and block.shape[1]]
    if len(blocks) == 1:
        return blocks[0]
    if any(map(sp.issparse, blocks)):
        return sp.hstack([sp.csr_array(block) for block in blocks], format="csr")
    dtype = np.result_type(np.float32, *{block.dtype for block in blocks})
    table = np.empty((rows, sum(block.shape[1] for block in blocks)), dtype, order="F")
    return np.concatenate(blocks, 1, out=table) if blocks else table


def compact(features: Features, sparse_below: float = SPARSE_BELOW) -> Features:
    """Return the matrix as sparse if its share of non-zeros is below `sparse_below`, or dense."""
    rows, width = features.shape
    most_entries = sparse_below * rows * width
    if sp.issparse(features):
        return features if features.size < most_entries else as_array(features)
    filled = features != 0
    if np.count_nonzero(filled) >= most_entries:
        return features
    # SciPy's own conversion from dense is several times slower than this.
    cells = np.flatnonzero(filled)
    offsets = np.searchsorted(cells, np.arange(rows + 1) * width)
    return sp.csr_array((features.take(cells), cells % width, offsets), (rows, width))


def checked_features(given: ArrayLike | sp.sparray) -> Features:
    """Return a user's matrix as finite floats, [nodes, columns], or say what is wrong with it."""
    features: Any = from_tensor(given)
    sparse = sp.issparse(features)
    try:
        features = sp.csr_array(features, copy=True) if sparse else np.asarray(features)
        # Wide types stay wide until scaled: float32 would round a timestamp to two minutes.
        narrow = features.dtype.kind in "biuf" and np.can_cast(features.dtype, np.float32)
        features = features.astype(np.float32 if narrow else np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise DGIError(f"features must be a matrix of numbers: {error}") from error
    if features.ndim != 2:
        raise DGIError(f"features must have shape [nodes, columns], not {list(features.shape)}")
    if sparse:
        features.sum_duplicates()
        features.eliminate_zeros()
    if not np.isfinite(features.data if sparse else features).all():
        entries = sp.coo_array(features)
        bad = np.isfinite(entries.data).argmin()
        place = f"row {entries.row[bad]}, column {entries.col[bad]}"
        raise DGIError(f"the feature at {place} is {entries.data[bad]}")
    return features
