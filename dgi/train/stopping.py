"""Early stopping that needs no loss on the host, so a GPU may run ahead of it."""

from math import inf

import torch
from torch import Tensor

from dgi.ops import backend_of


class BestWeights:
    """Keeps the `weights` that had the lowest loss, until `patience` steps bring no lower one.

    Steps that are taken after that change nothing here.
    """

    def __init__(self, weights: list[Tensor], patience: float, device: torch.device) -> None:
        self.weights = weights
        self.patience = patience
        self.best = [tensor.clone() for tensor in weights]
        self._lowest = torch.tensor(inf, device=device)
        self._steps_since = torch.tensor(0, device=device)
        self._on_host = backend_of(device).on_host

    def resume(self, lowest: float, steps_since: int) -> None:
        """Go on from a run that had got so far."""
        self._lowest.fill_(lowest)
        self._steps_since.fill_(steps_since)

    def consider(self, loss: Tensor) -> None:
        """Keep the present weights if their `loss` is the lowest so far."""
        if not self.weights:
            return
        improved = (loss < self._lowest) & (self._steps_since < self.patience)
        self._lowest = loss.where(improved, self._lowest)
        self._steps_since = (self._steps_since + 1) * ~improved
        for weight, best in zip(self.weights, self.best, strict=True):
            if not self._on_host:
                torch.where(improved, weight, best, out=best)
            elif improved:
                best.copy_(weight)

    def restore(self) -> None:
        """Put the best weights back into the model."""
        for weight, best in zip(self.weights, self.best, strict=True):
            weight.copy_(best)
