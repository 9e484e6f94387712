"""Sequences of tokens, and skip-gram's batches from them or from a graph's walks."""

import logging
from collections.abc import Iterable
from itertools import chain
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from dgi.batches import Batches
from dgi.errors import DGIError
from dgi.graph import Graph
from dgi.graph.device import Sampler
from dgi.typing import Floats, Integers

log = logging.getLogger(__name__)

_CONTEXTS_PER_CENTRE = 5
_NOISE_POWER = 0.75
# As in word2vec, a token with more than this share of a text is mostly passed over.
_FREQUENT = 1e-3

type Batch = tuple[Tensor, Tensor, Tensor]


class Corpus(NamedTuple):
    """Sequences end to end. `tokens` index `vocabulary`, and `owners` number their sequences."""

    vocabulary: list[str]
    tokens: Integers
    owners: Integers

    @classmethod
    def of(cls, sequences: Iterable[Iterable[object]], min_count: int) -> Corpus:
        """Number the tokens, leaving out those that occur under `min_count` times."""
        if isinstance(sequences, str) or not isinstance(sequences, Iterable):
            raise DGIError(
                "skip-gram takes a graph or lists of tokens, as [line.split() for line in file]"
            )
        rows = []
        for place, row in enumerate(sequences):
            if isinstance(row, str | bytes) or not isinstance(row, Iterable):
                raise DGIError(f"sequence {place} must be a list of tokens, as text.split() gives")
            rows.append(row.tolist() if isinstance(row, np.ndarray | Tensor) else [*row])
        for kind in {*map(type, chain.from_iterable(rows))}:
            if not issubclass(kind, str | Integral):
                raise DGIError(f"tokens must be text or whole numbers, not {kind.__name__}")
        coded = pa.array(map(str, chain.from_iterable(rows)), pa.large_string()).dictionary_encode()
        tokens = coded.indices.to_numpy()
        owners = np.repeat(range(len(rows)), [*map(len, rows)])
        common = np.bincount(tokens) >= min_count
        if not common.all():
            log.info("%d tokens occur under %d times, and get no vector", sum(~common), min_count)
        kept = common[tokens]
        numbers = common.cumsum() - 1
        if common.sum() < 2 or not (np.diff(owners[kept]) == 0).any():
            raise DGIError("no two tokens share a sequence, so there is nothing to learn from")
        return cls(coded.dictionary.filter(common).to_pylist(), numbers[tokens[kept]], owners[kept])


class _WithNoise(Batches):
    def __init__(self, counts: Floats, items: int, size: int, noise: int, seed: int) -> None:
        super().__init__(items, size, seed)
        self.noise = noise
        self.cumulative = torch.from_numpy(np.cumsum(counts**_NOISE_POWER))

    def with_noise(self, centres: Tensor, near: Tensor) -> Batch:
        """Return the centres [size], their contexts [size, p] and new noise [size, noise]."""
        # Each draw serves several centres in a row, so its vector is read from memory only once.
        points = torch.rand(len(centres) + self.noise - 1, dtype=torch.float64)
        drawn = torch.searchsorted(self.cumulative, points * self.cumulative[-1])
        return centres.long(), near.long(), drawn.unfold(0, self.noise, 1)


class TextPairs(_WithNoise):
    """Batches of tokens, each with a few from within `window` places. Nearer ones are likelier."""

    def __init__(self, corpus: Corpus, window: int, size: int, noise: int, seed: int) -> None:
        counts = np.bincount(corpus.tokens).astype(float)
        # In a small vocabulary every token is frequent, and only the excess should count.
        rarity = max(_FREQUENT, 1 / len(counts)) * counts.sum() / counts
        self.keep = np.minimum(np.sqrt(rarity) + rarity, 1)
        super().__init__(counts, len(corpus.tokens), size, noise, seed)
        self.corpus = corpus
        self.window = window
        self._thinned_for = -1

    def __call__(self, number: int) -> Batch:
        epoch = number // self.per_epoch
        if epoch != self._thinned_for:
            self._thin(epoch)
        places = torch.randint(len(self.tokens), (self.size, 1))
        reach = torch.randint(1, self.window + 1, (self.size, _CONTEXTS_PER_CENTRE))
        low = (places - reach).maximum(self.first[places])
        high = (places + reach).minimum(self.last[places])
        near = low + torch.randint(2**62, reach.shape) % (high - low)
        return self.with_noise(self.tokens[places[:, 0]], self.tokens[near + (near >= places)])

    def _thin(self, epoch: int) -> None:
        _, tokens, owners = self.corpus
        kept = np.random.default_rng([self.seed, epoch]).random(len(tokens)) < self.keep[tokens]
        for chosen in (kept, np.ones_like(kept)):  # a tiny text may thin to nothing
            paired = chosen & (np.bincount(owners, chosen)[owners] > 1)
            if paired.any():
                break
        sizes = np.unique(owners[paired], return_counts=True)[1]
        self.first = torch.from_numpy((sizes.cumsum() - sizes).repeat(sizes))
        self.last = torch.from_numpy((sizes.cumsum() - 1).repeat(sizes))
        self.tokens = torch.from_numpy(tokens[paired])
        self._thinned_for = epoch


class WalkPairs(_WithNoise):
    """Batches of nodes, each with the `window` before it on a random walk. No walk is stored."""

    def __init__(self, graph: Graph, window: int, size: int, noise: int, seed: int) -> None:
        super().__init__(graph.edges.degree() + 1.0, graph.num_nodes, size, noise, seed)
        self.sampler = Sampler(graph.edges, torch.device("cpu"))
        self.window = window

    def __call__(self, number: int) -> Batch:
        walks = self.sampler.walks(torch.from_numpy(self.chosen(number)), self.window + 1)
        return self.with_noise(walks[:, -1], walks[:, :-1])
