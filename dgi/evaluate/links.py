"""Link prediction on edges that are removed before training."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.evaluate.score import Score, unit_rows
from dgi.graph import Graph, edge_matrix
from dgi.typing import Features

_SCORED_EDGES, _PAIRS_AT_ONCE, _DRAWS = 50_000, 4096, 100


@dataclass(frozen=True, eq=False)
class Holdout:
    """Fit and embed `graph`. `pairs`, [2, pairs], has removed edges and then as many non-edges."""

    graph: Graph
    pairs: NDArray[np.int64]
    share: float

    def scores(self, vectors: Features) -> list[Score]:
        """Of the cosine between the vectors of `graph`."""
        return self._ranked(self._dots(lambda rows: unit_rows(vectors[rows])))

    def common_neighbours(self) -> list[Score]:
        """The baseline that needs no vectors."""
        linked = _undirected(self.graph).astype(np.float32)
        return self._ranked(self._dots(lambda rows: linked[rows]))

    def _dots(self, rows_of: Any) -> NDArray[Any]:
        parts = np.array_split(self.pairs, self.pairs.shape[1] // _PAIRS_AT_ONCE + 1, 1)
        return np.concatenate([(rows_of(one) * rows_of(other)).sum(1) for one, other in parts])

    def _ranked(self, values: NDArray[Any]) -> list[Score]:
        from sklearn.metrics import average_precision_score, roc_auc_score

        edges = len(values) // 2

        def measure(metric: Any, rows: NDArray[Any]) -> float:
            return 100 * float(
                metric(np.arange(2 * edges) < edges, values[np.r_[rows, rows + edges]])
            )

        where = f"{edges:,} of the {100 * self.share:g}% held-out edges, against as many non-edges"
        metrics = {"link ROC AUC": roc_auc_score, "link average precision": average_precision_score}
        return [Score.resampled(n, partial(measure, m), edges, where) for n, m in metrics.items()]


def hold_out(graph: Graph, share: float, seed: int = 0) -> Holdout:
    """Remove a share of the linked pairs, in both directions."""
    if graph.mapped or graph.sizes is not None:
        raise DGIError("edges can be held out of one graph in memory, not of a folder or a list")
    linked, random = _undirected(graph), np.random.default_rng(seed)
    ends = np.stack(sp.triu(linked).coords).astype(np.int64)
    if not (0 < share < 1 and 0 < (count := round(share * ends.shape[1])) < ends.shape[1]):
        raise DGIError(
            f"cannot hold out {share:g} of {ends.shape[1]:,} edges; give a share between 0 and 1 "
            "that takes some and leaves some"
        )
    held = ends[:, random.permutation(ends.shape[1])[:count]]
    removed = edge_matrix(np.hstack([held, held[::-1]]), None, graph.num_nodes).tocsr()
    rest = graph.with_edges(graph.adjacency - graph.adjacency * removed)
    held = held[:, :_SCORED_EDGES]
    return Holdout(rest, np.hstack([held, _non_edges(graph, linked, held, random)]), share)


def _undirected(graph: Graph) -> sp.csr_array:
    linked = graph.adjacency > 0
    return linked + linked.T if graph.directed else linked


def _non_edges(graph: Graph, linked: sp.csr_array, like: NDArray[Any], random: Any) -> NDArray[Any]:
    """Uniform pairs; in a bipartite graph, with an end on each side, as its edges have."""
    pools = [np.arange(graph.num_nodes)] * 2
    if graph.type_of is not None:
        pools = [np.flatnonzero(graph.type_of == side) for side in (0, 1)]
    found = np.empty((2, 0), np.int64)
    for _ in range(_DRAWS):
        one, other = pairs = np.stack([random.choice(pool, like.shape[1]) for pool in pools])
        found = np.hstack([found, pairs[:, (one != other) & ~linked[one, other]]])
        if found.shape[1] >= like.shape[1]:
            return found[:, : like.shape[1]]
    raise DGIError("nearly every pair of nodes is linked, so there are no links to predict")
