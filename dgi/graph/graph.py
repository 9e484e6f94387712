"""A graph in one checked, canonical form."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray

from dgi.errors import DGIError, few
from dgi.features import Attributes, Column, Encoding, Features
from dgi.graph.edges import Edges
from dgi.settings import Columns

# Features with a smaller share of non-zeros multiply faster as sparse, as measured on the CPU.
_SPARSE_BELOW = 0.4


class Graph:
    """Nodes with ids and features, and weighted edges. Labels stay outside, unseen by `fit`.

    `adjacency[i, j]` is the weight of the edge from i to j. Self-loops are dropped, since encoders
    add their own. Unless `directed`, an edge runs both ways with the larger of its two weights.
    `features` is [nodes, columns], dense or sparse. `featureless` flags the nodes whose row is only
    a placeholder. `ids` are kept as text, and default to the row numbers. If several graphs were
    joined into this one, `sizes` has their numbers of nodes.

    A graph that was read keeps its table's columns as `attributes`, with a row for each node that
    is not featureless. Its features are those under `encoding`. `notes` says how it was read.
    """

    attributes: Attributes | None = None
    encoding: Encoding | None = None
    notes: Sequence[str] = ()
    sizes: NDArray[np.int64] | None = None
    mapped = False  # whether the arrays are left in their files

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
        encoding: Encoding | None = None,
    ) -> None:
        self.adjacency = _canonical(adjacency, directed)
        nodes = self.adjacency.shape[0]
        self.directed = directed
        self.columns = columns or Columns()
        self.featureless = np.zeros(nodes, bool) if featureless is None else featureless
        if isinstance(features, Attributes):
            features, feature_names = self._encode(features, encoding)
        self.features = checked_features(np.empty((nodes, 0)) if features is None else features)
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
        return int(self.features.shape[0])

    @property
    def num_edges(self) -> int:
        """An undirected edge counts once."""
        return int(self.adjacency.nnz) // (1 if self.directed else 2)

    @cached_property
    def edges(self) -> Edges:
        return incoming_edges(self.adjacency, self.directed)

    def digest(self) -> int:
        """A checksum of the edges and the features."""
        edges, total = self.edges, 0
        x: Any = self.features
        tables = (x.indptr, x.indices, x.data) if sp.issparse(x) else (x,)
        for array in (edges.offsets, edges.sources, edges.weights, self.sizes, *tables):
            if array is not None:
                total = zlib.crc32(array.ravel("K").data, total)
        return total

    def subgraph(self, rows: NDArray[np.int64]) -> Graph:
        """These nodes, in the graph's order, with the edges between them."""
        rows = np.unique(rows)
        if self.attributes is None or not self.attributes.columns:
            features: Any = self.features[rows]
        else:  # encoded afresh, so that the nodes left out have no say in it
            listed = np.cumsum(~self.featureless) - 1
            features = self.attributes.take(listed[rows[~self.featureless[rows]]])
        part = Graph(
            self.adjacency[rows][:, rows],
            features,
            ids=[self.ids[row] for row in rows],
            directed=self.directed,
            feature_names=self.feature_names,
            featureless=self.featureless[rows],
            columns=self.columns,
        )
        if self.sizes is not None:
            sizes = np.diff(rows.searchsorted(np.cumsum(self.sizes)), prepend=0)
            part.sizes = sizes[sizes > 0]
        return part

    def with_features(self, features: Features, names: list[str] | None = None) -> Graph:
        """The same nodes and edges with these features, which are not checked."""
        other = copy(self)
        other.features, other.featureless = features, np.zeros(self.num_nodes, bool)
        other.feature_names, other.attributes, other.encoding = names, None, None
        return other

    def with_edges(self, adjacency: Any) -> Graph:
        """The same nodes and features."""
        other = copy(self)
        other.adjacency = _canonical(adjacency, self.directed)
        vars(other).pop("edges", None)
        return other

    def encoded_as(self, encoding: Encoding) -> Graph:
        """With the features that a model's encoding makes of the same columns."""
        if self.encoding in (None, encoding):
            return self
        if self.attributes is None:
            if self.encoding and self.encoding.plain and encoding.plain:
                return self
            raise DGIError(
                "the folder is not encoded as the model needs; use dgi convert --like MODEL"
            )
        other = copy(self)
        other.features, other.feature_names = other._encode(self.attributes, encoding)
        return other

    def rows(self, ids: Iterable[object]) -> list[int]:
        """The row of each id."""
        if isinstance(ids, str):
            raise DGIError(f"ids must be a list, such as [{ids!r}]")
        names = [str(name) for name in _plain(ids)]
        row_of = self._find(names)
        if unknown := [name for name in names if name not in row_of]:
            raise DGIError(f"the graph has no node {few(unknown)}")
        return [row_of[name] for name in names]

    def _encode(self, attributes: Attributes, encoding: Encoding | None) -> tuple[Any, list[str]]:
        if encoding is None:
            encoding, features = Encoding.fit(attributes)
        else:
            features = encoding.apply(attributes)
        self.attributes, self.encoding, listed = attributes, encoding, ~self.featureless
        if not features.shape[1]:
            features = np.empty((len(listed), 0))
        elif not listed.all():
            features = Column(features).take(np.where(listed, np.cumsum(listed) - 1, -1)).cells
        return features, encoding.feature_names

    def _find(self, names: list[str]) -> dict[str, int]:
        return self._row_of

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return dict(zip(self.ids, range(self.num_nodes), strict=True))

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        sizes = f"{self.num_nodes:,} nodes, {self.num_edges:,} {kind} edges"
        if self.sizes is not None:
            sizes = f"{len(self.sizes):,} graphs, {sizes}"
        return f"Graph({sizes}, {self.features.shape[1]:,} features)"


def as_array(features: Any) -> NDArray[Any]:
    """Dense or sparse, as dense."""
    return np.asarray(features.toarray() if sp.issparse(features) else features)


def compact(features: Features, sparse_below: float = _SPARSE_BELOW) -> Features:
    """Sparse if the share of non-zeros is below `sparse_below`, and otherwise dense."""
    if sp.issparse(features):
        return (
            features
            if features.size < sparse_below * np.prod(features.shape)
            else as_array(features)
        )
    filled = features != 0
    if np.count_nonzero(filled) >= sparse_below * features.size:
        return features
    # SciPy's own conversion from dense is several times slower than this.
    at, (rows, width) = np.flatnonzero(filled), features.shape
    offsets = np.searchsorted(at, np.arange(rows + 1) * width)
    return sp.csr_array((features.take(at), at % width, offsets), (rows, width))


def incoming_edges(adjacency: sp.csr_array, directed: bool) -> Edges:
    weighted = bool((adjacency.data != 1).any())
    return Edges.of(adjacency.T.tocsr() if directed else adjacency, adjacency, weighted)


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
    adjacency = _from_tensor(adjacency)
    flagged = getattr(adjacency, "dtype", None) == np.bool_
    edges = sp.coo_array(adjacency, dtype=None if flagged else np.float64)
    if edges.ndim != 2 or edges.shape[0] != edges.shape[1] or not edges.shape[0]:
        raise DGIError(f"a graph needs a square adjacency with a node or more, not {edges.shape}")
    if flagged:
        return _unweighted(edges, directed)
    if (invalid := ~np.isfinite(edges.data) | (edges.data < 0)).any():
        at = invalid.argmax()
        raise DGIError(
            f"the edge from row {edges.row[at]} to row {edges.col[at]} weighs {edges.data[at]}; "
            "weights must be finite and not negative"
        )
    keep = (edges.row != edges.col) & (edges.data > 0)
    matrix = sp.csr_array((edges.data[keep], (edges.row[keep], edges.col[keep])), edges.shape)
    return matrix if directed else matrix.maximum(matrix.T)


def _unweighted(edges: sp.coo_array, directed: bool) -> sp.csr_array:
    """One sort of whole edges is several times faster than SciPy's scattering and transposing."""
    keep = (edges.row != edges.col) & edges.data
    ends = (edges.row[keep], edges.col[keep])
    keys: Any = np.empty((1 if directed else 2, len(ends[0])), np.int64)
    for own, (rows, columns) in zip(keys, (ends, ends[::-1]), strict=False):
        own[:] = rows
        own <<= 32
        own |= columns
    (keys := keys.ravel()).sort()
    keys = keys[np.r_[True, keys[1:] != keys[:-1]][: len(keys)]]
    offsets = keys.searchsorted(np.arange(edges.shape[0] + 1) << 32)
    offsets = offsets.astype(np.int32 if len(keys) < 2**31 else np.int64)
    return sp.csr_array((np.ones(len(keys)), keys.astype(np.int32), offsets), edges.shape)


def checked_features(features: Any) -> Features:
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
