"""Deep Multiplex Graph Infomax (Park et al., AAAI 2020)."""

import torch
from torch import Tensor

from dgi.graph.device import View
from dgi.methods.dgi import DeepGraphInfomax
from dgi.mi import Contrast, Noise
from dgi.nn import Multiplex
from dgi.nn.corruptions import corrupt
from dgi.nn.readouts import summarise


class MultiplexInfomax(DeepGraphInfomax):
    """Runs DGI on each relation, with an encoder for each and one critic for all."""

    encoder: Multiplex

    def forward(self, batch: object) -> Tensor:
        """Return the mean loss over `batch`, which has a view for each relation."""
        assert isinstance(batch, list)
        losses = [self.infomax(self.contrast(view, number)) for number, view in enumerate(batch)]
        return torch.stack(losses).mean()

    def contrast(self, view: View, relation: int = 0) -> Contrast:
        """Set one relation's summary against its patches, and those of a corrupted graph."""
        encoder = self.encoder.by_relation[relation]
        patches = encoder.encode(view, corrupt(self.corruption, view))  # type: ignore[operator]
        summary = summarise(self.readout, patches[: view.num_targets])
        return Contrast(summary[None], patches, Noise(real=view.num_targets))
