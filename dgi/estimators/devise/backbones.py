"""What turns DeViSE's inputs into vectors: nothing, the user's module, an image model or DGI."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from dgi.devices import pick_device
from dgi.embeddings import Embeddings
from dgi.errors import DGIError, require_unchanged
from dgi.estimators.devise.items import Items, as_items
from dgi.estimators.dgi import DGI
from dgi.estimators.loading import restored
from dgi.estimators.rows import Rows
from dgi.io.images import Images
from dgi.nn.vision import Vision
from dgi.train import counting
from dgi.typing import Record

IMAGE_MODEL = "facebook/dinov2-small"
_ROWS_AT_ONCE, _IMAGES_AT_ONCE = 256, 16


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

    @abstractmethod
    def state(self, tuned: bool) -> tuple[Record, dict[str, Tensor]]: ...

    def move_to(self, device: torch.device) -> None:
        """Run on `device` from now on."""
        self.module.to(device)
        self.device = device

    def require_own(self, items: Items) -> None:
        if (kind := kind_of(items)) != self.kind:
            raise DGIError(f"the model was fitted to {self.kind}, not to {kind}")


class Arrays(Backbone):
    kind = "arrays"

    def __init__(self, module: nn.Module | None, layout: Record, device: torch.device) -> None:
        self.module = nn.Flatten() if module is None else deepcopy(module)
        self.module.to(device, torch.float32).eval()
        self.layout, self.device = layout, device

    def encoder(self, data: Rows) -> Callable[[Tensor], Tensor]:
        values = data.as_in(self.layout)
        return lambda rows: self.module(values[rows].to(self.device)).flatten(1)

    def state(self, tuned: bool) -> tuple[Record, dict[str, Tensor]]:
        return self.layout, self.module.state_dict()

    @torch.no_grad()
    def vectors(self, data: Rows, rows: Tensor) -> Tensor:
        return torch.cat(
            [part.cpu() for part in map(self.encoder(data), rows.split(_ROWS_AT_ONCE))]
        )


class Pictures(Backbone):
    kind = "images"

    def __init__(self, name: str, device: torch.device, progress: bool) -> None:
        self.name, self.module, self.progress = name, Vision(name).to(device), progress
        self.fingerprint = self.module.fingerprint()

    def encoder(self, data: Images) -> Callable[[Tensor], Tensor]:
        return lambda rows: self.module([data.open(row) for row in rows.tolist()])

    @torch.no_grad()
    def vectors(self, data: Images, rows: Tensor) -> Tensor:
        for row in rows.tolist():  # a damaged file should not show only after an hour
            data.open(row)
        parts = counting(rows.split(_IMAGES_AT_ONCE), "images", self.progress)
        return torch.cat([part.cpu() for part in map(self.encoder(data), parts)])

    def state(self, tuned: bool) -> tuple[Record, dict[str, Tensor]]:
        return {
            "name": self.name,
            "mark": self.fingerprint,
        }, self.module.state_dict() if tuned else {}


class Nodes(Backbone):
    kind = "a graph"

    def __init__(self, model: DGI) -> None:
        self.model, self.module = model, model.model_.encoder

    def encoder(self, data: Any) -> Callable[[Tensor], Tensor]:
        view = self.model.prepare(data).view()
        return lambda rows: self.module(view)[rows]

    def move_to(self, device: torch.device) -> None:
        self.model.set_params(device=device)

    def vectors(self, data: Any, rows: Tensor) -> Tensor:
        if 2 * len(rows) > data.num_nodes:
            return torch.from_numpy(self.model.transform(data))[rows]
        return torch.from_numpy(
            self.model.embed(data, [data.ids[r] for r in rows.tolist()]).vectors
        )

    def state(self, tuned: bool) -> tuple[Record, dict[str, Tensor]]:
        return self.model.state()


def kind_of(items: Items) -> str:
    if isinstance(items.data, Rows):
        return Arrays.kind
    return Pictures.kind if isinstance(items.data, Images) else Nodes.kind


def backbone_for(items: Items, chosen: Any, seed: int, running: Record) -> Backbone:
    """`chosen` is None, an image model's name, a module or a DGI, which is fitted if it is not."""
    kind = kind_of(items)
    if kind == Nodes.kind and isinstance(chosen, DGI | None):
        if not hasattr(model := chosen or DGI(seed=seed), "model_"):
            return Nodes(model.clone(**running).fit(items.data))
        return Nodes(deepcopy(model).set_params(device=running["device"]))
    if kind == Pictures.kind and isinstance(chosen, str | None):
        return Pictures(chosen or IMAGE_MODEL, running["device"], running["progress"])
    if kind == Arrays.kind and isinstance(chosen, nn.Module | None):
        return Arrays(chosen, items.data.layout, running["device"])
    raise DGIError(
        f"that backbone cannot read {kind}; images take a model's name, a graph a DGI, "
        "and arrays a torch module"
    )


def restored_backbone(
    kind: str, record: Record, tensors: dict[str, Tensor], parts: Mapping[str, Any], running: Record
) -> Backbone:
    if kind == Nodes.kind:
        return Nodes(restored("the backbone", record, tensors, dict(parts), running))
    backbone: Backbone
    if kind == Pictures.kind:
        backbone = Pictures(record["name"], running["device"], running["progress"])
        require_unchanged(record["name"], record["mark"], backbone.fingerprint)
    else:
        backbone = Arrays(parts.get("backbone"), record, running["device"])
    if tensors or kind == Arrays.kind:
        backbone.module.load_state_dict(tensors)
    return backbone


def image_vectors(images: Any, backbone: str = IMAGE_MODEL, device: str = "auto") -> Embeddings:
    """A pretrained model's vector for each image of a folder or a list, to keep for many fits."""
    items = as_items(images)
    model = backbone_for(items, backbone, 0, {"device": pick_device(device), "progress": True})
    return Embeddings(items.ids, model.vectors(items.data, torch.arange(len(items.ids))).numpy())
