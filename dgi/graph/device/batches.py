"""The ways in which a graph reaches the training loop."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dgi.batches import Batches
from dgi.graph.device.sampler import Sampler
from dgi.graph.device.source import GraphSource
from dgi.graph.device.view import Adjacency, Sample, View
from dgi.graph.edges import ranges
from dgi.graph.held_out import held_out_edges, held_out_share, pair_chances
from dgi.ops import padded, take
from dgi.typing import Integers

_WALKS_PER_NEIGHBOURHOOD = 4
_VALIDATION_NODES = 1024


class NodeBatch(NamedTuple):
    """Rows of `source`, in groups that belong together. `nodes` is [groups, nodes in a group]."""

    source: GraphSource
    nodes: Tensor


class GraphBatch(NamedTuple):
    """Graphs of `sizes` nodes as one view. `others` has a different graph for each of them."""

    view: View
    sizes: list[int]
    others: GraphBatch | None = None

    @property
    def graph_of_node(self) -> Tensor:
        """Each node's place in `sizes`, [nodes]. PyG calls it `batch`."""
        return torch.repeat_interleave(torch.tensor(self.sizes)).to(self.view.device)


class WholeGraph(Batches):
    """The same view, or the same one of each relation, at every step."""

    def __init__(self, view: View | list[View]) -> None:
        super().__init__(1, 1, 0)
        self.view = view

    def __call__(self, number: int) -> View | list[View]:
        return self.view


class _AroundNodes(Batches):
    """Batches that are drawn around `batch_size` nodes of a graph."""

    def __init__(self, source: GraphSource, batch_size: int, seed: int = 0) -> None:
        super().__init__(source.num_nodes, batch_size, seed)
        self.source = source
        self.sampler = Sampler(source.edges, source.sampling_device)

    def _nodes(self, number: int) -> Tensor:
        return torch.as_tensor(self.chosen(number), device=self.sampler.device)


class Neighbourhoods(_AroundNodes):
    """Each group is a node, followed by the ends of a few random walks of two steps from it."""

    patience_steps = 1
    _held_out = 0.0

    def __call__(self, number: int) -> NodeBatch:
        nodes = self._nodes(number)
        neighbours = self._step(nodes, _WALKS_PER_NEIGHBOURHOOD)
        ends = self._step(neighbours.flatten(), 1).view_as(neighbours)
        return NodeBatch(self.source, torch.cat([nodes[:, None], ends], 1))

    def hold_out(self) -> NodeBatch | None:
        """Keep walks off some edges. The result's walks start along those, and go on as usual."""
        self._held_out = held_out_share(self.source.edges)
        ends = held_out_edges(self.source.edges, self._held_out)
        if ends.shape[1] < 2:
            return None
        ends = np.random.default_rng(0).permutation(ends, axis=1)[:, :_VALIDATION_NODES]
        neighbours, nodes = torch.as_tensor(ends, device=self.sampler.device)
        walks = self._step(neighbours, _WALKS_PER_NEIGHBOURHOOD)
        return NodeBatch(self.source, torch.cat([nodes[:, None], walks], 1))

    def _step(self, nodes: Tensor, count: int) -> Tensor:
        drawn = self.sampler.neighbours(nodes, count)
        if not self._held_out:
            return drawn
        here = nodes[:, None].long()
        return drawn.where(pair_chances(here, drawn.long()) >= self._held_out, here)


class RandomWalks(_AroundNodes):
    """Each group is a random walk of `length` nodes."""

    def __init__(self, source: GraphSource, batch_size: int, length: int, seed: int = 0) -> None:
        super().__init__(source, batch_size, seed)
        self.length = length

    def __call__(self, number: int) -> NodeBatch:
        return NodeBatch(self.source, self.sampler.walks(self._nodes(number), self.length))


class Subgraphs(_AroundNodes):
    """Nodes with `fanouts[0]` neighbours each, `fanouts[1]` for each of all those, and so on."""

    def __init__(
        self, source: GraphSource, batch_size: int, fanouts: Sequence[int], seed: int = 0
    ) -> None:
        super().__init__(source, batch_size, seed)
        self.fanouts = fanouts
        table = source.view().table if source.resident else None
        self.table = padded(table) if isinstance(table, Tensor) else None

    def __call__(self, number: int) -> View:
        device = self.source.device
        nodes, hops = self.sampler.layers(self._nodes(number), self.fanouts, device)
        if self.table is None:
            return View(self.source.features(nodes), Sample(hops, device))
        # A copy of most of the table would cost more than reading it in place.
        if 2 * len(nodes) > len(self.table):
            return View(self.table, Sample(hops, device), nodes.int())
        return View(take(self.table, nodes), Sample(hops, device))


class GraphLists(Batches):
    """Whole graphs from a list of them. `with_others` draws a second graph for each."""

    def __init__(
        self, source: GraphSource, batch_size: int, with_others: bool = False, seed: int = 0
    ) -> None:
        assert source.graph.sizes is not None
        self.sizes = source.graph.sizes
        super().__init__(len(self.sizes), batch_size, seed)
        self.source = source
        self.with_others = with_others
        self.starts = np.cumsum(self.sizes) - self.sizes
        self._singles: dict[int, GraphBatch] = {}

    def __call__(self, number: int) -> GraphBatch:
        chosen = self.chosen(number)
        if not self.with_others:
            return self._graphs(chosen)
        others = (chosen + torch.randint(1, self.items, chosen.shape).numpy()) % self.items
        return self._graphs(chosen)._replace(others=self._graphs(others))

    def _graphs(self, chosen: Integers) -> GraphBatch:
        if self.size > 1 or not self.source.resident:
            return self._joined(chosen)
        # A graph alone comes back unchanged, so its normalised matrices are worth keeping.
        place = int(chosen[0])
        if place not in self._singles:
            self._singles[place] = self._joined(chosen)
        return self._singles[place]

    def _joined(self, chosen: Integers) -> GraphBatch:
        rows = ranges(self.starts[chosen], self.sizes[chosen])
        adjacency = Adjacency(self.source.edges.components(rows), self.source.device)
        return GraphBatch(View(self.source.features(rows), adjacency), self.sizes[chosen].tolist())
