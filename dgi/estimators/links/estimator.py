"""The LinkPredictor estimator."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from copy import copy
from numbers import Integral
from typing import TYPE_CHECKING, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dgi.devices import seeded
from dgi.embeddings import Embeddings
from dgi.errors import DGIError
from dgi.estimators.base import Estimator
from dgi.estimators.dgi import DGI
from dgi.estimators.graph_estimator import require_edges
from dgi.estimators.links.blending import Blend, source_signals
from dgi.estimators.links.fitting import Fitting
from dgi.estimators.links.signals import Ranker, Signals
from dgi.estimators.loading import restored
from dgi.evaluate.recommending import Links
from dgi.graph import GraphLike, as_graph
from dgi.graph.preprocessor import Preprocessor
from dgi.io.pairs import PairSource, pair_rows, source_rows
from dgi.isolation import isolated
from dgi.memory import require_memory
from dgi.methods.links import LinkInfomax
from dgi.mi import Dot, Infomax, InfoNCE
from dgi.settings import LinkSettings
from dgi.storage.model_file import packed, unpacked
from dgi.typing import Ids, Integers, Record, Vectors

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_PAIRS_AT_ONCE = 4096
_BYTES_PER_RESULT = 100


class LinkPredictor(Estimator[LinkSettings, LinkInfomax], kind="LinkPredictor"):
    """Predicts which nodes will be linked, such as the items that a user will want.

    It chooses its temperature and weighs its signals on edges that it holds out by itself. With
    `relation`, it predicts only the edges of that name. Any field of `dgi.settings.LinkSettings`
    may be set.

    A fitted model keeps its graph's ids and edges, so `top` and `score` need no graph.
    """

    embedder_: DGI  # whose channels are signals too
    ids_: Sequence[str]

    def __init__(self, **settings: object) -> None:
        super().__init__(**settings)

    @property
    def preprocessor_(self) -> Preprocessor:
        """How the model prepares a graph, which `read_graph(like=...)` follows."""
        return self.embedder_.preprocessor_

    @isolated
    def fit(self, graph: GraphLike, y: object = None) -> Self:
        """Train on one graph in memory. `y` is ignored."""
        graph = as_graph(graph)
        require_edges(graph)
        if graph.sizes is not None:
            raise DGIError("links are predicted within one graph, not in a list of them")
        if graph.seems_bipartite:
            raise DGIError(
                "no source is also a target, as with users and items; read the graph with "
                "bipartite=True, or with bipartite=False if any two nodes may be linked"
            )
        settings = self._resolve(self.given, self.parts)
        log.info("fitting %r to %r on %s", self, graph, self.device)
        with seeded(settings.seed, self.device):
            fitting = Fitting(settings, self.device, self._train)
            signals, self._blend, self._vector_weights = fitting.run(graph)
        self.embedder_ = fitting.embedder
        self._trained_ids = graph.ids
        self._serve(graph.ids, signals)
        self._keep(fitting.model, fitting.losses, fitting.settings)
        return self

    @isolated
    def on(self, graph: GraphLike) -> Self:
        """Return the same model for a later graph, with no training.

        A new node gets its answers from its edges or, with none, from its features.
        """
        self._require_fitted()
        graph = as_graph(graph, directed=self.preprocessor_.directed)
        rows = Embeddings(
            self._trained_ids, np.empty((len(self._trained_ids), 0), np.float32)
        ).find(graph.ids)
        if (rows < 0).all():
            raise DGIError("this graph has no id in common with the model's; fit a new model")
        table = self.model_.table.detach().cpu()[rows] * torch.from_numpy(rows >= 0)[:, None]
        fitting = Fitting(self.settings_, self.device, self._train)
        later = copy(self)
        later._serve(graph.ids, fitting.signals_like(self._signals, graph, self.embedder_, table))
        return later

    @isolated
    def top(self, k: int = 10, ids: Ids = None) -> pd.DataFrame:
        """Return each source's `k` likeliest new targets, as rows of source, target, score, rank.

        Sources are `ids`, or else all nodes of the types that edges start from.
        """
        import pandas as pd

        self._require_fitted()
        if not isinstance(k, Integral) or k < 1:
            raise DGIError(f"k must be a whole number from 1, not {k!r}")
        links = self._signals.links
        sources = links.sources
        if ids is not None:
            sources = source_rows(ids, self._index, self.preprocessor_.columns)
        k = min(k, len(self.ids_))
        require_memory(_BYTES_PER_RESULT * k * len(sources), "listing these links", "lower k")
        nodes, scores = links.top(self.scorer(), sources, k)
        rows, ranks = np.nonzero(nodes >= 0)
        columns = {
            "source": self._names[sources[rows]],
            "target": self._names[nodes[rows, ranks]],
            "score": scores[rows, ranks] + self._source_terms(sources).numpy()[rows],
            "rank": ranks + 1,
        }
        return pd.DataFrame(columns)

    @isolated
    def score(self, pairs: PairSource) -> Vectors:
        """Return the log-odds of a link against a random pair, for each row of two ids."""
        self._require_fitted()
        return self.score_rows(pair_rows(pairs, self._index, self.preprocessor_.columns))

    def score_rows(self, pairs: Integers) -> Vectors:
        """Do as `score` does, for row numbers of the graph, [2, pairs]."""
        scores = np.empty(pairs.shape[1], np.float32)
        for start in range(0, len(scores), _PAIRS_AT_ONCE):
            sources, targets = pairs[:, start : start + _PAIRS_AT_ONCE]
            total = self._signals.of_pairs(sources, targets[:, None])[:, 0] @ self._blend.weights
            scores[start : start + len(sources)] = (total + self._source_terms(sources)).numpy()
        return scores

    def scorer(self) -> Ranker:
        """Return what scores blocks of sources and targets, for `dgi.evaluate.recommending`."""
        return self._ranker

    @isolated
    def vectors(self) -> tuple[Embeddings, Embeddings]:
        """Return the sources' and the targets' vectors, whose inner product ranks the targets."""
        self._require_fitted()
        signals = self._signals
        sources = signals.links.sources
        targets = np.flatnonzero(np.any(signals.links.joins.T[signals.links.types], 1))
        of_sources = [
            signals.source_vectors(self._vector_weights, sources),
            torch.ones(len(sources), 1),
        ]
        of_targets = [
            signals.vectors[targets],
            signals.target_terms(self._vector_weights)[targets, None],
        ]
        return (
            Embeddings(self._names[sources].tolist(), torch.cat(of_sources, 1).numpy()),
            Embeddings(self._names[targets].tolist(), torch.cat(of_targets, 1).numpy()),
        )

    def _serve(self, ids: Sequence[str], signals: Signals) -> None:
        self.ids_ = ids
        self._names = np.array(ids, object)
        self._index = {name: row for row, name in enumerate(ids)}
        self._signals = signals
        self._ranker = Ranker(signals, self._blend.weights)

    def _source_terms(self, sources: Integers) -> Tensor:
        return source_signals(self._signals, sources) @ self._blend.source_weights

    def _resolve(self, given: Record, parts: Record) -> LinkSettings:
        return LinkSettings.of(given)

    def _move_to_device(self) -> None:
        super()._move_to_device()
        self.embedder_.set_params(device=self.device)

    def _statistics(self) -> tuple[Record, dict[str, Tensor]]:
        embedder, inner = self.embedder_.state()
        signals = self._signals
        links = signals.links
        arrays = {
            "offsets": links.edges.indptr,
            "targets": links.edges.indices,
            "types": np.array(links.types),
            "joins": links.joins,
        }
        tensors = {f"graph.{name}": torch.from_numpy(array) for name, array in arrays.items()}
        tensors |= {
            "graph.ids": packed(self.ids_),
            "graph.vectors": signals.vectors.half(),
            "graph.popularity": signals.popularity,
            "trained_ids": packed(self._trained_ids),
            "weights": self._blend.weights,
            "source_weights": self._blend.source_weights,
            "vector_weights": self._vector_weights,
        }
        if signals.recent is not None:
            tensors["graph.recent"] = signals.recent.half()
        tensors |= {f"embedder.{name}": tensor for name, tensor in inner.items()}
        return {"embedder": embedder, "widths": signals.widths}, tensors

    def _restore(self, record: Record, tensors: dict[str, Tensor]) -> LinkInfomax:
        def group(prefix: str) -> dict[str, Tensor]:
            names = [name for name in tensors if name.startswith(prefix)]
            return {name.removeprefix(prefix): tensors.pop(name) for name in names}

        running = {"device": self.device, "progress": self.progress}
        self.embedder_ = restored(
            "the embedder", record["embedder"], group("embedder."), {}, running
        )
        self._trained_ids = unpacked(tensors.pop("trained_ids"))
        self._blend = Blend(tensors.pop("weights"), tensors.pop("source_weights"))
        self._vector_weights = tensors.pop("vector_weights")
        graph = group("graph.")
        ids = unpacked(graph["ids"])
        entries = (
            np.ones(len(graph["targets"]), bool),
            graph["targets"].numpy(),
            graph["offsets"].numpy(),
        )
        edges = sp.csr_array(entries, (len(ids), len(ids)))
        edges.check_format()
        links = Links(
            edges, self.preprocessor_.directed, graph["types"].numpy(), graph["joins"].numpy()
        )
        recent = graph["recent"].float() if "recent" in graph else None
        widths = tuple(record["widths"])
        self._serve(
            ids, Signals(links, graph["vectors"].float(), widths, recent, graph["popularity"])
        )
        return LinkInfomax(
            tensors["table"], Infomax(Dot(self.settings_.temperature or 1), InfoNCE())
        )
