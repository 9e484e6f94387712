"""Random steps along the edges of a graph."""

import torch
from torch import Tensor

from dgi.ops.sparse import SparseMatrix


class Sampler:
    """Draws columns from rows of `matrix`, with replacement and in proportion to their values.

    No row may be empty. Without `weighted`, the values within a row are taken to be equal.
    """

    def __init__(self, matrix: SparseMatrix, weighted: bool) -> None:
        self.matrix = matrix
        self.totals = None
        if weighted:
            self.totals = torch.nn.functional.pad(matrix.values.double().cumsum(0), (1, 0))

    def __call__(self, rows: Tensor, count: int = 1) -> Tensor:
        """`count` draws for each row in turn."""
        first, end = (self.matrix.offsets[at][:, None] for at in (rows, rows + 1))
        chances = torch.rand(len(rows), count, dtype=torch.float64, device=rows.device)
        if self.totals is None:
            entries = first + (chances * (end - first)).long()
        else:
            points = torch.lerp(self.totals[first], self.totals[end], chances)
            entries = torch.searchsorted(self.totals, points, right=True) - 1
        return self.matrix.columns[entries.minimum(end - 1).flatten()]
