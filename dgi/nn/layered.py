"""Encoders whose layers are written once, and run on whole graphs, on samples and in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor, nn

from dgi.graph.device import Hop, Kind, Lazy, Sweep, View
from dgi.nn.encoder import Encoder
from dgi.ops import Rows, Table, Term, biased_prelu, convolve, dense, product, propagate


class Inputs(ABC):
    """What a layer reads. X is the layer below, and each result has a row per target."""

    @abstractmethod
    def own(self, weight: Tensor | None = None) -> Tensor:
        """Return the targets' rows of X W. Above the first layer, no `weight` gives X alone."""

    @abstractmethod
    def around(self, kind: Kind, weight: Tensor) -> Tensor:
        """Return Â X W, where Â is the adjacency with that kind of normalisation."""

    def activated(self, kind: Kind, weight: Tensor, bias: Tensor, slope: Tensor) -> Rows:
        """Return PReLU(Â X W + b), which may be left unevaluated for its reader to fuse."""
        return biased_prelu(self.around(kind, weight), bias, slope)


class Layered(Encoder):
    """A stack of modules, each of which takes `Inputs`."""

    def __init__(self, layers: Iterable[nn.Module]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.hops = len(self.layers)

    def encode(self, *views: View) -> Rows:
        first, *deeper = zip(*(view.adjacency.hops(self.hops) for view in views), strict=True)
        inputs = _Stacked(first, [view.table for view in views], [view.rows for view in views])
        patches: Rows = self.layers[0](inputs)
        for layer, hops in zip(self.layers[1:], deeper, strict=True):
            hidden = dense(patches)
            rows = torch.arange(len(hidden), dtype=torch.int32, device=hidden.device)
            rows_by_view = rows.split([hop.shape[1] for hop in hops])
            patches = layer(_Stacked(hops, [hidden] * len(hops), rows_by_view, hidden))
        return patches

    def stream(self, sweep: Sweep) -> Lazy:
        below: Callable[[slice], Table] = sweep.features
        for reach, layer in zip(range(self.hops, 0, -1), self.layers, strict=True):
            patches = partial(_Chunked(sweep, below, reach).run, layer)
            if reach > 1:
                below = partial(sweep.read, sweep.store(patches, reach - 1))
        return patches


@dataclass
class _Stacked(Inputs):
    """Several views at once. `hidden`, if given, is their one table, with their rows in order."""

    hops: Sequence[Hop]
    tables: Sequence[Table]
    rows: Sequence[Tensor | None]
    hidden: Tensor | None = None

    def own(self, weight: Tensor | None = None) -> Tensor:
        table = self.hidden
        if table is None:
            assert weight is not None
            return self.around("own", weight)
        if any(hop.shape[0] < hop.shape[1] for hop in self.hops):
            starts = accumulate((hop.shape[1] for hop in self.hops), initial=0)
            spans = zip(starts, self.hops, strict=False)
            targets = torch.cat([torch.arange(start, start + hop.shape[0]) for start, hop in spans])
            table = table.index_select(0, targets.to(table.device))
        return table if weight is None else product(table, weight)

    def around(self, kind: Kind, weight: Tensor) -> Tensor:
        return propagate(self._terms(kind), self.tables, weight)

    def activated(self, kind: Kind, weight: Tensor, bias: Tensor, slope: Tensor) -> Rows:
        return convolve(self._terms(kind), self.tables, weight, bias, slope)

    def _terms(self, kind: Kind) -> list[Term]:
        pairs = zip(self.hops, self.rows, strict=True)
        return [Term(hop.matrix(kind), rows, apart=self.hidden is not None) for hop, rows in pairs]


@dataclass
class _Chunked(Inputs):
    """One chunk at a time. X W, or X, is stored whole when the first chunk asks for it."""

    sweep: Sweep
    below: Callable[[slice], Table]
    reach: int
    tables: dict[Tensor, Tensor] = field(default_factory=dict)

    def run(self, layer: nn.Module, rows: slice) -> Tensor:
        self.rows = rows
        return dense(layer(self))

    def own(self, weight: Tensor | None = None) -> Tensor:
        return self._read(weight, self.rows)

    def around(self, kind: Kind, weight: Tensor) -> Tensor:
        gather_first = len(weight) < weight.shape[1]  # so that the narrower table is gathered
        if weight not in self.tables:
            lazy = partial(self._read, None if gather_first else weight)
            self.tables[weight] = self.sweep.store(lazy, self.reach)
        gathered = self.sweep.gather(kind, self.rows, self.tables[weight])
        return product(gathered, weight) if gather_first else gathered

    def _read(self, weight: Tensor | None, rows: slice) -> Tensor:
        table = self.below(rows)
        return table.to_dense() if weight is None else product(table, weight)
