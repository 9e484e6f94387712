"""Seconds for an epoch on PPI's 20 training graphs, against the same model in PyG's layers."""

from statistics import median
from time import perf_counter

import numpy as np
import torch
from torch.nn.functional import dropout
from torch_geometric.nn import DeepGraphInfomax, SAGEConv
from torch_geometric.utils import add_self_loops

import dgi
from common import as_data, header, machine, row

ROUNDS = 3
SETTINGS = dgi.DGI("multigraph").settings


class DenseSkip(torch.nn.Module):
    def __init__(self, features, dim=512):
        super().__init__()
        self.skip = torch.nn.Linear(features, dim, bias=False)
        self.layers = torch.nn.ModuleList(
            SAGEConv(inputs, dim, root_weight=False) for inputs in (features, dim, dim)
        )
        self.activations = torch.nn.ModuleList(torch.nn.PReLU() for _ in self.layers)

    def forward(self, x, edges):
        total = self.skip(x)
        for layer, activation in zip(self.layers, self.activations, strict=True):
            patches = activation(layer(x, edges))
            x = total = total + patches
        return patches


def theirs(members):
    """Each graph has its own summary, so a step adds up the gradients of a batch of them."""

    def other_graph(*_):
        x, edges = members[np.random.default_rng().integers(len(members))]
        return dropout(x, SETTINGS.dropout_rate), edges

    start = perf_counter()
    model = DeepGraphInfomax(512, DenseSkip(50), lambda z, *_: z.mean(0).sigmoid(), other_graph)
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    for first in range(0, len(members), SETTINGS.accumulate):
        optimiser.zero_grad()
        for x, edges in members[first : first + SETTINGS.accumulate]:
            model.loss(*model(x, edges)).backward()
        optimiser.step()
    return perf_counter() - start


def ours(graphs, epochs=3):
    """A whole fit, set-up included, by its epochs."""
    start = perf_counter()
    dgi.DGI("multigraph", epochs=epochs, device="cpu").fit(graphs)
    return (perf_counter() - start) / epochs


def main():
    graphs = dgi.datasets.load("ppi").training_graph()
    parts = np.split(np.arange(graphs.num_nodes), graphs.sizes.cumsum()[:-1])
    members = [as_data(graphs.subgraph(rows)) for rows in parts]
    members = [
        (data.x, add_self_loops(data.edge_index, num_nodes=len(data.x))[0]) for data in members
    ]
    dgi.DGI("multigraph", steps=2, device="cpu").fit(graphs)
    theirs(members[:1])
    own, peer = map(
        median, zip(*((ours(graphs), theirs(members)) for _ in range(ROUNDS)), strict=True)
    )
    print(machine())
    header("dgi (s)", "PyG (s)", "Ratio")
    row(f"{own:.2f}", f"{peer:.1f}", f"{peer / own:.1f}")


if __name__ == "__main__":
    main()
