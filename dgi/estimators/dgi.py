"""The DGI estimator."""

import logging
import zlib
from collections.abc import Callable
from copy import deepcopy
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from torch import Tensor, nn

from dgi.batches import Batches
from dgi.devices import seeded
from dgi.errors import DGIError, require_known
from dgi.estimators.base import RUN_OPTIONS
from dgi.estimators.embedder import VectorChunks, joined
from dgi.estimators.graph_estimator import (
    GraphEstimator,
    by_id,
    pooled,
    require_edges,
    require_room,
    require_room_to_train,
)
from dgi.estimators.objectives import Model, objective_for
from dgi.estimators.parts import SCORING, Parts, Registries, copy_parts
from dgi.estimators.recording import is_recordable
from dgi.graph import Graph, GraphLike, as_graph
from dgi.graph.device import GraphSource
from dgi.isolation import isolated
from dgi.nn import CORRUPTIONS, ENCODERS, READOUTS, Encoder, FeatureDropout, as_encoder
from dgi.settings import (
    AUTO_ACROSS_TYPES,
    AUTO_WITH_PAPERS_PARTS,
    CUSTOM,
    PRESETS,
    Settings,
    Training,
)
from dgi.typing import Ids, PathLike, Record, Vectors

log = logging.getLogger(__name__)

_REGISTRIES: Registries = {
    "encoder": ENCODERS,
    "corruption": CORRUPTIONS,
    "readout": READOUTS,
    **SCORING,
}
# The neighbourhood objective has no place for other values of these.
_NEIGHBOURHOOD_NEEDS: Record = {
    "layers": 1,
    "corruption": "dropout",
    "flip_rate": None,
    "negatives": "corrupted",
    "readout": "mean",
}


class DGI(GraphEstimator[Settings, Model, GraphLike | GraphSource], kind="DGI"):
    """Deep Graph Infomax: node embeddings from edges and features, with no labels.

    Args:
        preset: "auto"; the paper's "transductive", "sampled" or "multigraph"; "infograph"; or
            "multiplex".
        **settings: Any field of `dgi.settings.Settings`, such as `dim` or `steps`. `encoder`,
            `corruption`, `readout`, `critic` and `bound` each take a name or your own object.
            `device`, `progress`, `distributed` and `cuda_graph` say how to run.

    With `ids`, `embed` reads only the nodes within the model's reach of them. At the level "graph",
    each graph of a list gets a vector, and its place in the list as its id.
    """

    run_options: ClassVar[Record] = RUN_OPTIONS | {"cuda_graph": False}

    def __init__(self, preset: str = "auto", **settings: object) -> None:
        super().__init__(preset=preset, **settings)

    def fit(
        self,
        graph: GraphLike,
        y: object = None,
        *,
        checkpoint: PathLike | None = None,
        resume: bool = False,
    ) -> Self:
        """Train from the start on a `Graph`, or on anything that `as_graph` converts.

        `y` is ignored. The file `checkpoint` follows the run, and with `resume` the run goes on
        from it if it exists.
        """
        self.fit_graph(graph, checkpoint, resume)
        return self

    def fit_transform(self, graph: GraphLike, y: object = None) -> Vectors:
        """Train from the start, and return the graph's vectors, [nodes, dim]. `y` is ignored."""
        graph = as_graph(graph)
        require_room(graph, self.settings.dim)
        return self.transform(self.fit_graph(graph))

    @isolated
    def transform(
        self, data: GraphLike | GraphSource | None = None, *, representation: str | None = None
    ) -> Vectors:
        """Return a float32 array, [nodes, dim], for a graph that may be new."""
        self._choose("representation", representation)
        source = self.prepare(data)  # as `embed` does, but with no time spent on ids
        dim = self.settings_.dim
        return joined(self._node_vectors(source, dim, None, None), source.num_nodes, dim)

    @isolated
    def partial_fit(
        self,
        graph: GraphLike | GraphSource,
        steps: int,
        *,
        checkpoint: PathLike | None = None,
        resume: bool = False,
    ) -> Self:
        """Refresh a fitted model on a graph, in the same space, and train it for `steps` more.

        Positions follow the graph's edges. All else that `fit` measured stays as it is.
        """
        source = self.prepare(graph)
        require_edges(source.graph)
        training = {field.name: getattr(self.settings, field.name) for field in fields(Training)}
        settings = replace(self.settings_, **training)
        # The weights enter the seed, or every call would draw the same batches again.
        seed = settings.seed
        for weights in self.model_.parameters():
            seed ^= zlib.crc32(weights.detach().cpu().numpy().tobytes())
        # The same modules may need another method now, if a list follows a single graph.
        old = deepcopy(self.model_)
        objective = objective_for(old.encoder.objective, settings, source.graph)
        parts = [getattr(old, name) for name in objective.parts]
        model = objective.method(old.encoder, *parts, old.infomax)
        saved = self._open_checkpoint(checkpoint, resume)
        source.update(source.prepared.refreshed(settings.seed))
        with seeded(seed, self.device):
            source.load(model.encoder.dense_features)
            this_run = replace(settings, steps=steps, seed=seed)
            self.losses_ = self._train_on_graph(model, source, this_run, saved)
        self.model_ = model
        self.settings_ = settings
        self.preprocessor_ = source.preprocessor
        return self

    def __repr__(self) -> str:
        changes = (f", {name}={value!r}" for name, value in self.given.items() if name != "preset")
        return f"DGI({self.settings.preset!r}{''.join(changes)})"

    def _resolve(self, given: Record, parts: Record) -> Settings:
        preset = PRESETS[require_known("preset", given["preset"], PRESETS)]
        conflicts = [
            n for n, needed in _NEIGHBOURHOOD_NEEDS.items() if given.get(n, needed) != needed
        ]
        if given["preset"] == "auto":
            if "encoder" in given:
                stays_default = _objective(given["encoder"], parts) == "neighbourhood"
            else:
                stays_default = not conflicts
            preset = preset if stays_default else AUTO_WITH_PAPERS_PARTS
        settings = Settings.of(preset | given)
        Parts(_REGISTRIES, settings, parts).check()
        if _objective(settings.encoder, parts) == "neighbourhood":
            for name in conflicts:
                needed = _NEIGHBOURHOOD_NEEDS[name]
                raise DGIError(f"the {settings.encoder} encoder needs {name}={needed!r}")
            settings = replace(settings, **_NEIGHBOURHOOD_NEEDS)
        return settings

    def _unread(self, settings: Settings, parts: Record) -> dict[str, str]:
        unread: dict[str, str] = {}
        corruptions = set(settings.corruption.split("+"))
        if corruptions <= {"shuffle", "dropout", "flips", CUSTOM}:  # a registered one may read any
            for corruption, rate in (("dropout", "dropout_rate"), ("flips", "flip_rate")):
                if corruption not in corruptions:
                    unread[rate] = f"the corruption is {settings.corruption!r}"
        if settings.negatives == "batch":
            names = ("corruption", "dropout_rate", "flip_rate")
            unread |= dict.fromkeys(names, "negatives='batch' corrupts nothing")
        if settings.layers == 1:
            unread["fanout"] = "a model of one layer draws only last_fanout neighbours"
        if _objective(settings.encoder, parts) == "neighbourhood":
            unread |= dict.fromkeys(("fanout", "last_fanout"), "this encoder trains on walks")
        if settings.critic == CUSTOM:
            unread["temperature"] = "your own critic has its own"
        return unread

    def _graph_settings(self, graph: Graph) -> Settings:
        settings = self._resolve(self.given, self.parts)
        if (
            len(graph.node_types) > 1
            and _objective(settings.encoder, self.parts) == "neighbourhood"
        ):
            longer = {k: v for k, v in AUTO_ACROSS_TYPES.items() if k not in self.given}
            return replace(settings, **longer)
        return settings

    def _preprocessing(self, settings: Settings) -> Record:
        encoder = _declared_encoder(settings.encoder, self.parts)
        return {
            "scaling": settings.scaling,
            "structure": settings.structure,
            "dim": getattr(self.parts.get("encoder"), "dim", settings.dim),
            "position_channel": getattr(encoder, "position_channel", False),
        }

    def _new_model(self, settings: Settings, source: GraphSource) -> tuple[Model, Settings]:
        own = self._copied_parts()
        if "encoder" in own:
            dim = own["encoder"].output_dim(source)
            if self.given.get("dim", dim) != dim:
                log.warning("dim has no effect, as your encoder's output is %d wide", dim)
            settings = replace(settings, dim=dim)
        require_room_to_train(source.preprocessor.width, settings.dim)
        return _assemble(settings, own, source.preprocessor.width, source.graph), settings

    def _copied_parts(self) -> Record:
        own = copy_parts(self.parts)
        return own | {"encoder": as_encoder(own["encoder"])} if "encoder" in own else own

    def _encoder_of(self, model: Model) -> Encoder:
        return model.encoder

    def _batches(self, model: Model, source: GraphSource, settings: Settings) -> Batches:
        objective = objective_for(model.encoder.objective, settings, source.graph)
        return objective.batches(source, settings)

    def _is_recorded(self, model: nn.Module, batches: object) -> bool:
        if not self.get_params()["cuda_graph"]:
            return False
        if self.device.type != "cuda" or not is_recordable(model, batches):
            raise DGIError("cuda_graph needs a CUDA device, and the paper's named parts full-batch")
        return True

    def _chunks(
        self,
        data: GraphLike | GraphSource | None,
        ids: Ids,
        level: str | None,
        representation: str | None,
        scratch: Path | None,
    ) -> VectorChunks:
        self._choose("representation", representation)
        source = self.prepare(data)
        graph = source.graph
        dim = self.settings_.dim
        vectors_of = partial(self._node_vectors, source, dim, scratch)
        if self._choose("level", level, "node", "graph") == "node":
            return by_id(graph, ids, dim, vectors_of)
        if ids is not None:
            raise DGIError("ids name nodes; for some of the graphs, pass a list of those")
        sizes = np.array([graph.num_nodes]) if graph.sizes is None else graph.sizes
        vectors = pooled(vectors_of(None), sizes, dim, mean=self.settings_.readout != "sum")
        return VectorChunks([str(place) for place in range(len(sizes))], dim, iter([vectors]))

    def _restore(self, record: Record, tensors: dict[str, Tensor]) -> Model:
        self._restore_preprocessor(record, tensors)
        model = _assemble(self.settings_, self._copied_parts(), self.preprocessor_.width, None)
        model.encoder.set_constants(record["encoder_constants"])
        return model


def _declared_encoder(name: str, parts: Record) -> object:
    """Return what tells of an encoder before it is built: the user's own, or else its class."""
    return parts["encoder"] if "encoder" in parts else ENCODERS.get(name)


def _objective(name: str, parts: Record) -> str:
    return getattr(_declared_encoder(name, parts), "objective", Encoder.objective)


def _assemble(settings: Settings, own: Record, features: int, graph: Graph | None) -> Model:
    parts = Parts(_REGISTRIES, settings, own)
    encoder = as_encoder(parts.build("encoder", features, settings.dim, settings.layers))
    infomax = parts.infomax(settings.dim)
    builders: dict[str, Callable[[], object]] = {
        "corruption": lambda: parts.build("corruption", settings),
        "readout": lambda: parts.build("readout", settings.dim),
        "dropout": lambda: FeatureDropout(settings.dropout_rate),
    }
    objective = objective_for(encoder.objective, settings, graph)
    return objective.method(
        encoder, *(builders[name]() for name in objective.parts), infomax
    ).float()
