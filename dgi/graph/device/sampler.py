"""Random neighbours, drawn with replacement and in proportion to the weights of their edges."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dgi.graph.device.hop import Hop
from dgi.graph.edges import Edges
from dgi.ops import read_only


class Sampler:
    """Draws on `device`, from torch's generator. On the CPU, mapped arrays stay mapped."""

    def __init__(self, edges: Edges, device: torch.device) -> None:
        self.device = device
        self.offsets = read_only(edges.offsets).to(device)
        self.sources = read_only(edges.sources).to(device)
        self.strength = read_only(edges.strength).to(device)
        self.cumulative = None
        if edges.cumulative is not None:
            self.cumulative = read_only(edges.cumulative).to(device)

    def neighbours(self, nodes: Tensor, count: int = 1, uniform: Tensor | None = None) -> Tensor:
        """Draw `count` neighbours of each node, [nodes, count]. A node with none draws itself.

        `uniform`, numbers from 0 to 1 in the shape of the result, replaces the random ones.
        """
        first = self.offsets[nodes][:, None]
        end = self.offsets[nodes + 1][:, None]
        if uniform is None:
            uniform = torch.rand(len(nodes), count, dtype=torch.float64, device=nodes.device)
        if self.cumulative is None:
            entries = first + (uniform * (end - first)).long()
        else:
            points = torch.lerp(self.cumulative[first], self.cumulative[end], uniform)
            entries = torch.searchsorted(self.cumulative, points, right=True) - 1
        drawn = self.sources.take(entries.minimum(end - 1))
        return drawn.where(end > first, nodes[:, None].to(drawn))

    def walks(self, ends: Tensor, length: int, uniform: Tensor | None = None) -> Tensor:
        """Draw a walk along the edges to each of `ends`, [ends, length]."""
        visited = [ends.to(self.sources.dtype)]
        for step in range(length - 1):
            draws = None if uniform is None else uniform[:, step, None]
            visited.append(self.neighbours(visited[-1], 1, draws)[:, 0])
        return torch.stack(visited[::-1], 1).long()

    def layers(
        self, nodes: Tensor, fanouts: Sequence[int], device: torch.device
    ) -> tuple[Tensor, list[Hop]]:
        """Return the distinct nodes that a sample reaches, and its hops, the widest first.

        Each hop's targets are the first of its columns, so a layer is computed only for the nodes
        that the next one reads. The hops are on `device`.
        """
        hops: list[Hop] = []
        for fanout in fanouts:
            targets = nodes
            nodes, neighbours = _extended(targets, self.neighbours(targets, fanout))
            rows = torch.arange(len(targets) + 1, device=nodes.device)
            offsets = (rows * (fanout + 1)).to(device)
            columns = torch.cat([rows[:-1, None], neighbours], 1).flatten()
            degree = (self.offsets[targets + 1] - self.offsets[targets]).float().to(device)
            strength = self.strength[nodes].to(device)
            hops.insert(0, Hop(offsets, columns.to(device), None, degree, strength))
        return nodes, hops


def _extended(known: Tensor, drawn: Tensor) -> tuple[Tensor, Tensor]:
    """Return `known` followed by the nodes that only `drawn` has, and each draw's place in that."""
    distinct, places = torch.cat([known.to(drawn), drawn.flatten()]).unique(return_inverse=True)
    old = places[: len(known)]
    is_new = torch.ones_like(distinct, dtype=torch.bool)
    is_new[old] = False
    numbers = is_new.cumsum(0) + (len(known) - 1)
    numbers[old] = torch.arange(len(known), device=known.device)
    return torch.cat([known, distinct[is_new]]), numbers[places[len(known) :]].view_as(drawn)
