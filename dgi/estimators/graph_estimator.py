"""Fitting a graph encoder, whatever its objective, and embedding nodes with it."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from dgi.batches import Batches
from dgi.devices import seeded
from dgi.errors import DGIError
from dgi.estimators.embedder import Embedder, VectorChunks, as_vectors, joined
from dgi.graph import Graph, GraphLike, as_graph
from dgi.graph.device import GraphSource, Sweep
from dgi.graph.preprocessor import PreparedGraph, Preprocessor
from dgi.isolation import isolated
from dgi.memory import require_memory
from dgi.nn import Encoder
from dgi.settings import Training
from dgi.train import Checkpoint
from dgi.train.validation import unless_it_does_harm
from dgi.typing import Ids, Integers, PathLike, Record, Vectors

log = logging.getLogger(__name__)

# A weight comes with its gradient, Adam's two moments and the best weight so far.
_BYTES_PER_WEIGHT = 20


class GraphEstimator[SettingsT: Training, ModelT: nn.Module, InputT](
    Embedder[SettingsT, ModelT, InputT]
):
    """An estimator whose model holds a graph `Encoder`. `preprocessor_` prepares its input."""

    preprocessor_: Preprocessor

    @isolated
    def fit_graph(
        self, graph: GraphLike, checkpoint: PathLike | None = None, resume: bool = False
    ) -> GraphSource:
        """Train from the start. The result stands for `graph` in `embed`, already prepared."""
        graph = as_graph(graph)
        require_edges(graph)
        saved = self._open_checkpoint(checkpoint, resume)
        # A run goes on with the defaults that it started with.
        defaults = saved.record.get("defaults", {}) if saved else {}
        settings = self._graph_settings(graph)
        settings = replace(settings, **{k: v for k, v in defaults.items() if k not in self.given})
        if settings.steps != 0:
            log.info("fitting %r to %r on %s", self, graph, self.device)
        return self._fit_prepared(self._preprocess(graph, settings, saved), settings, saved)

    @isolated
    def untrained_vectors(self, source: GraphSource) -> Vectors:
        """Return what the same model gives for a prepared graph when it takes no step."""
        untrained = self.clone(steps=0)
        settings = untrained._graph_settings(source.graph)
        own: Any = untrained._fit_prepared(source.prepared, settings, None)
        return untrained.transform(own)

    def _fit_prepared(
        self, prepared: PreparedGraph, settings: SettingsT, saved: Checkpoint | None
    ) -> GraphSource:
        source = GraphSource(prepared, self.device)
        with seeded(settings.seed, self.device):
            model, settings = self._new_model(settings, source)
            encoder = self._encoder_of(model)
            if saved and saved.state:
                with torch.random.fork_rng([]):  # later draws must be those of an unbroken run
                    encoder.set_constants(saved.record["encoder_constants"])
            model.to(self.device)
            source.load(encoder.dense_features)
            encoder.prepare(source)
            losses = self._train_on_graph(model, source, settings, saved)
            encoder.calibrate(source)
        self.workers.follow(model)
        self.preprocessor_ = source.preprocessor
        self._keep(model, losses, settings)
        return source

    @isolated
    def prepare(self, graph: GraphLike | GraphSource) -> GraphSource:
        """Give a graph the features that the fitted model reads, once for several calls."""
        self._require_fitted()
        if not isinstance(graph, GraphSource):
            return GraphSource(self.preprocessor_.apply(graph), self.device)
        if graph.preprocessor is not self.preprocessor_ or graph.device != self.device:
            raise DGIError("the graph was prepared for another fit or device; pass it as it was")
        return graph

    @abstractmethod
    def _graph_settings(self, graph: Graph) -> SettingsT:
        """Return the settings for a new fit to this graph."""

    @abstractmethod
    def _preprocessing(self, settings: SettingsT) -> Record:
        """Return the keywords for `Preprocessor.fit`."""

    @abstractmethod
    def _new_model(self, settings: SettingsT, source: GraphSource) -> tuple[ModelT, SettingsT]:
        """Return untrained modules, and the settings with the widths of the user's own."""

    @abstractmethod
    def _encoder_of(self, model: ModelT) -> Encoder: ...

    @abstractmethod
    def _batches(self, model: ModelT, source: GraphSource, settings: SettingsT) -> Batches: ...

    def _preprocess(
        self, graph: Graph, settings: SettingsT, saved: Checkpoint | None
    ) -> PreparedGraph:
        keywords = self._preprocessing(settings)
        if not (saved and saved.state and "preprocessor" in saved.record):
            return Preprocessor.fit(graph, seed=settings.seed, **keywords)
        if saved.record["preprocessor"] is None:
            return Preprocessor.fit_format_1(graph, keywords["scaling"], keywords["structure"])
        return _restored_preprocessor(saved.record["preprocessor"], saved.state).apply(graph)

    def _train_on_graph(
        self, model: ModelT, source: GraphSource, settings: SettingsT, saved: Checkpoint | None
    ) -> list[float]:
        if settings.steps == 0:
            model.eval()
            return []
        batches = self._batches(model, source, settings)
        validates = saved.record.get("validates", True) if saved else True
        if saved:
            record, tensors = _preprocessor_state(source.preprocessor)
            saved.describe(
                self._run_description(settings, graph=source.graph.digest(), batch=batches.size),
                tensors,
                preprocessor=record,
                encoder_constants=self._encoder_of(model).get_constants(),
                defaults={k: v for k, v in asdict(settings).items() if k not in self.given},
                validates=validates,
            )
        settings = self._in_steps(settings, batches)
        held_out = None
        if settings.steps is None:
            epoch = min(batches.per_epoch, batches.patience_steps)
            settings = replace(settings, patience=settings.patience * epoch)
            held_out = batches.hold_out() if validates else None
        with unless_it_does_harm(model, held_out):
            return self._train(model, batches, settings, saved)

    @torch.no_grad()
    def _node_vectors(
        self, source: GraphSource, dim: int, scratch: Path | None, rows: Integers | None
    ) -> Iterator[Vectors]:
        """Yield the exact vectors of all nodes, or of the distinct `rows`, in order."""
        if rows is None:
            require_room(source.graph, dim)
        encoder = self._encoder_of(self.model_).eval()
        sweep = Sweep(source, encoder.hops, dim, rows, scratch, self.workers.map)
        yield from map(as_vectors, sweep.chunks(encoder.stream(sweep)))

    def _feature_columns(self) -> tuple[str, ...]:
        return self.preprocessor_.feature_columns

    def _statistics(self) -> tuple[Record, dict[str, Tensor]]:
        record, tensors = _preprocessor_state(self.preprocessor_)
        record["encoder_constants"] = self._encoder_of(self.model_).get_constants()
        return record, tensors

    def _restore_preprocessor(self, record: Record, tensors: dict[str, Tensor]) -> None:
        self.preprocessor_ = _restored_preprocessor(record, tensors)


def _preprocessor_state(preprocessor: Preprocessor) -> tuple[Record, dict[str, Tensor]]:
    record, arrays = preprocessor.state()
    return record, {name: torch.from_numpy(array) for name, array in arrays.items()}


def _restored_preprocessor(record: Record, tensors: dict[str, Tensor]) -> Preprocessor:
    """Return the preprocessor, and take its tensors out of `tensors`."""
    names = [name for name in tensors if name.startswith(("scaling.", "ranges.", "positions."))]
    return Preprocessor.restore(record, {name: tensors.pop(name).numpy() for name in names})


def by_id(
    graph: Graph, ids: Ids, dim: int, vectors_of: Callable[[Integers | None], Iterable[Vectors]]
) -> VectorChunks:
    """Return the vectors of `ids`. `vectors_of` gives those of distinct rows, or of all."""
    if ids is None:
        return VectorChunks(graph.ids, dim, iter(vectors_of(None)))
    rows = np.array(graph.rows(ids), np.int64)
    distinct, order = np.unique(rows, return_inverse=True)
    found = joined(vectors_of(distinct) if len(rows) else [], len(distinct), dim)
    return VectorChunks([graph.ids[row] for row in rows], dim, iter([found[order]]))


def pooled(chunks: Iterable[Vectors], sizes: Integers, dim: int, mean: bool) -> Vectors:
    """Return the sum or the mean over each run of `sizes` rows, [len(sizes), dim]."""
    totals = np.zeros((len(sizes), dim))
    graph_of_row = np.repeat(np.arange(len(sizes)), sizes)
    for chunk in chunks:
        graphs, graph_of_row = np.split(graph_of_row, [len(chunk)])
        members = sp.csr_array((np.ones(len(chunk)), (graphs - graphs[0], np.arange(len(chunk)))))
        totals[graphs[0] : graphs[-1] + 1] += members @ chunk
    return (totals / sizes[:, None] if mean else totals).astype(np.float32)


def require_edges(graph: Graph) -> None:
    """Fail if there is no edge to learn from."""
    if not graph.num_edges:
        raise DGIError(
            "the graph has no edges between different nodes, so there is nothing to learn"
        )


def require_room(graph: Graph, dim: int) -> None:
    """Fail unless two tables as wide as the vectors fit in memory, or the graph is in a folder."""
    if not graph.mapped:
        remedy = "lower dim, or stream the graph into a folder with dgi convert"
        require_memory(8 * graph.num_nodes * dim, f"embedding {graph.num_nodes:,} nodes", remedy)


def require_room_to_train(features: int, dim: int) -> None:
    """Fail unless a first layer of that shape fits in memory with its optimiser."""
    job = f"training on {features:,} features"
    require_memory(_BYTES_PER_WEIGHT * features * dim, job, "lower dim")
