"""Noise-contrastive estimation (Gutmann and Hyvärinen, AISTATS 2010)."""

import torch
from torch import Tensor, nn

from dgi.errors import DGIError
from dgi.methods.method import Method
from dgi.mi import Contrast, Infomax, Noise


class DataOrNoise(Method):
    """Tells data from noise by their log density ratio, with the normaliser as one more weight."""

    def __init__(self, density: nn.Module, infomax: Infomax) -> None:
        super().__init__(infomax)
        self.density = density
        self.log_normaliser = nn.Parameter(torch.zeros(()))

    def log_prob(self, points: Tensor) -> Tensor:
        values = self.density(points)
        if not isinstance(values, Tensor) or values.shape not in [(len(points),), (len(points), 1)]:
            raise DGIError("the density must return one log value for each row")
        return values.flatten() - self.log_normaliser

    def contrast(self, batch: tuple[Tensor, Tensor, int]) -> Contrast:
        """From points, the noise's log density at each, and how many of the first are data."""
        points, log_noise, real = batch
        ratios = self.log_prob(points) - log_noise
        return Contrast(ratios.new_ones(1, 1), ratios[:, None], Noise(real))
