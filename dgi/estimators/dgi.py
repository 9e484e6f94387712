"""The DGI estimator."""

import logging
import zlib
from copy import deepcopy
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Self

import numpy as np
from torch import Tensor

from dgi.errors import DGIError
from dgi.estimators.assembly import DGI_PARTS, Model, assemble, output_width
from dgi.estimators.base import Embedder, Record, Request, Stream
from dgi.estimators.batching import choose_batches, placed, scheduled
from dgi.estimators.graph_input import GraphInput, encoded, node_stream, require_edges
from dgi.estimators.inference import Vectors, joined, pooled, require_room
from dgi.estimators.parts import check_parts, copy_parts
from dgi.graph import Graph, Scaling, Schema, Source, Streamed, WholeGraph, as_graph
from dgi.io.atomic import PathLike
from dgi.nn import Compose, MultiScale, as_encoder
from dgi.settings import Settings, resolve
from dgi.train import seeded

log = logging.getLogger(__name__)


class DGI(Embedder[Settings, Model], kind="DGI"):
    """Deep Graph Infomax: node embeddings from edges and features, with no labels.

    `preset` is "auto"; the paper's "transductive", "sampled" or "multigraph"; or "infograph". Any
    field of `dgi.settings.Settings` overrides it: `dim`, `steps`, `batch_size` and so on.
    `encoder`, `corruption`, `readout`, `critic` and `bound` each take a name or your own object.
    With `distributed`, the workers that torchrun started share every call, and the first writes.

    With `ids`, `embed` reads only the nodes within the model's reach of them. At the level "graph",
    each graph of a list gets a vector, and its place in the list as its id.
    """

    input_: GraphInput

    def __init__(self, preset: str = "auto", *, cuda_graph: bool = False, **settings: Any) -> None:
        if isinstance(settings.get("corruption"), list | tuple):
            settings["corruption"] = Compose(*settings["corruption"])
        super().__init__(preset=preset, **settings)
        self.cuda_graph = cuda_graph

    @property
    def schema_(self) -> Schema:
        return self.input_.schema

    @property
    def scaling_(self) -> Scaling:
        return self.input_.scaling

    def fit(self, graph: Any, *, checkpoint: PathLike | None = None, resume: bool = False) -> Self:
        """Train from the start on a `Graph`, or on anything that `as_graph` converts.

        The file `checkpoint` follows the run. With `resume`, the run goes on from it if it exists.
        """
        self._fit(as_graph(graph), checkpoint, resume)
        return self

    def fit_transform(self, graph: Any) -> Vectors:
        require_room(graph := as_graph(graph), self.settings.dim)
        return self._vectors(self._fit(graph, None, False))

    def transform(self, data: Any = None, *, representation: str | None = None) -> Vectors:
        if representation is not None:
            raise DGIError("DGI has no choice of representation")
        self._require_fitted()  # as `embed` would, but with no time spent on ids
        return self._vectors(self.input_.streamed(data, self.device))

    def partial_fit(
        self, graph: Any, steps: int, *, checkpoint: PathLike | None = None, resume: bool = False
    ) -> Self:
        """Train a fitted model for `steps` more, with all that `fit` measured unchanged."""
        self._require_fitted()
        streamed = self.input_.streamed(graph, self.device)
        require_edges(streamed.graph)
        # The weights enter the seed, or every call would draw the same batches again.
        seed = self.settings.seed
        for weights in self.model_.parameters():
            seed ^= zlib.crc32(weights.detach().cpu().numpy().tobytes())
        model, settings = deepcopy(self.model_), replace(self.settings, steps=steps, seed=seed)
        with seeded(seed, self.device):
            source = placed(streamed, self.parts.get("encoder"))
            self.losses_ = self._run(model, streamed, source, settings, checkpoint, resume)
        self.model_ = model
        return self

    def clone(self, **changes: Any) -> Self:
        fixed = {"cuda_graph": self.cuda_graph} | asdict(self.settings) | self.parts
        return super().clone(**fixed | changes)

    def __repr__(self) -> str:
        preset = asdict(resolve(self.settings.preset, {}))
        changes = [f", {k}={v!r}" for k, v in asdict(self.settings).items() if v != preset[k]]
        return f"DGI({self.settings.preset!r}{''.join(changes)})"

    def _resolve(self, given: Record) -> Settings:
        settings = resolve(given["preset"], given)
        check_parts(DGI_PARTS, settings, self.parts)
        return settings

    def _fit(self, graph: Graph, checkpoint: PathLike | None, resume: bool) -> Source:
        require_edges(graph)
        if (settings := self.settings).steps != 0:
            log.info("fitting %r to %r on %s", self, graph, self.device)
        structure = settings.structure == "always"
        fitted, graph = GraphInput.fit(graph, settings.dim, settings.scaling, structure)
        streamed = Streamed(graph, fitted.scaling, self.device)
        source = placed(streamed, self.parts.get("encoder"))
        with seeded(settings.seed, self.device):
            parts = self._copied_parts()
            if "encoder" in parts:
                settings = replace(settings, dim=output_width(parts["encoder"], source))
            model = assemble(settings, parts, fitted.width).to(self.device)
            if isinstance(model.encoder, MultiScale):
                model.encoder.prepare(source, graph.columns.bipartite)
            losses = self._run(model, streamed, source, settings, checkpoint, resume)
            if isinstance(model.encoder, MultiScale):
                model.encoder.calibrate(source)
                self.team.follow(model)
        # Only now, so that a failed fit leaves the last one whole.
        self.model_, self.losses_, self.settings, self.input_ = model, losses, settings, fitted
        return source

    def _vectors(self, source: Source) -> Vectors:
        chunks = encoded(self.model_.encoder, source, self.settings.dim, self.team, None)
        return joined(chunks, source.num_nodes, self.settings.dim)

    def _copied_parts(self) -> Record:
        parts = copy_parts(self.parts)
        return parts | {"encoder": as_encoder(parts["encoder"])} if "encoder" in parts else parts

    def _run(
        self,
        model: Model,
        streamed: Streamed,
        source: Source,
        settings: Settings,
        path: PathLike | None,
        resume: bool,
    ) -> list[float]:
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
        checkpoint = self._checkpoint(
            path,
            resume,
            settings,
            lambda: {"graph": streamed.graph.digest(), "batch": batches.size},
        )
        steps = scheduled(settings, batches, self.team)
        return self._train(model, batches, steps, checkpoint, self.cuda_graph)

    def _choices(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return ("node", "graph"), ()

    def _stream(self, data: Any, request: Request) -> Stream:
        streamed, dim = self.input_.streamed(data, self.device), self.settings.dim
        chunks = partial(encoded, self.model_.encoder, streamed, dim, self.team, request.scratch)
        graph = streamed.graph
        if request.level == "node":
            return node_stream(graph, request.ids, dim, chunks)
        if request.ids is not None:
            raise DGIError("ids name nodes; for some of the graphs, pass a list of those")
        sizes = np.array([graph.num_nodes]) if graph.sizes is None else graph.sizes
        vectors = pooled(chunks(), sizes, dim, mean=self.settings.readout != "sum")
        return Stream([str(n) for n in range(len(sizes))], dim, iter([vectors]))

    def _measured(self) -> tuple[Record, dict[str, Tensor]]:
        return self.input_.state()

    def _restore(self, record: Record, tensors: dict[str, Tensor]) -> Model:
        self.input_ = GraphInput.restore(record, tensors, self.settings.scaling)
        return assemble(self.settings, self._copied_parts(), self.input_.width)
