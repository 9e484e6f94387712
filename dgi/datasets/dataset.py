"""A graph, or a list of graphs, with labels and splits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from dgi.errors import DGIError
from dgi.graph import Graph
from dgi.typing import Integers

_RANDOM_SPLITS = 10


class Split(NamedTuple):
    """The rows of the labels that a probe is trained, tuned and tested on."""

    train: Integers
    validation: Integers
    test: Integers


@dataclass(frozen=True, eq=False)
class Dataset:
    """`labels` has a class, or a row of flags, for each node or graph: `level` says which.

    `protocol` says where the splits come from. With none, the probe cross-validates.
    """

    graph: Graph
    labels: Integers
    splits: Sequence[Split]
    protocol: str
    metric: str = "accuracy"
    level: Literal["node", "graph"] = "node"
    unlabelled: Integers | None = None  # rows of a split that no probe may use

    def split(self, seed: int = 0) -> Split:
        """Return a split without its unlabelled rows. Successive seeds take the splits in turn."""
        split = self.splits[seed % len(self.splits)]
        if self.unlabelled is None:
            return split
        return Split(*(np.setdiff1d(rows, self.unlabelled) for rows in split))

    def training_graph(self, seed: int = 0) -> Graph:
        """Return the graph without the validation and test nodes of a split."""
        if not self.splits:
            raise DGIError("a data set with no split cannot be trained on inductively")
        _, *hidden = self.splits[seed % len(self.splits)]
        keep = np.ones(len(self.labels), bool)
        keep[np.concatenate(hidden)] = False
        if self.level == "graph" and self.graph.sizes is not None:
            keep = keep.repeat(self.graph.sizes)
        return self.graph.subgraph(np.flatnonzero(keep))


def shuffled_splits(count: int, ends: Sequence[int], seeds: Iterable[int]) -> list[Split]:
    """Return for each seed a random order of `count` rows, cut at the three `ends`."""
    orders = (np.random.default_rng(seed).permutation(count) for seed in seeds)
    return [Split(*np.split(order, ends)[:3]) for order in orders]


def split_at_random(graph: Graph, labels: Integers) -> Dataset:
    """Return a data set that was published with no split, with random ones."""
    count = len(labels)
    splits = shuffled_splits(count, [count // 10, count // 5, count], range(_RANDOM_SPLITS))
    return Dataset(graph, labels, splits, "random 10/10/80 splits")
