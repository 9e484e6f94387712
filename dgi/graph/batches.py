"""Batch sources. Each is called with a batch's number, so a run can be shared out or resumed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch import Tensor

from dgi.graph.edges import ranges
from dgi.graph.sampler import Sampler
from dgi.graph.source import Source
from dgi.graph.view import Adjacency, Sample, View
from dgi.ops import Table, padded

_WALKS = 4


class Batches(ABC):
    """Passes over `items` in random orders. What does not fill a batch waits for another pass."""

    def __init__(self, items: int, batch_size: int, seed: int) -> None:
        self.items, self.size, self.seed = items, min(batch_size, items), seed
        self.per_epoch = items // self.size
        self._epoch, self._order = -1, np.empty(0, np.int32)

    @abstractmethod
    def __call__(self, number: int) -> object: ...

    def chosen(self, number: int) -> NDArray[np.int32]:
        epoch, place = divmod(number, self.per_epoch)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, np.arange(self.items, dtype=np.int32)
            np.random.default_rng([self.seed, epoch]).shuffle(self._order)
        return self._order[place * self.size : (place + 1) * self.size]


class WholeGraph(Batches):
    def __init__(self, view: View) -> None:
        super().__init__(1, 1, 0)
        self.view = view

    def __call__(self, number: int) -> View:
        return self.view


class Indices(Batches):
    """The items' numbers themselves."""

    def __call__(self, number: int) -> Tensor:
        return torch.from_numpy(self.chosen(number))


class _OfNodes(Batches):
    def __init__(self, source: Source, batch_size: int, seed: int = 0) -> None:
        super().__init__(source.num_nodes, batch_size, seed)
        self.source = source
        self.home = source.device if isinstance(source, View) else torch.device("cpu")
        self.sampler = Sampler(source.edges, self.home)

    def nodes(self, number: int) -> Tensor:
        return torch.as_tensor(self.chosen(number), device=self.home)


class Neighbourhoods(NamedTuple):
    """The features of so many `nodes`, and below them those of each node's sample in turn."""

    table: Table
    nodes: int


class Walks(_OfNodes):
    """Nodes, each with the ends of a few random walks of two steps."""

    def __call__(self, number: int) -> Neighbourhoods:
        nodes, step = self.nodes(number), self.sampler.neighbours
        ends = step(step(nodes, _WALKS).flatten()).flatten()
        return Neighbourhoods(self.source.features(torch.cat([nodes, ends])), self.size)


class Paths(NamedTuple):
    """`walks` is [batch, steps] of the nodes of `source`."""

    source: Source
    walks: Tensor


class PathBatches(_OfNodes):
    """A random walk of `length` nodes to each of some nodes."""

    def __init__(self, source: Source, batch_size: int, length: int, seed: int = 0) -> None:
        super().__init__(source, batch_size, seed)
        self.length = length

    def __call__(self, number: int) -> Paths:
        return Paths(self.source, self.sampler.walks(self.nodes(number), self.length))


class Subgraphs(_OfNodes):
    """Nodes with `fanouts[0]` neighbours each, `fanouts[1]` for each of all those, and so on."""

    def __init__(
        self, source: Source, batch_size: int, fanouts: Sequence[int], seed: int = 0
    ) -> None:
        super().__init__(source, batch_size, seed)
        self.fanouts, self.table = fanouts, None
        if isinstance(source, View) and isinstance(source.table, Tensor) and source.rows is None:
            self.table = padded(source.table)
            self.source = replace(source, table=self.table)

    def __call__(self, number: int) -> View:
        device = self.source.device
        nodes, hops = self.sampler.layers(self.nodes(number), self.fanouts, device)
        # A copy of most of the table would cost more than reading it in place.
        if self.table is not None and 2 * len(nodes) > len(self.table):
            return View(self.table, Sample(hops, device), nodes.int())
        return View(self.source.features(nodes), Sample(hops, device))


class Graphs(NamedTuple):
    """Graphs of `sizes` nodes as one view. `others` has a different graph for each of them."""

    view: View
    sizes: list[int]
    others: "Graphs | None" = None


class GraphLists(Batches):
    """Whole graphs from `source`, which joins graphs of `sizes` nodes."""

    def __init__(
        self,
        source: Source,
        adjacency: Adjacency,
        sizes: NDArray[Any],
        batch_size: int,
        with_others: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__(len(sizes), batch_size, seed)
        self.source, self.adjacency, self.with_others = source, adjacency, with_others
        self.sizes, self.starts = sizes, np.cumsum(sizes) - sizes
        self._singles: dict[int, Graphs] = {}

    def __call__(self, number: int) -> Graphs:
        chosen = self.chosen(number)
        if not self.with_others:
            return self._graphs(chosen)
        others = (chosen + torch.randint(1, self.items, chosen.shape).numpy()) % self.items
        return self._graphs(chosen)._replace(others=self._graphs(others))

    def _graphs(self, chosen: NDArray[Any]) -> Graphs:
        if self.size > 1 or not isinstance(self.source, View):
            return self._joined(chosen)
        # A graph alone comes back unchanged, so its normalised matrices are worth keeping.
        if (key := int(chosen[0])) not in self._singles:
            self._singles[key] = self._joined(chosen)
        return self._singles[key]

    def _joined(self, chosen: NDArray[Any]) -> Graphs:
        rows = ranges(self.starts[chosen], self.sizes[chosen])
        part = self.adjacency.matrix[rows]
        columns = part.indices + np.repeat(np.arange(len(rows)) - rows, np.diff(part.indptr))
        matrix = sp.csr_array((part.data, columns, part.indptr), (len(rows), len(rows)))
        view = View(self.source.features(rows), replace(self.adjacency, matrix=matrix))
        return Graphs(view, self.sizes[chosen].tolist())
