"""What the multi-scale encoder measures, without labels, and the layers that keep it."""

import torch
from torch import Tensor, nn

from dgi.ops import Table, product, transposed

# Extra directions make the last wanted axes accurate after one pass over the table.
_OVERSAMPLING = 64
_STANDARD_ERRORS = 3
_BIAS_SPREAD = 0.6
# A channel with less spread than this holds only rounding errors.
_FLAT = 1e-5


def principal_axes(table: Table, gains: Tensor, count: int) -> Tensor:
    """Return the directions in which the rows of `gains * table` vary most, [features, count]."""

    def scores(axes: Tensor) -> Tensor:
        rows = gains * product(table, axes)
        return rows - rows.mean(0)

    features = table.shape[1]
    probes = torch.randn(features, min(features, count + _OVERSAMPLING), device=gains.device)
    subspace = torch.linalg.qr(product(transposed(table), gains * scores(probes))).Q
    within = scores(subspace)
    rotation = torch.linalg.eigh((within.T @ within).double()).eigenvectors.float()
    axes: Tensor = subspace @ rotation.flip(1)[:, :count]
    return axes


def agreement(own: Tensor, around: Tensor) -> float:
    """Return, from 0 to 1, how well the nodes' columns `own` follow their neighbours' `around`.

    Both are [nodes, columns], and `around` holds means. The result is 1 - exp(-2 I), for the mutual
    information I of independent Gaussian columns. A correlation counts only its excess over chance.
    """
    own = own - own.mean(0)
    around = around - around.mean(0)
    own_length = own.norm(dim=0)
    around_length = around.norm(dim=0)
    varies = own_length.minimum(around_length) > _FLAT * len(own) ** 0.5
    correlations = ((own * around).sum(0) / (own_length * around_length))[varies]
    certain = (correlations - _STANDARD_ERRORS / len(own) ** 0.5).clamp(min=0)
    return 1 - float((1 - certain.square()).prod())


class Standardiser(nn.Module):
    """Centres rows, and gives each block of columns a mean squared length of 1."""

    mean: Tensor
    gain: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("gain", torch.ones(width))

    def measure(self, rows: Tensor, columns: slice = slice(None)) -> None:
        """Fit one block to `rows`, which has all the columns."""
        self.mean[columns] = rows[:, columns].mean(0)
        spread = (rows[:, columns] - self.mean[columns]).square_().sum(1).mean().sqrt()
        self.gain[columns] = 1 / spread if spread > _FLAT else 0

    def forward(self, block: Tensor, columns: slice = slice(None)) -> Tensor:
        return (block - self.mean[columns]).mul_(self.gain[columns])


class RandomFeatures(nn.Module):
    """A fixed ReLU layer, centred. It lets a linear model read thresholds and interactions.

    The inputs are `parts` blocks of columns, each about 1 long. With more `units` than `width`, it
    keeps their principal axes, which spends the columns where the data lies.
    """

    weight: Tensor
    bias: Tensor
    mean: Tensor
    axes: Tensor | None

    def __init__(self, inputs: int, parts: int, width: int, units: int = 0) -> None:
        super().__init__()
        self.width = width
        units = max(width, units)
        scale = max(units, 1) ** -0.5
        self.register_buffer("weight", torch.randn(inputs, units) * scale / parts**0.5)
        self.register_buffer("bias", torch.randn(units) * scale * _BIAS_SPREAD)
        self.register_buffer("mean", torch.zeros(units))
        self.register_buffer("axes", torch.zeros(units, width) if units > width else None)

    def measure(self, rows: Tensor) -> None:
        """Fit the centre and any axes to a sample of inputs, [rows, inputs]."""
        units = self._units(rows)
        self.mean.copy_(units.mean(0))
        if self.axes is not None:
            self.axes.copy_(principal_axes(units, units.new_ones(()), self.width))

    def forward(self, rows: Tensor) -> Tensor:
        units = self._units(rows).sub_(self.mean)
        return units if self.axes is None else units @ self.axes

    def _units(self, rows: Tensor) -> Tensor:
        return torch.addmm(self.bias, rows, self.weight).relu_()
