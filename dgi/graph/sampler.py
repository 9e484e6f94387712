"""Random neighbours, drawn with replacement and in proportion to the weights of their edges."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from dgi.graph.edges import Edges
from dgi.graph.hop import Hop
from dgi.ops import read_only


class Sampler:
    """It draws on `device`, from torch's generator. On the CPU, mapped arrays stay mapped."""

    def __init__(self, edges: Edges, device: torch.device) -> None:
        self.offsets, self.sources, self.strength = (
            read_only(array).to(device) for array in (edges.offsets, edges.sources, edges.strength)
        )
        self.cumulative = (
            None if edges.cumulative is None else read_only(edges.cumulative).to(device)
        )

    def neighbours(self, nodes: Tensor, count: int = 1, chances: Tensor | None = None) -> Tensor:
        """`count` for each node, [nodes, count]. A node that no edge enters draws itself."""
        first, end = (self.offsets[at][:, None] for at in (nodes, nodes + 1))
        if chances is None:
            chances = torch.rand(len(nodes), count, dtype=torch.float64, device=nodes.device)
        if self.cumulative is None:
            entries = first + (chances * (end - first)).long()
        else:
            points = torch.lerp(self.cumulative[first], self.cumulative[end], chances)
            entries = torch.searchsorted(self.cumulative, points, right=True) - 1
        drawn = self.sources.take(entries.minimum(end - 1))
        return drawn.where(end > first, nodes[:, None].to(drawn))

    def walks(self, ends: Tensor, length: int, chances: Tensor | None = None) -> Tensor:
        """[ends, length]: a walk along the edges to each end. `chances` replaces the draws."""
        visited = [ends.to(self.sources.dtype)]
        for step in range(length - 1):
            own = None if chances is None else chances[:, step, None]
            visited.append(self.neighbours(visited[-1], 1, own)[:, 0])
        return torch.stack(visited[::-1], 1).long()

    def layers(
        self, nodes: Tensor, fanouts: Sequence[int], device: torch.device
    ) -> tuple[Tensor, list[Hop]]:
        """The distinct nodes that a sample reaches, and its hops on `device`, the widest first.

        Each hop's targets are the first of its columns, so a layer is computed only for the nodes
        that the next one reads.
        """
        hops: list[Hop] = []
        for fanout in fanouts:
            targets, drawn = nodes, self.neighbours(nodes, fanout)
            nodes, columns = _extended(targets, drawn)
            own = torch.arange(len(targets) + 1, device=nodes.device)
            offsets, columns = own * (fanout + 1), torch.cat([own[:-1, None], columns], 1).flatten()
            degree = (self.offsets[targets + 1] - self.offsets[targets]).float()
            strength = partial(self.strength[nodes].index_select, 0, columns)
            offsets, columns, degree = (part.to(device) for part in (offsets, columns, degree))
            hops.insert(0, Hop(offsets, columns, None, degree, strength, len(nodes)))
        return nodes, hops


def _extended(known: Tensor, drawn: Tensor) -> tuple[Tensor, Tensor]:
    """`known` followed by the nodes that only `drawn` has, and where each draw lies in that."""
    distinct, places = torch.cat([known.to(drawn), drawn.flatten()]).unique(return_inverse=True)
    old, new = places[: len(known)], torch.ones_like(distinct, dtype=torch.bool)
    new[old] = False
    numbers = new.cumsum(0) + (len(known) - 1)
    numbers[old] = torch.arange(len(known), device=known.device)
    return torch.cat([known, distinct[new]]), numbers[places[len(known) :]].view_as(drawn)
