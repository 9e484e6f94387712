"""Every setting, declared once for the constructor, recipes, flags and the model file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from math import isfinite
from numbers import Integral, Real
from typing import Any, Self, get_args

from dgi.errors import DGIError, require_known

# The settings that take an object in place of a name. A model file then records them as CUSTOM.
NEEDED_PARTS = ("encoder", "context", "backbone", "density")  # a model gives nothing without these
PARTS = (*NEEDED_PARTS, "corruption", "readout", "critic", "bound")
CUSTOM = "custom"
MULTISCALE = "multiscale"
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
            value, kinds = getattr(self, field.name), get_args(field.type) or (field.type,)
            if value is not None or type(None) not in kinds:
                object.__setattr__(self, field.name, _checked(field.name, value, kinds[0]))
        require_known("schedule", self.schedule, ["constant", "linear"])

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        for name in values:
            require_known("setting", name, [field.name for field in fields(cls)])
        return cls(**values)


@dataclass(frozen=True, kw_only=True)
class Settings(Training):
    """DGI's set-up. The defaults are the paper's transductive model."""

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
        require_known("use of structure", self.structure, ["if-needed", "always"])
        require_known("kind of negatives", self.negatives, ["corrupted", "other-graph", "batch"])
        for name, needed in _MULTISCALE_NEEDS.items():
            if self.encoder == MULTISCALE and getattr(self, name) != needed:
                raise DGIError(f"the multiscale encoder needs {name}={needed!r}")


_MULTISCALE_NEEDS = {
    "layers": 1,
    "corruption": "dropout",
    "flip_rate": None,
    "negatives": "corrupted",
    "readout": "mean",
}

PRESETS: dict[str, dict[str, Any]] = {
    "auto": {
        **_MULTISCALE_NEEDS,
        "scaling": "columns",
        "encoder": MULTISCALE,
        "dropout_rate": 0.3,
        "critic": "cosine",
        "bound": "infonce",
        "temperature": 0.2,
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
# What "auto" is with a part that only the paper's whole-graph contrast has a place for.
_AUTO_WITH_PAPERS_PARTS = {"scaling": "columns", "max_steps": 300}


def resolve(preset: str, overrides: Mapping[str, Any]) -> Settings:
    """The preset's settings with `overrides` on top."""
    base = PRESETS[require_known("preset", preset, PRESETS)]
    if preset == "auto" and not _suits_multiscale(overrides):
        base = _AUTO_WITH_PAPERS_PARTS
    return Settings.of({"preset": preset, **base, **overrides})


def _suits_multiscale(overrides: Mapping[str, Any]) -> bool:
    if "encoder" in overrides:
        return bool(overrides["encoder"] == MULTISCALE)
    return all(overrides.get(name, needed) == needed for name, needed in _MULTISCALE_NEEDS.items())


@dataclass(frozen=True, kw_only=True)
class _Planned(Training):
    """For a run whose length is known at its start."""

    schedule: str = "linear"

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.patience, self.max_steps) != (Training.patience, Training.max_steps):
            raise DGIError("only DGI stops early, by patience and max_steps; set steps or epochs")


@dataclass(frozen=True, kw_only=True)
class CPCSettings(_Planned):
    """`preset` is the kind of input. The defaults are those for series."""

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
        "encoder": MULTISCALE,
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


def resolve_cpc(preset: str, overrides: Mapping[str, Any]) -> CPCSettings:
    base = CPCSettings(preset=preset, **CPC_PRESETS[require_known("preset", preset, CPC_PRESETS)])
    horizon = _checked("horizon", overrides.get("horizon", base.horizon), int)
    overrides = counted(overrides)
    return CPCSettings.of(asdict(base) | {"window": max(base.window, 2 * horizon), **overrides})


@dataclass(frozen=True, kw_only=True)
class DeViSESettings(_Planned):
    backbone: str | None = None
    text_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    bound: str = "hinge"
    margin: float = 0.1
    temperature: float = 0.1
    fine_tune: int = 0
    fine_tune_rate: float = 1e-5
    batch_size: int | None = 256


@dataclass(frozen=True, kw_only=True)
class SkipGramSettings(_Planned):
    dim: int = 128
    window: int = 5
    noise: int = 10
    min_count: int = 1
    learning_rate: float = 0.01


@dataclass(frozen=True, kw_only=True)
class NCESettings(_Planned):
    density: str = CUSTOM
    noise_ratio: float = 4.0
    batch_size: int | None = 1024
    learning_rate: float = 0.05
    steps: int | None = 1000


def counted(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The user's `epochs` take the place of a default number of steps."""
    return ({"steps": None} if overrides.get("epochs") else {}) | dict(overrides)


@dataclass(frozen=True)
class Columns:
    """The columns that a graph was read from. A model keeps them, to read later files alike."""

    source_column: str | None = None
    target_column: str | None = None
    weight_column: str | None = None
    id_column: str | None = None
    bipartite: bool = False


def _checked(name: str, value: Any, kind: Any) -> Any:
    number = not isinstance(value, bool)
    if kind is int:
        least = 0 if name in ("steps", "seed", "fine_tune") else 1
        valid = number and isinstance(value, Integral) and least <= int(value) < 2**62
        wanted = f"a whole number from {least}"
        if valid and name.endswith("dim") and value > MAX_DIM:
            valid, wanted = False, f"at most {MAX_DIM}"
    elif kind is float:
        valid = number and isinstance(value, Real) and isfinite(value) and float(value) > 0
        wanted = "a number above 0"
    else:
        valid, wanted = isinstance(value, kind), "a name"
    if not valid:
        raise DGIError(f"{name} must be {wanted}, not {value!r}")
    return kind(value)
