"""A graph for node classification."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgi.graph import Graph

_RANDOM_SPLITS = 10


class Split(NamedTuple):
    """Rows of the graph."""

    train: NDArray[np.int64]
    validation: NDArray[np.int64]
    test: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Dataset:
    """`labels` has a class per node, and `protocol` says where the splits come from."""

    graph: Graph
    labels: NDArray[np.int64]
    splits: Sequence[Split]
    protocol: str
    metric: str = "accuracy"

    def split(self, seed: int = 0) -> Split:
        """Successive seeds take the splits in turn."""
        return self.splits[seed % len(self.splits)]


def split_at_random(graph: Graph, labels: NDArray[np.int64]) -> Dataset:
    """For a data set that was published with no split."""
    cuts = [len(labels) // 10, len(labels) // 5]
    orders = (np.random.default_rng(n).permutation(len(labels)) for n in range(_RANDOM_SPLITS))
    splits = [Split(*np.split(order, cuts)) for order in orders]
    return Dataset(graph, labels, splits, "random 10/10/80 splits")
