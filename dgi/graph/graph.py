"""A graph in one checked, canonical form."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray

from dgi.errors import DGIError, few
from dgi.settings import Columns

Features: TypeAlias = NDArray[np.floating[Any]] | sp.csr_array


class Graph:
    """Nodes with ids and features, and weighted edges. Labels stay outside, unseen by `fit`.

    `adjacency[i, j]` is the weight of the edge from i to j. Self-loops are dropped, since encoders
    add their own. Unless `directed`, an edge runs both ways with the larger of its two weights.
    `features` is [nodes, columns], dense or sparse. `featureless` flags the nodes whose row is only
    a placeholder. `ids` are kept as text, and default to the row numbers.
    """

    def __init__(
        self,
        adjacency: Any,
        features: Any = None,
        *,
        ids: Iterable[object] | None = None,
        directed: bool = False,
        feature_names: Sequence[str] | None = None,
        featureless: NDArray[np.bool_] | None = None,
        columns: Columns | None = None,
    ) -> None:
        self.adjacency = _canonical(adjacency, directed)
        nodes = self.num_nodes
        self.directed = directed
        self.columns = columns or Columns()
        self.features = _numeric(np.empty((nodes, 0)) if features is None else features)
        self.featureless = np.zeros(nodes, bool) if featureless is None else featureless
        if feature_names is None:  # an Arrow table or a DataFrame brings its own
            feature_names = getattr(features, "column_names", getattr(features, "columns", None))
        self.feature_names = None if feature_names is None else [str(n) for n in feature_names]
        self._ids = None if ids is None else [str(name) for name in _plain(ids)]
        if self.features.shape[0] != nodes:
            raise DGIError(f"{self.features.shape[0]:,} feature rows do not match {nodes:,} nodes")
        _check_names("id", self._ids, nodes)
        _check_names("feature name", self.feature_names, self.features.shape[1])

    @property
    def ids(self) -> Sequence[str]:
        if self._ids is None:
            self._ids = [str(row) for row in range(self.num_nodes)]
        return self._ids

    @property
    def num_nodes(self) -> int:
        return int(self.adjacency.shape[0])

    @property
    def num_edges(self) -> int:
        """An undirected edge counts once."""
        return int(self.adjacency.nnz) // (1 if self.directed else 2)

    def rows(self, ids: Iterable[object]) -> list[int]:
        """The row of each id."""
        if isinstance(ids, str):
            raise DGIError(f"ids must be a list, such as [{ids!r}]")
        row_of = {name: row for row, name in enumerate(self.ids)}
        names = [str(name) for name in _plain(ids)]
        if unknown := [name for name in names if name not in row_of]:
            raise DGIError(f"the graph has no node {few(unknown)}")
        return [row_of[name] for name in names]

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        sizes = f"{self.num_nodes:,} nodes, {self.num_edges:,} {kind} edges"
        return f"Graph({sizes}, {self.features.shape[1]:,} features)"


def as_array(features: Any) -> NDArray[Any]:
    """Dense or sparse, as dense."""
    return np.asarray(features.toarray() if sp.issparse(features) else features)


def _plain(ids: Iterable[object]) -> Iterable[object]:
    return ids.tolist() if isinstance(ids, torch.Tensor) else ids


def _check_names(kind: str, names: list[str] | None, count: int) -> None:
    if names is None:
        return
    if len(names) != count:
        raise DGIError(f"expected {count:,} {kind}s, but got {len(names):,}")
    if len(set(names)) != count:
        raise DGIError(f"the {kind} {Counter(names).most_common(1)[0][0]!r} occurs more than once")


def _canonical(adjacency: Any, directed: bool) -> sp.csr_array:
    edges = sp.coo_array(_from_tensor(adjacency), dtype=np.float64)
    if edges.ndim != 2 or edges.shape[0] != edges.shape[1] or not edges.shape[0]:
        raise DGIError(f"a graph needs a square adjacency with a node or more, not {edges.shape}")
    if (invalid := ~np.isfinite(edges.data) | (edges.data < 0)).any():
        at = invalid.argmax()
        raise DGIError(
            f"the edge from row {edges.row[at]} to row {edges.col[at]} weighs {edges.data[at]}; "
            "weights must be finite and not negative"
        )
    keep = (edges.row != edges.col) & (edges.data > 0)
    matrix = sp.csr_array((edges.data[keep], (edges.row[keep], edges.col[keep])), edges.shape)
    return matrix if directed else matrix.maximum(matrix.T)


def _numeric(features: Any) -> Features:
    features = _from_tensor(features)
    try:
        features = (
            sp.csr_array(features, copy=True) if sp.issparse(features) else np.asarray(features)
        )
        # Wide types stay wide until scaled: float32 would round a timestamp to two minutes.
        wide = features.dtype.kind not in "biuf" or features.dtype.itemsize > 4
        wide = wide or (features.dtype.kind in "iu" and features.dtype.itemsize == 4)
        features = features.astype(np.float64 if wide else np.float32, copy=False)
    except (TypeError, ValueError) as error:
        raise DGIError(f"features must be a matrix of numbers: {error}") from error
    if features.ndim != 2:
        raise DGIError(f"features must have shape [nodes, columns], not {list(features.shape)}")
    if sp.issparse(features):
        features.sum_duplicates()
        features.eliminate_zeros()
    if not np.isfinite(features.data if sp.issparse(features) else features).all():
        entries = sp.coo_array(features)
        at = np.isfinite(entries.data).argmin()
        raise DGIError(
            f"the feature at row {entries.row[at]}, column {entries.col[at]} is {entries.data[at]}"
        )
    return features


def _from_tensor(tensor: Any) -> Any:
    """A tensor as NumPy's or SciPy's. Anything else passes through."""
    if not isinstance(tensor, torch.Tensor):
        return tensor
    tensor = tensor.detach().cpu()
    if tensor.dtype in (torch.bfloat16, torch.float16):
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sp.coo_array((entries.values().numpy(), entries.indices().numpy()), tuple(tensor.shape))
