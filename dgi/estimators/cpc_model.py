"""Building CPC's modules, and running them over whole sequences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dgi.errors import DGIError
from dgi.estimators.assembly import DGI_PARTS
from dgi.estimators.inference import Vectors, checked
from dgi.estimators.parts import SCORING, Builder, Tables
from dgi.graph import Paths, Sampler, Streamed
from dgi.methods import Futures, PredictiveCoding
from dgi.nn import CONTEXTS, STEP_ENCODERS, AlongWalks, Context, MultiScale, as_encoder
from dgi.settings import CPCSettings

_STEPS_AT_ONCE, _STEPS_SORTED_AT_ONCE = 1 << 13, 1 << 17
_WALKS_PER_NODE = 16


def parts_for(preset: str | None) -> Tables:
    """With no `preset`, those of them all."""
    encoders = {"series": {"dense": STEP_ENCODERS["dense"]}, "walks": DGI_PARTS["encoder"]}
    every = {**STEP_ENCODERS, **DGI_PARTS["encoder"]}
    chosen = every if preset is None else encoders.get(preset, STEP_ENCODERS)
    return {"encoder": chosen, "context": CONTEXTS, **SCORING}


@torch.no_grad()
def sized(settings: CPCSettings, parts: Mapping[str, Any], batch: Tensor | None) -> CPCSettings:
    """Take the widths of the user's modules, and refuse those that could see the future."""
    own = {kind: parts[kind] for kind in ("encoder", "context") if kind in parts}
    for kind, module in own.items():
        if any(isinstance(layer, nn.modules.batchnorm._BatchNorm) for layer in module.modules()):
            raise DGIError(f"batch norm in the {kind} would leak the future; use LayerNorm")
        if any(getattr(layer, "bidirectional", False) for layer in module.modules()):
            raise DGIError(f"a bidirectional layer in the {kind} sees later steps; turn that off")
    if "encoder" in own and batch is not None:
        latents = own["encoder"].to(batch.device, torch.float32).eval()(batch)
        settings = replace(settings, latent_dim=_width("encoder", latents, len(batch), None))
    if "context" in own:
        context = Context(own["context"]).to("cpu", torch.float32).eval()
        like = torch.zeros(2, settings.window, settings.latent_dim)
        settings = replace(settings, dim=_width("context", context(like), 2, settings.window))
        if not context.is_causal(like):
            raise DGIError("the context sees later steps or other sequences; give it a causal mask")
    return settings


def _width(kind: str, output: Any, batch: int, steps: int | None) -> int:
    shape = list(output.shape) if isinstance(output, Tensor) else []
    if len(shape) != 3 or shape[0] != batch or steps not in (None, shape[1]):
        found = shape or type(output).__name__
        raise DGIError(f"the {kind} must return [batch, steps, width], not {found}")
    return int(shape[2])


def assemble(settings: CPCSettings, parts: Mapping[str, Any], inputs: int) -> PredictiveCoding:
    build, width = Builder(parts_for(settings.preset), settings, parts), settings.latent_dim
    if settings.preset == "walks":
        encoder = AlongWalks(as_encoder(build("encoder", inputs, width, 1)))
    else:
        encoder = build("encoder", inputs, width)
    context = Context(build("context", width, settings.dim))
    futures = Futures(settings.dim, width, settings.horizon, settings.negatives == "sequence")
    return PredictiveCoding(encoder, context, futures, build.infomax(width)).float()


@torch.no_grad()
def sequence_chunks(
    model: PredictiveCoding, ids: Sequence[str], frames: list[Tensor], contexts: bool, pooled: bool
) -> Iterator[Vectors]:
    """In order: each sequence's [steps, width], or the means of several."""
    device, lengths = next(model.parameters()).device, np.array([len(one) for one in frames])
    ends = np.flatnonzero(np.diff(lengths.cumsum() // _STEPS_SORTED_AT_ONCE)) + 1
    for block in np.split(np.arange(len(frames)), ends):
        results: dict[int, Vectors] = {}
        for length, group in groupby(sorted(block, key=lengths.item), lengths.item):
            rows, size = [*group], max(_STEPS_AT_ONCE // length, 1)
            for some in (rows[at : at + size] for at in range(0, len(rows), size)):
                try:
                    steps = model.encoder(torch.stack([frames[row] for row in some]).to(device))
                    steps = model.context(steps) if contexts else steps
                except (RuntimeError, IndexError) as error:
                    problem = (
                        f"the model cannot read {ids[some[0]]!r}, of {length} steps, or one like it"
                    )
                    raise DGIError(f"{problem}: {str(error).splitlines()[0]}") from error
                results |= dict(zip(some, checked(steps.mean(1) if pooled else steps), strict=True))
        ordered = [results[row] for row in block]
        yield from [np.stack(ordered)] if pooled else ordered


@torch.no_grad()
def walk_contexts(
    model: PredictiveCoding, source: Streamed, length: int, rows: NDArray[Any] | None
) -> Iterator[Vectors]:
    """Each node's mean context at the end of walks to it. All nodes share the walks' chances."""
    assert isinstance(model.encoder, AlongWalks)
    nodes = torch.arange(source.num_nodes) if rows is None else torch.from_numpy(rows)
    sampler = Sampler(source.edges, nodes.device)
    generator = torch.Generator().manual_seed(0)
    # One chance from each sixteenth of the range, in a different order at each step.
    chances = torch.rand(_WALKS_PER_NODE, length, generator=generator).argsort(0).double()
    chances = (chances + 0.5) / _WALKS_PER_NODE
    patches = None
    if not isinstance(model.encoder.nodes, MultiScale):
        patches = model.encoder.nodes(source.resident())
    for some in nodes.split(max(_STEPS_AT_ONCE // (_WALKS_PER_NODE * length), 1)):
        ends = some.repeat_interleave(_WALKS_PER_NODE)
        walks = sampler.walks(ends, length, chances.repeat(len(some), 1))
        latents = model.encoder(Paths(source, walks)) if patches is None else patches[walks]
        yield checked(model.context(latents)[:, -1].unflatten(0, (len(some), -1)).mean(1))
