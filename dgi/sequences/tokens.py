"""Sequences of tokens, and skip-gram's batches from them or from a graph's walks."""

import logging
from collections.abc import Iterable
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor

from dgi.batches import Batches
from dgi.errors import DGIError
from dgi.graph import Graph
from dgi.graph.device import Sampler

log = logging.getLogger(__name__)

_CONTEXTS_PER_CENTRE = 5
_NOISE_POWER = 0.75
# As in word2vec, a token with more than this share of a text is mostly passed over.
_FREQUENT = 1e-3

Batch = tuple[Tensor, Tensor, Tensor]


class Corpus(NamedTuple):
    """`tokens` has places in `vocabulary`, and `owners` the sequence that each belongs to."""

    vocabulary: list[str]
    tokens: NDArray[Any]
    owners: NDArray[Any]

    @classmethod
    def of(cls, sequences: Iterable[Iterable[object]], min_count: int) -> "Corpus":
        if isinstance(sequences, str) or not isinstance(sequences, Iterable):
            raise DGIError(
                "skip-gram takes a graph or lists of tokens, as [line.split() for line in file]"
            )
        rows = []
        for place, one in enumerate(sequences):
            if isinstance(one, str | bytes) or not isinstance(one, Iterable):
                raise DGIError(f"sequence {place} must be a list of tokens, as text.split() gives")
            rows.append(one.tolist() if isinstance(one, np.ndarray | Tensor) else [*one])
        for kind in {*map(type, chain.from_iterable(rows))}:
            if not issubclass(kind, str | Integral):
                raise DGIError(f"tokens must be text or whole numbers, not {kind.__name__}")
        coded = pa.array(map(str, chain.from_iterable(rows)), pa.large_string()).dictionary_encode()
        tokens, owners = coded.indices.to_numpy(), np.repeat(range(len(rows)), [*map(len, rows)])
        common = np.bincount(tokens) >= min_count
        if not common.all():
            log.info("%d tokens occur under %d times, and get no vector", sum(~common), min_count)
        kept, numbers = common[tokens], common.cumsum() - 1
        if common.sum() < 2 or not (np.diff(owners[kept]) == 0).any():
            raise DGIError("no two tokens share a sequence, so there is nothing to learn from")
        return cls(coded.dictionary.filter(common).to_pylist(), numbers[tokens[kept]], owners[kept])


class _WithNoise(Batches):
    def __init__(self, counts: NDArray[Any], items: int, size: int, noise: int, seed: int) -> None:
        super().__init__(items, size, seed)
        self.noise, self.cumulative = noise, torch.from_numpy(np.cumsum(counts**_NOISE_POWER))

    def with_noise(self, centres: Tensor, near: Tensor) -> Batch:
        points = torch.rand(len(centres), self.noise, dtype=torch.float64) * self.cumulative[-1]
        return centres.long(), near.long(), torch.searchsorted(self.cumulative, points)


class TextPairs(_WithNoise):
    """Tokens, each with a few from within `window` places. The nearer ones are drawn more."""

    def __init__(self, corpus: Corpus, window: int, size: int, noise: int, seed: int) -> None:
        counts = np.bincount(corpus.tokens).astype(float)
        # In a small vocabulary every token is frequent, and only the excess should count.
        rarity = max(_FREQUENT, 1 / len(counts)) * counts.sum() / counts
        self.keep = np.minimum(np.sqrt(rarity) + rarity, 1)
        super().__init__(counts, len(corpus.tokens), size, noise, seed)
        self.corpus, self.window, self._thinned_for = corpus, window, -1

    def __call__(self, number: int) -> Batch:
        if (epoch := number // self.per_epoch) != self._thinned_for:
            self._thin(epoch)
        places = torch.randint(len(self.tokens), (self.size, 1))
        first, last, shape = (
            self.first[places],
            self.last[places],
            (self.size, _CONTEXTS_PER_CENTRE),
        )
        reach = torch.randint(1, self.window + 1, shape)
        low, high = (places - reach).maximum(first), (places + reach).minimum(last)
        near = low + torch.randint(2**62, shape) % (high - low)
        return self.with_noise(self.tokens[places[:, 0]], self.tokens[near + (near >= places)])

    def _thin(self, epoch: int) -> None:
        _, tokens, owners = self.corpus
        kept = np.random.default_rng([self.seed, epoch]).random(len(tokens)) < self.keep[tokens]
        for chosen in (kept, np.ones_like(kept)):  # a tiny text may thin to nothing
            if (paired := chosen & (np.bincount(owners, chosen)[owners] > 1)).any():
                break
        sizes = np.unique(owners[paired], return_counts=True)[1]
        ends = (sizes.cumsum() - sizes, sizes.cumsum() - 1)
        self.first, self.last = (torch.from_numpy(end.repeat(sizes)) for end in ends)
        self.tokens, self._thinned_for = torch.from_numpy(tokens[paired]), epoch


class WalkPairs(_WithNoise):
    """Nodes, each with the `window` before it on a random walk. No walk is stored."""

    def __init__(self, graph: Graph, window: int, size: int, noise: int, seed: int) -> None:
        super().__init__(graph.edges.degree() + 1.0, graph.num_nodes, size, noise, seed)
        self.sampler, self.window = Sampler(graph.edges, torch.device("cpu")), window

    def __call__(self, number: int) -> Batch:
        walks = self.sampler.walks(torch.from_numpy(self.chosen(number)), self.window + 1)
        return self.with_noise(walks[:, -1], walks[:, :-1])
