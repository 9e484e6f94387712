"""The CPC estimator."""

import logging
import zlib
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from math import prod
from typing import Any, Self

import torch
from torch import Tensor

from dgi.errors import DGIError, few
from dgi.estimators.assembly import output_width
from dgi.estimators.base import Embedder, Record, Request, Stream
from dgi.estimators.batching import in_steps, placed
from dgi.estimators.cpc_model import assemble, parts_for, sequence_chunks, sized, walk_contexts
from dgi.estimators.graph_input import GraphInput, encoded, node_stream, require_edges
from dgi.estimators.inference import Vectors
from dgi.estimators.parts import check_parts, copy_parts
from dgi.graph import Graph, PathBatches, Schema, Streamed, as_graph, is_graph
from dgi.io import sequences_from
from dgi.io.atomic import PathLike
from dgi.methods import PredictiveCoding
from dgi.nn import AlongWalks, MultiScale, as_encoder
from dgi.sequences import Framing, Sequences, Windows
from dgi.settings import CUSTOM, CPCSettings, resolve_cpc
from dgi.train import seeded

log = logging.getLogger(__name__)


class CPC(Embedder[CPCSettings, PredictiveCoding], kind="CPC"):
    """Contrastive Predictive Coding, on series, on audio, or on random walks over a graph.

    The input chooses the defaults, and any field of `dgi.settings.CPCSettings` overrides them.
    `encoder` and `context` each take a name or your own module, [batch, steps, ...] to
    [batch, steps, width].

    Vectors are of the `representation` "c", the context, or "z", the latent. The `level` "sequence"
    is their mean, and "step" gives each the id "sequence:step". A graph's are for each "node".
    """

    input_: Framing | GraphInput

    @property
    def schema_(self) -> Schema:
        if not isinstance(self.input_, GraphInput):
            raise DGIError("the model was fitted to sequences, not to a graph")
        return self.input_.schema

    def fit(self, data: Any, *, checkpoint: PathLike | None = None, resume: bool = False) -> Self:
        """Train from the start on a graph, on `Sequences`, on arrays, or on the files at a path."""
        data = as_graph(data) if is_graph(data) else sequences_from(data)
        preset = "walks" if isinstance(data, Graph) else "audio" if data.rates else "series"
        if self.given.get("preset", preset) != preset:
            raise DGIError(f"the preset {self.given['preset']!r} cannot read {preset}")
        settings = resolve_cpc(preset, self.given)
        check_parts(parts_for(preset), settings, self.parts)
        if settings.steps != 0:
            log.info("fitting %r to %r on %s", self, data, self.device)
        with seeded(settings.seed, self.device):
            if isinstance(data, Graph):
                self._fit_walks(data, settings, checkpoint, resume)
            else:
                self._fit_sequences(data, settings, checkpoint, resume)
        return self

    def fit_transform(self, data: Any) -> Vectors:
        data = as_graph(data) if is_graph(data) else sequences_from(data)
        return self.fit(data).transform(data)

    def _resolve(self, given: Record) -> CPCSettings:
        settings = resolve_cpc(given.get("preset", "series"), given)
        check_parts(parts_for(given.get("preset")), settings, self.parts)
        return settings

    def _fit_sequences(
        self, sequences: Sequences, settings: CPCSettings, path: PathLike | None, resume: bool
    ) -> None:
        framing, frames = Framing.fit(sequences, self._kind(sequences, settings))
        _require_futures(sequences, frames, settings.horizon)
        size = settings.batch_size or len(frames)
        batches = Windows(frames, settings.window, size, settings.seed, self.device)
        parts, longest = copy_parts(self.parts), max(frames, key=len)[: settings.window]
        settings = sized(settings, parts, torch.stack([longest] * 2).to(self.device))
        model = assemble(settings, parts, prod(framing.shape)).to(self.device)
        checkpoint = self._checkpoint(path, resume, settings, lambda: {"data": _digest(frames)})
        losses = self._train(model, batches, in_steps(settings, batches, self.team), checkpoint)
        self.model_, self.losses_, self.settings, self.input_ = model, losses, settings, framing

    def _kind(self, sequences: Sequences, settings: CPCSettings) -> str:
        if sequences.rates:
            return "waveform" if settings.encoder == "waveform" else "spectrum"
        modules = self.parts["encoder"].modules() if settings.encoder == CUSTOM else ()
        looks_up = any(isinstance(m, torch.nn.Embedding | torch.nn.EmbeddingBag) for m in modules)
        return "tokens" if looks_up and sequences.arrays[0].dtype.kind in "iu" else "series"

    def _fit_walks(
        self, graph: Graph, settings: CPCSettings, path: PathLike | None, resume: bool
    ) -> None:
        require_edges(graph)
        fitted, graph = GraphInput.fit(graph, settings.latent_dim)
        streamed, parts = Streamed(graph, fitted.scaling, self.device), copy_parts(self.parts)
        source = placed(streamed, parts.get("encoder"))
        if "encoder" in parts:
            width = output_width(as_encoder(parts["encoder"]), source)
            settings = replace(settings, latent_dim=width)
        settings = sized(settings, parts, None)
        model = assemble(settings, parts, fitted.width).to(self.device)
        assert isinstance(model.encoder, AlongWalks)
        if isinstance(nodes := model.encoder.nodes, MultiScale):
            nodes.prepare(source, graph.columns.bipartite)
        else:
            source = source.resident()
        size = settings.batch_size or graph.num_nodes
        batches = PathBatches(source, size, settings.window, settings.seed)
        checkpoint = self._checkpoint(path, resume, settings, lambda: {"data": graph.digest()})
        losses = self._train(model, batches, in_steps(settings, batches, self.team), checkpoint)
        if isinstance(nodes, MultiScale):
            nodes.calibrate(source)
            self.team.follow(model)
        self.model_, self.losses_, self.settings, self.input_ = model, losses, settings, fitted

    def _choices(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        if isinstance(self.input_, GraphInput):
            return ("node",), ("z", "c")
        return ("sequence", "step"), ("c", "z")

    def _stream(self, data: Any, request: Request) -> Stream:
        model, contexts = self.model_, request.representation == "c"
        dim = self.settings.dim if contexts else self.settings.latent_dim
        if isinstance(self.input_, GraphInput):
            assert isinstance(model.encoder, AlongWalks)
            source = self.input_.streamed(data, self.device)
            chunks = partial(encoded, model.encoder.nodes, source, dim, self.team, request.scratch)
            if contexts:
                chunks = partial(walk_contexts, model, source, self.settings.window - 1)
            return node_stream(source.graph, request.ids, dim, chunks)
        if is_graph(data):
            raise DGIError("the model was fitted to sequences, not to a graph")
        sequences = sequences_from(data, self)
        sequences = sequences if request.ids is None else sequences.select(request.ids)
        frames, pooled = self.input_.apply(sequences), request.level == "sequence"
        vectors: Iterator[Vectors] = sequence_chunks(model, sequences.ids, frames, contexts, pooled)
        if pooled:
            return Stream(sequences.ids, dim, vectors)
        lengths = [len(one) for one in frames]
        if self.settings.encoder == CUSTOM:  # only its output tells how many steps it leaves
            kept = [*vectors]
            lengths, vectors = [len(one) for one in kept], iter(kept)
        pairs = zip(sequences.ids, lengths, strict=True)
        return Stream(
            [f"{name}:{t}" for name, length in pairs for t in range(length)], dim, vectors
        )

    def _measured(self) -> tuple[Record, dict[str, Tensor]]:
        if isinstance(self.input_, GraphInput):
            return self.input_.state()
        return {"framing": asdict(self.input_)}, {}

    def _restore(self, record: Record, tensors: dict[str, Tensor]) -> PredictiveCoding:
        if self.settings.preset == "walks":
            self.input_ = GraphInput.restore(record, tensors, "columns")
            return assemble(self.settings, copy_parts(self.parts), self.input_.width)
        self.input_ = Framing(**record["framing"])
        return assemble(self.settings, copy_parts(self.parts), prod(self.input_.shape))


def _require_futures(sequences: Sequences, frames: list[Tensor], horizon: int) -> None:
    short = [name for name, one in zip(sequences.ids, frames, strict=True) if len(one) <= horizon]
    if len(short) == len(frames):
        longest = max(range(len(frames)), key=lambda row: len(frames[row]))
        raise DGIError(
            f"the longest sequence, {sequences.ids[longest]!r}, has {len(frames[longest])} steps, "
            f"too few to predict {horizon} ahead; lower horizon, or pass one series as [series]"
        )
    if short:
        log.warning("sequences that end within the horizon predict fewer steps: %s", few(short))


def _digest(frames: list[Tensor]) -> int:
    total = 0
    for one in frames:
        total = zlib.crc32(one.numpy().tobytes(), total ^ len(one))
    return total
