"""The default encoder: a node, its neighbourhood and its role, side by side."""

import torch
from torch import Tensor, nn

from dgi.graph import Adjacency, View
from dgi.nn.encoders import Encoder
from dgi.nn.statistics import RandomFeatures, Standardiser, agreement, principal_axes
from dgi.ops import Table, product, squared_lengths, take

HOPS = 5
_RESTART = 0.12
# Rows are divided by sqrt(length² + this), so a short row stays short and none blows up.
_SOFTNESS = 0.1
_CONTEXT_SOFTNESS = 0.02
# Keeps the logarithms of an isolated node and of an empty row finite.
_LOG_FLOOR = 0.01
_AGREEMENT_AXES = 16
_MAX_ROLE_WIDTH = 32
_MIXED_UNITS_PER_COLUMN, _MAX_MIXED_UNITS = 3, 4096
_ROWS_FOR_AXES = 32_768
# Each at an agreement of 0 and of 1: the own channel's share of the linear columns, and the
# context's length over the own channel's.
_OWN_SHARE = (0.8, 0.13)
_CONTEXT_RATIO = (0.3, 4.0)
# Adam's steps have one size, so the weights must too, however many features there are.
_WEIGHT_SIZE = 0.02


class MultiScale(Encoder):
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
        self.dim = dim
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
    def prepare(self, view: View) -> None:
        """Measure the agreement, share out the columns, and start from the principal axes."""
        table, adjacency = view.ordered_table, view.adjacency
        features, linear = self.weight.shape
        self.unit_square.copy_(squared_lengths(table).mean())
        sample = take(table, torch.randperm(len(table), device=adjacency.device)[:_ROWS_FOR_AXES])
        count = max(linear, _AGREEMENT_AXES)
        axes = principal_axes(sample, self._gains(squared_lengths(sample)), count)

        leading = self._project(table, axes[:, :_AGREEMENT_AXES])
        linked = adjacency.degree > 0
        agreed = agreement(leading[linked], product(adjacency.neighbours, leading)[linked])
        share = _OWN_SHARE[0] + agreed * (_OWN_SHARE[1] - _OWN_SHARE[0])
        # Neither channel is wider than the features, and the context always has a column.
        own = min(max(round(share * linear), linear - features), features, linear - 1)
        self.agreement.fill_(agreed)
        self.own_width.fill_(own)
        start = torch.cat([axes[:, :own], axes[:, : linear - own]], 1)
        self.weight.copy_(start * _WEIGHT_SIZE * features**0.5)

    @torch.no_grad()
    def calibrate(self, view: View) -> None:
        """Measure each channel's centre and spread."""
        self._encode(view, measure=True)

    def patches(self, table: Table) -> Tensor:
        """What training shapes: a vector for each row of features, before any neighbour is seen."""
        return self._project(table, self.weight[:, self.channels["context"]])

    def encode(self, *views: View) -> Tensor:
        encoded = [self._encode(view) for view in views]
        return encoded[0] if len(encoded) == 1 else torch.cat(encoded)

    def _encode(self, view: View, measure: bool = False) -> Tensor:
        table, adjacency = view.ordered_table, view.adjacency
        own, context = self.channels["own"], self.channels["context"]
        projected = self._project(table, self.weight)
        if measure:
            self.projected.measure(projected, own)
            self.projected.measure(projected, context)
        projected = self.projected(projected)
        around = self._gather(adjacency, projected[:, context], 1 if measure else HOPS)
        around *= (squared_lengths(around) + _CONTEXT_SOFTNESS).rsqrt()
        structure = self._structure(adjacency, squared_lengths(table))
        if measure:
            # Only centred: logarithms have no unit, so a graph of even degrees has faint roles.
            self.structure.mean.copy_(structure.mean(0))
            self.role.measure(self.structure(structure))
        role = self.role(self.structure(structure))
        channels = torch.cat([projected[:, own], around, role], 1)
        weighted = channels * self._weights()
        if not self.mixed.width:
            return weighted
        if measure:
            self.mixed.measure(channels)
        return torch.cat([weighted, self.mixed(channels)], 1)

    def _gains(self, squares: Tensor) -> Tensor:
        return (squares + _SOFTNESS * self.unit_square).rsqrt()

    def _project(self, table: Table, weight: Tensor) -> Tensor:
        return product(table, weight) * self._gains(squared_lengths(table))

    def _gather(self, adjacency: Adjacency, patches: Tensor, hops: int) -> Tensor:
        diffused = patches = patches.contiguous()
        for _ in range(hops):
            diffused = product(adjacency.symmetric, diffused).lerp(patches, _RESTART)
        return product(adjacency.neighbours, patches).lerp(diffused, self.agreement)

    def _structure(self, adjacency: Adjacency, squares: Tensor) -> Tensor:
        degree = adjacency.degree[:, None]
        rank = degree * product(adjacency.neighbours, 1 / degree.clamp(min=1))  # a PageRank step
        sizes = [degree + 1, rank + _LOG_FLOOR, squares / self.unit_square + _LOG_FLOOR]
        return torch.cat(sizes, 1).log()

    def _weights(self) -> Tensor:
        # The odds of the agreement are the signal-to-noise ratio of a Gaussian channel.
        ratio = (self.agreement / (1 - self.agreement)).sqrt().clamp(*_CONTEXT_RATIO)
        weights = (1 + ratio**2).rsqrt().repeat(self.channels["role"].stop)
        weights[self.channels["context"]] *= ratio
        return weights
