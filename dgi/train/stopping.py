"""Early stopping on the training loss, which needs no labels."""

from math import inf

from torch import nn


class EarlyStopping:
    """Remembers the weights with the lowest loss."""

    def __init__(self, model: nn.Module, patience: int) -> None:
        self._patience = patience
        self._live = list(model.state_dict().values())
        self.best = [tensor.clone() for tensor in self._live]
        self._lowest = inf
        self._waited = 0

    @property
    def stopped(self) -> bool:
        return self._waited >= self._patience

    def count(self, loss: float) -> bool:
        """Whether `loss` is the lowest so far."""
        self._waited += 1
        if loss < self._lowest:
            self._lowest, self._waited = loss, 0
        return self._waited == 0

    def observe(self, loss: float) -> None:
        """Take the loss of the model's present weights."""
        if self.count(loss):
            for best, live in zip(self.best, self._live, strict=True):
                best.copy_(live)

    def restore(self) -> None:
        for best, live in zip(self.best, self._live, strict=True):
            live.copy_(best)
