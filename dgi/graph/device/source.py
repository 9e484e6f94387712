"""Where a model gets a graph's features and edges from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dgi.devices import fits
from dgi.graph.device.view import Adjacency, View, as_table
from dgi.graph.edges import Edges
from dgi.graph.preprocessor import PreparedGraph
from dgi.graph.relations import by_relation
from dgi.ops import Table, backend_of, take
from dgi.typing import Index


class GraphSource:
    """A prepared graph, for a model on `device`.

    It starts out where it is, in memory or in a folder, and only the rows that are asked for get
    scaled and moved. Once it is *resident*, all of it is on the device.
    """

    def __init__(self, prepared: PreparedGraph, device: torch.device) -> None:
        self.graph = prepared.graph
        self.edges = self.graph.edges
        self.num_nodes = self.graph.num_nodes
        self.device = device
        self.update(prepared)

    def update(self, prepared: PreparedGraph) -> None:
        """Serve the same graph as it is prepared now."""
        self.prepared = prepared
        self.preprocessor = prepared.preprocessor
        self._view: View | None = None

    @property
    def resident(self) -> bool:
        """Whether all of the graph is on the device."""
        return self._view is not None

    @property
    def sampling_device(self) -> torch.device:
        """Where neighbours are drawn."""
        return self.device if self.resident else torch.device("cpu")

    def stored_features(self, dense: bool = False) -> int:
        """Return how many values the device would hold of all the features, or if `dense`."""
        values = self.graph.nodes.values
        width = self.preprocessor.width
        entries = values.size + (width - len(self.preprocessor.scaling.gain)) * self.num_nodes
        stays_sparse = entries < backend_of(self.device).sparse_below * self.num_nodes * width
        return int(entries if stays_sparse and not dense else self.num_nodes * width)

    def load(self, dense: bool = False) -> None:
        """Make the graph resident, unless it is in a folder or too large."""
        size = 8 * self.stored_features(dense) + 16 * self.graph.num_edges
        if not self.graph.mapped and fits(size, self.device):
            view = self.view()
            self._view = View(view.table.to_dense(), view.adjacency) if dense else view

    def view(self) -> View:
        """Return the whole graph as one batch, which makes it resident."""
        if self._view is None:
            table = as_table(self.prepared.features(), self.device)
            self._view = View(table, Adjacency(self.edges, self.device))
        return self._view

    def along(self, relations: Sequence[str]) -> list[GraphSource]:
        """Return the same nodes and features with the edges of each of these relations alone."""
        found = dict(by_relation(self.graph))
        nothing = sp.coo_array((self.num_nodes, self.num_nodes))
        sources = []
        for name in relations:
            edges = found.get(name) or Edges.from_adjacency(nothing, self.graph.directed)
            graph = self.graph.replace(edges=edges)
            sources.append(GraphSource(replace(self.prepared, graph=graph), self.device))
            if self._view is not None:
                sources[-1]._view = View(self._view.table, Adjacency(edges, self.device))
        return sources

    def features(self, nodes: Index | Tensor) -> Table:
        """Return the scaled features of some nodes on the device, [nodes, width]."""
        if self._view is not None:
            return take(self._view.table, nodes)
        rows = np.asarray(nodes.cpu()) if isinstance(nodes, Tensor) else nodes
        return as_table(self.prepared.features(rows), self.device)

    def positions(self, nodes: Index) -> Tensor:
        """Return the positions of some nodes on the device, as unit rows or zeros."""
        assert self.prepared.placement is not None
        return torch.from_numpy(self.prepared.placement[nodes]).to(self.device)

    def types(self, nodes: Index) -> Tensor | int:
        """Return each node's place among the model's types, or the next one if it is of none."""
        types = self.graph.nodes.types
        known = self.preprocessor.node_types
        if types is None:
            return len(known)
        return torch.as_tensor(types.take(nodes).among(known), device=self.device)
