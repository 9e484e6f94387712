"""Building DGI's modules from settings and from the user's own parts."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp
import torch
from torch import nn

from dgi.errors import DGIError, require_known
from dgi.graph import Adjacency, Source, View
from dgi.methods import DeepGraphInfomax, NeighbourhoodInfomax
from dgi.mi import BOUNDS, CRITICS, Bound, Critic, Infomax
from dgi.nn import CORRUPTIONS, ENCODERS, READOUTS, Compose, Encoder, MultiScale, PyGEncoder
from dgi.settings import CUSTOM, MULTISCALE, Settings

Model = DeepGraphInfomax | NeighbourhoodInfomax

_NAMED: dict[str, Mapping[str, Any]] = {
    "encoder": ENCODERS | {MULTISCALE: lambda features, dim, _: MultiScale(features, dim)},
    "corruption": CORRUPTIONS,
    "readout": READOUTS,
    "critic": CRITICS,
    "bound": BOUNDS,
}
_BASES = {"encoder": nn.Module, "critic": Critic, "bound": Bound}


def check_parts(settings: Settings, parts: Mapping[str, Any]) -> None:
    for kind, table in _NAMED.items():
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
    copies = dict(parts) | deepcopy({k: v for k, v in parts.items() if isinstance(v, nn.Module)})
    if "encoder" in copies and not isinstance(copies["encoder"], Encoder):
        copies["encoder"] = PyGEncoder(copies["encoder"])
    return copies


@torch.no_grad()
def output_width(encoder: Encoder, source: Source) -> int:
    """Run the encoder on two linked nodes, which also gives lazy layers their weights."""
    pair = Adjacency(sp.csr_array(1 - np.eye(2)), False, source.device)
    view = View(source.features(slice(0, 2)), pair)
    return int(encoder.to(source.device, torch.float32).eval()(view).shape[1])


def assemble(settings: Settings, parts: Mapping[str, Any], features: int) -> Model:
    def build(kind: str, *arguments: Any) -> Any:
        name = getattr(settings, kind)
        if name == CUSTOM:
            return parts.get(kind, _Missing(kind))
        built = [_NAMED[kind][one](*arguments) for one in name.split("+")]
        return built[0] if len(built) == 1 else Compose(*built)

    dim = settings.dim
    encoder = build("encoder", features, dim, settings.layers)
    critic = build("critic", dim, dim)
    if settings.critic != CUSTOM:
        critic.temperature = settings.temperature
    infomax, corruption = Infomax(critic, build("bound")), build("corruption", settings)
    if settings.encoder == MULTISCALE:
        return NeighbourhoodInfomax(encoder, corruption, infomax).float()
    if settings.negatives == "batch":
        corruption = None
    return DeepGraphInfomax(encoder, corruption, build("readout", dim), infomax).float()


class _Missing:
    """A user's part that a model was loaded without. Embedding needs only the encoder."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def __call__(self, *arguments: Any) -> NoReturn:
        raise DGIError(f"the model needs your own {self.kind}; pass {self.kind}= to dgi.load")

    encode = reduce = combine = __call__
