"""Ranking each source's possible targets, and scoring such rankings on held-out edges."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dgi.errors import require_known
from dgi.evaluate import allocation
from dgi.evaluate.score import Score, sample
from dgi.graph import Graph
from dgi.graph.relations import by_relation
from dgi.ops.products import largest
from dgi.typing import Flags, Floats, Integers

if TYPE_CHECKING:
    from dgi.evaluate.links import Holdout

# Takes some sources, and returns a new table with their score for each of some targets.
type Scorer = Callable[[Integers, Integers], Tensor]

_SCORES_AT_ONCE = 1 << 23
_PAIRS_AT_ONCE = 512
_SCORED_SOURCES = 5000


@dataclass(frozen=True, eq=False)
class Links:
    """The edges to be predicted, and which others are possible."""

    edges: sp.csr_array  # [sources, targets]; an undirected one is listed both ways
    directed: bool
    types: Integers  # of each node
    joins: Flags  # [types, types]: whether such a source is listed with such a target

    @classmethod
    def of(cls, graph: Graph, relation: str | None = None) -> Links:
        """Take the edges of one relation, or of all."""
        edges = graph.edges
        if relation is not None:
            edges = dict(by_relation(graph))[require_known("relation", relation, graph.relations)]
        linked = sp.csr_array(edges.to_scipy() > 0)
        types = np.zeros(graph.num_nodes, np.int16) if graph.type_of is None else graph.type_of
        joins = np.zeros((len(graph.node_types),) * 2, bool)
        for rows in graph.edge_rows:
            ends = rows.ends
            if relation is not None:
                ends = ends[:, rows.relations == graph.relations.index(relation)]
            joins[tuple(types[ends])] = True
        if not graph.edge_rows:  # of two sides, the first is the sources'
            joins[tuple(types[np.stack(linked.tocoo().coords)])] = True
            joins = joins if graph.directed else np.triu(joins)
        return cls(linked, graph.directed, np.asarray(types), joins)

    @property
    def sources(self) -> Integers:
        """The nodes of the types that edges start from."""
        return np.flatnonzero(np.any(self.joins[self.types], 1))

    @cached_property
    def degrees(self) -> Floats:
        """Each node's number of edges as a source and as a target, [2, nodes]."""
        return np.stack([self.edges.sum(1), self.edges.sum(0)]).astype(np.float32)

    def targets_of(self, node_type: int) -> Integers:
        """Return the nodes that one of this type can link to."""
        allowed = self.joins[node_type] | (self.joins[:, node_type] & (not self.directed))
        return np.flatnonzero(allowed[self.types])

    def pairs(self, edges: sp.csr_array | None = None) -> Integers:
        """Return these edges, or others among the same nodes, from their sources: [2, pairs]."""
        ends = np.stack((self.edges if edges is None else edges).tocoo().coords).astype(np.int64)
        return np.asarray(ends[:, self.joins[tuple(self.types[ends])]])

    def blocks(self, sources: Integers) -> Iterator[tuple[Integers, Integers]]:
        """Yield some places in `sources`, with the targets that all of those can have."""
        for node_type in np.unique(self.types[sources]):
            targets = self.targets_of(node_type)
            places = np.flatnonzero(self.types[sources] == node_type)
            size = max(_SCORES_AT_ONCE // max(len(targets), 1), 1)
            for start in range(0, len(places) if len(targets) else 0, size):
                yield places[start : start + size], targets

    def without_existing(self, scores: Tensor, sources: Integers, targets: Integers) -> Tensor:
        """Set the scores of existing edges and of self-loops to minus infinity, in place."""
        rows, nodes = self.edges[sources].tocoo().coords
        rows = np.r_[rows, np.arange(len(sources))]
        nodes = np.r_[nodes, sources]
        columns = targets.searchsorted(nodes).clip(max=len(targets) - 1)
        found = targets[columns] == nodes
        scores[rows[found], columns[found]] = -torch.inf
        return scores

    def top(self, scorer: Scorer, sources: Integers, k: int) -> tuple[Integers, Floats]:
        """Return each source's best new targets and their scores, [sources, k], padded with -1."""
        nodes = np.full((len(sources), k), -1)
        scores = np.full((len(sources), k), -np.inf, np.float32)
        for places, targets in self.blocks(sources):
            table = self.without_existing(
                scorer(sources[places], targets), sources[places], targets
            )
            values, columns = largest(table, min(k, len(targets)))
            scores[places, : values.shape[1]] = values.numpy()
            nodes[places, : values.shape[1]] = targets[columns.numpy()]
        return np.where(scores > -np.inf, nodes, -1), scores

    def popularity(self, sources: Integers, targets: Integers) -> Tensor:
        """Score each target by its degree alone."""
        return torch.from_numpy(self.degrees[1, targets]).repeat(len(sources), 1)

    def paths(self, sources: Integers, targets: Integers) -> Tensor:
        """Score by shared neighbours or, across types, by paths of three edges. Hubs count less."""
        if self.has_paths:
            return torch.from_numpy(allocation.with_all(self.both_ways, sources, targets))
        reached = self.both_ways[sources] @ self._shares @ self._shares
        return torch.from_numpy(reached[:, targets].toarray())

    def paths_between(self, pairs: Integers) -> Floats:
        """Return the same score for each of `pairs`, [2, pairs]."""
        if self.has_paths:
            return allocation.with_own(self.both_ways, pairs[0], pairs[1, :, None])[:, 0]
        last_steps = self._shares.T.tocsr()
        scores = [
            (self.both_ways[sources] @ self._shares * last_steps[targets]).sum(1)
            for sources, targets in np.array_split(pairs, pairs.shape[1] // _PAIRS_AT_ONCE + 1, 1)
        ]
        return np.concatenate(scores)

    @property
    def has_paths(self) -> bool:
        """Whether linked nodes can share neighbours, as they cannot across two sides."""
        return bool(self.joins.diagonal().any())

    @cached_property
    def both_ways(self) -> sp.csr_array:
        """The edges with no direction, as ones."""
        return (self.edges + self.edges.T if self.directed else self.edges).astype(np.float32)

    @cached_property
    def _shares(self) -> sp.csr_array:
        inverses = 1 / self.both_ways.sum(1).clip(min=1)
        return sp.csr_array(sp.diags_array(inverses) @ self.both_ways, dtype=np.float32)


def compare_recommendations(
    holdout: Holdout,
    scorer: Scorer,
    score_pairs: Callable[[Integers], Floats],
    k: int,
    relation: str | None = None,
) -> dict[str, dict[str, Score]]:
    """Return recall, NDCG and AUC by name, each for a model and for two simple rules."""
    links = Links.of(holdout.graph, relation)
    assert holdout.removed is not None
    # An undirected pair is scored from its source's side.
    pairs = holdout.pairs
    pairs = np.where(links.joins[tuple(links.types[pairs])], pairs, pairs[::-1])
    neighbourhood = "shared neighbours" if links.has_paths else "paths of three edges"
    sides = {
        "dgi": (scorer, score_pairs(pairs)),
        "popularity": (links.popularity, links.degrees[0, pairs[0]] * links.degrees[1, pairs[1]]),
        neighbourhood: (links.paths, links.paths_between(pairs)),
    }
    table: dict[str, dict[str, Score]] = {}
    for side, (ranker, of_pairs) in sides.items():
        scores = recommendation_scores(links, ranker, holdout.removed, k)
        for score in (*scores, holdout.ranked(of_pairs)[0]):
            table.setdefault(score.name, {})[side] = score
    return table


def recommendation_scores(links: Links, scorer: Scorer, held: sp.csr_array, k: int) -> list[Score]:
    """Return recall and NDCG of the top `k`, over a sample of the sources with a `held` edge."""
    starts, ends = links.pairs(held)
    wanted = sp.csr_array((np.ones(len(starts), bool), (starts, ends)), held.shape)
    sources = np.unique(starts)
    sources = sources[sample(len(sources), _SCORED_SOURCES, 0)]
    nodes, _ = links.top(scorer, sources, k)
    hits = wanted[sources.repeat(k), nodes.ravel().clip(min=0)].reshape(nodes.shape) & (nodes >= 0)
    counts = np.diff(wanted.indptr)[sources]
    gains = 1 / np.log2(np.arange(k) + 2)
    measures = {
        f"recall@{k}": 100 * hits.sum(1) / counts,
        f"NDCG@{k}": 100 * (hits @ gains) / gains.cumsum()[counts.clip(max=k) - 1],
    }
    where = f"{len(sources):,} sources with held-out edges, ranking all their new targets"
    return [
        Score.resampled(name, lambda rows, values=values: values[rows].mean(), len(sources), where)  # type: ignore[misc]
        for name, values in measures.items()
    ]
