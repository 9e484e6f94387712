"""The CPC estimator."""

import logging
import zlib
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from dgi.batches import Batches
from dgi.devices import seeded
from dgi.errors import DGIError, few
from dgi.estimators.cpc_model import (
    assemble,
    registries_for,
    sequence_vectors,
    walk_contexts,
    with_own_widths,
)
from dgi.estimators.embedder import VectorChunks
from dgi.estimators.graph_estimator import GraphEstimator, by_id, require_room_to_train
from dgi.estimators.parts import Parts, copy_parts
from dgi.graph import Graph, GraphLike, is_graph
from dgi.graph.device import GraphSource, RandomWalks
from dgi.io.sequence_files import SequencesLike, sequences_from
from dgi.isolation import isolated
from dgi.methods import PredictiveCoding
from dgi.nn import AlongWalks, Encoder, as_encoder
from dgi.sequences import Framing, Sequences, Windows
from dgi.settings import CUSTOM, CPCSettings, resolve_cpc
from dgi.typing import Ids, PathLike, Record, Vectors

log = logging.getLogger(__name__)

type Input = SequencesLike | GraphLike | GraphSource

_CONTEXT_WALKS = 16


class CPC(GraphEstimator[CPCSettings, PredictiveCoding, Input], kind="CPC"):
    """Contrastive Predictive Coding, on series, on audio, or on random walks over a graph.

    The input chooses the defaults, and any field of `dgi.settings.CPCSettings` overrides them.
    `encoder` and `context` each take a name or your own module, from [batch, steps, ...] to
    [batch, steps, width].

    Vectors are of the `representation` "c", the context, or "z", the latent. The `level` "sequence"
    is their mean, and "step" gives each the id "sequence:step". A graph's are for each "node".
    """

    framing_: Framing | None = None  # how sequences are prepared, or None after a fit to a graph
    context_walks_ = _CONTEXT_WALKS  # a node's context is the mean over so many walks

    @isolated
    def fit(
        self,
        data: Input,
        y: object = None,
        *,
        checkpoint: PathLike | None = None,
        resume: bool = False,
    ) -> Self:
        """Train from the start on a graph, on `Sequences`, on arrays, or on the files at a path.

        `y` is ignored. `checkpoint` and `resume` are as for `DGI.fit`.
        """
        self._fit(data, checkpoint, resume)
        return self

    def fit_transform(self, data: Input, y: object = None) -> Vectors:
        """Train from the start, and return a vector for each sequence or node. `y` is ignored."""
        return self.transform(self._fit(data, None, False))

    def fit_graph(
        self, graph: GraphLike, checkpoint: PathLike | None = None, resume: bool = False
    ) -> GraphSource:
        source = super().fit_graph(graph, checkpoint, resume)
        self.framing_ = None
        self.context_walks_ = _CONTEXT_WALKS
        return source

    def _fit(self, data: Input, path: PathLike | None, resume: bool) -> GraphSource | Sequences:
        if is_graph(data):
            return self.fit_graph(data, path, resume)
        sequences = sequences_from(data)
        settings = self._settings_for("audio" if sequences.rates else "series")
        if settings.steps != 0:
            log.info("fitting %r to %r on %s", self, sequences, self.device)
        saved = self._open_checkpoint(path, resume)
        with seeded(settings.seed, self.device):
            framing, frames = Framing.fit(sequences, self._kind_of_frames(sequences, settings))
            _require_futures(sequences, frames, settings.horizon)
            size = settings.batch_size or len(frames)
            batches = Windows(frames, settings.window, size, settings.seed, self.device)
            own = copy_parts(self.parts)
            longest = max(frames, key=len)[: settings.window].to(self.device)
            settings = self._with_own_widths(settings, own, torch.stack([longest, longest]))
            model = assemble(settings, own, prod(framing.shape)).to(self.device)
            if saved:
                saved.describe(self._run_description(settings, data=_digest(frames)))
            losses = self._train(model, batches, self._in_steps(settings, batches), saved)
        vars(self).pop("preprocessor_", None)
        self.framing_ = framing
        self._keep(model, losses, settings)
        return sequences

    def _resolve(self, given: Record, parts: Record) -> CPCSettings:
        settings = resolve_cpc(given)
        Parts(registries_for(given.get("preset")), settings, parts).check()
        return settings

    def _unread(self, settings: CPCSettings, parts: Record) -> dict[str, str]:
        return {"temperature": "your own critic has its own"} if settings.critic == CUSTOM else {}

    def _settings_for(self, preset: str) -> CPCSettings:
        if self.given.get("preset", preset) != preset:
            raise DGIError(f"the preset {self.given['preset']!r} cannot read {preset}")
        return self._resolve(self.given | {"preset": preset}, self.parts)

    def _with_own_widths(
        self, settings: CPCSettings, own: Record, batch: Tensor | None
    ) -> CPCSettings:
        settings = with_own_widths(settings, own, batch)
        for name in ("latent_dim", "dim"):
            width = getattr(settings, name)
            if self.given.get(name, width) != width:
                log.warning("%s has no effect, as your module's output is %d wide", name, width)
        return settings

    def _kind_of_frames(self, sequences: Sequences, settings: CPCSettings) -> str:
        if sequences.rates:
            return "waveform" if settings.encoder == "waveform" else "spectrum"
        layers = self.parts["encoder"].modules() if "encoder" in self.parts else ()
        looks_up = any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in layers)
        return "tokens" if looks_up and sequences.arrays[0].dtype.kind in "iu" else "series"

    def _graph_settings(self, graph: Graph) -> CPCSettings:
        return self._settings_for("walks")

    def _preprocessing(self, settings: CPCSettings) -> Record:
        return {"scaling": "columns", "structure": "if-needed", "dim": settings.latent_dim}

    def _new_model(
        self, settings: CPCSettings, source: GraphSource
    ) -> tuple[PredictiveCoding, CPCSettings]:
        own = copy_parts(self.parts)
        if "encoder" in own:
            settings = replace(settings, latent_dim=as_encoder(own["encoder"]).output_dim(source))
        settings = self._with_own_widths(settings, own, None)
        require_room_to_train(source.preprocessor.width, settings.latent_dim)
        return assemble(settings, own, source.preprocessor.width), settings

    def _encoder_of(self, model: PredictiveCoding) -> Encoder:
        assert isinstance(model.encoder, AlongWalks)
        return model.encoder.nodes

    def _batches(
        self, model: PredictiveCoding, source: GraphSource, settings: CPCSettings
    ) -> Batches:
        size = settings.batch_size or source.num_nodes
        return RandomWalks(source, size, settings.window, settings.seed)

    def _chunks(
        self,
        data: Input | None,
        ids: Ids,
        level: str | None,
        representation: str | None,
        scratch: Path | None,
    ) -> VectorChunks:
        if self.framing_ is not None:
            return self._sequence_chunks(self.framing_, data, ids, level, representation)
        self._choose("level", level, "node")
        source = self.prepare(data)
        if self._choose("representation", representation, "z", "c") == "z":
            dim = self.settings_.latent_dim
            return by_id(source.graph, ids, dim, partial(self._node_vectors, source, dim, scratch))
        encoder = self._encoder_of(self.model_)
        shape = (self.context_walks_, self.settings_.window - 1)
        contexts = partial(walk_contexts, encoder, self.model_.context, source, shape)
        return by_id(source.graph, ids, self.settings_.dim, contexts)

    def _sequence_chunks(
        self,
        framing: Framing,
        data: Input | None,
        ids: Ids,
        level: str | None,
        representation: str | None,
    ) -> VectorChunks:
        pooled = self._choose("level", level, "sequence", "step") == "sequence"
        contexts = self._choose("representation", representation, "c", "z") == "c"
        dim = self.settings_.dim if contexts else self.settings_.latent_dim
        if is_graph(data):
            raise DGIError("the model was fitted to sequences, not to a graph")
        sequences = sequences_from(data, self)
        sequences = sequences if ids is None else sequences.select(ids)
        frames = framing.apply(sequences)
        vectors: Iterator[Vectors]
        vectors = sequence_vectors(self.model_, sequences.ids, frames, contexts, pooled)
        if pooled:
            return VectorChunks(sequences.ids, dim, vectors)
        lengths = [len(steps) for steps in frames]
        if self.settings_.encoder == CUSTOM:  # only its output tells how many steps it leaves
            kept = list(vectors)
            lengths = [len(steps) for steps in kept]
            vectors = iter(kept)
        pairs = zip(sequences.ids, lengths, strict=True)
        step_ids = [f"{name}:{step}" for name, length in pairs for step in range(length)]
        return VectorChunks(step_ids, dim, vectors)

    def _feature_columns(self) -> tuple[str, ...]:
        if self.framing_ is None:
            return super()._feature_columns()
        return tuple(self.framing_.channels or ())

    def _statistics(self) -> tuple[Record, dict[str, Tensor]]:
        if self.framing_ is not None:
            return {"framing": asdict(self.framing_)}, {}
        record, tensors = super()._statistics()
        return record | {"context_walks": self.context_walks_}, tensors

    def _restore(self, record: Record, tensors: dict[str, Tensor]) -> PredictiveCoding:
        own = copy_parts(self.parts)
        if "framing" in record:
            self.framing_ = Framing(**record["framing"])
            return assemble(self.settings_, own, prod(self.framing_.shape))
        self._restore_preprocessor(record, tensors)
        self.context_walks_ = record["context_walks"]
        model = assemble(self.settings_, own, self.preprocessor_.width)
        self._encoder_of(model).set_constants(record["encoder_constants"])
        return model


def _require_futures(sequences: Sequences, frames: list[Tensor], horizon: int) -> None:
    length_of = {name: len(steps) for name, steps in zip(sequences.ids, frames, strict=True)}
    short = [name for name, length in length_of.items() if length <= horizon]
    if len(short) == len(frames):
        longest = max(length_of, key=length_of.__getitem__)
        raise DGIError(
            f"the longest sequence, {longest!r}, has {length_of[longest]} steps, "
            f"too few to predict {horizon} ahead; lower horizon, or pass one series as [series]"
        )
    if short:
        log.warning("sequences that end within the horizon predict fewer steps: %s", few(short))


def _digest(frames: list[Tensor]) -> int:
    total = 0
    for steps in frames:
        total = zlib.crc32(steps.numpy().tobytes(), total ^ len(steps))
    return total
