"""Encoders turn views of a graph into patches: a vector per node."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from dgi.errors import DGIError
from dgi.graph.device import Kind
from dgi.nn.encoder import Encoder
from dgi.nn.layered import Inputs, Layered
from dgi.nn.multiplex import Multiplex
from dgi.nn.multiscale import MultiScale
from dgi.ops import Linear, Rows, biased_prelu, dense


def _glorot(inputs: int, dim: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, dim)))


def _widths(features: int, dim: int, layers: int) -> list[int]:
    return [features] + [dim] * (layers - 1)


def _add_to(fresh: Tensor, other: Tensor) -> Tensor:
    """Return the sum. Without gradients it overwrites `fresh`, which spares new memory."""
    return fresh + other if torch.is_grad_enabled() else fresh.add_(other)


class _Convolution(nn.Module):
    """Computes PReLU(Â X W + b), with one learned slope as in the authors' code."""

    def __init__(self, kind: Kind, inputs: int, dim: int, gathered: int | None = None) -> None:
        super().__init__()
        self.kind = kind
        self.weight = _glorot(inputs, gathered or dim)
        self.bias = nn.Parameter(torch.zeros(dim))
        self.slope = nn.Parameter(torch.full((1,), 0.25))

    def forward(self, inputs: Inputs) -> Rows:
        return inputs.activated(self.kind, self.weight, self.bias, self.slope)


class GCN(Layered):
    """Layers of PReLU(D^-1/2 (A + I) D^-1/2 X W + b)."""

    def __init__(self, features: int, dim: int = 512, layers: int = 1) -> None:
        super().__init__(_Convolution("symmetric", n, dim) for n in _widths(features, dim, layers))


class MeanPool(Layered):
    """Layers of PReLU(D^-1 (A + I) X W + b)."""

    def __init__(self, features: int, dim: int = 512, layers: int = 1) -> None:
        super().__init__(_Convolution("mean", n, dim) for n in _widths(features, dim, layers))


class _Skip(_Convolution):
    def __init__(self, inputs: int, dim: int) -> None:
        super().__init__("mean", inputs, dim, dim - dim // 2)
        self.skip = _glorot(inputs, dim // 2)

    def forward(self, inputs: Inputs) -> Rows:
        halves = [inputs.own(self.skip), inputs.around(self.kind, self.weight)]
        return biased_prelu(torch.cat(halves, 1), self.bias, self.slope)


class SkipMeanPool(Layered):
    """The paper's encoder for Reddit: layers of PReLU((X W' ‖ D^-1 (A + I) X W) + b)."""

    def __init__(self, features: int, dim: int = 512, layers: int = 3) -> None:
        if dim < 2:
            raise DGIError("the skip encoder needs a dim of 2 or more")
        super().__init__(_Skip(n, dim) for n in _widths(features, dim, layers))


class _Sage(_Convolution):
    def __init__(self, inputs: int, dim: int) -> None:
        super().__init__("neighbours", inputs, dim)
        self.skip = _glorot(inputs, dim)

    def forward(self, inputs: Inputs) -> Rows:
        both = _add_to(inputs.around(self.kind, self.weight), inputs.own(self.skip))
        return biased_prelu(both, self.bias, self.slope)


class Sage(Layered):
    """GraphSAGE, as in PyG's inductive example: layers of PReLU(X W' + D^-1 A X W + b)."""

    def __init__(self, features: int, dim: int = 512, layers: int = 3) -> None:
        super().__init__(_Sage(n, dim) for n in _widths(features, dim, layers))


class _Accumulating(_Convolution):
    """Adds the layer's input to its output. The first layer projects it."""

    def __init__(self, inputs: int, dim: int, first: bool) -> None:
        super().__init__("mean", inputs, dim)
        self.skip = _glorot(inputs, dim) if first else None

    def forward(self, inputs: Inputs) -> Rows:
        return _add_to(dense(super().forward(inputs)), inputs.own(self.skip))


class DenseSkipMeanPool(Layered):
    """The paper's encoder for PPI: each mean-pool layer reads X W' plus all earlier outputs."""

    def __init__(self, features: int, dim: int = 512, layers: int = 3) -> None:
        *early, last = _widths(features, dim, layers)
        stack = [_Accumulating(n, dim, first=depth == 0) for depth, n in enumerate(early)]
        super().__init__([*stack, _Convolution("mean", last, dim)])


class _Summing(nn.Module):
    def __init__(self, inputs: int, dim: int, first: bool) -> None:
        super().__init__()
        self.first = first
        self.weight = _glorot(inputs, dim)
        self.bias = nn.Parameter(torch.zeros(dim))
        self.rest = nn.Sequential(
            nn.ReLU(True), Linear(dim, dim), nn.ReLU(True), nn.BatchNorm1d(dim)
        )

    def forward(self, inputs: Inputs) -> Tensor:
        new: Tensor = self.rest(_add_to(inputs.around("sum", self.weight), self.bias))
        return new if self.first else torch.cat([inputs.own(), new], 1)


class GIN(Layered):
    """Layers of BatchNorm(MLP((A + I) X)), side by side. Each reads all before it."""

    def __init__(self, features: int, dim: int = 128, layers: int = 4) -> None:
        if dim < layers:
            raise DGIError(f"the gin encoder needs a dim of {layers} or more, one for each layer")
        # A layer fills the columns from a to b, and reads those before a, or else the features.
        spans = pairwise(dim * depth // layers for depth in range(layers + 1))
        super().__init__(_Summing(a or features, b - a, first=a == 0) for a, b in spans)


# Each entry builds an encoder from the number of features, the width and the depth.
ENCODERS: dict[str, Callable[[int, int, int], Encoder]] = {
    "multiscale": MultiScale,
    "gcn": GCN,
    "mean-pool": MeanPool,
    "skip": SkipMeanPool,
    "dense-skip": DenseSkipMeanPool,
    "sage": Sage,
    "gin": GIN,
    "multiplex": partial(Multiplex, GCN),
}
