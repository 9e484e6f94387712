"""Early stopping on the training loss, which needs no labels."""

from math import inf

from torch import nn


class EarlyStopping:
    """Remembers the weights with the lowest loss."""

    def __init__(self, model: nn.Module, patience: int) -> None:
        self._patience = patience
        self._live = list(model.state_dict().values())
        self._best = [tensor.clone() for tensor in self._live]
        self._lowest = inf
        self._waited = 0

    def should_stop(self, loss: float) -> bool:
        """Take the loss of the model's present weights."""
        self._waited += 1
        if loss < self._lowest:
            self._lowest, self._waited = loss, 0
            for best, live in zip(self._best, self._live, strict=True):
                best.copy_(live)
        return self._waited >= self._patience

    def restore(self) -> None:
        for best, live in zip(self._best, self._live, strict=True):
            live.copy_(best)
