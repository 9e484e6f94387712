"""The parts of a model that are chosen by name, or that the user brings."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NoReturn

from torch import nn

from dgi.errors import DGIError, require_known
from dgi.mi import BOUNDS, CRITICS, Bound, Critic, Infomax
from dgi.nn import Compose
from dgi.settings import CUSTOM, NEEDED_PARTS, CPCSettings, DeViSESettings, Settings
from dgi.typing import Record

# For each kind of part, the functions that build those with names. Callers pass the registries
# themselves, never copies made at import, so that a part which is registered later is found.
type Registries = Mapping[str, Mapping[str, Callable[..., Any]]]

SCORING: Registries = {"critic": CRITICS, "bound": BOUNDS}
_BASE_CLASSES = dict.fromkeys(NEEDED_PARTS, nn.Module) | {"critic": Critic, "bound": Bound}


@dataclass(frozen=True)
class Parts:
    """A model's parts: the user's `own`, and those that `settings` names in `registries`."""

    registries: Registries
    settings: Settings | CPCSettings | DeViSESettings
    own: Record

    def check(self) -> None:
        """Refuse an unknown name, or an object of the wrong kind."""
        for kind, registry in self.registries.items():
            if kind in self.own:
                _check_own(kind, self.own[kind])
            elif getattr(self.settings, kind) != CUSTOM:
                for name in self._names(kind):
                    require_known(kind, name, registry)

    def build(self, kind: str, *arguments: object) -> Any:
        """Return the part of that kind. A named one is built from `arguments`."""
        if getattr(self.settings, kind) == CUSTOM:
            return self.own.get(kind, _Missing(kind))
        registry = self.registries[kind]
        names = [require_known(kind, name, registry) for name in self._names(kind)]
        built = [registry[name](*arguments) for name in names]
        return built[0] if len(built) == 1 else Compose(*built)

    def infomax(self, dim: int) -> Infomax:
        """Return the critic and the bound, for anchors and candidates of width `dim`."""
        critic = self.build("critic", dim, dim)
        if getattr(self.settings, "critic", None) != CUSTOM:
            critic.temperature = self.settings.temperature
        return Infomax(critic, self.build("bound"))

    def _names(self, kind: str) -> list[str]:
        name: str = getattr(self.settings, kind)
        return name.split("+") if kind == "corruption" else [name]


def copy_parts(parts: Record) -> Record:
    """Copy the user's modules, so that every fit starts from their weights and leaves them."""
    parts = {
        kind: Compose(*part) if isinstance(part, list | tuple) else part
        for kind, part in parts.items()
    }
    return parts | deepcopy({k: part for k, part in parts.items() if isinstance(part, nn.Module)})


def _check_own(kind: str, part: object) -> None:
    if kind == "corruption" and isinstance(part, list | tuple):
        part = Compose(*part)
    base = _BASE_CLASSES.get(kind)
    if isinstance(part, type) or not (isinstance(part, base) if base else callable(part)):
        wanted = f"a {base.__name__} instance" if base else "a callable"
        raise DGIError(f"{kind} must be a name or {wanted}, not {part!r}")


class _Missing:
    """A user's part that a model was loaded without. Embedding needs only the encoder."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def __call__(self, *arguments: object) -> NoReturn:
        raise DGIError(f"the model needs your own {self.kind}; pass {self.kind}= to dgi.load")

    encode = reduce = combine = __call__
