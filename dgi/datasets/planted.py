"""A generated graph with planted classes, which needs no download."""

import numpy as np

from dgi.datasets.dataset import Dataset, Split
from dgi.graph import Graph, edge_matrix

_CLASSES = 6
_EDGES_WITHIN_CLASS = 0.75
_CLASS_SIGNAL = 0.15


def planted_graph(
    nodes: int = 3000, edges: int = 12_000, features: int = 128, seed: int = 0
) -> Dataset:
    """Return a graph whose edges mostly stay within a class.

    Features are a faint class mean under unit noise. `edges` undirected pairs are drawn; repeats
    and self-loops among them drop out.
    """
    random = np.random.default_rng(seed)
    labels = np.arange(nodes) % _CLASSES
    sources, targets = random.integers(nodes, size=(2, edges))
    classmates = random.integers(nodes // _CLASSES, size=edges) * _CLASSES + labels[sources]
    targets = np.where(random.random(edges) < _EDGES_WITHIN_CLASS, classmates, targets)
    x = random.standard_normal((nodes, features), np.float32)
    x += _CLASS_SIGNAL * random.standard_normal((_CLASSES, features), np.float32)[labels]
    graph = Graph(edge_matrix(np.stack([sources, targets]), None, nodes), x)
    split = Split(*np.split(random.permutation(nodes), [nodes // 20, nodes // 5]))
    return Dataset(graph, labels, [split], "random 5/15/80 split")
