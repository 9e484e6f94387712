"""Batch sources. Each is called with a batch's number, so a run can be shared out or resumed."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor

from dgi.typing import Integers


class Batches(ABC):
    """Passes over `items` in random orders. What does not fill a batch waits for another pass."""

    # A batch's loss is noisy, so early stopping's patience counts epochs of up to so many steps.
    patience_steps = 10

    def __init__(self, items: int, batch_size: int, seed: int) -> None:
        self.items = items
        self.size = min(batch_size, items)
        self.seed = seed
        self.per_epoch = items // self.size
        self._epoch = -1
        self._order = np.empty(0, np.int32)

    @abstractmethod
    def __call__(self, number: int) -> object:
        """Return the batch with that number."""

    def hold_out(self) -> object:
        """Keep some data out of all batches from now on, and return it as one, or return None."""
        return None

    def chosen(self, number: int) -> Integers:
        """Return the items of the batch with that number, [size]."""
        epoch, place = divmod(number, self.per_epoch)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = np.arange(self.items, dtype=np.int32)
            np.random.default_rng([self.seed, epoch]).shuffle(self._order)
        return self._order[place * self.size : (place + 1) * self.size]


class RowBatches(Batches):
    """Batches of the items' row numbers."""

    def __call__(self, number: int) -> Tensor:
        return torch.from_numpy(self.chosen(number))
