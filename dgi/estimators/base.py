"""What every estimator does alike: keeping its settings, training and saving."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from torch import Tensor, nn

from dgi.batches import Batches
from dgi.devices import pick_device
from dgi.errors import DGIError
from dgi.settings import CUSTOM, PARTS, Training
from dgi.storage.model_file import write_model
from dgi.train import Checkpoint, ProcessGroup, train
from dgi.typing import PathLike, Record

if TYPE_CHECKING:
    from sklearn.utils import Tags

log = logging.getLogger(__name__)


# The arguments that say how to run, with their defaults. They are no settings, and are not saved.
RUN_OPTIONS: Record = {"device": "auto", "progress": True, "distributed": False}
# What a model file may name. A subclass of one of these is saved as that one.
ESTIMATORS: dict[str, type[Estimator[Any, Any]]] = {}


class Estimator[SettingsT: Training, ModelT: nn.Module](ABC):
    """A model with scikit-learn's protocol.

    It keeps its arguments as they were given, and `settings` has what they come to. After `fit`,
    `model_` holds the trained modules, `losses_` the loss of each step, and `settings_` the
    settings of that fit, which `set_params` leaves alone.
    """

    kind: ClassVar[str]
    run_options: ClassVar[Record] = RUN_OPTIONS
    model_: ModelT
    losses_: list[float]
    settings_: SettingsT

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        if kind is not None:
            cls.kind = kind
            ESTIMATORS[kind] = cls

    def __init__(self, **arguments: object) -> None:
        self._configure(self.run_options | arguments)

    def get_params(self, deep: bool = True) -> Record:
        """Return the arguments that were given. The other settings follow from them."""
        return dict(self._arguments)

    def set_params(self, **changes: object) -> Self:
        """Change arguments, as if they had been passed to the constructor."""
        self._configure(self._arguments | changes)
        if self.__sklearn_is_fitted__():
            self._move_to_device()
        return self

    def clone(self, **changes: object) -> Self:
        """Return an unfitted model with the same arguments, but for `changes`."""
        return type(self)(**self._arguments | changes)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one safetensors file, for `dgi.load`."""
        record, tensors = self.state()
        if self.workers.leads:
            write_model(path, record, tensors)

    def state(self) -> tuple[Record, dict[str, Tensor]]:
        """Return the JSON record and the tensors that a model file holds."""
        self._require_fitted()
        record, tensors = self._statistics()
        head = {"estimator": self.kind, "settings": asdict(self.settings_)}
        return head | record, tensors | self.model_.state_dict()

    @classmethod
    def from_state(
        cls, record: Record, tensors: dict[str, Tensor], parts: Record, run_options: Record
    ) -> Self:
        """Undo `state`. `parts` are the user's own modules, which a file cannot hold."""
        saved = record["settings"]
        estimator = cls.__new__(cls)
        # Its arguments are the settings that neither the preset nor the encoder explains.
        given = {"preset": saved["preset"]} if "preset" in saved else {}
        usual = estimator._resolve(given, {} if given else parts)
        if "encoder" in saved and saved["encoder"] != asdict(usual)["encoder"]:
            given["encoder"] = saved["encoder"]
            usual = estimator._resolve(given, parts)
        settings = type(usual).of(saved)
        unread = estimator._unread(settings, parts)
        for name, value in saved.items():
            if value != getattr(usual, name) and name not in unread:
                given[name] = value
        estimator._configure(cls.run_options | run_options | given | parts, saved=settings)
        estimator.settings_ = settings
        model = estimator._restore(record, tensors)
        model.load_state_dict(tensors)
        estimator._keep(model.to(estimator.device).eval(), [], settings)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_clone__(self) -> Self:
        return self.clone()

    def __sklearn_tags__(self) -> Tags:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        transforms = TransformerTags(["float32"]) if hasattr(self, "transform") else None
        return Tags(None, TargetTags(required=False), transformer_tags=transforms)

    def __repr__(self) -> str:
        arguments = (f"{name}={value!r}" for name, value in self.given.items())
        return f"{type(self).__name__}({', '.join(arguments)})"

    @abstractmethod
    def _resolve(self, given: Record, parts: Record) -> SettingsT:
        """Return the full settings, or refuse those that are wrong."""

    def _unread(self, settings: SettingsT, parts: Record) -> dict[str, str]:
        """Return the settings that such a model never reads, each with the reason."""
        return {}

    @abstractmethod
    def _statistics(self) -> tuple[Record, dict[str, Tensor]]:
        """Return what `fit` learned besides the weights."""

    @abstractmethod
    def _restore(self, record: Record, tensors: dict[str, Tensor]) -> ModelT:
        """Take back what `_statistics` gave, and build modules for the tensors that remain."""

    def _is_part(self, name: str, value: object) -> bool:
        """Tell whether an argument is a part of the user's own, and not the name of one."""
        return name in PARTS and not isinstance(value, str)

    def _configure(self, arguments: Record, saved: SettingsT | None = None) -> None:
        """Take the arguments. Nothing changes unless all are right."""
        parts = {name: value for name, value in arguments.items() if self._is_part(name, value)}
        given = {name: value for name, value in arguments.items() if name not in self.run_options}
        given |= dict.fromkeys(parts, CUSTOM)
        settings = saved or self._resolve(given, parts)
        if saved is None:
            self._refuse_unread(settings, given, parts)
        device = pick_device(arguments["device"], arguments["distributed"])
        self.workers = ProcessGroup(device if arguments["distributed"] else None)
        self._arguments = arguments
        self.given = given
        self.parts = parts
        self.settings: SettingsT = settings
        self.device = device
        self.progress: bool = arguments["progress"]

    def _refuse_unread(self, settings: SettingsT, given: Record, parts: Record) -> None:
        """Fail if the user changed a setting that can have no effect."""

        def was_changed(name: str) -> bool:
            others = {other: value for other, value in given.items() if other != name}
            return name in given and given[name] != getattr(self._resolve(others, parts), name)

        for name, reason in self._unread(settings, parts).items():
            if was_changed(name):
                raise DGIError(f"{name}={given[name]!r} would have no effect, as {reason}")
        if settings.steps != 0 and (settings.steps or settings.epochs):
            length = "steps" if settings.steps else "epochs"
            for name in filter(was_changed, ("epochs", "patience", "max_steps")):
                if name != length:
                    log.warning("%s has no effect, as %s sets the length of training", name, length)

    def _move_to_device(self) -> None:
        self.model_.to(self.device)

    def _keep(self, model: ModelT, losses: list[float], settings: SettingsT) -> None:
        """Take the result of a fit. Call it last, so that a failed fit leaves the one before."""
        self.model_ = model
        self.losses_ = losses
        self.settings = self.settings_ = settings

    def _train(
        self,
        model: nn.Module,
        batches: Callable[[int], object],
        settings: Training,
        checkpoint: Checkpoint | None = None,
    ) -> list[float]:
        losses = train(
            model,
            batches,
            settings,
            progress=self.progress,
            cuda_graph=self._is_recorded(model, batches),
            workers=self.workers,
            checkpoint=checkpoint,
        )
        if losses:
            message = "%d steps took the loss from %.4f to a lowest of %.4f"
            log.info(message, len(losses), losses[0], min(losses))
        return losses

    def _is_recorded(self, model: nn.Module, batches: object) -> bool:
        """Tell whether to replay the steps from a CUDA graph."""
        return False

    def _in_steps(
        self, settings: SettingsT, batches: Batches, epochs: int | None = None, least: int = 1
    ) -> SettingsT:
        """Turn epochs into steps. With neither set, take `epochs`, or `least` steps if more."""
        if settings.epochs:
            epochs = settings.epochs
            least = 1
        if settings.steps is not None or epochs is None:
            return settings
        batches_per_step = self.workers.size * settings.accumulate
        return replace(
            settings, steps=max(-(-epochs * batches.per_epoch // batches_per_step), least)
        )

    def _open_checkpoint(self, path: PathLike | None, resume: bool) -> Checkpoint | None:
        if path is None and resume:
            raise DGIError("to resume, name the checkpoint")
        return None if path is None else Checkpoint(path, resume, self.workers)

    def _run_description(self, settings: Training, **data: int) -> Record:
        """Return what a checkpoint knows its run by. `data` has checksums of the input."""
        return {**asdict(settings), **data, "workers": self.workers.size}

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise DGIError("the model is not fitted; call fit, or dgi.load a saved one")
