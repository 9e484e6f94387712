"""The skip-gram estimator."""

from typing import Any, Self

from torch import Tensor

from dgi.estimators.base import Embedder, Record, Request, Stream
from dgi.estimators.batching import in_steps
from dgi.estimators.graph_input import require_edges
from dgi.estimators.inference import Vectors, checked
from dgi.graph import as_graph, is_graph
from dgi.io import Embeddings
from dgi.io.model_file import packed, unpacked
from dgi.memory import require_memory
from dgi.methods import ContextPrediction
from dgi.mi import NCE, Dot, Infomax
from dgi.sequences import Corpus, TextPairs, WalkPairs
from dgi.settings import SkipGramSettings
from dgi.train import seeded

# Adam visits both whole tables at every step, so a batch grows with them.
_LEAST_BATCH, _TOKENS_PER_CENTRE = 1024, 8
_TEXT_EPOCHS, _WALK_EPOCHS, _LEAST_STEPS = 5, 100, 300


class SkipGram(Embedder[SkipGramSettings, ContextPrediction], kind="SkipGram"):
    """A vector for each token of some sequences or, as DeepWalk, for each node of a graph.

    It reads no features, so only what it was fitted to has a vector. `embed()` gives them all, and
    `embed(tokens)` or `embed(graph)` those in that order.
    """

    vocabulary_: list[str]

    def fit(self, data: Any) -> Self:
        """Train from the start on lists of tokens, or on a graph."""
        own = self.settings
        batches: TextPairs | WalkPairs
        data = as_graph(data) if is_graph(data) else Corpus.of(data, own.min_count)
        names = data.vocabulary if isinstance(data, Corpus) else list(data.ids)
        require_memory(40 * len(names) * own.dim, f"training {len(names):,} vectors", "lower dim")
        size = own.batch_size or max(_LEAST_BATCH, len(names) // _TOKENS_PER_CENTRE)
        shape = (own.window, size, own.noise, own.seed)
        if isinstance(data, Corpus):
            batches, epochs = TextPairs(data, *shape), _TEXT_EPOCHS
        else:
            require_edges(data)
            batches, epochs = WalkPairs(data, *shape), _WALK_EPOCHS
        with seeded(own.seed, self.device):
            model = self._assemble(len(names)).to(self.device)
            losses = self._train(
                model,
                lambda number: tuple(part.to(self.device) for part in batches(number)),
                in_steps(own, batches, self.team, (epochs, _LEAST_STEPS)),
            )
        self.model_, self.losses_, self.vocabulary_ = model, losses, names
        return self

    def fit_transform(self, data: Any) -> Vectors:
        """In the order of `vocabulary_`, which for a graph is that of its nodes."""
        return self.fit(data).transform()

    def _resolve(self, given: Record) -> SkipGramSettings:
        return SkipGramSettings.of(given)

    def _assemble(self, tokens: int) -> ContextPrediction:
        return ContextPrediction(tokens, self.settings.dim, Infomax(Dot(), NCE())).float()

    def _stream(self, data: Any, request: Request) -> Stream:
        # A token's two vectors are estimates of much the same thing, and their sum is better.
        known = Embeddings(
            self.vocabulary_, checked((self.model_.centres + self.model_.contexts).detach())
        )
        wanted = (
            request.ids
            if request.ids is not None
            else as_graph(data).ids
            if is_graph(data)
            else data
        )
        chosen = known if wanted is None else known.select(wanted)
        return Stream(chosen.ids, self.settings.dim, iter([chosen.vectors]))

    def _measured(self) -> tuple[Record, dict[str, Tensor]]:
        return {}, {"vocabulary": packed(self.vocabulary_)}

    def _restore(self, record: Record, tensors: dict[str, Tensor]) -> ContextPrediction:
        self.vocabulary_ = unpacked(tensors.pop("vocabulary"))
        return self._assemble(len(self.vocabulary_))
