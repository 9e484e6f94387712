"""Deep Graph Infomax (Veličković et al., ICLR 2019), and InfoGraph (Sun et al., ICLR 2020)."""

import torch
from torch import Tensor

from dgi.errors import DGIError
from dgi.graph import Graphs, View
from dgi.methods.method import Method
from dgi.mi import Contrast, Groups, Infomax, Noise
from dgi.nn import Corruption, Encoder, MeanReadout, Readout
from dgi.ops import dense


class DeepGraphInfomax(Method):
    """Learns to tell a graph's patches from others, given the graph's summary.

    The others are those of a corrupted graph or, with no `corruption`, the rest of the batch's.
    """

    def __init__(
        self, encoder: Encoder, corruption: Corruption | None, readout: Readout, infomax: Infomax
    ) -> None:
        super().__init__(infomax)
        self.encoder = encoder
        self.corruption = corruption
        self.readout = readout

    def contrast(self, batch: View | Graphs) -> Contrast:
        real = batch if isinstance(batch, Graphs) else Graphs(batch, [batch.adjacency.shape[0]])
        if self.corruption is None:
            patches, owners = self.encoder(real.view), _owners(real)
            summaries = self._summaries(patches, real.sizes)
            return Contrast(summaries, patches, Groups(_places(real), owners))

        fake = real.others or real
        if not isinstance(corrupted := self.corruption(fake.view), View):
            raise DGIError("a corruption must return a View, such as view.with_features(x)")
        both, count = self.encoder.encode(real.view, corrupted), sum(real.sizes)
        if len(real.sizes) == 1 and type(self.readout) is MeanReadout:
            # The one readout that takes unevaluated patches.
            return Contrast(self.readout(both[:count])[None], both, Noise(real=count))
        patches = dense(both)
        summaries = self._summaries(patches[:count], real.sizes)
        if len(real.sizes) == 1:
            return Contrast(summaries, patches, Noise(real=count))
        ids = (_places(real), torch.cat([_owners(real), _owners(fake)]))
        noise = torch.arange(len(patches), device=patches.device) >= count
        return Contrast(summaries, patches, Groups(*ids, noise, scopes=ids))

    def _summaries(self, patches: Tensor, sizes: list[int]) -> Tensor:
        return torch.stack([self.readout(part) for part in patches.split(sizes)])


def _places(graphs: Graphs) -> Tensor:
    return torch.arange(len(graphs.sizes), device=graphs.view.device)


def _owners(graphs: Graphs) -> Tensor:
    """Each node's graph."""
    return torch.repeat_interleave(torch.tensor(graphs.sizes)).to(graphs.view.device)
