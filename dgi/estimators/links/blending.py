"""Weighing the signals, on edges that none of them was made from."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import softplus

from dgi.estimators.links.signals import Ranker, Signals
from dgi.evaluate.score import sample
from dgi.typing import Flags, Integers

_SOURCES = 3000
_HARD_RIVALS = 60
_RANDOM_RIVALS = 40
_STRANGERS = 8
_SOURCES_AT_ONCE = 32
# Pulls the weights toward those of the formula, as much as so many edges pull them elsewhere.
_PRIOR = 0.05
_PAIR_WEIGHT = 10.0
_RANK_OFFSET = 5.0


class Blend(NamedTuple):
    """A pair's score is its signals times `weights`, plus its source's times `source_weights`."""

    weights: Tensor
    source_weights: Tensor  # of the logarithm of the degree, of having none, and of a constant
    loss: float = 0.0


class Contest(NamedTuple):
    """The signals of held-out edges beside those of their sources' other possible targets."""

    true: Tensor  # [edges, signals], followed by the source's
    gaps: Tensor  # [edges, rivals, signals]: a rival's less the edge's. The hardest come first
    counts: Tensor  # [edges, rivals]: how many targets each rival stands for
    strangers: Tensor  # as `true`, of uniformly random pairs that are not linked


def by_formula(signals: Signals, temperature: float) -> Blend:
    """Return the log-odds as InfoNCE has them: cosine / temperature + log degree."""
    weights = torch.zeros(signals.count)
    weights[0] = 1 / temperature
    weights[len(signals.widths) + (signals.recent is not None)] = 1
    return Blend(weights, torch.tensor([1.0, 0, 0]))


def source_signals(signals: Signals, sources: Integers) -> Tensor:
    """Return what `Blend.source_weights` weighs, [sources, 3]."""
    degrees = torch.from_numpy(signals.links.degrees[0, sources])
    return torch.stack([degrees.log1p(), (degrees == 0).float(), torch.ones_like(degrees)], 1)


def contest(signals: Signals, held: Integers, start: Blend) -> Contest:
    """Gather rivals for the edges `held`, [2, edges]. `start` tells which are hard."""
    links = signals.links
    random = np.random.default_rng(0)
    sources, targets = held[:, sample(held.shape[1], _SOURCES, 0)]
    hard, _ = links.top(Ranker(signals, start.weights), sources, _HARD_RIVALS)
    drawn = np.zeros((len(sources), _RANDOM_RIVALS), int)
    strange = np.zeros((2, len(sources), _STRANGERS), int)
    pool_sizes = np.zeros((len(sources), 1))
    for node_type in np.unique(links.types[sources]):
        own = links.types[sources] == node_type
        pool = links.targets_of(node_type)
        drawn[own] = random.choice(pool, (own.sum(), _RANDOM_RIVALS))
        for end, nodes in enumerate((np.flatnonzero(links.types == node_type), pool)):
            strange[end, own] = random.choice(nodes, (own.sum(), _STRANGERS))
        pool_sizes[own] = len(pool)
    answers = sp.csr_array((np.ones(held.shape[1], bool), tuple(held)), links.edges.shape)

    def is_edge(starts: Integers, ends: Integers) -> Flags:
        return np.asarray((links.edges + answers)[starts, ends] | (starts == ends))

    rivals = np.hstack([hard, drawn]).clip(min=0)
    counts = np.hstack([hard >= 0, np.repeat(pool_sizes / _RANDOM_RIVALS, _RANDOM_RIVALS, 1)])
    counts[:, _HARD_RIVALS:] *= (drawn[:, :, None] != hard[:, None]).all(2)
    counts *= ~is_edge(sources.repeat(rivals.shape[1]), rivals.ravel()).reshape(rivals.shape)
    table = _signals_of(signals, sources, np.c_[targets, rivals])
    strange = strange.reshape(2, -1)
    one, other = strange[:, ~is_edge(*strange)]
    return Contest(
        torch.cat([table[:, 0], source_signals(signals, sources)], 1),
        table[:, 1:] - table[:, :1],
        torch.from_numpy(counts).float(),
        torch.cat(
            [_signals_of(signals, one, other[:, None])[:, 0], source_signals(signals, one)], 1
        ),
    )


def fitted_blend(signals: Signals, found: Contest, start: Blend, paths: bool = True) -> Blend:
    """Return the weights that rank the true targets highest, and tell edges from random pairs."""
    mask = torch.ones(signals.count)
    mask[-1] = paths or not signals.has_paths
    # Without direction or sides, a pair has one score whichever node comes first.
    is_symmetric = signals.has_paths and not signals.links.directed
    popularity = len(signals.widths) + (signals.recent is not None)
    change = torch.zeros(signals.count + 3, requires_grad=True)

    def blend() -> Blend:
        weights = (start.weights + change[:-3]) * mask
        own = start.source_weights + change[-3:]
        return Blend(
            weights, torch.cat([weights[popularity:][:2], own[2:]]) if is_symmetric else own
        )

    def loss() -> Tensor:
        weights, source_weights, _ = blend()
        ranks = (found.counts * (found.gaps @ weights).sigmoid()).sum(1)
        both = torch.cat([weights, source_weights])
        pairs = softplus(-found.true @ both).mean() + softplus(found.strangers @ both).sum() / max(
            len(found.strangers), 1
        )
        prior = _PRIOR * change[:-1].square().sum() / len(ranks)
        return (ranks + _RANK_OFFSET).log().mean() + _PAIR_WEIGHT * pairs + prior

    optimiser = torch.optim.LBFGS([change], max_iter=100, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        return value

    optimiser.step(step)
    with torch.no_grad():
        return blend()._replace(loss=float(loss()))


def _signals_of(signals: Signals, sources: Integers, targets: Integers) -> Tensor:
    size = max(_SOURCES_AT_ONCE * (1 + _HARD_RIVALS + _RANDOM_RIVALS) // targets.shape[1], 1)
    starts = range(0, len(sources), size)
    return torch.cat(
        [signals.of_pairs(sources[n : n + size], targets[n : n + size]) for n in starts]
    )
