"""The DGI estimator."""

from __future__ import annotations

import logging
import zlib
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import asdict, replace
from itertools import repeat
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray

from dgi.errors import DGIError, require_known
from dgi.estimators.assembly import Model, assemble, check_parts, copy_parts, output_width
from dgi.graph import Graph, Scaling, View, as_graph, neighbourhoods
from dgi.io import Embeddings, read_model, write_model
from dgi.io.atomic import PathLike
from dgi.methods import NeighbourhoodInfomax
from dgi.nn import Compose, Encoder
from dgi.settings import CUSTOM, PARTS, Columns, Settings, resolve
from dgi.train import pick_device, seeded, train

log = logging.getLogger(__name__)


class DGI:
    """Deep Graph Infomax: node embeddings from edges and features, with no labels.

    `preset` is "auto", or "transductive" for the paper's model. Any field of
    `dgi.settings.Settings` overrides it: `dim`, `steps`, `seed`, `layers` and so on. `encoder`,
    `corruption`, `readout`, `critic` and `bound` each take a name or your own object.

    After `fit`, `model_` holds the trained modules and `losses_` the loss of each step.
    """

    model_: Model
    scaling_: Scaling
    columns_: Columns
    directed_: bool
    losses_: list[float]

    def __init__(
        self,
        preset: str = "auto",
        *,
        device: str | torch.device = "auto",
        progress: bool = True,
        cuda_graph: bool = False,
        **settings: Any,
    ) -> None:
        if isinstance(settings.get("corruption"), list | tuple):
            settings["corruption"] = Compose(*settings["corruption"])
        self.parts = {k: v for k, v in settings.items() if k in PARTS and not isinstance(v, str)}
        self.settings = resolve(preset, settings | dict.fromkeys(self.parts, CUSTOM))
        check_parts(self.settings, self.parts)
        self.device = pick_device(device)
        self.progress = progress
        self.cuda_graph = cuda_graph

    def fit(self, graph: Any) -> Self:
        """Train from the start on a `Graph`, or on anything that `as_graph` converts."""
        self._fit(as_graph(graph))
        return self

    def fit_transform(self, graph: Any) -> NDArray[np.float32]:
        return self._encode(self._fit(as_graph(graph)))

    def partial_fit(self, graph: Any, steps: int) -> Self:
        """Train a fitted model for `steps` more, with all that `fit` measured unchanged."""
        graph = self._conform(graph)
        _require_edges(graph)
        view = self._view(graph, self.scaling_)
        # The weights enter the seed, or every call would draw the same corruptions again.
        seed = self.settings.seed
        for weights in self.model_.parameters():
            seed ^= zlib.crc32(weights.detach().cpu().numpy().tobytes())
        with seeded(seed, self.device):
            model = deepcopy(self.model_)
            self.losses_ = self._train(model, view, replace(self.settings, steps=steps))
        self.model_ = model
        return self

    def transform(self, graph: Any) -> NDArray[np.float32]:
        """A vector for each node, [nodes, dim], in the order of a graph that may be new."""
        return self._encode(self._view(self._conform(graph), self.scaling_))

    def embed(
        self, graph: Any, ids: Iterable[object] | None = None, level: Literal["node"] = "node"
    ) -> Embeddings:
        """The vectors of `transform` with their ids: all of them, or `ids` in that order."""
        require_known("level", level, ["node"])
        graph = self._conform(graph)
        if ids is None:
            return Embeddings(graph.ids, self.transform(graph))
        rows = graph.rows(ids)
        return Embeddings([graph.ids[row] for row in rows], self.transform(graph)[rows])

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, for `dgi.load`."""
        self._require_fitted()
        record = {
            "estimator": "DGI",
            "settings": asdict(self.settings),
            "feature_names": self.scaling_.names,
            "columns": asdict(self.columns_),
            "directed": self.directed_,
        }
        scaling = {"scaling.shift": self.scaling_.shift, "scaling.gain": self.scaling_.gain}
        tensors = {name: torch.from_numpy(array) for name, array in scaling.items()}
        write_model(path, record, tensors | self.model_.state_dict())

    def __repr__(self) -> str:
        preset = asdict(resolve(self.settings.preset, {}))
        changes = [f", {k}={v!r}" for k, v in asdict(self.settings).items() if v != preset[k]]
        return f"DGI({self.settings.preset!r}{''.join(changes)})"

    def _fit(self, graph: Graph) -> View:
        _require_edges(graph)
        if self.settings.steps != 0:
            log.info("fitting %r to %r on %s", self, graph, self.device)
        scaling = Scaling.fit(graph, self.settings.scaling)
        view, settings = self._view(graph, scaling), self.settings
        with seeded(settings.seed, self.device):
            parts = copy_parts(self.parts)
            if "encoder" in parts:
                settings = replace(settings, dim=output_width(parts["encoder"], view))
            model = assemble(settings, parts, len(scaling.gain)).to(self.device)
            if isinstance(model, NeighbourhoodInfomax):
                model.encoder.prepare(view)
            losses = self._train(model, view, settings)
            if isinstance(model, NeighbourhoodInfomax):
                model.encoder.calibrate(view)
        # Only now, so that a failed fit leaves the last one whole.
        self.model_, self.losses_, self.settings, self.scaling_ = model, losses, settings, scaling
        self.columns_, self.directed_ = graph.columns, graph.directed
        return view

    def _train(self, model: Model, view: View, settings: Settings) -> list[float]:
        sampled = isinstance(model, NeighbourhoodInfomax)
        # A recording would replay whatever a part did on the host, such as one draw of edge flips.
        on_host = sampled or self.parts or "flips" in settings.corruption
        if self.cuda_graph and (on_host or self.device.type != "cuda"):
            raise DGIError("cuda_graph needs a CUDA device and the paper's parts, less edge flips")
        size = settings.batch_size or view.num_nodes
        batches = neighbourhoods(view, size) if sampled else repeat(view)
        losses = train(model, batches, settings, progress=self.progress, cuda_graph=self.cuda_graph)
        if losses:
            log.info(
                "%d steps took the loss from %.4f to %.4f", len(losses), losses[0], min(losses)
            )
        return losses

    def _view(self, graph: Graph, scaling: Scaling) -> View:
        view = View.of(graph, scaling.apply(graph), self.device)
        encoder = self.parts.get("encoder")
        reads_dense = encoder is not None and not isinstance(encoder, Encoder)
        return replace(view, table=view.table.to_dense()) if reads_dense else view

    @torch.no_grad()
    def _encode(self, view: View) -> NDArray[np.float32]:
        vectors = self.model_.encoder.eval()(view)
        if not all(end.isfinite() for end in vectors.aminmax()):
            raise DGIError("the vectors overflowed; a feature or a weight is far too large")
        return np.ascontiguousarray(vectors.float().cpu().numpy())

    def _conform(self, graph: Any) -> Graph:
        self._require_fitted()
        if isinstance(graph, Graph) and self.directed_ and not graph.directed:
            raise DGIError(
                "the model was fitted to a directed graph; pass directed=True for this one"
            )
        conformed = as_graph(graph, directed=self.directed_)
        then, now = self.columns_, conformed.columns
        if then.source_column and now.source_column:  # both came from files
            if then.weight_column and not now.weight_column:
                raise DGIError(
                    f"the model needs weights, as from its column {then.weight_column!r}"
                )
            if self.directed_ and now.source_column == then.target_column:
                raise DGIError(
                    f"the model's edges run from {then.source_column!r} to {then.target_column!r}, "
                    "and these the other way; name the source column"
                )
        return conformed

    def _require_fitted(self) -> None:
        if not hasattr(self, "model_"):
            raise DGIError("the model is not fitted; call fit, or dgi.load a saved one")


def load(
    path: PathLike, *, device: str | torch.device = "auto", progress: bool = True, **parts: Any
) -> DGI:
    """Open a saved model.

    The file holds weights and no code. If the model has an encoder of your own, or another part of
    yours with weights, pass a like one (`encoder=...`) to take them.
    """
    record, tensors = read_model(path)
    try:
        saved = dict(record["settings"])
        scaling = tensors.pop("scaling.shift").numpy(), tensors.pop("scaling.gain").numpy()
        fitted = Scaling(saved["scaling"], record["feature_names"], *scaling)
        columns, directed = Columns(**record["columns"]), record["directed"]
        custom = [kind for kind in PARTS if saved[kind] == CUSTOM]
    except (KeyError, TypeError) as error:
        raise DGIError(f"{path} is damaged: cannot read {error}") from error
    if extra := parts.keys() - custom:
        raise DGIError(f"{path} was not saved with a {extra.pop()} of your own")
    for kind in custom:
        weighty = any(name.startswith((f"{kind}.", f"infomax.{kind}.")) for name in tensors)
        if kind not in parts and (weighty or kind == "encoder"):
            raise DGIError(f"{path} has your own {kind}; open it with dgi.load(path, {kind}=...)")

    estimator = DGI(device=device, progress=progress, **saved | parts)
    with seeded(0, estimator.device):  # leaves the caller's random state alone
        model = assemble(estimator.settings, copy_parts(estimator.parts), len(fitted.gain))
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        detail = " ".join(str(error).split())
        raise DGIError(f"the weights in {path} do not fit the model: {detail}") from error
    estimator.model_, estimator.scaling_ = model.to(estimator.device).eval(), fitted
    estimator.columns_, estimator.directed_, estimator.losses_ = columns, directed, []
    return estimator


def _require_edges(graph: Graph) -> None:
    if not graph.num_edges:
        raise DGIError(
            "the graph has no edges between different nodes, so there is nothing to learn"
        )
