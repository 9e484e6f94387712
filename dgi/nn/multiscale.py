"""The default encoder: a node, its neighbourhood and its role, side by side."""

from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dgi.graph import Lazy, Source, Sweep, View
from dgi.nn.layered import Streaming
from dgi.nn.statistics import RandomFeatures, Standardiser, agreement, principal_axes
from dgi.ops import Table, padded, product, squared_lengths

HOPS = 5
_RESTART = 0.12
# Rows are divided by sqrt(length² + this), so a short row stays short and none blows up.
_SOFTNESS = 0.1
_CONTEXT_SOFTNESS = 0.02
# Keeps the logarithms of an isolated node and of an empty row finite.
_LOG_FLOOR = 0.01
_AGREEMENT_AXES = 16
# A user resembles no item, however much the edges say; the diffusion puts both in one space.
_BIPARTITE_AGREEMENT = 0.9
_MAX_ROLE_WIDTH = 32
_MIXED_UNITS_PER_COLUMN, _MAX_MIXED_UNITS = 3, 4096
_MEASURED_NODES = 32_768
# Each at an agreement of 0 and of 1: the own channel's share of the linear columns, and the
# context's length over the own channel's.
_OWN_SHARE = (0.8, 0.13)
_CONTEXT_RATIO = (0.3, 4.0)
# Adam's steps have one size, so the weights must too, however many features there are.
_WEIGHT_SIZE = 0.02


class MultiScale(Streaming):
    """Joins four channels, whose widths and weights follow how much neighbours agree.

    own:     the node's features on their principal axes. Training never touches it.
    context: the neighbours' trained patches: their mean, blended with a PageRank diffusion.
    role:    random features of the node's degree, its rank and the length of its features.
    mixed:   random features of the other three, in any columns that few features leave over.

    Call `prepare` before training and `calibrate` after it. What they measure stays frozen.
    """

    agreement: Tensor
    own_width: Tensor
    unit_square: Tensor

    def __init__(self, features: int, dim: int = 512) -> None:
        super().__init__()
        role = min(dim // 16, _MAX_ROLE_WIDTH)
        linear = min(2 * features, dim - role)
        self.dim, self.hops = dim, HOPS
        self.weight = nn.Parameter(torch.zeros(features, linear))  # own columns, then patches
        self.projected = Standardiser(linear)
        self.structure = Standardiser(3)
        self.role = RandomFeatures(3, 3, role)
        spare = dim - linear - role
        units = min(_MIXED_UNITS_PER_COLUMN * spare, _MAX_MIXED_UNITS)
        self.mixed = RandomFeatures(linear + role, 3, spare, units)
        self.register_buffer("agreement", torch.zeros(()))
        self.register_buffer("own_width", torch.zeros((), dtype=torch.int64))
        self.register_buffer("unit_square", torch.ones(()))

    @property
    def channels(self) -> dict[str, slice]:
        """Each channel's columns in the embeddings."""
        linear = self.weight.shape[1]
        ends = (0, int(self.own_width), linear, linear + self.role.width, self.dim)
        return dict(
            zip(("own", "context", "role", "mixed"), map(slice, ends, ends[1:]), strict=True)
        )

    @torch.no_grad()
    def prepare(self, source: Source, bipartite: bool = False) -> None:
        """Measure the agreement, share out the columns, and start from the principal axes."""
        features, linear = self.weight.shape
        nodes = _measured_nodes(source)
        squares = squared_lengths(sample := source.features(nodes))
        self.unit_square.copy_(squares.mean().where(squares.any(), 1))
        axes = principal_axes(sample, self._gains(squares), max(linear, _AGREEMENT_AXES))

        sweep, first = Sweep(source, 1, self.dim, nodes), axes[:, :_AGREEMENT_AXES].contiguous()
        leading = sweep.store(lambda rows: self._project(sweep.features(rows), first), 1)
        around = torch.cat([*sweep.chunks(lambda rows: sweep.gather("neighbours", rows, leading))])
        linked = sweep.degree(sampled := slice(0, len(nodes)))[:, 0] > 0
        agreed = agreement(sweep.read(leading, sampled)[linked], around[linked])
        agreed = max(agreed, _BIPARTITE_AGREEMENT * bipartite)
        share = _OWN_SHARE[0] + agreed * (_OWN_SHARE[1] - _OWN_SHARE[0])
        # Neither channel is wider than the features, and the context always has a column.
        own = min(max(round(share * linear), linear - features), features, linear - 1)
        self.agreement.fill_(agreed)
        self.own_width.fill_(own)
        start = torch.cat([axes[:, :own], axes[:, : linear - own]], 1)
        self.weight.copy_(start * _WEIGHT_SIZE * features**0.5)

    @torch.no_grad()
    def calibrate(self, source: Source) -> None:
        """Measure each channel's centre and spread. One hop stands in for the whole diffusion."""
        sweep = Sweep(source, 1, self.dim, nodes := _measured_nodes(source))
        projected = self._project(sweep.features(slice(0, len(nodes))), self.weight)
        for name in ("own", "context"):
            self.projected.measure(projected, self.channels[name])
        structure = torch.cat([*sweep.chunks(self._structure(sweep))])
        # Only centred: logarithms have no unit, so a graph of even degrees has faint roles.
        self.structure.mean.copy_(structure.mean(0))
        self.role.measure(self.structure(structure))
        if self.mixed.width:
            self.mixed.measure(torch.cat([*sweep.chunks(self._unweighted(sweep))]))

    def patches(self, table: Table) -> Tensor:
        """What training shapes: a vector for each row of features, before any neighbour is seen."""
        return self._project(table, self.weight[:, self.channels["context"]])

    @torch.no_grad()
    def encode(self, *views: View) -> Tensor:
        """With no gradient: training reads `patches`."""
        sweeps = (Sweep(view, self.hops, self.dim) for view in views)
        return torch.cat([chunk for sweep in sweeps for chunk in sweep.chunks(self.stream(sweep))])

    def stream(self, sweep: Sweep) -> Lazy:
        unweighted, weights = self._unweighted(sweep), self._weights()

        def vectors(rows: slice) -> Tensor:
            channels = unweighted(rows)
            if not self.mixed.width:
                return channels.mul_(weights)
            return torch.cat([channels * weights, self.mixed(channels)], 1)

        return vectors

    def _unweighted(self, sweep: Sweep) -> Lazy:
        """The channels own, context and role."""
        own, structure = self._linear(sweep, "own"), self._structure(sweep)
        diffused = patches = sweep.store(self._linear(sweep, "context"), sweep.hops)

        def diffuse(table: Tensor, rows: slice) -> Tensor:
            return sweep.gather("symmetric", rows, table).lerp_(sweep.read(patches, rows), _RESTART)

        for reach in range(sweep.hops - 1, 0, -1):
            diffused = sweep.store(partial(diffuse, diffused), reach)
        near = patches[: sweep.counts[1]]

        def channels(rows: slice) -> Tensor:
            context = sweep.gather("neighbours", rows, near)
            context.lerp_(diffuse(diffused, rows), self.agreement)
            context *= (squared_lengths(context) + _CONTEXT_SOFTNESS).rsqrt()
            return torch.cat([own(rows), context, self.role(self.structure(structure(rows)))], 1)

        return channels

    def _linear(self, sweep: Sweep, channel: str) -> Lazy:
        columns = self.channels[channel]
        weight = padded(self.weight.detach()[:, columns])
        return lambda rows: self.projected(self._project(sweep.features(rows), weight), columns)

    def _structure(self, sweep: Sweep) -> Lazy:
        inverses = sweep.store(lambda rows: 1 / sweep.degree(rows).clamp(min=1), 1)

        def logarithms(rows: slice) -> Tensor:
            degree = sweep.degree(rows)
            rank = degree * sweep.gather("neighbours", rows, inverses)  # a step of PageRank
            squares = squared_lengths(sweep.features(rows)) / self.unit_square
            return torch.cat([degree + 1, rank + _LOG_FLOOR, squares + _LOG_FLOOR], 1).log()

        return logarithms

    def _gains(self, squares: Tensor) -> Tensor:
        return (squares + _SOFTNESS * self.unit_square).rsqrt()

    def _project(self, table: Table, weight: Tensor) -> Tensor:
        return product(table, weight) * self._gains(squared_lengths(table))

    def _weights(self) -> Tensor:
        # The odds of the agreement are the signal-to-noise ratio of a Gaussian channel.
        ratio = (self.agreement / (1 - self.agreement)).sqrt().clamp(*_CONTEXT_RATIO)
        weights = (1 + ratio**2).rsqrt().repeat(self.channels["role"].stop)
        weights[self.channels["context"]] *= ratio
        return weights


def _measured_nodes(source: Source) -> NDArray[Any]:
    return torch.randperm(source.num_nodes)[:_MEASURED_NODES].sort().values.numpy()
