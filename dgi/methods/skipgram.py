"""Skip-gram (Mikolov et al., 2013). Over random walks it is DeepWalk (Perozzi et al., 2014)."""

import torch
from torch import Tensor, nn

from dgi.methods.method import Method
from dgi.mi import Contrast, Infomax, Noise
from dgi.ops import Gathered


class ContextPrediction(Method):
    """A token tells the tokens near it from noise."""

    def __init__(self, tokens: int, dim: int, infomax: Infomax) -> None:
        super().__init__(infomax)
        self.centres = nn.Parameter((torch.rand(tokens, dim) - 0.5) / dim)
        self.contexts = nn.Parameter(torch.zeros(tokens, dim))

    def contrast(self, batch: tuple[Tensor, Tensor, Tensor]) -> Contrast:
        """The batch has token numbers: centres [size], contexts [size, p] and noise [size, n]."""
        centres, near, noise = batch
        candidates = Gathered(self.contexts, torch.cat([near, noise], 1))
        return Contrast(self.centres.index_select(0, centres), candidates, Noise(near.shape[1]))
