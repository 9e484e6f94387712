"""Feature scaling, measured once at `fit` and then frozen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.errors import DGIError, few, require_known
from dgi.graph.graph import Features, Graph, as_array

KINDS = ("columns", "rows", "none")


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
        features = graph.features[~graph.featureless] if graph.featureless.any() else graph.features
        rows, width = features.shape
        if not (rows and width):
            raise DGIError("the graph has no node features, and DGI needs some to learn from")
        low, high = (as_array(end).astype(float) for end in (features.min(0), features.max(0)))
        varies = low < high
        if not varies.any():
            raise DGIError("every node has the same features, so there is nothing to learn from")
        shift, gain = np.zeros(width), np.ones(width)
        if kind == "columns":
            counts = (features != 0).sum(0)
            spread = np.maximum(-low, high) / np.sqrt(1 + np.log(rows / np.maximum(counts, 1)))
            filled = np.flatnonzero(varies & (counts > rows / 2))
            block = as_array(features if len(filled) == width else features[:, filled])
            shift[filled], spread[filled] = block.mean(0, dtype=float), block.std(0, dtype=float)
            # A constant column teaches nothing, so later values in it must have no effect.
            gain = np.divide(1, spread, out=np.zeros(width), where=varies)
            scaled = cls(kind, graph.feature_names, shift, gain).apply(graph)
            gain /= np.sqrt(np.square(_values(scaled)).sum(dtype=float) / rows)
        return cls(kind, graph.feature_names, shift, gain)

    def apply(self, graph: Graph) -> Features:
        """The graph's scaled features, in float32. A featureless node gets zeros."""
        features = self._matching_columns(graph)
        if self.kind == "columns":
            shift, gain = self.shift, self.gain
            if sp.issparse(features):
                shift = sp.csr_array(np.ones((graph.num_nodes, 1))) @ sp.csr_array(shift[None])
            elif features.dtype == np.float32 and _fits_float32(gain):
                shift, gain = shift.astype(np.float32), gain.astype(np.float32)
            features = (features - shift) * gain
        if self.kind == "rows":
            sums = abs(features).sum(1)
            features = features * (1 / np.where(sums > 0, sums, 1))[:, None]
        if graph.featureless.any():
            features = features * ~graph.featureless[:, None]
        if not _fits_float32(_values(features)):
            raise DGIError("a feature is too large for float32, even after scaling")
        features = features.astype(np.float32, copy=False)
        return features.tocsr() if sp.issparse(features) else features

    def _matching_columns(self, graph: Graph) -> Any:
        if self.names is None or graph.feature_names in (None, self.names):
            if (width := graph.features.shape[1]) != len(self.gain):
                raise DGIError(f"the model reads {len(self.gain)} features; the graph has {width}")
            return graph.features
        position = {name: column for column, name in enumerate(graph.feature_names or ())}
        if missing := [name for name in self.names if name not in position]:
            raise DGIError(f"the graph lacks features that the model reads: {few(missing)}")
        return graph.features[:, [position[name] for name in self.names]]


def _values(features: Any) -> NDArray[Any]:
    return np.asarray(features.data if sp.issparse(features) else features)


def _fits_float32(values: NDArray[Any]) -> bool:
    return bool(max(values.max(initial=0), -values.min(initial=0)) <= np.finfo(np.float32).max)
