"""Batches of sequences, cut to one length. Nothing is padded, so any encoder can read them."""

import numpy as np
import torch
from torch import Tensor

from dgi.batches import Batches

# So many batches are drawn and sorted by length, and one is used. Cutting it then loses little.
_POOL = 4


class Windows(Batches):
    """Batches of [batch, steps, ...] from random places in `frames`, of at most `window` steps."""

    def __init__(
        self, frames: list[Tensor], window: int, batch_size: int, seed: int, device: torch.device
    ) -> None:
        self.frames = frames
        self.window = window
        self.device = device
        self.lengths = np.array([len(sequence) for sequence in frames])
        # A long sequence is drawn as often as it has windows, and one step predicts nothing.
        draws = np.where(self.lengths > 1, -(-self.lengths // window), 0)
        self.owners = np.repeat(np.arange(len(frames)), draws)
        self.batch_size = min(batch_size, len(self.owners))
        super().__init__(len(self.owners), _POOL * batch_size, seed)

    def __call__(self, number: int) -> Tensor:
        pool = self.owners[self.chosen(number)]
        pool = pool[self.lengths[pool].clip(max=self.window).argsort(kind="stable")]
        groups = np.array_split(pool, len(pool) // self.batch_size)
        chosen = groups[int(torch.randint(len(groups), ()))]
        if len(chosen) > self.batch_size:
            chosen = chosen[torch.randperm(len(chosen))[: self.batch_size].numpy()]
        lengths = self.lengths[chosen].clip(max=self.window)
        if 2 * lengths.min() < lengths.max():
            # A few short ones must not cut all the rest, so they join only a batch of their size.
            chosen = chosen[2 * lengths >= lengths[int(torch.randint(len(chosen), ()))]]
        length = min(self.window, self.lengths[chosen].min())
        starts = torch.randint(2**62, chosen.shape).numpy() % (self.lengths[chosen] - length + 1)
        cut = [self.frames[i][t : t + length] for i, t in zip(chosen, starts, strict=True)]
        return torch.stack(cut).to(self.device)
