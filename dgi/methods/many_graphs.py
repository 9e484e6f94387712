"""Objectives on lists of graphs, in which each graph has its own summary."""

import torch
from torch import Tensor

from dgi.graph.device import GraphBatch
from dgi.methods.dgi import DeepGraphInfomax
from dgi.methods.method import Method
from dgi.mi import Contrast, Groups, Infomax
from dgi.nn import Encoder, Readout
from dgi.nn.corruptions import corrupt


class MultiGraphInfomax(DeepGraphInfomax):
    """DGI on each graph of a batch, against its own corruption or that of another graph."""

    def contrast(self, batch: GraphBatch) -> Contrast:  # type: ignore[override]
        negatives = batch.others or batch
        corrupted = corrupt(self.corruption, negatives.view)
        if len(batch.sizes) == 1:
            return self.against(batch.view, corrupted)
        patches = self.encoder(batch.view, corrupted)  # [real + corrupted nodes, dim]
        real = sum(batch.sizes)
        summaries = _summaries(self.readout, patches[:real], batch.sizes)
        graphs = torch.arange(len(summaries), device=patches.device)
        graph_of_patch = torch.cat([batch.graph_of_node, negatives.graph_of_node])
        is_noise = torch.arange(len(patches), device=patches.device) >= real
        pairing = Groups(graphs, graph_of_patch, is_noise, scopes=(graphs, graph_of_patch))
        return Contrast(summaries, patches, pairing)


class InfoGraph(Method):
    """Tells a graph's patches from those of the batch's other graphs (Sun et al., ICLR 2020)."""

    def __init__(self, encoder: Encoder, readout: Readout, infomax: Infomax) -> None:
        super().__init__(infomax)
        self.encoder = encoder
        self.readout = readout

    def contrast(self, batch: GraphBatch) -> Contrast:
        patches = self.encoder(batch.view)  # [nodes, dim]
        summaries = _summaries(self.readout, patches, batch.sizes)
        graphs = torch.arange(len(summaries), device=patches.device)
        return Contrast(summaries, patches, Groups(graphs, batch.graph_of_node))


def _summaries(readout: Readout, patches: Tensor, sizes: list[int]) -> Tensor:
    return torch.stack([readout(of_one_graph) for of_one_graph in patches.split(sizes)])
