"""The default encoder: a node, its neighbourhood and its role, side by side."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from dgi.errors import DGIError
from dgi.graph.device import GraphSource, Lazy, Sweep, View
from dgi.graph.preprocessor import Preprocessor
from dgi.nn.encoder import Encoder
from dgi.nn.statistics import RandomFeatures, Standardiser, agreement, principal_axes
from dgi.ops import Table, padded, product, squared_lengths
from dgi.typing import Integers, Record

_AGREEMENT_AXES = 16
# A user resembles no item, however much the edges say; the diffusion puts both in one space.
_AGREEMENT_ACROSS_TYPES = 0.9
# The own channel's share of the linear columns, at an agreement of 0 and of 1.
_OWN_SHARE = (0.8, 0.05)
_OWN_SHARE_WITH_EDGE_COLUMNS = 0.7
# Adam's steps have one size, so the weights must too, however many features there are.
_WEIGHT_SIZE = 0.02
_MEASURED_NODES = 32_768
# With so many neighbours a node, two hops reach thousands, and each further one costs a pass.
_DENSE_DEGREE = 100
# The position's length over the other channels': with no features, beside a few that the edges do
# not bear out, beside many such, and beside features that neighbours agree on.
_RATIOS_ALONE = (4.0, 8.0)
_WEAK_AND_STRONG_AUC = (0.62, 0.78)
_RATIO_BESIDE_FEW = 2.0
_RATIO_BESIDE_SUMMARIES = 3.0
_RATIO_BESIDE_MANY = 0.7
_RATIO_BESIDE_AGREEING = 0.55
_FEW_AND_MANY_FEATURES = (100, 500)
_LEAST_FORCED_RATIO = 0.5


@dataclass(frozen=True)
class Constants:
    """The numbers that the vectors depend on. A model keeps those that it was fitted with."""

    hops: int = 5
    hops_if_dense: int = 2
    restart: float = 0.12
    # Rows are divided by sqrt(length² + softness), so a short row stays short and none blows up.
    softness: float = 0.1
    context_softness: float = 0.02
    # Keeps the logarithms of an isolated node and of an empty row finite.
    log_floor: float = 0.01
    # The limits of the context's length over the own channel's.
    least_context_ratio: float = 0.3
    most_context_ratio: float = 3.0
    columns_per_role_column: int = 16
    max_role_width: int = 32
    mixed_units_per_column: int = 3
    max_mixed_units: int = 4096
    centre_each_type: bool = True
    # `prepare` sets these from the graph. The position's length is over the other channels'.
    node_types: int = 1
    position_width: int = 0
    position_ratio: float = 0.0


class MultiScale(Encoder):
    """Joins five channels, whose widths and weights follow how much neighbours agree.

    own:     the node's features on their principal axes. Training never touches it.
    context: the neighbours' trained patches: their mean, blended with a PageRank diffusion.
    role:    random features of the node's degree, its rank and the length of its features.
    mixed:   random features of the other three, in any columns that few features leave over.
    position: where the node lies in the graph, if the preprocessor has found that worth keeping.
    """

    objective = "neighbourhood"
    position_channel = True
    agreement: Tensor
    own_width: Tensor
    unit_square: Tensor
    type_means: Tensor | None

    def __init__(self, features: int, dim: int = 512, layers: int = 1) -> None:
        super().__init__()
        if layers != 1:
            raise DGIError("the multiscale encoder needs layers=1")
        self.features = features
        self.dim = dim
        self.set_constants({})

    def get_constants(self) -> Record:
        return asdict(self.constants)

    def set_constants(self, constants: Record) -> None:
        self.constants = Constants(**constants)
        self.hops = self.constants.hops
        role = min(
            self.dim // self.constants.columns_per_role_column, self.constants.max_role_width
        )
        room = self.dim - self.constants.position_width
        role = min(role, room // 2)
        linear = min(2 * self.features, room - role)
        spare = room - linear - role
        units = min(self.constants.mixed_units_per_column * spare, self.constants.max_mixed_units)
        self.weight = nn.Parameter(torch.zeros(self.features, linear))  # own columns, then patches
        self.projected = Standardiser(linear)
        self.structure = Standardiser(3)
        self.role = RandomFeatures(3, 3, role)
        self.mixed = RandomFeatures(linear + role, 3, spare, units)
        self.register_buffer("agreement", torch.zeros(()))
        self.register_buffer("own_width", torch.zeros((), dtype=torch.int64))
        self.register_buffer("unit_square", torch.ones(()))
        types = self.constants.node_types
        self.register_buffer("type_means", torch.zeros(types, linear) if types > 1 else None)

    @property
    def channels(self) -> dict[str, slice]:
        """Each channel's columns in the embeddings."""
        own_end = int(self.own_width)
        context_end = self.weight.shape[1]
        role_end = context_end + self.role.width
        return {
            "own": slice(0, own_end),
            "context": slice(own_end, context_end),
            "role": slice(context_end, role_end),
            "mixed": slice(role_end, role_end + self.mixed.width),
            "position": slice(role_end + self.mixed.width, self.dim),
        }

    def output_dim(self, source: GraphSource) -> int:
        if self.features != source.preprocessor.width:
            found = source.preprocessor.width
            raise DGIError(f"the encoder reads {self.features} features; the graph has {found}")
        return self.dim

    def encode(self, *views: View) -> NoReturn:
        """Refuse: no gradient passes through the diffusion, so such training would do nothing."""
        raise DGIError(
            "the multiscale encoder trains by its own objective only; for any other, "
            'use a layered encoder, as in dgi.DGI(encoder="gcn")'
        )

    @torch.no_grad()
    def prepare(self, source: GraphSource) -> None:
        """Measure the agreement, share out the columns, and start from the principal axes."""
        positions = source.preprocessor.positions
        has_channel = positions is not None and not source.preprocessor.position_length
        layout = {
            "position_width": positions.width if positions and has_channel else 0,
            "node_types": len(source.graph.node_types) if self.constants.centre_each_type else 1,
        }
        if np.median(source.edges.degree()) > _DENSE_DEGREE:
            layout["hops"] = self.constants.hops_if_dense
        self.set_constants(self.get_constants() | layout)
        self.to(source.device, torch.float32)
        linear = self.weight.shape[1]
        nodes = _measured_nodes(source)
        sample = source.features(nodes)
        squares = squared_lengths(sample)
        self.unit_square.copy_(squares.mean().where(squares.any(), 1))
        axes = principal_axes(sample, self._gains(squares), max(linear, _AGREEMENT_AXES))

        agreed = self._agreement(source, nodes, axes[:, :_AGREEMENT_AXES].contiguous())
        if has_channel:
            ratio = _position_ratio(source.preprocessor, agreed)
            self.constants = replace(self.constants, position_ratio=ratio)
        if len(source.graph.node_types) > 1:
            agreed = max(agreed, _AGREEMENT_ACROSS_TYPES)
        share = _OWN_SHARE[0] + agreed * (_OWN_SHARE[1] - _OWN_SHARE[0])
        if source.preprocessor.edge_columns:  # two ends agree merely because they share an event
            share = max(share, _OWN_SHARE_WITH_EDGE_COLUMNS)
        # Neither channel is wider than the features, and the context always has a column.
        own = min(max(round(share * linear), linear - self.features), self.features, linear - 1)
        self.agreement.fill_(agreed)
        self.own_width.fill_(own)
        start = torch.cat([axes[:, :own], axes[:, : linear - own]], 1)
        self.weight.copy_(start * _WEIGHT_SIZE * self.features**0.5)

    @torch.no_grad()
    def calibrate(self, source: GraphSource) -> None:
        """Measure each channel's centre and spread. One hop stands in for the whole diffusion."""
        nodes = _measured_nodes(source)
        sweep = Sweep(source, 1, self.dim, nodes)
        projected = self._project(sweep.features(slice(0, len(nodes))), self.weight)
        if self.type_means is not None:
            types = source.types(nodes)
            for number, mean in enumerate(self.type_means):
                mean.copy_(projected[types == number].mean(0).nan_to_num())
            projected -= self.type_means[types]
        for name in ("own", "context"):
            self.projected.measure(projected, self.channels[name])
        structure = torch.cat([*sweep.chunks(self._structure(sweep))])
        # Only centred: logarithms have no unit, so a graph of even degrees has faint roles.
        self.structure.mean.copy_(structure.mean(0))
        self.role.measure(self.structure(structure))
        if self.mixed.width:
            self.mixed.measure(torch.cat([*sweep.chunks(self._unweighted(sweep))]))

    def patch_lookup(
        self, source: GraphSource, dropout: Callable[[Table], Table] | None = None
    ) -> Callable[[Tensor], Tensor]:
        """Give what training shapes: a map of each node's features, before any neighbour's."""

        def patches(nodes: Tensor) -> Tensor:
            table = source.features(nodes)
            weight = self.weight[:, self.channels["context"]]
            return self._project(dropout(table) if dropout else table, weight)

        return patches

    def for_critic(self, patches: Tensor) -> Tensor:
        """Pad with zeros: critics are built for `dim`, before the context's width is known."""
        return pad(patches, (0, self.dim - patches.shape[1]))

    def stream(self, sweep: Sweep) -> Lazy:
        unweighted = self._unweighted(sweep)
        ratio = self.constants.position_ratio
        shrink = (1 + ratio**2) ** -0.5
        weights = self._weights() * shrink

        def vectors(rows: slice) -> Tensor:
            channels = unweighted(rows)
            mixed = [self.mixed(channels).mul_(shrink)] if self.mixed.width else []
            parts = [channels.mul_(weights), *mixed]
            if self.constants.position_width:
                parts.append(sweep.source.positions(sweep.nodes(rows)).mul_(ratio * shrink))
            return torch.cat(parts, 1) if len(parts) > 1 else channels

        return vectors

    def _agreement(self, source: GraphSource, nodes: Integers, axes: Tensor) -> float:
        sweep = Sweep(source, 1, self.dim, nodes)
        scores = sweep.store(lambda rows: self._project(sweep.features(rows), axes), 1)
        around = torch.cat([*sweep.chunks(lambda rows: sweep.gather("neighbours", rows, scores))])
        sampled = slice(0, len(nodes))
        linked = sweep.degree(sampled)[:, 0] > 0
        return agreement(sweep.read(scores, sampled)[linked], around[linked])

    def _unweighted(self, sweep: Sweep) -> Lazy:
        """Return the channels own, context and role."""
        own = self._linear(sweep, "own")
        structure = self._structure(sweep)
        patches = sweep.store(self._linear(sweep, "context"), sweep.hops)

        def diffuse(table: Tensor, rows: slice) -> Tensor:
            spread = sweep.gather("symmetric", rows, table)
            return spread.lerp_(sweep.read(patches, rows), self.constants.restart)

        diffused = patches
        for reach in range(sweep.hops - 1, 0, -1):
            diffused = sweep.store(partial(diffuse, diffused), reach)
        within_one_hop = patches[: sweep.counts[1]]

        def channels(rows: slice) -> Tensor:
            context = sweep.gather("neighbours", rows, within_one_hop)
            context.lerp_(diffuse(diffused, rows), self.agreement)
            context *= (squared_lengths(context) + self.constants.context_softness).rsqrt()
            role = self.role(self.structure(structure(rows)))
            return torch.cat([own(rows), context, role], 1)

        return channels

    def _linear(self, sweep: Sweep, channel: str) -> Lazy:
        columns = self.channels[channel]
        weight = padded(self.weight.detach()[:, columns])

        def standardised(rows: slice) -> Tensor:
            projected = self._project(sweep.features(rows), weight)
            # Users and items differ in every column, which would push linked nodes apart.
            if self.type_means is not None:
                means = pad(self.type_means[:, columns], (0, 0, 0, 1))  # zeros for a new type
                projected -= means[sweep.source.types(sweep.nodes(rows))]
            block: Tensor = self.projected(projected, columns)
            return block

        return standardised

    def _structure(self, sweep: Sweep) -> Lazy:
        """Return the logarithms of each node's degree, rank and squared length of features."""
        inverses = sweep.store(lambda rows: 1 / sweep.degree(rows).clamp(min=1), 1)
        floor = self.constants.log_floor

        def logarithms(rows: slice) -> Tensor:
            degree = sweep.degree(rows)
            rank = degree * sweep.gather("neighbours", rows, inverses)  # a step of PageRank
            squares = squared_lengths(sweep.features(rows)) / self.unit_square
            return torch.cat([degree + 1, rank + floor, squares + floor], 1).log()

        return logarithms

    def _gains(self, squares: Tensor) -> Tensor:
        return (squares + self.constants.softness * self.unit_square).rsqrt()

    def _project(self, table: Table, weight: Tensor) -> Tensor:
        return product(table, weight) * self._gains(squared_lengths(table))

    def _weights(self) -> Tensor:
        # The odds of the agreement are the signal-to-noise ratio of a Gaussian channel.
        ratio = (self.agreement / (1 - self.agreement)).sqrt()
        ratio = ratio.clamp(self.constants.least_context_ratio, self.constants.most_context_ratio)
        weights = (1 + ratio**2).rsqrt().repeat(self.channels["role"].stop)
        weights[self.channels["context"]] *= ratio
        return weights


def _position_ratio(preprocessor: Preprocessor, agreed: float) -> float:
    """Weigh the position against the features, by what each has shown on the graph's edges."""
    assert preprocessor.positions is not None
    auc = preprocessor.positions.held_out_auc
    if not preprocessor.useful_features:
        return float(np.interp(auc, _WEAK_AND_STRONG_AUC, _RATIOS_ALONE))
    lead = 2 * (auc - 0.5)
    summaries = preprocessor.summaries.width if preprocessor.summaries else 0
    ratios = (_RATIO_BESIDE_SUMMARIES if summaries else _RATIO_BESIDE_FEW, _RATIO_BESIDE_MANY)
    unsupported = np.interp(
        preprocessor.useful_features - summaries, _FEW_AND_MANY_FEATURES, ratios
    )
    unsupported *= min(lead / 0.25, 1)
    supported = _RATIO_BESIDE_AGREEING * (lead / 0.9) ** 2
    if preprocessor.useful_features <= summaries:  # those agree along an edge whatever it means
        agreed = 0
    ratio = float(unsupported + agreed * (supported - unsupported))
    return max(ratio, _LEAST_FORCED_RATIO) if preprocessor.position_forced else ratio


def _measured_nodes(source: GraphSource) -> Integers:
    return torch.randperm(source.num_nodes)[:_MEASURED_NODES].sort().values.numpy()
