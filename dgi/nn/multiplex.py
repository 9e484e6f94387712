"""DMGI's encoder: a GCN for each relation, and their consensus."""

from collections.abc import Callable

import torch
from torch import nn

from dgi.graph.device import GraphSource, Lazy, Sweep, View
from dgi.nn.encoder import Encoder
from dgi.ops import Rows
from dgi.typing import Record


class Multiplex(Encoder):
    """Gives each relation an encoder of its own. A node's vector is the mean of their patches.

    The paper learns a free vector for each node, which it pulls toward that mean. The mean itself
    also serves nodes that training never saw.
    """

    objective = "relations"

    def __init__(self, build: Callable[[int, int, int], Encoder], *shape: int) -> None:
        super().__init__()
        self._build = build
        self.shape = shape  # the numbers of features, columns and layers
        self.hops = shape[2]
        self.set_constants({"relations": [""]})

    def get_constants(self) -> Record:
        return {"relations": self.relations}

    def set_constants(self, constants: Record) -> None:
        self.relations: list[str] = list(constants["relations"])
        self.by_relation = nn.ModuleList(self._build(*self.shape) for _ in self.relations)

    def prepare(self, source: GraphSource) -> None:
        self.set_constants({"relations": source.graph.relations})
        self.to(source.device, torch.float32)

    def encode(self, *views: View) -> Rows:
        """Give every relation's encoder the same edges, as a view has no relations."""
        return torch.stack([encoder(*views) for encoder in self.by_relation]).mean(0)

    def stream(self, sweep: Sweep) -> Lazy:
        total = torch.zeros(sweep.counts[0], self.shape[1])
        for encoder, source in zip(self.by_relation, self.sources(sweep.source), strict=True):
            assert isinstance(encoder, Encoder)
            own = sweep.over(source, encoder.hops)
            total += own.store(encoder.stream(own)).cpu()
        return lambda rows: sweep.read(total, rows) / len(self.relations)

    def sources(self, source: GraphSource) -> list[GraphSource]:
        """Return the graph along each of the encoder's relations. It may have no such edges."""
        return [source] if len(self.relations) == 1 else source.along(self.relations)
