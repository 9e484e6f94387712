"""The DGI estimator."""

from __future__ import annotations

import logging
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch

from dgi.errors import DGIError, require_known
from dgi.estimators.assembly import Model, assemble, check_parts, copy_parts, output_width
from dgi.estimators.batching import choose_batches, placed, scheduled
from dgi.estimators.inference import Vectors, joined, node_chunks, pooled, require_room
from dgi.graph import Graph, Scaling, Schema, Source, Streamed, View, WholeGraph, as_graph
from dgi.io import Embeddings, write_embeddings, write_model
from dgi.io.atomic import PathLike
from dgi.memory import require_memory
from dgi.nn import Compose, Encoder, MultiScale
from dgi.settings import CUSTOM, PARTS, Settings, resolve
from dgi.train import Checkpoint, Team, pick_device, seeded, train

log = logging.getLogger(__name__)

# With its gradient, Adam's two moments and the best weights so far.
_BYTES_PER_WEIGHT = 20

Level = Literal["node", "graph"]


class DGI:
    """Deep Graph Infomax: node embeddings from edges and features, with no labels.

    `preset` is "auto"; the paper's "transductive", "sampled" or "multigraph"; or "infograph". Any
    field of `dgi.settings.Settings` overrides it: `dim`, `steps`, `batch_size` and so on.
    `encoder`, `corruption`, `readout`, `critic` and `bound` each take a name or your own object.
    With `distributed`, the workers that torchrun started share every call, and the first writes.

    After `fit`, `model_` holds the trained modules and `losses_` the loss of each step.
    """

    model_: Model
    scaling_: Scaling
    schema_: Schema
    losses_: list[float]

    def __init__(
        self,
        preset: str = "auto",
        *,
        device: str | torch.device = "auto",
        progress: bool = True,
        cuda_graph: bool = False,
        distributed: bool = False,
        **settings: Any,
    ) -> None:
        if isinstance(settings.get("corruption"), list | tuple):
            settings["corruption"] = Compose(*settings["corruption"])
        self.parts = {k: v for k, v in settings.items() if k in PARTS and not isinstance(v, str)}
        self.settings = resolve(preset, settings | dict.fromkeys(self.parts, CUSTOM))
        check_parts(self.settings, self.parts)
        self.device = pick_device(device, distributed)
        self.team = Team(self.device if distributed else None)
        self.progress = progress
        self.cuda_graph = cuda_graph

    def fit(self, graph: Any, *, checkpoint: PathLike | None = None, resume: bool = False) -> Self:
        """Train from the start on a `Graph`, or on anything that `as_graph` converts.

        The file `checkpoint` follows the run. With `resume`, the run goes on from it if it exists.
        """
        self._fit(as_graph(graph), checkpoint, resume)
        return self

    def fit_transform(self, graph: Any) -> Vectors:
        require_room(graph := as_graph(graph), self.settings.dim)
        source = self._fit(graph, None, False)
        return joined(self._chunks(source), graph.num_nodes, self.settings.dim)

    def partial_fit(
        self, graph: Any, steps: int, *, checkpoint: PathLike | None = None, resume: bool = False
    ) -> Self:
        """Train a fitted model for `steps` more, with all that `fit` measured unchanged."""
        streamed = Streamed(self._conform(graph), self.scaling_, self.device)
        _require_edges(streamed.graph)
        # The weights enter the seed, or every call would draw the same batches again.
        seed = self.settings.seed
        for weights in self.model_.parameters():
            seed ^= zlib.crc32(weights.detach().cpu().numpy().tobytes())
        model, settings = deepcopy(self.model_), replace(self.settings, steps=steps, seed=seed)
        with seeded(seed, self.device):
            source = self._placed(streamed)
            self.losses_ = self._train(model, streamed, source, settings, checkpoint, resume)
        self.model_ = model
        return self

    def transform(self, graph: Any) -> Vectors:
        """A vector for each node, [nodes, dim], in the order of a graph that may be new."""
        streamed = Streamed(self._conform(graph), self.scaling_, self.device)
        return joined(self._chunks(streamed), streamed.num_nodes, self.settings.dim)

    def embed(
        self, graph: Any, ids: Iterable[object] | None = None, level: Level = "node"
    ) -> Embeddings:
        """Vectors with their ids: all of them, or `ids` in that order.

        With `ids`, only the nodes within the model's reach of them are read. At the level "graph",
        each graph of a list gets a vector, and its place in the list as its id.
        """
        names, chunks = self._embed(graph, ids, level)
        return Embeddings(names, joined(chunks, len(names), self.settings.dim))

    def export(
        self, graph: Any, path: PathLike, ids: Iterable[object] | None = None, level: Level = "node"
    ) -> None:
        """Like `embed(...).save(path)`, but the vectors go to the file a chunk at a time."""
        names, chunks = self._embed(graph, ids, level, Path(path).resolve().parent)
        if self.team.leads:
            write_embeddings(path, names, self.settings.dim, chunks)
            log.info("wrote %s vectors of dim %d to %s", f"{len(names):,}", self.settings.dim, path)
        for _ in chunks:  # the other workers' share
            pass

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, for `dgi.load`."""
        self._require_fitted()
        record = {
            "estimator": "DGI",
            "settings": asdict(self.settings),
            "feature_names": self.scaling_.names,
            **self.schema_.to_json(),
        }
        scaling = {"scaling.shift": self.scaling_.shift, "scaling.gain": self.scaling_.gain}
        tensors = {name: torch.from_numpy(array) for name, array in scaling.items()}
        if self.team.leads:
            write_model(path, record, tensors | self.model_.state_dict())

    def clone(self, **changes: Any) -> DGI:
        """An unfitted model with the same settings and parts, but for `changes`."""
        running: dict[str, Any] = {
            "device": self.device,
            "progress": self.progress,
            "cuda_graph": self.cuda_graph,
        }
        return DGI(**running | asdict(self.settings) | self.parts | changes)

    def __repr__(self) -> str:
        preset = asdict(resolve(self.settings.preset, {}))
        changes = [f", {k}={v!r}" for k, v in asdict(self.settings).items() if v != preset[k]]
        return f"DGI({self.settings.preset!r}{''.join(changes)})"

    def _fit(self, graph: Graph, checkpoint: PathLike | None, resume: bool) -> Source:
        _require_edges(graph)
        if self.settings.steps != 0:
            log.info("fitting %r to %r on %s", self, graph, self.device)
        graph = (schema := Schema.of(graph, self.settings.structure == "always")).conform(graph)
        scaling, settings = Scaling.fit(graph, self.settings.scaling), self.settings
        size = _BYTES_PER_WEIGHT * len(scaling.gain) * settings.dim
        require_memory(size, f"training on {len(scaling.gain):,} features", "lower dim")
        source = self._placed(streamed := Streamed(graph, scaling, self.device))
        with seeded(settings.seed, self.device):
            parts = copy_parts(self.parts)
            if "encoder" in parts:
                settings = replace(settings, dim=output_width(parts["encoder"], source))
            model = assemble(settings, parts, len(scaling.gain)).to(self.device)
            if isinstance(model.encoder, MultiScale):
                model.encoder.prepare(source, graph.columns.bipartite)
            losses = self._train(model, streamed, source, settings, checkpoint, resume)
            if isinstance(model.encoder, MultiScale):
                model.encoder.calibrate(source)
                self.team.follow(model)
        # Only now, so that a failed fit leaves the last one whole.
        self.model_, self.losses_, self.settings, self.scaling_ = model, losses, settings, scaling
        self.schema_ = schema
        return source

    def _placed(self, streamed: Streamed) -> Source:
        source, encoder = placed(streamed), self.parts.get("encoder")
        if isinstance(source, View) and not isinstance(encoder, Encoder | None):
            return replace(source, table=source.table.to_dense())  # once, not at every step
        return source

    def _train(
        self,
        model: Model,
        streamed: Streamed,
        source: Source,
        settings: Settings,
        path: PathLike | None,
        resume: bool,
    ) -> list[float]:
        if resume and path is None:
            raise DGIError("to resume, name the checkpoint")
        if settings.steps == 0:
            model.eval()
            return []
        batches = choose_batches(streamed, source, settings)
        # A recording would replay whatever a part did on the host, such as one draw of edge flips.
        on_host = (
            not isinstance(batches, WholeGraph) or self.parts or "flips" in settings.corruption
        )
        if self.cuda_graph and (on_host or self.device.type != "cuda"):
            raise DGIError("cuda_graph needs a CUDA device, and the paper's named parts full-batch")
        checkpoint = None
        if path is not None:
            run = {
                "graph": streamed.graph.digest(),
                "batch": batches.size,
                "workers": self.team.size,
            }
            checkpoint = Checkpoint(path, resume, asdict(settings) | run)
        losses = train(
            model,
            batches,
            scheduled(settings, batches, self.team.size),
            progress=self.progress,
            cuda_graph=self.cuda_graph,
            team=self.team,
            checkpoint=checkpoint,
        )
        log.info("%d steps took the loss from %.4f to %.4f", len(losses), losses[0], min(losses))
        return losses

    def _embed(
        self, graph: Any, ids: Iterable[object] | None, level: Level, scratch: Path | None = None
    ) -> tuple[Sequence[str], Iterator[Vectors]]:
        require_known("level", level, ["node", "graph"])
        graph, dim = self._conform(graph), self.settings.dim
        streamed = Streamed(graph, self.scaling_, self.device)
        if level == "graph":
            if ids is not None:
                raise DGIError("ids name nodes; for some of the graphs, pass a list of those")
            sizes = np.array([graph.num_nodes]) if graph.sizes is None else graph.sizes
            chunks, mean = self._chunks(streamed, None, scratch), self.settings.readout != "sum"
            return [str(n) for n in range(len(sizes))], iter([pooled(chunks, sizes, dim, mean)])
        if ids is None:
            return graph.ids, self._chunks(streamed, None, scratch)
        rows = np.array(graph.rows(ids), np.int64)
        distinct, order = np.unique(rows, return_inverse=True)
        found = self._chunks(streamed, distinct, scratch) if len(rows) else []
        return [graph.ids[row] for row in rows], iter([joined(found, len(distinct), dim)[order]])

    def _chunks(
        self, source: Source, rows: Any = None, scratch: Path | None = None
    ) -> Iterator[Vectors]:
        """Only a graph in a folder has its large tables spilled, to `scratch` if that is given."""
        if isinstance(source, Streamed) and rows is None:
            require_room(source.graph, self.settings.dim)
        mapped = isinstance(source, Streamed) and source.graph.mapped
        scratch = (scratch or Path(tempfile.gettempdir())) if mapped else None
        return node_chunks(self.model_.encoder, source, self.settings.dim, rows, scratch, self.team)

    def _conform(self, graph: Any) -> Graph:
        self._require_fitted()
        return self.schema_.conform(graph)

    def _require_fitted(self) -> None:
        if not hasattr(self, "model_"):
            raise DGIError("the model is not fitted; call fit, or dgi.load a saved one")


def _require_edges(graph: Graph) -> None:
    if not graph.num_edges:
        raise DGIError(
            "the graph has no edges between different nodes, so there is nothing to learn"
        )
