"""Deep Graph Infomax (Veličković et al., ICLR 2019)."""

from dgi.graph.device import View
from dgi.methods.method import Method
from dgi.mi import Contrast, Infomax, Noise
from dgi.nn import Corruption, Encoder, Readout
from dgi.nn.corruptions import corrupt
from dgi.nn.readouts import summarise


class DeepGraphInfomax(Method):
    """Learns to tell a graph's patches from those of a corrupted graph, given its summary.

    In the paper's symbols, the encoder is E, the corruption C and the readout R. The discriminator
    D and the loss are the critic and the bound of `infomax`.
    """

    def __init__(
        self, encoder: Encoder, corruption: Corruption, readout: Readout, infomax: Infomax
    ) -> None:
        super().__init__(infomax)
        self.encoder = encoder
        self.corruption = corruption
        self.readout = readout

    def contrast(self, view: View) -> Contrast:
        """Set the graph (X, A) against its corruption C(X, A)."""
        return self.against(view, corrupt(self.corruption, view))

    def against(self, real: View, corrupted: View) -> Contrast:
        """Pair the summary s = R(H) with the patches H = E(X, A), and then with corrupted ones."""
        patches = self.encoder.encode(real, corrupted)  # [real + corrupted nodes, dim]
        summary = summarise(self.readout, patches[: real.num_targets])  # [dim]
        return Contrast(summary[None], patches, Noise(real=real.num_targets))
