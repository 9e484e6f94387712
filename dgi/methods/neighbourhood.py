"""The default model's objective: infomax between a node and its neighbourhood."""

import torch

from dgi.graph.device import NodeBatch
from dgi.methods.method import Method
from dgi.mi import Contrast, Infomax, Targets
from dgi.nn import Encoder, FeatureDropout


class NeighbourhoodInfomax(Method):
    """Learns to pick, from a node's patch, the summary of its own neighbourhood among others."""

    def __init__(self, encoder: Encoder, dropout: FeatureDropout, infomax: Infomax) -> None:
        super().__init__(infomax)
        self.encoder = encoder
        self.dropout = dropout

    def contrast(self, batch: NodeBatch) -> Contrast:
        """Each group of the batch is a node, followed by a sample of its neighbourhood."""
        count = len(batch.nodes)
        dropout = self.dropout.of_table if self.training else None
        lookup = self.encoder.patch_lookup(batch.source, dropout)
        patches = lookup(torch.cat([batch.nodes[:, 0], batch.nodes[:, 1:].flatten()]))
        anchors, around = patches.tensor_split([count])
        summaries = around.unflatten(0, (count, -1)).mean(1)  # [count, width]
        pairing = Targets(torch.arange(count, device=patches.device))
        anchors = self.encoder.for_critic(anchors - anchors.mean(0))
        summaries = self.encoder.for_critic(summaries - summaries.mean(0))
        return Contrast(anchors, summaries, pairing)
