"""Where samples and chunks of a graph come from."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dgi.graph.edges import Edges, Index
from dgi.graph.graph import Graph
from dgi.graph.scaling import Scaling
from dgi.graph.view import View, as_table
from dgi.ops import Table


@dataclass(frozen=True, eq=False)
class Streamed:
    """A graph left where it is. Only the rows that are asked for get scaled and moved."""

    graph: Graph
    scaling: Scaling
    device: torch.device

    @property
    def num_nodes(self) -> int:
        return self.graph.num_nodes

    @property
    def edges(self) -> Edges:
        return self.graph.edges

    def features(self, nodes: Index | Tensor) -> Table:
        rows = nodes.cpu().numpy() if isinstance(nodes, Tensor) else nodes
        return as_table(self.scaling.apply(self.graph, rows), self.device)

    def resident(self) -> View:
        """All of it on the device."""
        return View.of(self.graph, self.scaling.apply(self.graph), self.device)


Source = View | Streamed
