"""Noise-contrastive estimation (Gutmann and Hyvärinen, AISTATS 2010)."""

from math import log

import torch
from torch import Tensor, nn

from dgi.errors import DGIError
from dgi.methods.method import Method
from dgi.mi import Contrast, Infomax, Noise

_NEWTON_STEPS = 5


class DataOrNoise(Method):
    """Tells data from noise by their log density ratio, and so also learns the normaliser."""

    log_normaliser: Tensor

    def __init__(self, density: nn.Module, infomax: Infomax) -> None:
        super().__init__(infomax)
        self.density = density
        self.register_buffer("log_normaliser", torch.zeros(()))

    def unnormalised(self, points: Tensor) -> Tensor:
        """Return the log density at each point, before the normaliser is taken off: [points]."""
        values = self.density(points)
        if not isinstance(values, Tensor) or values.shape not in [(len(points),), (len(points), 1)]:
            raise DGIError("the density must return one log value for each row")
        return values.flatten()

    def contrast(self, batch: tuple[Tensor, Tensor, int]) -> Contrast:
        """The batch is points, the noise's log density at each, and how many first are data."""
        points, log_noise, real = batch
        ratios = self.unnormalised(points) - log_noise
        self.log_normaliser.copy_(_best_constant(ratios.detach(), real))
        return Contrast(ratios.new_ones(1, 1), (ratios - self.log_normaliser)[:, None], Noise(real))


def _best_constant(ratios: Tensor, real: int) -> Tensor:
    """Return the best log normaliser, at which the chances of being data add up to `real`.

    It is solved for, since gradient steps would lag behind a density whose mass changes fast.
    """
    threshold = ratios.kthvalue(len(ratios) - real + 1).values
    for _ in range(_NEWTON_STEPS):
        chances = (ratios - threshold).sigmoid()
        threshold += ((chances.sum() - real) / (chances * (1 - chances)).sum()).clamp(-2, 2)
    return threshold - log(len(ratios) / real - 1)
