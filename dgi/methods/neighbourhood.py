"""Infomax between a node and the summary of its neighbourhood."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from dgi.graph import Neighbourhoods
from dgi.mi import Contrast, Infomax, Targets
from dgi.nn import FeatureDropout, MultiScale


class NeighbourhoodInfomax(nn.Module):
    """Learns to pick, from a node's patch, the summary of its own neighbourhood among others."""

    def __init__(self, encoder: MultiScale, dropout: FeatureDropout, infomax: Infomax) -> None:
        super().__init__()
        self.encoder = encoder
        self.dropout = dropout
        self.infomax = infomax

    def contrast(self, batch: Neighbourhoods) -> Contrast:
        patches = self.encoder.patches(self.dropout.of_table(batch.table))
        nodes, around = patches.tensor_split([batch.nodes])
        summaries = around.unflatten(0, (batch.nodes, -1)).mean(1)
        # Critics are built for the embeddings' width, which is known before the patches' is.
        padding = (0, self.encoder.dim - patches.shape[1])
        nodes, summaries = (pad(side - side.mean(0), padding) for side in (nodes, summaries))
        own = Targets(torch.arange(batch.nodes, device=nodes.device))
        return Contrast(nodes, summaries, own)

    def forward(self, batch: Neighbourhoods) -> Tensor:
        """The loss."""
        loss: Tensor = self.infomax(self.contrast(batch))
        return loss
