"""What all methods share."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn

from dgi.mi import Contrast, Infomax


class Method(nn.Module, ABC):
    """Says what to compare in a batch. Called with the batch, it returns the loss."""

    def __init__(self, infomax: Infomax) -> None:
        super().__init__()
        self.infomax = infomax

    @abstractmethod
    def contrast(self, batch: Any) -> Contrast:
        """Return what to compare in a batch, whose type each method chooses."""

    def forward(self, batch: object) -> Tensor:
        loss: Tensor = self.infomax(self.contrast(batch))
        return loss
