"""Link prediction on edges that are removed before training."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from dgi.errors import DGIError
from dgi.evaluate.recommending import Links
from dgi.evaluate.score import Score, unit_rows
from dgi.graph import Graph, edge_matrix
from dgi.graph.summaries.times import first_times, has_times
from dgi.typing import Features, Floats, Integers

_SCORED_EDGES = 50_000
_PAIRS_AT_ONCE = 4096
_DRAWS = 100


@dataclass(frozen=True, eq=False)
class Holdout:
    """A `graph` to train on. `pairs`, [2, pairs], has removed edges and then as many non-edges.

    With a `share` of 0, the edges in `pairs` are still in the graph.
    """

    graph: Graph
    pairs: Integers
    share: float
    removed: sp.csr_array | None = None  # all the edges that are gone, as an adjacency

    def scores(self, vectors: Features) -> list[Score]:
        """Return the ROC AUC and average precision of the cosine between the nodes' `vectors`."""
        return self._dot_scores(lambda nodes: unit_rows(vectors[nodes]))

    def common_neighbours(self) -> list[Score]:
        """Return the same scores for the number of common neighbours, which needs no vectors."""
        linked = _undirected(self.graph).astype(np.float32)
        return self._dot_scores(lambda nodes: linked[nodes])

    def degree_product(self) -> list[Score]:
        """Return the same scores for the product of the two degrees, which is mere popularity."""
        degrees = _undirected(self.graph).sum(1)[:, None].astype(float)
        return self._dot_scores(lambda nodes: degrees[nodes])

    def _dot_scores(self, rows_of: Callable[[Integers], Features]) -> list[Score]:
        """Score the ranking of the pairs by the dot product of their nodes' rows."""
        chunks = np.array_split(self.pairs, self.pairs.shape[1] // _PAIRS_AT_ONCE + 1, 1)
        dots = [(rows_of(left) * rows_of(right)).sum(1) for left, right in chunks]
        return self.ranked(np.concatenate(dots))

    def ranked(self, dots: Floats) -> list[Score]:
        """Return the same scores for any number for each of `pairs`, where higher is likelier."""
        from sklearn.metrics import average_precision_score, roc_auc_score

        edges = len(dots) // 2
        is_edge = np.arange(2 * edges) < edges

        def measure(metric: Callable[..., float], rows: Integers) -> float:
            return 100 * float(metric(is_edge, dots[np.r_[rows, rows + edges]]))

        where = f"{edges:,} of the {100 * self.share:g}% held-out edges, against as many non-edges"
        if not self.share:
            where = f"{edges:,} of the graph's own edges, against as many non-edges"
        metrics = {"link ROC AUC": roc_auc_score, "link average precision": average_precision_score}
        return [
            Score.resampled(name, partial(measure, metric), edges, where)
            for name, metric in metrics.items()
        ]


def hold_out(
    graph: Graph, share: float, seed: int = 0, by_time: bool = False, relation: str | None = None
) -> Holdout:
    """Remove a share of the linked pairs, in both directions, and return them with the rest.

    They are random ones or, `by_time`, those that were linked last. With `relation`, they are a
    share of the pairs that it links.
    """
    if graph.mapped or graph.sizes is not None:
        raise DGIError("edges can be held out of one graph in memory, not of a folder or a list")
    linked = _undirected(graph)
    random = np.random.default_rng(seed)
    eligible = linked if relation is None else Links.of(graph, relation).both_ways
    ends = np.stack(sp.triu(eligible).coords).astype(np.int64)
    count = round(share * ends.shape[1]) if 0 < share < 1 else 0
    if not 0 < count < ends.shape[1]:
        raise DGIError(
            f"cannot hold out {share:g} of {ends.shape[1]:,} edges; give a share between 0 and 1 "
            "that takes some and leaves some"
        )
    order = random.permutation(ends.shape[1])
    if by_time:
        if not has_times(graph):
            raise DGIError("the edges have no times; name their column with --time-column")
        order = random.permutation(
            order[(-first_times(graph, ends[:, order])).argsort(stable=True)[:count]]
        )
    held = ends[:, order[:count]]
    rest = without_edges(graph, held)
    removed = (graph.adjacency > 0) != (rest.adjacency > 0)
    held = held[:, :_SCORED_EDGES]
    if graph.directed:  # each pair runs as its edge does
        held = np.where(graph.adjacency[tuple(held)] > 0, held, held[::-1])
    return Holdout(rest, np.hstack([held, _non_edges(graph, linked, held, random)]), share, removed)


def without_edges(graph: Graph, pairs: Integers) -> Graph:
    """Return the graph with no edge between any of `pairs`, [2, pairs], in either direction."""
    removed = edge_matrix(np.hstack([pairs, pairs[::-1]]), None, graph.num_nodes).tocsr()
    return graph.with_edges(graph.adjacency - graph.adjacency * removed)


def own_edges(graph: Graph) -> Holdout:
    """Return some of the graph's edges, none of them removed, for vectors that already exist."""
    linked = _undirected(graph)
    random = np.random.default_rng(0)
    ends = np.stack(sp.triu(linked).coords).astype(np.int64)
    ends = ends[:, random.permutation(ends.shape[1])[: _SCORED_EDGES // 5]]
    return Holdout(graph, np.hstack([ends, _non_edges(graph, linked, ends, random)]), 0)


def _undirected(graph: Graph) -> sp.csr_array:
    linked = graph.adjacency > 0
    return linked + linked.T if graph.directed else linked


def _non_edges(
    graph: Graph, linked: sp.csr_array, like: Integers, random: np.random.Generator
) -> Integers:
    """Draw as many unlinked pairs as `like`, [2, pairs], has, uniformly among the same types."""
    types = np.zeros(graph.num_nodes, int) if graph.type_of is None else graph.type_of
    by_type = types.argsort(stable=True)
    sizes = np.bincount(types)
    count = like.shape[1]
    found = np.empty((2, 0), np.int64)
    for _ in range(_DRAWS):
        pairs = by_type[(sizes.cumsum() - sizes)[types[like]] + random.integers(sizes[types[like]])]
        sources, targets = pairs
        found = np.hstack([found, pairs[:, (sources != targets) & ~linked[sources, targets]]])
        if found.shape[1] >= count:
            return found[:, :count]
    raise DGIError("nearly every pair of nodes is linked, so there are no links to predict")
