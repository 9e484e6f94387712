"""The parts of a model that are chosen by name, or that the user brings."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NoReturn

from torch import nn

from dgi.errors import DGIError, require_known
from dgi.mi import BOUNDS, CRITICS, Bound, Critic, Infomax
from dgi.nn import Compose
from dgi.settings import CUSTOM, NEEDED_PARTS, Training

# For each kind of part, what builds those that have names.
Tables = Mapping[str, Mapping[str, Any]]

SCORING: Tables = {"critic": CRITICS, "bound": BOUNDS}
_BASES = dict.fromkeys(NEEDED_PARTS, nn.Module) | {"critic": Critic, "bound": Bound}


def check_parts(tables: Tables, settings: Training, parts: Mapping[str, Any]) -> None:
    for kind, table in tables.items():
        if kind in parts:
            base, part = _BASES.get(kind), parts[kind]
            if isinstance(part, type) or not (isinstance(part, base) if base else callable(part)):
                wanted = f"a {base.__name__} instance" if base else "a callable"
                raise DGIError(f"{kind} must be a name or {wanted}, not {part!r}")
        elif (name := getattr(settings, kind)) != CUSTOM:
            for one in name.split("+") if kind == "corruption" else [name]:
                require_known(kind, one, table)


def copy_parts(parts: Mapping[str, Any]) -> dict[str, Any]:
    """Training changes copies of the user's modules, so every fit starts from their weights."""
    return dict(parts) | deepcopy({k: v for k, v in parts.items() if isinstance(v, nn.Module)})


class Builder:
    def __init__(self, tables: Tables, settings: Any, parts: Mapping[str, Any]) -> None:
        self.tables, self.settings, self.parts = tables, settings, parts

    def __call__(self, kind: str, *arguments: Any) -> Any:
        name = getattr(self.settings, kind)
        if name == CUSTOM:
            return self.parts.get(kind, _Missing(kind))
        built = [self.tables[kind][one](*arguments) for one in name.split("+")]
        return built[0] if len(built) == 1 else Compose(*built)

    def infomax(self, dim: int) -> Infomax:
        critic = self("critic", dim, dim)
        if self.settings.critic != CUSTOM:
            critic.temperature = self.settings.temperature
        return Infomax(critic, self("bound"))


class _Missing:
    """A user's part that a model was loaded without. Embedding needs only the encoder."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def __call__(self, *arguments: Any) -> NoReturn:
        raise DGIError(f"the model needs your own {self.kind}; pass {self.kind}= to dgi.load")

    encode = reduce = combine = __call__
