"""Infomax between the two ends of an edge, on vectors that are smoothed as LightGCN's are."""

import torch
from torch import Tensor, nn

from dgi.methods.method import Method
from dgi.mi import Contrast, Infomax, Targets
from dgi.ops import SparseMatrix, product, unit


class LinkInfomax(Method):
    """A source picks its target among those of other edges.

    Those are drawn by degree, so the critic estimates log p(target | source) / p(target). Adding
    the logarithm of the target's degree gives a link's log-odds.
    """

    def __init__(self, table: Tensor, infomax: Infomax) -> None:
        super().__init__(infomax)
        self.table = nn.Parameter(table)

    def forward(self, batch: object) -> Tensor:
        """Return the mean loss. `batch` has the adjacency, and edges as [groups, 2, size]."""
        assert isinstance(batch, tuple)
        adjacency, edges = batch
        vectors = smoothed(self.table, adjacency).index_select(0, edges.flatten())
        groups = vectors.view(*edges.shape, -1)
        return torch.stack([self.infomax(self.contrast(ends)) for ends in groups.unbind()]).mean()

    def contrast(self, ends: Tensor) -> Contrast:
        """Pair the vectors of one group's sources with those of its targets, [2, size, dim]."""
        sources, targets = ends.unbind()
        return Contrast(sources, targets, Targets(torch.arange(len(sources), device=ends.device)))


def smoothed(table: Tensor, adjacency: SparseMatrix) -> Tensor:
    """Return unit rows of Â E + Â² E. A node's own row reaches it only through its neighbours."""
    near = product(adjacency, table)
    return unit(near + product(adjacency, near))
