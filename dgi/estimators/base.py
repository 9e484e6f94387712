"""What every estimator does alike: running the loop, saving, cloning and exporting."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import torch
from torch import Tensor, nn

from dgi.errors import DGIError, require_known
from dgi.estimators.inference import Vectors, joined
from dgi.io import Embeddings, write_embeddings, write_model
from dgi.io.atomic import PathLike
from dgi.settings import CUSTOM, PARTS, Training
from dgi.train import Checkpoint, Team, pick_device, train

log = logging.getLogger(__name__)

S = TypeVar("S", bound=Training)
M = TypeVar("M", bound=nn.Module)
Record = dict[str, Any]
Ids = Iterable[object] | None
# What a model file may name. A subclass of one of these is saved as that one.
ESTIMATORS: dict[str, Any] = {}


class Estimator(ABC, Generic[S, M]):
    """After `fit`, `model_` holds the trained modules and `losses_` the loss of each step."""

    settings: S
    model_: M
    losses_: list[float]
    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        if kind is not None:
            cls.kind, ESTIMATORS[kind] = kind, cls

    def __init__(
        self,
        *,
        device: str | torch.device = "auto",
        progress: bool = True,
        distributed: bool = False,
        **given: Any,
    ) -> None:
        self.parts = {k: v for k, v in given.items() if k in PARTS and not isinstance(v, str)}
        self.given: Record = given | dict.fromkeys(self.parts, CUSTOM)
        self.settings = self._resolve(self.given)
        self.device = pick_device(device, distributed)
        self.team = Team(self.device if distributed else None)
        self.progress = progress

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, for `dgi.load`."""
        record, tensors = self.state()
        if self.team.leads:
            write_model(path, record, tensors)

    def state(self) -> tuple[Record, dict[str, Tensor]]:
        """What a model file holds."""
        self._require_fitted()
        record, tensors = self._measured()
        head = {"estimator": self.kind, "settings": asdict(self.settings)}
        return head | record, tensors | self.model_.state_dict()

    def clone(self, **changes: Any) -> Self:
        """An unfitted model with the same settings and parts, but for `changes`."""
        running: Record = {"device": self.device, "progress": self.progress}
        running["distributed"] = self.team.device is not None
        return type(self)(**running | self.given | self.parts | changes)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.given.items())})"

    @abstractmethod
    def _resolve(self, given: Record) -> S:
        """The full settings. It refuses any that are wrong."""

    @abstractmethod
    def _measured(self) -> tuple[Record, dict[str, Tensor]]:
        """What `fit` learned besides the weights."""

    @abstractmethod
    def _restore(self, record: Record, tensors: dict[str, Tensor]) -> M:
        """Take back what `_measured` gave, and build modules for the tensors that remain."""

    def _train(
        self,
        model: nn.Module,
        batches: Callable[[int], object],
        settings: Training,
        checkpoint: Checkpoint | None = None,
        cuda_graph: bool = False,
    ) -> list[float]:
        losses = train(
            model,
            batches,
            settings,
            progress=self.progress,
            cuda_graph=cuda_graph,
            team=self.team,
            checkpoint=checkpoint,
        )
        if losses:
            message = "%d steps took the loss from %.4f to %.4f"
            log.info(message, len(losses), losses[0], min(losses))
        return losses

    def _checkpoint(
        self,
        path: PathLike | None,
        resume: bool,
        settings: Training,
        data: Callable[[], Mapping[str, Any]],
    ) -> Checkpoint | None:
        """`data` describes the input, so that no other resumes the run."""
        if path is not None:
            run = {**asdict(settings), **data(), "workers": self.team.size}
            return Checkpoint(path, resume, run)
        if resume:
            raise DGIError("to resume, name the checkpoint")
        return None

    def _require_fitted(self) -> None:
        if not hasattr(self, "model_"):
            raise DGIError("the model is not fitted; call fit, or dgi.load a saved one")


class Stream(NamedTuple):
    """Vectors for `ids`, in their order, a chunk at a time."""

    ids: Sequence[str]
    dim: int
    chunks: Iterator[Vectors]


class Request(NamedTuple):
    """What to embed. Large tables on the way may spill to the folder `scratch`."""

    ids: Ids = None
    level: str | None = None
    representation: str | None = None
    scratch: Path | None = None


class Embedder(Estimator[S, M]):
    """An estimator that gives vectors."""

    def transform(self, data: Any = None, *, representation: str | None = None) -> Vectors:
        """A vector for each item, [items, dim], in the order of data that may be new."""
        return self.embed(data, representation=representation).vectors

    def embed(
        self,
        data: Any = None,
        ids: Ids = None,
        level: str | None = None,
        *,
        representation: str | None = None,
    ) -> Embeddings:
        """Vectors with their ids: all of them, or `ids` in that order."""
        names, dim, chunks = self._requested(data, Request(ids, level, representation))
        return Embeddings(names, joined(chunks, len(names), dim))

    def export(
        self,
        data: Any,
        path: PathLike,
        ids: Ids = None,
        level: str | None = None,
        *,
        representation: str | None = None,
    ) -> None:
        """Like `embed(...).save(path)`, but the vectors go to the file a chunk at a time."""
        request = Request(ids, level, representation, Path(path).resolve().parent)
        names, dim, chunks = self._requested(data, request)
        if self.team.leads:
            write_embeddings(path, names, dim, chunks)
            log.info("wrote %s vectors of dim %d to %s", f"{len(names):,}", dim, path)
        for _ in chunks:  # the other workers' share
            pass

    @abstractmethod
    def _stream(self, data: Any, request: Request) -> Stream: ...

    def _choices(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The levels and the representations on offer. The first of each is the default."""
        return (), ()

    def _requested(self, data: Any, request: Request) -> Stream:
        self._require_fitted()
        for kind, choices in zip(("level", "representation"), self._choices(), strict=True):
            if (chosen := getattr(request, kind)) is not None and not choices:
                raise DGIError(f"{type(self).__name__} has no choice of {kind}")
            if choices:
                settled: Record = {kind: require_known(kind, chosen or choices[0], choices)}
                request = request._replace(**settled)
        return self._stream(data, request)
