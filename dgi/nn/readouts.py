"""Readouts sum up a graph's patches, [nodes, dim], in one vector, [dim]."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from dgi.ops import Rows, dense

type Readout = Callable[[Tensor], Tensor]


class MeanReadout(nn.Module):
    """The paper's readout: sigmoid(mean H)."""

    def forward(self, patches: Rows) -> Tensor:
        return patches.mean(0).sigmoid()


class SumReadout(nn.Module):
    """InfoGraph's readout: sum H, which also tells a graph's size."""

    def forward(self, patches: Tensor) -> Tensor:
        return patches.sum(0)


class MaxReadout(nn.Module):
    """The summary is sigmoid(max H), column by column."""

    def forward(self, patches: Tensor) -> Tensor:
        return patches.max(0).values.sigmoid()


class AttentionReadout(nn.Module):
    """The summary is sigmoid(softmax(H q) H). The learned q starts at 0, which gives the mean."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.zeros(dim))

    def forward(self, patches: Tensor) -> Tensor:
        return ((patches @ self.query).softmax(0) @ patches).sigmoid()


def summarise(readout: Readout, patches: Rows) -> Tensor:
    """Apply a readout. Only the mean can read patches whose activation is not yet evaluated."""
    return readout(patches) if type(readout) is MeanReadout else readout(dense(patches))


# Each entry builds a readout for patches of the given width.
READOUTS: dict[str, Callable[[int], Readout]] = {
    "mean": lambda _: MeanReadout(),
    "sum": lambda _: SumReadout(),
    "max": lambda _: MaxReadout(),
    "attention": AttentionReadout,
}
