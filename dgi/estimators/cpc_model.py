"""Building CPC's modules, and running them over whole sequences and walks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn

from dgi.errors import DGIError
from dgi.estimators.embedder import as_vectors
from dgi.estimators.parts import SCORING, Parts, Registries
from dgi.graph.device import GraphSource, Sampler
from dgi.methods import Futures, PredictiveCoding
from dgi.nn import CONTEXTS, ENCODERS, STEP_ENCODERS, AlongWalks, Context, Encoder, as_encoder
from dgi.settings import CPCSettings
from dgi.typing import Integers, Record, Vectors

_STEPS_AT_ONCE = 3 << 13
_STEPS_ENCODED_AT_ONCE = 1 << 11  # so that the encoder's hidden layer stays in the cache
_STEPS_SORTED_AT_ONCE = 1 << 17


def registries_for(preset: str | None) -> Registries:
    """Return the named parts that suit a kind of input or, with no `preset`, any kind."""
    encoders: Record = {}
    if preset != "walks":
        encoders |= STEP_ENCODERS
    if preset in ("walks", None):
        encoders |= ENCODERS
    if preset == "series":
        del encoders["waveform"]
    return {"encoder": encoders, "context": CONTEXTS, **SCORING}


@torch.no_grad()
def with_own_widths(settings: CPCSettings, own: Record, batch: Tensor | None) -> CPCSettings:
    """Take the widths of the user's modules, and refuse those that could see the future."""
    for kind in sorted(own.keys() & {"encoder", "context"}):
        layers = list(own[kind].modules())
        if any(isinstance(layer, nn.modules.batchnorm._BatchNorm) for layer in layers):
            raise DGIError(f"batch norm in the {kind} would leak the future; use LayerNorm")
        if any(getattr(layer, "bidirectional", False) for layer in layers):
            raise DGIError(f"a bidirectional layer in the {kind} sees later steps; turn that off")
    if "encoder" in own and batch is not None:
        latents = own["encoder"].to(batch.device, torch.float32).eval()(batch)
        settings = replace(settings, latent_dim=_width("encoder", latents, len(batch), None))
    if "context" in own:
        context = Context(own["context"]).to("cpu", torch.float32).eval()
        latents = torch.zeros(2, settings.window, settings.latent_dim)
        settings = replace(settings, dim=_width("context", context(latents), 2, settings.window))
        if not context.is_causal(latents):
            raise DGIError("the context sees later steps or other sequences; give it a causal mask")
    return settings


def _width(kind: str, output: object, batch: int, steps: int | None) -> int:
    shape = list(output.shape) if isinstance(output, Tensor) else []
    if len(shape) != 3 or shape[0] != batch or steps not in (None, shape[1]):
        found = shape or type(output).__name__
        raise DGIError(f"the {kind} must return [batch, steps, width], not {found}")
    return int(shape[2])


def assemble(settings: CPCSettings, own: Record, inputs: int) -> PredictiveCoding:
    """Return an untrained model for steps of `inputs` values each."""
    parts = Parts(registries_for(settings.preset), settings, own)
    width = settings.latent_dim
    if settings.preset == "walks":
        encoder = AlongWalks(as_encoder(parts.build("encoder", inputs, width, 1)))
    else:
        encoder = parts.build("encoder", inputs, width)
    context = Context(parts.build("context", width, settings.dim))
    futures = Futures(settings.dim, width, settings.horizon, settings.negatives == "sequence")
    return PredictiveCoding(encoder, context, futures, parts.infomax(width)).float()


@torch.no_grad()
def sequence_vectors(
    model: PredictiveCoding, ids: Sequence[str], frames: list[Tensor], contexts: bool, pooled: bool
) -> Iterator[Vectors]:
    """Yield, in order, each sequence's [steps, width] or, if `pooled`, the means of several."""
    device = next(model.parameters()).device
    lengths = np.array([len(steps) for steps in frames])

    def encode(rows: list[int]) -> Vectors:
        try:
            batch = torch.stack([frames[row] for row in rows])
            pieces = batch.split(max(_STEPS_ENCODED_AT_ONCE // batch.shape[1], 1))
            steps = torch.cat([model.encoder(piece.to(device)) for piece in pieces])
            steps = model.context(steps) if contexts else steps
        except (RuntimeError, IndexError) as error:
            which = f"{ids[rows[0]]!r}, of {lengths[rows[0]]} steps, or one like it"
            raise DGIError(
                f"the model cannot read {which}: {str(error).splitlines()[0]}"
            ) from error
        return as_vectors(steps.mean(1) if pooled else steps)

    # Within each block, sequences of one length are encoded together.
    ends = np.flatnonzero(np.diff(lengths.cumsum() // _STEPS_SORTED_AT_ONCE)) + 1
    for part in np.split(np.arange(len(frames)), ends):
        block: list[int] = part.tolist()
        results: dict[int, Vectors] = {}
        for length, group in groupby(sorted(block, key=lengths.item), lengths.item):
            rows = list(group)
            size = max(_STEPS_AT_ONCE // length, 1)
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                results.update(zip(batch, encode(batch), strict=True))
        ordered = [results[row] for row in block]
        yield from [np.stack(ordered)] if pooled else ordered


@torch.no_grad()
def walk_contexts(
    encoder: Encoder,
    context: nn.Module,
    source: GraphSource,
    shape: tuple[int, int],
    rows: Integers | None,
) -> Iterator[Vectors]:
    """Yield each node's mean context at the end of walks to it. `shape` is (walks, length).

    All nodes share the walks' random numbers, so a vector does not depend on which are asked for.
    """
    count, length = shape
    nodes = torch.arange(source.num_nodes) if rows is None else torch.from_numpy(rows)
    sampler = Sampler(source.edges, nodes.device)
    # The walks take one number from each equal part of the range, in a new order at each step.
    order = torch.rand(shape, generator=torch.Generator().manual_seed(0)).argsort(0)
    uniform = (order.double() + 0.5) / count
    patches_of = encoder.patch_lookup(source)
    for ends in nodes.split(max(_STEPS_AT_ONCE // (count * length), 1)):
        walks = sampler.walks(ends.repeat_interleave(count), length, uniform.repeat(len(ends), 1))
        latents = encoder.for_critic(patches_of(walks.flatten())).view(*walks.shape, -1)
        yield as_vectors(context(latents)[:, -1].unflatten(0, (len(ends), count)).mean(1))
