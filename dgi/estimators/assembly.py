"""Building DGI's modules from settings and from the user's own parts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from dgi.estimators.parts import SCORING, Builder, Tables
from dgi.graph import Adjacency, Source, View
from dgi.methods import DeepGraphInfomax, NeighbourhoodInfomax
from dgi.nn import CORRUPTIONS, ENCODERS, READOUTS, Encoder, MultiScale
from dgi.settings import MULTISCALE, Settings

Model = DeepGraphInfomax | NeighbourhoodInfomax

DGI_PARTS: Tables = {
    "encoder": ENCODERS | {MULTISCALE: lambda features, dim, _: MultiScale(features, dim)},
    "corruption": CORRUPTIONS,
    "readout": READOUTS,
    **SCORING,
}


@torch.no_grad()
def output_width(encoder: Encoder, source: Source) -> int:
    """Run the encoder on two linked nodes, which also gives lazy layers their weights."""
    pair = Adjacency(sp.csr_array(1 - np.eye(2)), False, source.device)
    view = View(source.features(slice(0, 2)), pair)
    return int(encoder.to(source.device, torch.float32).eval()(view).shape[1])


def assemble(settings: Settings, parts: Mapping[str, Any], features: int) -> Model:
    build, dim = Builder(DGI_PARTS, settings, parts), settings.dim
    encoder = build("encoder", features, dim, settings.layers)
    infomax, corruption = build.infomax(dim), build("corruption", settings)
    if settings.encoder == MULTISCALE:
        return NeighbourhoodInfomax(encoder, corruption, infomax).float()
    if settings.negatives == "batch":
        corruption = None
    return DeepGraphInfomax(encoder, corruption, build("readout", dim), infomax).float()
