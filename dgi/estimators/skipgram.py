"""The skip-gram estimator."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from torch import Tensor

from dgi.devices import seeded
from dgi.embeddings import Embeddings
from dgi.estimators.embedder import Embedder, VectorChunks, as_vectors
from dgi.estimators.graph_estimator import require_edges
from dgi.graph import GraphLike, as_graph, is_graph
from dgi.isolation import isolated
from dgi.memory import require_memory
from dgi.methods import ContextPrediction
from dgi.mi import NCE, Dot, Infomax
from dgi.sequences import Corpus, TextPairs, WalkPairs
from dgi.settings import SkipGramSettings
from dgi.storage.model_file import packed, unpacked
from dgi.typing import Ids, Record, Vectors

log = logging.getLogger(__name__)

type Input = GraphLike | Iterable[Any]

# Adam visits both whole tables at every step, so a batch grows with them.
_LEAST_BATCH = 1024
_TOKENS_PER_CENTRE = 8
_TEXT_EPOCHS = 5
_WALK_EPOCHS = 100
_LEAST_STEPS = 300


class SkipGram(Embedder[SkipGramSettings, ContextPrediction, Input], kind="SkipGram"):
    """A vector for each token of some sequences or, as DeepWalk, for each node of a graph.

    Any field of `dgi.settings.SkipGramSettings` may be set. It reads no features, so only what it
    was fitted to has a vector. `embed()` gives them all, and `embed(tokens)` or `embed(graph)`
    those in that order.
    """

    vocabulary_: list[str]

    @isolated
    def fit(self, data: Input, y: object = None) -> Self:
        """Train from the start on lists of tokens, or on a graph. `y` is ignored."""
        settings = self.settings
        given: Any = data
        data = as_graph(given) if is_graph(given) else Corpus.of(given, settings.min_count)
        names = data.vocabulary if isinstance(data, Corpus) else list(data.ids)
        job = f"training {len(names):,} vectors"
        require_memory(40 * len(names) * settings.dim, job, "lower dim")
        size = settings.batch_size or max(_LEAST_BATCH, len(names) // _TOKENS_PER_CENTRE)
        batches: TextPairs | WalkPairs
        if isinstance(data, Corpus):
            batches = TextPairs(data, settings.window, size, settings.noise, settings.seed)
            scheduled = self._in_steps(settings, batches, _TEXT_EPOCHS, _LEAST_STEPS)
        else:
            require_edges(data)
            if settings.min_count != 1:
                log.warning("min_count has no effect on a graph")
            batches = WalkPairs(data, settings.window, size, settings.noise, settings.seed)
            scheduled = self._in_steps(settings, batches, _WALK_EPOCHS, _LEAST_STEPS)

        def on_device(number: int) -> tuple[Tensor, ...]:
            return tuple(tokens.to(self.device) for tokens in batches(number))

        with seeded(settings.seed, self.device):
            model = self._assemble(len(names)).to(self.device)
            losses = self._train(model, on_device, scheduled)
        self.vocabulary_ = names
        self._keep(model, losses, settings)
        return self

    def fit_transform(self, data: Input, y: object = None) -> Vectors:
        """Train, and return the vectors in the order of `vocabulary_`, or of a graph's nodes."""
        return self.fit(data).transform()

    def _resolve(self, given: Record, parts: Record) -> SkipGramSettings:
        return SkipGramSettings.of(given)

    def _assemble(self, tokens: int) -> ContextPrediction:
        return ContextPrediction(tokens, self.settings.dim, Infomax(Dot(), NCE())).float()

    def _chunks(
        self,
        data: Input | None,
        ids: Ids,
        level: str | None,
        representation: str | None,
        scratch: Path | None,
    ) -> VectorChunks:
        self._choose("level", level)
        self._choose("representation", representation)
        # A token's two vectors are estimates of much the same thing, and their sum is better.
        vectors = as_vectors((self.model_.centres + self.model_.contexts).detach())
        embeddings = Embeddings(self.vocabulary_, vectors)
        given: Any = data
        if ids is None:
            ids = as_graph(given).ids if is_graph(given) else given
        if ids is not None:
            embeddings = embeddings.select(ids)
        return VectorChunks(embeddings.ids, self.settings_.dim, iter([embeddings.vectors]))

    def _statistics(self) -> tuple[Record, dict[str, Tensor]]:
        return {}, {"vocabulary": packed(self.vocabulary_)}

    def _restore(self, record: Record, tensors: dict[str, Tensor]) -> ContextPrediction:
        self.vocabulary_ = unpacked(tensors.pop("vocabulary"))
        return self._assemble(len(self.vocabulary_))
