"""Batches of nodes with samples of their neighbourhoods."""

from collections.abc import Iterator
from typing import NamedTuple

import torch

from dgi.graph.view import View
from dgi.ops import Sampler, Table, take

_WALKS = 4


class Neighbourhoods(NamedTuple):
    """The features of so many `nodes`, and below them those of each node's sample in turn."""

    table: Table
    nodes: int


def neighbourhoods(view: View, batch_size: int) -> Iterator[Neighbourhoods]:
    """Endless batches of distinct nodes. A sample is where some random walks of two steps end."""
    table, step = view.ordered_table, Sampler(view.adjacency.neighbours, view.adjacency.weighted)
    size = min(batch_size, len(table))
    while True:
        order = torch.randperm(len(table), dtype=torch.int32, device=view.adjacency.device)
        for start in range(0, len(order) - size + 1, size):
            nodes = order[start : start + size]
            yield Neighbourhoods(take(table, torch.cat([nodes, step(step(nodes, _WALKS))])), size)
