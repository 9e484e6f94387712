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
        """X W. Above the first layer, X alone may be asked for."""

    @abstractmethod
    def around(self, kind: Kind, weight: Tensor) -> Tensor:
        """Â X W, for that kind of Â."""

    def activated(self, kind: Kind, weight: Tensor, bias: Tensor, slope: Tensor) -> Rows:
        """PReLU(Â X W + b)."""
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
            own_rows = rows.split([hop.shape[1] for hop in hops])
            patches = layer(_Stacked(hops, [hidden] * len(hops), own_rows, hidden))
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
        if (own := self.hidden) is None:
            assert weight is not None
            return self.around("own", weight)
        if any(hop.shape[0] < hop.shape[1] for hop in self.hops):
            starts = accumulate((hop.shape[1] for hop in self.hops), initial=0)
            spans = zip(starts, self.hops, strict=False)
            targets = torch.cat([torch.arange(at, at + hop.shape[0]) for at, hop in spans])
            own = own.index_select(0, targets.to(own.device))
        return own if weight is None else product(own, weight)

    def around(self, kind: Kind, weight: Tensor) -> Tensor:
        return propagate(self._terms(kind), self.tables, weight)

    def activated(self, kind: Kind, weight: Tensor, bias: Tensor, slope: Tensor) -> Rows:
        return convolve(self._terms(kind), self.tables, weight, bias, slope)

    def _terms(self, kind: Kind) -> list[Term]:
        pairs, apart = zip(self.hops, self.rows, strict=True), self.hidden is not None
        return [Term(hop.matrix(kind), rows, apart) for hop, rows in pairs]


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
        table = self.below(self.rows)
        return table.to_dense() if weight is None else product(table, weight)

    def around(self, kind: Kind, weight: Tensor) -> Tensor:
        first = len(weight) < weight.shape[1]  # gather whichever side of the product is narrower

        def stored(rows: slice) -> Tensor:
            return self.below(rows).to_dense() if first else product(self.below(rows), weight)

        if weight not in self.tables:
            self.tables[weight] = self.sweep.store(stored, self.reach)
        gathered = self.sweep.gather(kind, self.rows, self.tables[weight])
        return product(gathered, weight) if first else gathered
