"""Weighing the signals, on edges that none of them was made from."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import softplus

from dgi.estimators.links.signals import Ranker, Signals
from dgi.evaluate.score import sample
from dgi.ops import minimise
from dgi.typing import Flags, Floats, Integers

_SCORED_EDGES = 4000
_POPULARITY_WEIGHTS = (0.5, 0.75, 1.0)
# Each round adds the targets that the last weights rank highest, as those are easiest to overlook.
_ROUNDS = 3
_HARD_RIVALS = 30
_RANDOM_RIVALS = 30
_STRANGERS = 8
_PAIRS_AT_ONCE = 4096
# A true target gains half as much at this rank as at the top.
_TOP = 10.0
# Of telling edges from random pairs, beside ranking: within one type, and across two.
_PAIR_WEIGHTS = (10.0, 0.3)
_EVALUATIONS = 75
_PRIOR = 0.2  # on the squared change of the weights, beside one edge's loss


class Blend(NamedTuple):
    """A pair's score is its signals times `weights`, plus its source's times `source_weights`."""

    weights: Tensor
    source_weights: Tensor  # of the logarithm of the degree, of having none, and of a constant


def by_formula(signals: Signals, temperature: float, popularity: float = 1) -> Blend:
    """Return the log-odds as InfoNCE has them: cosine / temperature + log degree."""
    weights = torch.zeros(signals.count)
    weights[0] = 1 / temperature
    weights[signals.cosines] = popularity
    return Blend(weights, torch.tensor([1.0, 0, 0]))


def source_signals(signals: Signals, sources: Integers) -> Tensor:
    """Return what `Blend.source_weights` weighs, [sources, 3]."""
    degrees = torch.from_numpy(signals.links.degrees[0, sources])
    return torch.stack([degrees.log1p(), (degrees == 0).float(), torch.ones_like(degrees)], 1)


class HeldOut:
    """Edges, [2, edges], that the `signals` were made without."""

    def __init__(self, signals: Signals, edges: Integers) -> None:
        self.signals = signals
        links = signals.links
        answers = sp.csr_array((np.ones(edges.shape[1], bool), tuple(edges)), links.edges.shape)
        self._linked = links.edges + answers
        self.sources, self.targets = edges[:, sample(edges.shape[1], _SCORED_EDGES, 0)]
        # Recommendations are judged by the user, and a busy one has more edges here.
        shares = 1 / (links.degrees[0, self.sources] + 1) ** (0 if signals.has_paths else 0.7)
        self._shares = torch.from_numpy(shares / shares.sum()).float()

    def best_formula(self, temperature: float) -> tuple[float, Blend]:
        """Return the formula with the best weight of popularity, after its gain."""
        blends = (by_formula(self.signals, temperature, weight) for weight in _POPULARITY_WEIGHTS)
        return max(((self._ranked(blend)[0], blend) for blend in blends), key=lambda pair: pair[0])

    def best_blend(self, start: Blend, paths: bool = True) -> Blend:
        """Return weights that rank the true targets high, and tell edges from random pairs."""
        true = self._of_pairs(self.sources, self.targets)
        strangers, drawn, pool_sizes = self._random_pairs()
        free = torch.ones(self.signals.count + 3)
        free[-4] = paths or not self.signals.has_paths
        gain, hard = self._ranked(start)
        tried = []
        blend = start
        for number in range(_ROUNDS):
            gaps, counts = self._rivals(true, hard, drawn, pool_sizes)
            if not number:  # only the source's terms change, which no ranking depends on
                only_own = free * (torch.arange(len(free)) >= self.signals.count)
                tried.append((gain, self._minimise(start, only_own, true, strangers, gaps, counts)))
            blend = self._minimise(start, free, true, strangers, gaps, counts)
            gain, harder = self._ranked(blend)
            tried.append((gain, blend))
            hard = np.hstack([hard, harder])
        return blend if self.signals.has_paths else max(tried, key=lambda pair: pair[0])[1]

    def _ranked(self, blend: Blend) -> tuple[float, Integers]:
        """Return the true targets' mean gain, and each source's best targets."""
        ranker = Ranker(self.signals, blend.weights)
        best, _ = self.signals.links.top(ranker, self.sources, _HARD_RIVALS)
        gains = (best == self.targets[:, None]) @ (_TOP / (np.arange(_HARD_RIVALS) + _TOP))
        return float(gains @ self._shares.numpy()), best

    def _random_pairs(self) -> tuple[Tensor, Integers, Floats]:
        """Return unlinked pairs' signals; and for each source some targets, of how many."""
        links = self.signals.links
        random = np.random.default_rng(0)
        count = len(self.sources)
        strangers = np.zeros((2, count, _STRANGERS), int)
        drawn = np.zeros((count, _RANDOM_RIVALS), int)
        pool_sizes = np.zeros((count, 1))
        for node_type in np.unique(links.types[self.sources]):
            own = links.types[self.sources] == node_type
            pool = links.targets_of(node_type)
            drawn[own] = random.choice(pool, (own.sum(), _RANDOM_RIVALS))
            pool_sizes[own] = len(pool)
            for end, nodes in enumerate((np.flatnonzero(links.types == node_type), pool)):
                strangers[end, own] = random.choice(nodes, (own.sum(), _STRANGERS))
        pairs = strangers.reshape(2, -1)
        return self._of_pairs(*pairs[:, ~self._is_edge(*pairs)]), drawn, pool_sizes

    def _rivals(
        self, true: Tensor, hard: Integers, drawn: Integers, pool_sizes: Floats
    ) -> tuple[Tensor, Tensor]:
        """Return each rival's signals less its edge's, and how many targets it stands for."""
        hard = np.sort(hard)
        is_new = (hard >= 0) & (np.diff(hard, prepend=-1) > 0)
        is_easy = (drawn[:, :, None] != hard[:, None]).all(2)
        counts = np.hstack([is_new, is_easy * pool_sizes / _RANDOM_RIVALS])
        rivals = np.hstack([hard.clip(min=0), drawn])
        starts = self.sources.repeat(rivals.shape[1])
        counts *= ~self._is_edge(starts, rivals.ravel()).reshape(rivals.shape)
        table = self._signals_of(self.sources, rivals)
        return table - true[:, None, :-3], torch.from_numpy(counts).float()

    def _minimise(
        self,
        start: Blend,
        free: Tensor,
        true: Tensor,
        strangers: Tensor,
        gaps: Tensor,
        counts: Tensor,
    ) -> Blend:
        signals = self.signals

        def blend(change: Tensor) -> Blend:
            weights, own = (torch.cat(start) + free * change).split([signals.count, 3])
            if signals.has_paths and not signals.links.directed:  # either node may come first
                own = torch.cat([weights[signals.cosines :][:2], own[2:]])
            return Blend(weights, own)

        def loss(_: Tensor, changes: Tensor) -> Tensor:
            weights = torch.cat(blend(changes[0]))
            ranks = (counts * (gaps @ weights[:-3]).sigmoid()).sum(1)
            missed = softplus(-true @ weights).mean()
            fooled = softplus(strangers @ weights).sum() / max(len(strangers), 1)
            total = (ranks + _TOP).log() @ self._shares
            total += _PAIR_WEIGHTS[not signals.has_paths] * (missed + fooled)
            total += _PRIOR * changes[0, :-1].square().sum() / len(ranks)
            return total[None]

        return blend(minimise(loss, torch.zeros(1, len(free)), _EVALUATIONS, 1e-7)[0])

    def _is_edge(self, sources: Integers, targets: Integers) -> Flags:
        return np.asarray(self._linked[sources, targets] | (sources == targets))

    def _of_pairs(self, sources: Integers, targets: Integers) -> Tensor:
        """Return the signals of these pairs, followed by their sources'."""
        table = self._signals_of(sources, targets[:, None])[:, 0]
        return torch.cat([table, source_signals(self.signals, sources)], 1)

    def _signals_of(self, sources: Integers, targets: Integers) -> Tensor:
        size = max(_PAIRS_AT_ONCE // targets.shape[1], 1)
        spans = (slice(start, start + size) for start in range(0, len(sources), size))
        tables = [self.signals.of_pairs(sources[span], targets[span]) for span in spans]
        return torch.cat([torch.empty(0, targets.shape[1], self.signals.count), *tables])
