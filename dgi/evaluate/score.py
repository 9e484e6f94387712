"""A score with its split and its spread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from dgi.matrices import as_array
from dgi.typing import Features, Integers, Vectors

_RESAMPLES = 30


@dataclass(frozen=True)
class Score:
    """One measure. `std` is the standard deviation of `runs`, and `split` says what those are."""

    name: str
    mean: float
    std: float
    unit: str
    split: str
    runs: tuple[float, ...]
    resamples: bool = False  # whether the runs are resamples of one test set

    @classmethod
    def of(cls, name: str, runs: Sequence[float], unit: str, split: str) -> Score:
        """Return the score whose mean and spread are those of `runs`."""
        runs = tuple(map(float, runs))
        return cls(name, float(np.mean(runs)), float(np.std(runs)), unit, split, runs)

    @classmethod
    def resampled(
        cls, name: str, measure: Callable[[Integers], float], items: int, split: str
    ) -> Score:
        """Return one test set's score in percent. `measure` takes rows, alike for every score."""
        draws = np.random.default_rng(0).integers(items, size=(_RESAMPLES, items))
        runs = tuple(float(measure(rows)) for rows in draws)
        split = f"{split}; spread over {_RESAMPLES} resamples"
        whole = float(measure(np.arange(items)))
        return cls(name, whole, float(np.std(runs)), "percent", split, runs, resamples=True)

    def __str__(self) -> str:
        digits = 1 if self.unit == "percent" or abs(self.mean) >= 10 else 3
        return f"{self.mean:.{digits}f} +/- {self.std:.{digits}f}"


def unit_rows(vectors: Features) -> Features:
    """Return the rows scaled to length 1. A row of zeros stays as it is."""
    from sklearn.preprocessing import normalize

    units = normalize(vectors)
    if sp.issparse(units):  # k-means takes no other indices
        units.indices, units.indptr = sp.safely_cast_index_arrays(units, np.int32)
    return units


def squared_distances(units: Features) -> Vectors:
    """Return those between all pairs of rows, [rows, rows]. No row may be longer than 1."""
    rows = units.astype(np.float32, copy=False)
    distances = as_array(rows @ rows.T)
    squares = distances.diagonal().copy()
    distances *= -2
    distances += squares
    distances += squares[:, None]
    return distances.clip(min=0, out=distances)


def sample(count: int, size: int, seed: int) -> Integers:
    """Draw up to `size` different rows of `count`, and return them in order."""
    return np.sort(np.random.default_rng(seed).choice(count, min(count, size), replace=False))


def sampled(count: int, size: int, things: str, runs: int) -> str:
    """Say what a score was measured on: all `count` things, or `runs` samples of `size`."""
    return f"{count:,} {things}" if count <= size else f"{runs} samples of {size:,} {things}"
