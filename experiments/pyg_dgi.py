"""The peer: PyG's DeepGraphInfomax. Run as a script, it goes from Cora's files to a score."""

import torch
from torch_geometric.nn import DeepGraphInfomax, GCNConv, Sequential
from torch_geometric.utils import to_torch_csr_tensor

from common import load_data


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


if __name__ == "__main__":
    cora = load_data("Cora")
    peer = Peer(cora)
    peer.train(300)
    z, train, test = peer.model.encoder(*peer.inputs), cora.train_mask, cora.test_mask
    print(peer.model.test(z[train], cora.y[train], z[test], cora.y[test], max_iter=150))
