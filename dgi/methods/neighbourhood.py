"""Infomax between a node and the summary of its neighbourhood."""

import torch
from torch.nn.functional import pad

from dgi.graph import Neighbourhoods
from dgi.methods.method import Method
from dgi.mi import Contrast, Infomax, Targets
from dgi.nn import FeatureDropout, MultiScale


class NeighbourhoodInfomax(Method):
    """Learns to pick, from a node's patch, the summary of its own neighbourhood among others."""

    def __init__(self, encoder: MultiScale, dropout: FeatureDropout, infomax: Infomax) -> None:
        super().__init__(infomax)
        self.encoder = encoder
        self.dropout = dropout

    def contrast(self, batch: Neighbourhoods) -> Contrast:
        patches = self.encoder.patches(self.dropout.of_table(batch.table))
        nodes, around = patches.tensor_split([batch.nodes])
        summaries = around.unflatten(0, (batch.nodes, -1)).mean(1)
        # Critics are built for the embeddings' width, which is known before the patches' is.
        padding = (0, self.encoder.dim - patches.shape[1])
        nodes, summaries = (pad(side - side.mean(0), padding) for side in (nodes, summaries))
        own = Targets(torch.arange(batch.nodes, device=nodes.device))
        return Contrast(nodes, summaries, own)
