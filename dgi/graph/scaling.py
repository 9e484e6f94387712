"""Feature scaling, measured once at `fit` and then frozen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgi.errors import DGIError, require_known
from dgi.features import NodeTypes
from dgi.graph.nodes import NodeFeatures
from dgi.graph.ranges import Ranges
from dgi.matrices import as_array, compact
from dgi.typing import Features, Flags, Floats, Index

KINDS = ("columns", "rows", "none")
_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class Scaling:
    """Computes `(features - shift) * gain` by column. The kind "rows" gives each row a unit sum.

    The kind "columns" standardises a column that is mostly non-zero. It divides any other by its
    largest magnitude, which keeps counts and flags sparse, and gives the rare ones more weight. One
    more factor gives the rows a mean squared length of 1, so that the same learning rate suits any
    number of columns.
    """

    kind: str
    names: list[str] | None
    shift: Floats
    gain: Floats
    ranges: Ranges | None = None  # for the kind "columns": pulls in heavy tails and outliers first
    owners: list[str | None] | None = None  # the one type of node that has each column, if any

    @classmethod
    def fit(cls, nodes: NodeFeatures, kind: str, robust: bool = True) -> Scaling:
        """Measure the columns of the nodes that have features. Format 1 was not `robust`.

        Each type of node is measured by itself, so that each has rows of the same length.
        """
        require_known("scaling", kind, KINDS)
        owners = nodes.owners
        if owners is None or kind != "columns":
            return replace(cls._fit(nodes, kind, robust), owners=owners)
        measures = np.zeros((6, len(owners)))
        for columns, part in nodes.parts(owners):
            if has_features(part):
                own = cls._fit(part, kind, True)
                measures[:, columns] = own.shift, own.gain, *vars(own.ranges).values()
        shift, gain, *ranges = measures
        return cls(kind, nodes.names, shift, gain, Ranges(*ranges), owners)

    @classmethod
    def _fit(cls, nodes: NodeFeatures, kind: str, robust: bool) -> Scaling:
        rows = np.count_nonzero(~nodes.featureless)
        width = nodes.values.shape[1]
        if not (rows and width):
            raise DGIError("the graph has no node features, and DGI needs some to learn from")
        low = np.full(width, np.inf)
        high = np.full(width, -np.inf)
        non_zeros = np.zeros(width)
        for block in _blocks(nodes):
            low = np.minimum(low, as_array(block.min(0)))
            high = np.maximum(high, as_array(block.max(0)))
            if kind == "columns":
                non_zeros += (block != 0).sum(0)
        varies = low < high
        if not varies.any():
            raise DGIError("every node has the same features, so there is nothing to learn from")
        if kind != "columns":
            return cls(kind, nodes.names, np.zeros(width), np.ones(width))
        centred = varies & (non_zeros > rows / 2)
        ranges = None
        if robust:
            ranges = Ranges.fit(nodes.read(nodes.sample_rows()), centred, low, high)
            low, high = ranges.compressed(np.stack([low, high])).clip(*ranges.fences())

        # One pass, in units of the largest magnitude so that no square overflows. Where a column
        # has no zero, it counts from its least value, which keeps the digits of a timestamp.
        unit = np.where(varies, np.maximum(-low, high), 1)
        origin = np.where((low > 0) | (high < 0), low, 0)
        first_pass = cls(kind, None, origin, 1 / unit, ranges)
        sums, squares = np.zeros((2, width))
        for block in map(compact, _blocks(nodes)):
            moved = first_pass._by_column(block.astype(float))
            sums += moved.sum(0)
            squares += (moved * moved).sum(0)
        mean = sums / rows
        mean_square = squares / rows - np.where(centred, mean**2, 0)
        gain = np.sqrt(1 + np.log(rows / np.maximum(non_zeros, 1)))
        gain[centred] = mean_square[centred] ** -0.5
        gain[~varies] = 0  # a constant column teaches nothing, so later values must have no effect
        gain /= np.sqrt(gain**2 @ mean_square)
        shift = np.where(centred, origin + mean * unit, 0)
        return cls(kind, nodes.names, shift, gain / unit, ranges)

    def apply(self, nodes: NodeFeatures, rows: Index | None = None) -> Features:
        """Return the scaled features of all nodes or of `rows`. A featureless node gets zeros."""
        columns = nodes.matching(self.names, len(self.gain))
        features = nodes.read(slice(None) if rows is None else rows)
        features = compact(features if isinstance(columns, slice) else features[:, columns])
        if self.kind == "columns":
            features = self._by_column(features)
        if self.owners is not None and nodes.types is not None:
            types = nodes.types if rows is None else nodes.types.take(rows)
            features = _only_own(features, types, self.owners)
        if self.kind == "rows":
            sums = abs(features).sum(1)
            features = _scale_rows(features, 1 / np.where(sums > 0, sums, 1))
        featureless = nodes.featureless if rows is None else nodes.featureless[rows]
        if featureless.any():
            features = _scale_rows(features, ~featureless)
        if not _fits_float32(np.asarray(features.data if sp.issparse(features) else features)):
            raise DGIError("a feature is too large for float32, even after scaling")
        return features.astype(np.float32, copy=False)

    def _by_column(self, features: Features) -> Features:
        if self.ranges is None:
            return _affine(features, self.shift, self.gain)
        with np.errstate(over="ignore"):  # what overflows is cut off too
            scaled: Any = _affine(self.ranges.compressed(features), self.shift, self.gain)
            fences = np.nan_to_num(np.stack(self.ranges.fences()) - self.shift) * self.gain
            low, high = fences.astype(scaled.dtype)
        if sp.issparse(scaled):
            scaled.data.clip(low[scaled.indices], high[scaled.indices], out=scaled.data)
        else:
            scaled.clip(low, high, out=scaled)
        return scaled


def has_features(nodes: NodeFeatures) -> bool:
    """Tell whether any two nodes, of one type if they have types, differ in their features."""
    if nodes.owners is not None:
        return any(has_features(part) for _, part in nodes.parts(nodes.owners))
    if not nodes.values.shape[1]:
        return False
    first = None
    for block in _blocks(nodes, _BLOCK_VALUES >> 6):  # the first rows nearly always tell
        if first is None:
            first = as_array(block[:1])[0]
        if (as_array(block.min(0)) != first).any() or (as_array(block.max(0)) != first).any():
            return True
    return False


def _blocks(nodes: NodeFeatures, values: int = 0) -> Iterator[Features]:
    """Yield the rows that are not placeholders, about so many values at a time."""
    count = nodes.values.shape[0]
    size = max((values or _BLOCK_VALUES) * count // max(nodes.values.size, 1), 1)
    for start in range(0, count, size):
        block = nodes.read(slice(start, start + size))
        real = ~nodes.featureless[start : start + size]
        if real.any():
            yield block if real.all() else block[real]


def _only_own(features: Any, types: NodeTypes, owners: list[str | None]) -> Features:
    """Return the features with zeros where a column belongs to another type than the row."""
    has = np.array([[owner in (None, name) for owner in owners] for name in types.names])
    if not sp.issparse(features):
        return features * has[types.codes]
    row_types = types.codes.repeat(np.diff(features.indptr))
    own = _scale_entries(features, has[row_types, features.indices]).copy()
    own.eliminate_zeros()
    return own


def _affine(features: Any, shift: Floats, gain: Floats) -> Features:
    if not sp.issparse(features):
        if features.dtype == np.float32 and _fits_float32(gain):
            shift = shift.astype(np.float32)
            gain = gain.astype(np.float32)
        return (features - shift) * gain
    if shift.any():
        ones = sp.csr_array(np.ones((features.shape[0], 1)))
        features = features - ones @ sp.csr_array(shift[None])
    return _scale_entries(features, gain[features.indices])


def _scale_rows(features: Any, factors: Floats | Flags) -> Features:
    if sp.issparse(features):
        return _scale_entries(features, factors.repeat(np.diff(features.indptr)))
    return features * factors[:, None]


def _scale_entries(features: sp.csr_array, factors: Floats | Flags) -> sp.csr_array:
    values = features.data * factors
    return sp.csr_array((values, features.indices, features.indptr), features.shape)


def _fits_float32(values: Floats) -> bool:
    return bool(max(values.max(initial=0), -values.min(initial=0)) <= np.finfo(np.float32).max)
