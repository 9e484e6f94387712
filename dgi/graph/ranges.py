"""Each column's usual range, which keeps outliers, heavy tails and drift from ruling the rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgi.matrices import as_array
from dgi.typing import Features, Flags, Floats, Integers

# With fewer values than this, none can be called an outlier.
LEAST_VALUES = 20
# The usual range of a normal column is 3.4 times that between its quartiles.
_HEAVY_TAILS = 6
# A mostly-zero column is heavy-tailed if its usual range is so many times its median.
_HEAVY_NON_ZEROS = 10
_COLLAPSED = 0.02


@dataclass(frozen=True)
class Ranges:
    """`low` and `high` leave out the most extreme 1% of a column's values at each end.

    A column with heavy tails has a `scale` above zero. It is read as asinh((x - centre) / scale),
    which is linear near the centre and a logarithm far from it.
    """

    low: Floats
    high: Floats
    centre: Floats
    scale: Floats

    @classmethod
    def fit(cls, sample: Features, filled: Flags, least: Floats, most: Floats) -> Ranges:
        """Measure a sample of the rows. `filled` flags the columns that are mostly non-zero.

        `least` and `most` are of all rows, and serve where the sample says too little.
        """
        low, lower, median, upper, high = _quantiles(sample, filled)
        low = np.where(filled, low, np.minimum(low, 0))
        high = np.where(filled, high, np.maximum(high, 0))
        measured = low < high
        heavy = measured & np.where(
            filled,
            (lower < upper) & (high - low > _HEAVY_TAILS * (upper - lower)),
            (median != 0) & (high - low > _HEAVY_NON_ZEROS * np.abs(median)),
        )
        # A tail on one side, as amounts have, is best counted from the other end.
        centre = np.where(median - low < 0.3 * (high - median), low, median)
        centre = np.where(high - median < 0.3 * (median - low), high, centre)
        centre = np.where(heavy & filled, centre, 0)
        distances = np.abs(np.stack([lower, median, upper]) - centre)
        nearest = np.where(distances > 0, distances, np.inf).min(0)
        scale = np.where(heavy, np.where(centre == median, nearest, nearest / 2), 0)
        return cls(np.where(measured, low, least), np.where(measured, high, most), centre, scale)

    def take(self, columns: Integers) -> Ranges:
        """Return the ranges of these columns."""
        return Ranges(*(values[columns] for values in vars(self).values()))

    def compressed(self, features: Any) -> Features:
        """Return the features with their heavy tails pulled in. A zero stays zero."""
        heavy = self.scale > 0
        if not heavy.any():
            return features
        features = features.astype(float)
        if sp.issparse(features):
            entries = heavy[features.indices]
            features.data[entries] = self._asinh(features.data[entries], features.indices[entries])
        else:
            features[:, heavy] = self._asinh(features[:, heavy], np.flatnonzero(heavy))
        return features

    def fences(self) -> tuple[Floats, Floats]:
        """Return the limits for compressed values: the usual range, and as much on each side."""
        low, high = self.compressed(np.stack([self.low, self.high]))
        with np.errstate(over="ignore"):
            return low - (high - low), high + (high - low)

    def left_by(self, sample: Features, filled: Flags) -> Flags:
        """Flag the columns that mostly lie outside their range, or have shrunk to a point in it."""
        values = as_array(sample[:, np.flatnonzero(filled)])
        left = np.zeros(len(filled), bool)
        left[filled] = ((values < self.low[filled]) | (values > self.high[filled])).mean(0) > 0.5
        extremes = np.zeros((4, len(filled)))
        extremes[:, filled] = values.min(0), values.max(0), self.low[filled], self.high[filled]
        least, most, low, high = self.compressed(extremes)
        left |= (least < most) & (most - least < _COLLAPSED * (high - low))

        others = np.flatnonzero(~filled)
        entries = sp.coo_array(sample[:, others] if filled.any() else sample)
        columns = others[entries.col]
        outside = (entries.data < self.low[columns]) | (entries.data > self.high[columns])
        counts = np.bincount(columns, minlength=len(filled))
        left |= (counts >= LEAST_VALUES) & (np.bincount(columns, outside, len(filled)) > counts / 2)
        return left

    def _asinh(self, values: Floats, columns: Any) -> Floats:
        centre = self.centre[columns]
        scale = self.scale[columns]
        return np.asarray(np.arcsinh((values - centre) / scale) + np.arcsinh(centre / scale))


def _quantiles(sample: Features, filled: Flags) -> Floats:
    """Return each column's usual extremes and its quartiles, [5, columns], or else zeros.

    Of a column that is mostly zero, only the other values count.
    """
    quantiles = np.zeros((5, len(filled)))
    rows = sample.shape[0]
    if rows >= LEAST_VALUES:
        ordered = np.sort(as_array(sample[:, np.flatnonzero(filled)]).T)
        quantiles[:, filled] = ordered[:, _places(np.array(rows))].T
    others = np.flatnonzero(~filled)
    entries = sp.coo_array(sample[:, others])
    counts = np.bincount(entries.col, minlength=len(others))
    enough = counts >= LEAST_VALUES
    if enough.any() and entries.data.min() < entries.data.max():  # flags have no outliers
        ordered = entries.data[np.lexsort((entries.data, entries.col))]
        starts = np.cumsum(counts) - counts
        quantiles[:, others[enough]] = ordered[starts[enough] + _places(counts[enough])]
    return quantiles


def _places(count: Any) -> Any:
    outliers = np.maximum(count // 100, 1)
    return np.stack([outliers, count // 4, count // 2, 3 * count // 4, count - 1 - outliers])
