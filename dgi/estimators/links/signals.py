"""All that a link's score is made of, for the nodes of one graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import normalize

from dgi.evaluate import allocation
from dgi.evaluate.recommending import Links
from dgi.evaluate.score import sample
from dgi.features import Encoding
from dgi.graph import Graph
from dgi.graph.preprocessor import PreparedGraph
from dgi.graph.summaries.times import first_times
from dgi.matrices import as_array
from dgi.ops import SparseMatrix, matmul, product
from dgi.typing import Floats, Integers

# A source's recent taste is a mean of its targets, in which so many later edges halve one's weight.
_RECENT_EDGES = 8
_RECENT_SHARE = 0.1  # of all edges, which a target's recent popularity counts
_EXAMPLES = 2000
_RIDGE = 1.0
_PATH_UNIT = 0.01


@dataclass(frozen=True, eq=False)
class Signals:
    """A signal is a number for any pair of a source and a target.

    The first are cosines: those of the `widths` blocks of `vectors`. Then come, where they exist,
    the cosine of the source's `recent` taste with the first block, each of the target's
    `popularity` measures, and the pair's shared neighbours.
    """

    links: Links
    vectors: Tensor  # [nodes, sum of widths]
    widths: tuple[int, ...]
    recent: Tensor | None  # [nodes, widths[0]]
    popularity: Tensor  # [nodes, measures]

    @classmethod
    def of(cls, graph: Graph, links: Links, blocks: Mapping[str, Tensor], timed: bool) -> Signals:
        """Gather the signals. `blocks` are vectors for each node, the trained ones first."""
        units = [normalize(block) for block in blocks.values()]
        degrees = links.degrees[1]
        measures = [np.log1p(degrees), degrees == 0]
        recent = None
        if timed:
            recent, lately = _recency(graph, links, units[0])
            measures.append(np.log1p(lately))
        # As the model file rounds them, so that a loaded model gives the same scores.
        vectors = torch.cat(units, 1).half().float()
        popularity = torch.from_numpy(np.stack(measures, 1).astype(np.float32))
        return cls(links, vectors, tuple(unit.shape[1] for unit in units), recent, popularity)

    @property
    def has_paths(self) -> bool:
        """Whether shared neighbours are a signal."""
        return self.links.has_paths

    @property
    def cosines(self) -> int:
        """The number of signals that are cosines."""
        return len(self.widths) + (self.recent is not None)

    @property
    def count(self) -> int:
        """The number of signals."""
        return self.cosines + self.popularity.shape[1] + self.has_paths

    def of_pairs(self, sources: Integers, targets: Integers) -> Tensor:
        """Return the signals of each source with each of its own `targets`, [sources, targets].

        The result is [sources, targets, count].
        """
        others = self.vectors[targets.ravel()].view(*targets.shape, -1)
        products = others * self.vectors[sources][:, None]
        spans = pairwise(np.cumsum([0, *self.widths]))
        columns = [products[..., start:stop].sum(2, keepdim=True) for start, stop in spans]
        if self.recent is not None:
            columns.append(others[..., : self.widths[0]] @ self.recent[sources][:, :, None])
        columns.append(self.popularity[targets.ravel()].view(*targets.shape, -1))
        if self.has_paths:
            index = allocation.with_own(self.links.both_ways, sources, targets)
            columns.append(_path_signal(torch.from_numpy(index))[:, :, None])
        return torch.cat(columns, 2)

    def source_vectors(self, weights: Tensor, sources: Integers) -> Tensor:
        """Return rows whose product with `vectors` is the weighted sum of all the cosines."""
        count = len(self.widths)
        rows = self.vectors[sources] * weights[:count].repeat_interleave(torch.tensor(self.widths))
        if self.recent is not None:
            rows[:, : self.widths[0]] += weights[count] * self.recent[sources]
        return rows

    def target_terms(self, weights: Tensor) -> Tensor:
        """Return the weighted sum of each node's measures of popularity, [nodes]."""
        return self.popularity @ weights[self.cosines :][: self.popularity.shape[1]]


class Ranker:
    """Scores whole blocks of sources and targets by a weighted sum of the signals."""

    def __init__(self, signals: Signals, weights: Tensor) -> None:
        self.signals = signals
        self.weights = weights
        self._terms = signals.target_terms(weights)
        self._targets = np.empty(0, int)
        self._vectors = signals.vectors[:0]
        # The formula weighs the first block alone, and the others would be most of the product.
        is_plain = not weights[1 : len(signals.widths)].any()
        self._columns = slice(signals.widths[0] if is_plain else None)

    def __call__(self, sources: Integers, targets: Integers) -> Tensor:
        signals = self.signals
        known, vectors = self._targets, self._vectors
        if not np.array_equal(targets, known):
            is_run = targets[-1] - targets[0] == len(targets) - 1
            vectors = signals.vectors[slice(targets[0], targets[-1] + 1) if is_run else targets]
            vectors = vectors[:, self._columns].contiguous()
            self._targets, self._vectors = targets, vectors
        scores = matmul(signals.source_vectors(self.weights, sources)[:, self._columns], vectors.T)
        scores += self._terms[targets]
        if signals.has_paths and self.weights[-1]:
            scores.add_(
                _path_signal(signals.links.paths(sources, targets)), alpha=float(self.weights[-1])
            )
        return scores


def _path_signal(index: Tensor) -> Tensor:
    """Put the resource-allocation index on a log scale, on which 0 stays 0, in place."""
    return index.div_(_PATH_UNIT).log1p_()


def normalised_adjacency(graph: Graph, device: torch.device) -> SparseMatrix:
    """Return D^-1/2 A D^-1/2 for the edges of all relations, with no direction or weights."""
    linked = Links.of(graph).both_ways
    roots = sp.diags_array(linked.sum(1).clip(min=1) ** -0.5)
    return SparseMatrix(sp.csr_array(roots @ linked @ roots, dtype=np.float32), device)


def with_cold_nodes(vectors: Tensor, prepared: PreparedGraph, types: Integers) -> Tensor:
    """Fill each row of zeros from the node's features, by a ridge regression within its type."""
    is_cold = ~vectors.any(1).numpy()
    if prepared.preprocessor.encoding == Encoding(()):  # the nodes have no features of their own
        return vectors
    for node_type in np.unique(types[is_cold]):
        cold = np.flatnonzero(is_cold & (types == node_type))
        warm = np.flatnonzero(~is_cold & (types == node_type))
        warm = warm[sample(len(warm), _EXAMPLES, 0)]
        if len(warm) < 2:
            continue
        examples = prepared.features(warm)
        kernel = as_array(examples @ examples.T) + _RIDGE * np.eye(len(warm))
        solved = examples.T @ np.linalg.solve(kernel, vectors[warm].numpy())
        vectors[cold] = torch.from_numpy(prepared.features(cold) @ solved).float()
    return vectors


def _recency(graph: Graph, links: Links, trained: Tensor) -> tuple[Tensor, Floats]:
    """Return each source's recent taste, and how many of the latest edges lead to each target."""
    sources, targets = links.pairs()
    times = first_times(graph, np.stack([sources, targets]))
    order = np.lexsort((-times, sources))
    later = np.arange(len(order)) - sources[order].searchsorted(sources[order])
    weights = 2.0 ** (-later / _RECENT_EDGES)
    shape = links.edges.shape
    matrix = sp.csr_array((weights.astype(np.float32), (sources[order], targets[order])), shape)
    taste = normalize(product(SparseMatrix(matrix), trained)).half().float()
    is_late = times >= np.quantile(times, 1 - _RECENT_SHARE)
    return taste, np.bincount(targets[is_late], minlength=shape[0]).astype(float)
