"""A score with its split and its spread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.typing import Features

_RESAMPLES = 30


@dataclass(frozen=True)
class Score:
    """`std` is the standard deviation of `runs`, and `split` says what those are."""

    name: str
    mean: float
    std: float
    unit: str
    split: str
    runs: tuple[float, ...]
    resamples: bool = False  # whether the runs are resamples of one test set

    @classmethod
    def of(cls, name: str, runs: Sequence[float], unit: str, split: str) -> "Score":
        runs = tuple(map(float, runs))
        return cls(name, float(np.mean(runs)), float(np.std(runs)), unit, split, runs)

    @classmethod
    def resampled(
        cls, name: str, measure: Callable[[NDArray[Any]], float], items: int, split: str
    ) -> "Score":
        """In percent, of one test set. `measure` takes rows of it, the same for every score."""
        draws = np.random.default_rng(0).integers(items, size=(_RESAMPLES, items))
        runs = tuple(float(measure(rows)) for rows in draws)
        split = f"{split}; spread over {_RESAMPLES} resamples"
        return cls(
            name,
            float(measure(np.arange(items))),
            float(np.std(runs)),
            "percent",
            split,
            runs,
            True,
        )

    def __str__(self) -> str:
        digits = 1 if self.unit == "percent" or abs(self.mean) >= 10 else 3
        return f"{self.mean:.{digits}f} +/- {self.std:.{digits}f}"


def unit_rows(vectors: Features) -> Any:
    from sklearn.preprocessing import normalize

    units = normalize(vectors)
    if sp.issparse(units):  # k-means takes no other indices
        units.indices, units.indptr = sp.safely_cast_index_arrays(units, np.int32)
    return units


def sample(count: int, size: int, seed: int) -> NDArray[np.int64]:
    """Up to `size` different rows of `count`, in order."""
    return np.sort(np.random.default_rng(seed).choice(count, min(count, size), replace=False))


def sampled(count: int, size: int, things: str, runs: int) -> str:
    return f"{count:,} {things}" if count <= size else f"{runs} samples of {size:,} {things}"
