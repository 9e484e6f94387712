"""A graph for node classification."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dgi.graph import Graph


@dataclass(frozen=True, eq=False)
class Dataset:
    """`labels` has a class per node. `train`, `validation` and `test` are rows of `split`."""

    graph: Graph
    labels: NDArray[np.int64]
    train: NDArray[np.int64]
    validation: NDArray[np.int64]
    test: NDArray[np.int64]
    split: str
