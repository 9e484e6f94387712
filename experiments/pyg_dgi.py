"""The peer: PyG's DeepGraphInfomax."""

import torch
from torch_geometric.nn import DeepGraphInfomax, GCNConv, Sequential
from torch_geometric.utils import to_torch_csr_tensor


class Peer:
    """The settings of PyG's transductive example; `tuned` adds a CSR adjacency and fused Adam."""

    def __init__(self, data, tuned=False, device="cpu"):
        layer = GCNConv(data.num_features, 512, cached=True)
        self.model = DeepGraphInfomax(
            512,
            Sequential("x, edges", [(layer, "x, edges -> x"), torch.nn.PReLU(512)]),
            summary=lambda patches, *_: patches.mean(0).sigmoid(),
            corruption=lambda x, edges: (x[torch.randperm(len(x), device=x.device)], edges),
        ).to(device)
        edges = data.edge_index.to(device)
        if tuned:
            edges = to_torch_csr_tensor(edges, size=data.num_nodes)
        self.inputs = (data.x.to(device), edges)
        self.optimiser = torch.optim.Adam(self.model.parameters(), 1e-3, fused=tuned or None)

    def train(self, steps):
        for _ in range(steps):
            self.optimiser.zero_grad()
            loss = self.model.loss(*self.model(*self.inputs))
            loss.backward()
            self.optimiser.step()
            loss.item()  # as the example does; on a GPU it also waits for the step
