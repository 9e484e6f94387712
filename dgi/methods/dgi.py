"""Deep Graph Infomax (Veličković et al., ICLR 2019)."""

from torch import Tensor, nn

from dgi.errors import DGIError
from dgi.graph import View
from dgi.mi import Contrast, Infomax, Noise
from dgi.nn import Corruption, Encoder, MeanReadout, Readout
from dgi.ops import dense


class DeepGraphInfomax(nn.Module):
    """Learns to tell a graph's patches from a corrupted graph's, given the graph's summary."""

    def __init__(
        self, encoder: Encoder, corruption: Corruption, readout: Readout, infomax: Infomax
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.corruption = corruption
        self.readout = readout
        self.infomax = infomax

    def contrast(self, view: View) -> Contrast:
        if not isinstance(corrupted := self.corruption(view), View):
            raise DGIError("a corruption must return a View, such as view.with_features(x)")
        patches = self.encoder.encode(view, corrupted)
        if type(self.readout) is not MeanReadout:  # the one readout that takes unevaluated patches
            patches = dense(patches)
        summary = self.readout(patches[: view.num_nodes])  # type: ignore[arg-type]
        return Contrast(summary[None], patches, Noise(real=view.num_nodes))

    def forward(self, view: View) -> Tensor:
        """The loss."""
        loss: Tensor = self.infomax(self.contrast(view))
        return loss
