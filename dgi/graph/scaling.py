"""Feature scaling, measured once at `fit` and then frozen."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.errors import DGIError, require_known, rows_named
from dgi.features import Features
from dgi.graph.edges import Index
from dgi.graph.graph import Graph, as_array, compact

KINDS = ("columns", "rows", "none")
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class Scaling:
    """`(features - shift) * gain` by column; the kind "rows" then gives each row a unit sum.

    The kind "columns" standardises a column that is mostly non-zero. It divides any other by its
    largest magnitude, which keeps counts and flags sparse, and gives the rare ones more weight. One
    more factor gives the rows a mean squared length of 1, so that the same learning rate suits any
    number of columns.
    """

    kind: str
    names: list[str] | None
    shift: NDArray[np.float64]
    gain: NDArray[np.float64]

    @classmethod
    def fit(cls, graph: Graph, kind: str) -> Scaling:
        require_known("scaling", kind, KINDS)
        rows, width = graph.num_nodes - int(graph.featureless.sum()), graph.features.shape[1]
        if not (rows and width):
            raise DGIError("the graph has no node features, and DGI needs some to learn from")
        low, high = np.full(width, np.inf), np.full(width, -np.inf)
        for block in _blocks(graph):
            low, high = (
                np.minimum(low, as_array(block.min(0))),
                np.maximum(high, as_array(block.max(0))),
            )
        varies = low < high
        if not varies.any():
            raise DGIError("every node has the same features, so there is nothing to learn from")
        if kind != "columns":
            return cls(kind, graph.feature_names, np.zeros(width), np.ones(width))

        # One pass, in units of the largest magnitude so that no square overflows. Where a column
        # has no zero, it counts from its least value, which keeps the digits of a timestamp.
        unit = np.where(varies, np.maximum(-low, high), 1)
        origin = np.where((low > 0) | (high < 0), low, 0)
        counts, sums, squares = np.zeros((3, width))
        for block in map(compact, _blocks(graph)):
            counts += (block != 0).sum(0)
            moved = _affine(block.astype(float), origin, 1 / unit)
            sums, squares = sums + moved.sum(0), squares + (moved * moved).sum(0)
        filled, mean, squares = varies & (counts > rows / 2), sums / rows, squares / rows
        squares = np.where(filled, squares - mean**2, squares)
        gain = np.sqrt(1 + np.log(rows / np.maximum(counts, 1)))
        gain[filled] = squares[filled] ** -0.5
        gain[~varies] = 0  # a constant column teaches nothing, so later values must have no effect
        gain /= np.sqrt(gain**2 @ squares)
        return cls(
            kind, graph.feature_names, np.where(filled, origin + mean * unit, 0), gain / unit
        )

    def apply(self, graph: Graph, rows: Index | None = None) -> Features:
        """The scaled features of all nodes or of `rows`, in float32. A featureless node gets 0."""
        columns = matching_columns(graph, self.names, len(self.gain))
        features = graph.features if rows is None else graph.features[rows]
        features = compact(features if isinstance(columns, slice) else features[:, columns])
        if self.kind == "columns":
            features = _affine(features, self.shift, self.gain)
        if self.kind == "rows":
            sums = abs(features).sum(1)
            features = _by_row(features, 1 / np.where(sums > 0, sums, 1))
        if (featureless := graph.featureless[slice(None) if rows is None else rows]).any():
            features = _by_row(features, ~featureless)
        if not _fits_float32(_values(features)):
            raise DGIError("a feature is too large for float32, even after scaling")
        return features.astype(np.float32, copy=False)


def has_features(graph: Graph) -> bool:
    """Whether any two nodes differ in them. The first rows nearly always tell."""
    first = None
    for block in _blocks(graph, _BLOCK_VALUES >> 6) if graph.features.shape[1] else ():
        first = as_array(block[:1])[0] if first is None else first
        if any((as_array(end(0)) != first).any() for end in (block.min, block.max)):
            return True
    return False


def matching_columns(graph: Graph, names: list[str] | None, width: int) -> slice | list[int]:
    """Where the graph has the features of another: by name if both have names, else by place."""
    if names is None or graph.feature_names in (None, names):
        if graph.features.shape[1] != width:
            raise DGIError(
                f"the model reads {width} features; the graph has {graph.features.shape[1]}"
            )
        return slice(None)
    problem = "the graph lacks features that the model reads:"
    return rows_named(graph.feature_names or (), names, problem)


def _blocks(graph: Graph, values: int = 0) -> Iterator[Features]:
    """The rows that are not placeholders, a few at a time."""
    size = max((values or _BLOCK_VALUES) * graph.num_nodes // max(graph.features.size, 1), 1)
    for start in range(0, graph.num_nodes, size):
        block, real = graph.features[start : start + size], ~graph.featureless[start : start + size]
        if real.any():
            yield block if real.all() else block[real]


def _affine(features: Any, shift: NDArray[np.float64], gain: NDArray[np.float64]) -> Any:
    if not sp.issparse(features):
        if features.dtype == np.float32 and _fits_float32(gain):
            shift, gain = shift.astype(np.float32), gain.astype(np.float32)
        return (features - shift) * gain
    if shift.any():
        features = features - sp.csr_array(np.ones((features.shape[0], 1))) @ sp.csr_array(
            shift[None]
        )
    return _times(features, gain[features.indices])


def _by_row(features: Any, factors: NDArray[Any]) -> Any:
    if sp.issparse(features):
        return _times(features, np.repeat(factors, np.diff(features.indptr)))
    return features * factors[:, None]


def _times(features: sp.csr_array, factors: NDArray[Any]) -> sp.csr_array:
    return sp.csr_array(
        (features.data * factors, features.indices, features.indptr), features.shape
    )


def _values(features: Any) -> NDArray[Any]:
    return np.asarray(features.data if sp.issparse(features) else features)


def _fits_float32(values: NDArray[Any]) -> bool:
    return bool(max(values.max(initial=0), -values.min(initial=0)) <= np.finfo(np.float32).max)
