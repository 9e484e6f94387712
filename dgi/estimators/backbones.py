"""What turns DeViSE's inputs into vectors: nothing, the user's module, an image model or DGI."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dgi.errors import DGIError
from dgi.estimators.base import Record
from dgi.estimators.dgi import DGI
from dgi.estimators.inference import as_rows
from dgi.estimators.loading import restored
from dgi.graph import as_graph, is_graph
from dgi.io import Embeddings, Images, read_embeddings
from dgi.io.media import IMAGES
from dgi.nn import MultiScale, Vision
from dgi.train import counting, pick_device

IMAGE_MODEL = "facebook/dinov2-small"
_ROWS_AT_ONCE, _IMAGES_AT_ONCE = 256, 16


class Items(NamedTuple):
    ids: Sequence[str]
    data: Any


def as_items(inputs: Any) -> Items:
    """Their `data` is a graph, `Images` or a tensor of rows."""
    if isinstance(inputs, Items):
        return inputs
    if isinstance(inputs, str | os.PathLike):
        (path := Path(inputs)).stat()  # for a plain error about a missing file
        if path.is_dir() or path.suffix.lower() in IMAGES:
            inputs = Images.at(path)
        else:
            inputs = read_embeddings(path)
    first = inputs[0] if isinstance(inputs, list | tuple) and inputs else None
    if isinstance(first, str | os.PathLike):
        inputs = Images([*map(str, inputs)], inputs)
    elif hasattr(first, "getexif"):  # PIL's images
        inputs = Images([*map(str, range(len(inputs)))], inputs)
    if is_graph(inputs):
        inputs = as_graph(inputs)
    elif isinstance(inputs, Embeddings):
        return Items(inputs.ids, as_rows("the inputs", inputs.vectors))
    elif not isinstance(inputs, Images):
        rows = as_rows("the inputs", inputs)
        names = inputs.index if hasattr(inputs, "iloc") else range(len(rows))
        return Items([str(name) for name in names], rows)
    return Items(inputs.ids, inputs)


class Backbone(ABC):
    """`module` has the weights that fine-tuning changes."""

    kind: str
    module: nn.Module

    @abstractmethod
    def encoder(self, data: Any) -> Callable[[Tensor], Tensor]:
        """From row numbers to their vectors, with a gradient."""

    @abstractmethod
    def vectors(self, data: Any, rows: Tensor) -> Tensor:
        """With no gradient, on the CPU."""

    def state(self, tuned: bool) -> tuple[Record, dict[str, Tensor]]:
        return {}, self.module.state_dict()

    def require_own(self, items: Items) -> None:
        if (kind := kind_of(items)) != self.kind:
            raise DGIError(f"the model was fitted to {self.kind}, not to {kind}")


class Rows(Backbone):
    kind = "arrays"

    def __init__(self, module: nn.Module | None, device: torch.device) -> None:
        self.module = nn.Flatten() if module is None else deepcopy(module)
        self.module.to(device, torch.float32).eval()
        self.device = device

    def encoder(self, data: Tensor) -> Callable[[Tensor], Tensor]:
        return lambda rows: self.module(data[rows].to(self.device)).flatten(1)

    @torch.no_grad()
    def vectors(self, data: Tensor, rows: Tensor) -> Tensor:
        return torch.cat(
            [part.cpu() for part in map(self.encoder(data), rows.split(_ROWS_AT_ONCE))]
        )


class Pictures(Backbone):
    kind = "images"

    def __init__(self, name: str, device: torch.device, progress: bool) -> None:
        self.name, self.module, self.progress = name, Vision(name).to(device), progress

    def encoder(self, data: Images) -> Callable[[Tensor], Tensor]:
        return lambda rows: self.module([data.open(row) for row in rows.tolist()])

    @torch.no_grad()
    def vectors(self, data: Images, rows: Tensor) -> Tensor:
        for row in rows.tolist():  # a damaged file should not show only after an hour
            data.open(row)
        parts = counting(rows.split(_IMAGES_AT_ONCE), "images", self.progress)
        return torch.cat([part.cpu() for part in map(self.encoder(data), parts)])

    def state(self, tuned: bool) -> tuple[Record, dict[str, Tensor]]:
        return {"name": self.name}, self.module.state_dict() if tuned else {}


class Nodes(Backbone):
    kind = "a graph"

    def __init__(self, model: DGI) -> None:
        self.model, self.module = model, model.model_.encoder

    def encoder(self, data: Any) -> Callable[[Tensor], Tensor]:
        if isinstance(self.module, MultiScale):
            raise DGIError('to fine-tune on a graph, pass backbone=dgi.DGI(encoder="gcn")')
        view = self.model.input_.streamed(data, self.model.device).resident()
        return lambda rows: self.module(view)[rows]

    def vectors(self, data: Any, rows: Tensor) -> Tensor:
        if 2 * len(rows) > data.num_nodes:
            return torch.from_numpy(self.model.transform(data))[rows]
        return torch.from_numpy(
            self.model.embed(data, [data.ids[r] for r in rows.tolist()]).vectors
        )

    def state(self, tuned: bool) -> tuple[Record, dict[str, Tensor]]:
        return self.model.state()


def kind_of(items: Items) -> str:
    if isinstance(items.data, Tensor):
        return Rows.kind
    return Pictures.kind if isinstance(items.data, Images) else Nodes.kind


def backbone_for(items: Items, chosen: Any, seed: int, running: Record) -> Backbone:
    """`chosen` is None, an image model's name, a module or a DGI, which is fitted if it is not."""
    kind = kind_of(items)
    if kind == Nodes.kind and isinstance(chosen, DGI | None):
        model = chosen or DGI(seed=seed, **running)
        return Nodes(deepcopy(model) if hasattr(model, "model_") else model.clone().fit(items.data))
    if kind == Pictures.kind and isinstance(chosen, str | None):
        return Pictures(chosen or IMAGE_MODEL, running["device"], running["progress"])
    if kind == Rows.kind and isinstance(chosen, nn.Module | None):
        return Rows(chosen, running["device"])
    raise DGIError(
        f"that backbone cannot read {kind}; images take a model's name, a graph a DGI, "
        "and arrays a torch module"
    )


def restored_backbone(
    kind: str, record: Record, tensors: dict[str, Tensor], parts: Mapping[str, Any], running: Record
) -> Backbone:
    if kind == Nodes.kind:
        return Nodes(restored("the backbone", record, tensors, {}, running))
    if kind == Pictures.kind:
        backbone: Backbone = Pictures(record["name"], running["device"], running["progress"])
    else:
        backbone = Rows(parts.get("backbone"), running["device"])
    if tensors or kind == Rows.kind:
        backbone.module.load_state_dict(tensors)
    return backbone


def image_vectors(images: Any, backbone: str = IMAGE_MODEL, device: str = "auto") -> Embeddings:
    """A pretrained model's vector for each image of a folder or a list, to keep for many fits."""
    items = as_items(images)
    model = backbone_for(items, backbone, 0, {"device": pick_device(device), "progress": True})
    return Embeddings(items.ids, model.vectors(items.data, torch.arange(len(items.ids))).numpy())
