"""Every setting, declared once for the constructor, recipes, flags and the model file."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from math import isfinite
from numbers import Integral, Real
from typing import Any, Self, get_args

from dgi.errors import DGIError, require_known

# The settings that take an object in place of a name. A model file then records them as CUSTOM.
NEEDED_PARTS = ("encoder", "context", "backbone", "density")  # a model gives nothing without these
PARTS = (*NEEDED_PARTS, "corruption", "readout", "critic", "bound")
CUSTOM = "custom"
# The bilinear critic and its optimiser hold several dim-by-dim matrices: 1 GB each at this width.
MAX_DIM = 16_384


@dataclass(frozen=True, kw_only=True)
class Training:
    """What the training loop reads. Each method's settings add to these."""

    batch_size: int | None = None
    accumulate: int = 1
    learning_rate: float = 1e-3
    schedule: str = "constant"
    steps: int | None = None
    epochs: int | None = None
    patience: int = 20
    max_steps: int = 10_000
    seed: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            kinds = get_args(field.type) or (field.type,)
            if value is not None or type(None) not in kinds:
                object.__setattr__(self, field.name, _checked(field.name, value, kinds[0]))
        require_known("schedule", self.schedule, ["constant", "linear"])

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Return the defaults with `values` on top. An unknown name fails with a suggestion."""
        for name in values:
            require_known("setting", name, [field.name for field in fields(cls)])
        return cls(**values)


@dataclass(frozen=True, kw_only=True)
class Settings(Training):
    """DGI's settings. The defaults are the paper's transductive model."""

    preset: str = "transductive"
    scaling: str = "rows"
    structure: str = "if-needed"
    encoder: str = "gcn"
    dim: int = 512
    layers: int = 1
    corruption: str = "shuffle"
    dropout_rate: float = 0.5
    flip_rate: float | None = None
    negatives: str = "corrupted"
    readout: str = "mean"
    critic: str = "bilinear"
    bound: str = "jensen-shannon"
    temperature: float = 1.0
    fanout: int = 10
    last_fanout: int = 25

    def __post_init__(self) -> None:
        super().__post_init__()
        require_known("use of structure", self.structure, ["if-needed", "always", "never"])
        require_known("kind of negatives", self.negatives, ["corrupted", "other-graph", "batch"])


PRESETS: dict[str, dict[str, Any]] = {
    "auto": {
        "scaling": "columns",
        "encoder": "multiscale",
        "corruption": "dropout",
        "dropout_rate": 0.3,
        "critic": "cosine",
        "bound": "infonce",
        "temperature": 0.3,
        "batch_size": 512,
        "max_steps": 50,
    },
    "transductive": {},
    "sampled": {
        "scaling": "none",
        "encoder": "skip",
        "layers": 3,
        "batch_size": 256,
        "learning_rate": 1e-5,
        "epochs": 150,
    },
    "multigraph": {
        "scaling": "none",
        "encoder": "dense-skip",
        "layers": 3,
        "corruption": "dropout",
        "dropout_rate": 0.9,
        "negatives": "other-graph",
        "batch_size": 1,
        "accumulate": 5,
        "epochs": 20,
    },
    # With two layers, features reach a node through neighbours of a type that has none.
    "multiplex": {
        "scaling": "columns",
        "encoder": "multiplex",
        "layers": 2,
        "dim": 128,
        "max_steps": 200,
    },
    "infograph": {
        "scaling": "columns",
        "encoder": "gin",
        "dim": 128,
        "layers": 4,
        "negatives": "batch",
        "readout": "sum",
        "critic": "separable",
        "batch_size": 128,
        "epochs": 20,
    },
}
# Where nodes have types, most walks start or end at another type, so each teaches less.
AUTO_ACROSS_TYPES: dict[str, Any] = {"learning_rate": 3e-3, "max_steps": 200, "patience": 50}
# What "auto" is when it is given a part that only the paper's objective has a place for.
AUTO_WITH_PAPERS_PARTS = {"scaling": "columns", "max_steps": 300}


@dataclass(frozen=True, kw_only=True)
class _FixedLength(Training):
    """The settings of a run whose length is known at its start."""

    schedule: str = "linear"

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.patience, self.max_steps) != (Training.patience, Training.max_steps):
            raise DGIError("only DGI stops early, by patience and max_steps; set steps or epochs")

    @classmethod
    def of(cls, values: Mapping[str, Any], preset: Mapping[str, Any] | None = None) -> Self:
        """Return `values` on top of a preset. Epochs replace a default number of steps."""
        length = {"steps": None} if values.get("epochs") else {}
        return super().of({**(preset or {}), **length, **values})


@dataclass(frozen=True, kw_only=True)
class CPCSettings(_FixedLength):
    """CPC's settings. `preset` is the kind of input, and the defaults are those for series."""

    preset: str = "series"
    encoder: str = "dense"
    context: str = "gru"
    latent_dim: int = 128
    dim: int = 256
    horizon: int = 12
    window: int = 64
    negatives: str = "batch"
    critic: str = "cosine"
    bound: str = "infonce"
    temperature: float = 0.1
    batch_size: int | None = 32
    learning_rate: float = 2e-3
    steps: int | None = 500

    def __post_init__(self) -> None:
        super().__post_init__()
        require_known("kind of negatives", self.negatives, ["batch", "sequence"])
        if self.window <= self.horizon:
            raise DGIError(f"window must be above the horizon of {self.horizon}, not {self.window}")


CPC_PRESETS: dict[str, dict[str, Any]] = {
    "series": {},
    "audio": {"steps": 3000},
    "walks": {
        "encoder": "multiscale",
        "latent_dim": 512,
        "dim": 128,
        "horizon": 2,
        "window": 4,
        "temperature": 0.2,
        "batch_size": 256,
        "learning_rate": 1e-3,
        "steps": 100,
    },
}


def resolve_cpc(given: Mapping[str, Any]) -> CPCSettings:
    """Return the settings for the given preset. The default window follows the horizon."""
    preset = CPC_PRESETS[require_known("preset", given.get("preset", "series"), CPC_PRESETS)]
    usual = CPCSettings(**preset)
    horizon = _checked("horizon", given.get("horizon", usual.horizon), int)
    return CPCSettings.of(given, preset | {"window": max(usual.window, 2 * horizon)})


@dataclass(frozen=True, kw_only=True)
class DeViSESettings(_FixedLength):
    """DeViSE's settings."""

    backbone: str | None = None
    text_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    bound: str = "hinge"
    margin: float = 0.1
    temperature: float = 0.1
    fine_tune: int = 0
    fine_tune_rate: float = 1e-5
    batch_size: int | None = 256


@dataclass(frozen=True, kw_only=True)
class SkipGramSettings(_FixedLength):
    """SkipGram's settings."""

    dim: int = 128
    window: int = 5
    noise: int = 10
    min_count: int = 1
    learning_rate: float = 0.01


@dataclass(frozen=True, kw_only=True)
class LinkSettings(_FixedLength):
    """LinkPredictor's settings. With no `temperature`, held-out edges choose it."""

    dim: int = 128
    temperature: float | None = None
    relation: str | None = None
    learning_rate: float = 0.05


@dataclass(frozen=True, kw_only=True)
class NCESettings(_FixedLength):
    """NCE's settings."""

    density: str = CUSTOM
    noise_ratio: float = 4.0
    batch_size: int | None = 1024
    learning_rate: float = 0.05
    steps: int | None = 1000


def _checked(name: str, value: Any, kind: Any) -> Any:
    """Return a setting's value as an int, a float or a str, whichever `kind` is."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if kind is int:
        least = 0 if name in ("steps", "seed", "fine_tune") else 1
        valid = is_number and isinstance(value, Integral) and least <= int(value) < 2**62
        wanted = f"a whole number from {least}"
        if valid and name.endswith("dim") and value > MAX_DIM:
            raise DGIError(f"{name} must be at most {MAX_DIM}, not {value!r}")
    elif kind is float:
        valid = is_number and isfinite(value) and value > 0
        wanted = "a number above 0"
    else:
        valid = isinstance(value, kind)
        wanted = "a name"
    if not valid:
        raise DGIError(f"{name} must be {wanted}, not {value!r}")
    return kind(value)
