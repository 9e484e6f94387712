"""Deciding whether a fit replays its steps from a CUDA graph."""

from torch import nn

from dgi.graph.device import View, WholeGraph
from dgi.methods import DeepGraphInfomax
from dgi.mi import Infomax
from dgi.nn import Compose, EdgeFlips
from dgi.settings import Settings

# Beyond this, a step's arithmetic hides its launches, and a recording only doubles its memory.
_MOST_PATCH_VALUES = 1 << 25


def is_recordable(model: nn.Module, batches: object) -> bool:
    """Tell whether every step runs the same kernels, with no part that works on the host.

    A recording would replay whatever such a part did once, such as one draw of edge flips.
    """
    if not (isinstance(batches, WholeGraph) and isinstance(model, DeepGraphInfomax)):
        return False
    parts: list[object] = [*model.modules(), model.corruption, model.readout]
    for module in model.modules():
        if isinstance(module, Compose):
            parts += module.corruptions
        if isinstance(module, Infomax):
            parts.append(module.bound)
    return all(map(_is_known, parts))


def repays_recording(batches: object, settings: Settings) -> bool:
    """Tell whether the step is so small that launching its kernels takes most of its time."""
    if not (isinstance(batches, WholeGraph) and isinstance(batches.view, View)):
        return False
    return batches.view.num_nodes * settings.dim * settings.layers <= _MOST_PATCH_VALUES


def _is_known(part: object) -> bool:
    is_ours = type(part).__module__.startswith(("dgi.", "torch.nn."))
    return is_ours and not isinstance(part, EdgeFlips)
