"""What turns DeViSE's inputs into vectors: nothing, the user's module, an image model or DGI."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from dgi.devices import pick_device
from dgi.embeddings import Embeddings
from dgi.errors import DGIError, require_unchanged
from dgi.estimators.devise.items import Inputs, Items, as_items
from dgi.estimators.dgi import DGI
from dgi.estimators.loading import restored
from dgi.estimators.rows import Rows
from dgi.graph import Graph
from dgi.io.images import Images
from dgi.isolation import isolated
from dgi.nn.vision import Vision
from dgi.train import counting
from dgi.typing import Record

IMAGE_MODEL = "facebook/dinov2-small"
_ROWS_AT_ONCE = 256
_IMAGES_AT_ONCE = 16


class Backbone(ABC):
    """Turns one `kind` of `Items.data` into vectors. Fine-tuning changes `module`'s weights."""

    kind: str
    module: nn.Module

    @abstractmethod
    def encoder(self, data: Any) -> Callable[[Tensor], Tensor]:
        """Return a function from row numbers to their vectors, [rows, dim], with a gradient."""

    @abstractmethod
    def vectors(self, data: Any, rows: Tensor) -> Tensor:
        """Return the vectors of `rows`, [rows, dim], on the CPU and with no gradient."""

    @abstractmethod
    def state(self, tuned: bool) -> tuple[Record, dict[str, Tensor]]:
        """Return the record and weights to save. `tuned` says whether fine-tuning changed them."""

    def move_to(self, device: torch.device) -> None:
        """Run on `device` from now on."""
        self.module.to(device)
        self.device = device


class Arrays(Backbone):
    """A copy of the user's module, or with none the rows themselves."""

    kind = "arrays"

    def __init__(self, module: nn.Module | None, layout: Record, device: torch.device) -> None:
        self.module = nn.Flatten() if module is None else deepcopy(module)
        self.module.to(device, torch.float32).eval()
        self.layout = layout
        self.device = device

    def encoder(self, data: Rows) -> Callable[[Tensor], Tensor]:
        values = data.as_in(self.layout)
        return lambda rows: self.module(values[rows].to(self.device)).flatten(1)

    def state(self, tuned: bool) -> tuple[Record, dict[str, Tensor]]:
        return self.layout, self.module.state_dict()

    @torch.no_grad()
    def vectors(self, data: Rows, rows: Tensor) -> Tensor:
        encode = self.encoder(data)
        return torch.cat([encode(batch).cpu() for batch in rows.split(_ROWS_AT_ONCE)])


class Pictures(Backbone):
    """A pretrained image model from Hugging Face."""

    kind = "images"

    def __init__(self, name: str, device: torch.device, progress: bool) -> None:
        self.name = name
        self.module = Vision(name).to(device)
        self.progress = progress
        self.fingerprint = self.module.fingerprint()

    def encoder(self, data: Images) -> Callable[[Tensor], Tensor]:
        return lambda rows: self.module([data.open(row) for row in rows.tolist()])

    @torch.no_grad()
    def vectors(self, data: Images, rows: Tensor) -> Tensor:
        for row in rows.tolist():  # a damaged file should not show only after an hour
            data.open(row)
        batches = counting(rows.split(_IMAGES_AT_ONCE), "images", self.progress)
        return torch.cat([vectors.cpu() for vectors in map(self.encoder(data), batches)])

    def state(self, tuned: bool) -> tuple[Record, dict[str, Tensor]]:
        weights = self.module.state_dict() if tuned else {}
        return {"name": self.name, "mark": self.fingerprint}, weights


class Nodes(Backbone):
    """A fitted `DGI`, which embeds the nodes of a graph."""

    kind = "a graph"

    def __init__(self, model: DGI) -> None:
        self.model = model
        self.module = model.model_.encoder

    def encoder(self, data: Graph) -> Callable[[Tensor], Tensor]:
        view = self.model.prepare(data).view()
        return lambda rows: self.module(view)[rows]

    def move_to(self, device: torch.device) -> None:
        self.model.set_params(device=device)

    def vectors(self, data: Graph, rows: Tensor) -> Tensor:
        if 2 * len(rows) > data.num_nodes:
            return torch.from_numpy(self.model.transform(data))[rows]
        ids = [data.ids[row] for row in rows.tolist()]
        return torch.from_numpy(self.model.embed(data, ids).vectors)

    def state(self, tuned: bool) -> tuple[Record, dict[str, Tensor]]:
        return self.model.state()


def kind_of(items: Items) -> str:
    """Return the `kind` of the backbone that reads these inputs."""
    if isinstance(items.data, Rows):
        return Arrays.kind
    return Pictures.kind if isinstance(items.data, Images) else Nodes.kind


def backbone_for(items: Items, chosen: object, seed: int, running: Record) -> Backbone:
    """Build the backbone from None, an image model's name, a module, or a DGI, fitted or not."""
    kind = kind_of(items)
    if kind == Nodes.kind and isinstance(chosen, DGI | None):
        model = chosen or DGI(seed=seed)
        if not hasattr(model, "model_"):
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
    kind: str, record: Record, tensors: dict[str, Tensor], parts: Record, running: Record
) -> Backbone:
    """Return the backbone whose `state` this is. `parts` are the user's own modules."""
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


@isolated
def image_vectors(images: Inputs, backbone: str = IMAGE_MODEL, device: str = "auto") -> Embeddings:
    """Return a pretrained model's vector for each image of a folder or a list, for many fits."""
    items = as_items(images)
    model = backbone_for(items, backbone, 0, {"device": pick_device(device), "progress": True})
    return Embeddings(items.ids, model.vectors(items.data, torch.arange(len(items.ids))).numpy())
