"""Telling whether a fit can replay its steps from a CUDA graph."""

from torch import nn

from dgi.graph.device import WholeGraph
from dgi.methods import DeepGraphInfomax
from dgi.mi import Infomax
from dgi.nn import Compose, EdgeFlips, PyGEncoder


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


def _is_known(part: object) -> bool:
    is_ours = type(part).__module__.startswith(("dgi.", "torch.nn."))
    return is_ours and not isinstance(part, EdgeFlips | PyGEncoder)
