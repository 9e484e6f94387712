"""L2-penalised logistic regressions on dense tables, where scikit-learn's is slow."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from dgi.ops import matmul, minimise

MAX_COLUMNS = 2048  # its time grows with the cube of the width
_EVALUATIONS = 36
_ROWS_PER_COLUMN = 8

type Map = Callable[[Tensor], Tensor]


def solve(
    x: Tensor,
    outputs: int,
    loss: Map,
    curvature: float,
    strengths: Sequence[float],
    tolerance: float = 1e-5,
) -> list[Map]:
    """Return, for each C, the affine map that minimises `loss(scores)` + |weights|² / 2C.

    Scores are [outputs, rows]. All Cs share each pass over `x`. It runs L-BFGS in coordinates where
    the loss is about equally curved in all directions, if that of one score has about `curvature`.
    `tolerance` is as in `minimise`.
    """
    centre = x.mean(0)
    penalties = 1 / torch.tensor(strengths)[:, None, None]
    padded = x.new_ones(len(x), x.shape[1] + 1)  # the last column is the bias's
    values, axes = _main_axes(torch.sub(x, centre, out=padded[:, :-1]))
    curvatures = curvature * values.float().clamp(min=0) + penalties
    scales = pad(curvatures, (0, 1), value=curvature * len(x)).rsqrt()
    axes = torch.block_diag(axes.float(), torch.ones(1, 1))

    def weights_of(which: Tensor, coordinates: Tensor) -> Tensor:
        return torch.matmul(coordinates.view(len(which), outputs, -1) * scales[which], axes.T)

    def losses(which: Tensor, coordinates: Tensor) -> Tensor:
        weights = weights_of(which, coordinates)
        scores = matmul(weights.flatten(0, 1), padded.T).split(outputs)
        penalty = (penalties[which] * weights[..., :-1].square()).sum((1, 2)) / 2
        return torch.stack([loss(own) for own in scores]) + penalty

    start = torch.zeros(len(strengths), outputs * axes.shape[1])
    coordinates = minimise(losses, start, _EVALUATIONS, tolerance)
    found = weights_of(torch.arange(len(strengths)), coordinates)
    return [_uncentred(weights[:, :-1], weights[:, -1], centre) for weights in found]


def _main_axes(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows' energy along each axis, and the axes, [columns, axes]."""
    if len(x) < x.shape[1]:  # the penalty keeps the weights in the span of the rows
        _, lengths, axes = torch.linalg.svd(x.double(), full_matrices=False)
        return lengths.square(), axes.T
    stride = max(len(x) // (_ROWS_PER_COLUMN * x.shape[1]), 1)  # rough axes serve as well
    sample = x[::stride].contiguous()
    values, axes = torch.linalg.eigh(matmul(sample.T, sample).double() * stride)
    return values, axes


def _uncentred(weights: Tensor, bias: Tensor, centre: Tensor) -> Map:
    bias = bias - weights @ centre
    return lambda rows: rows @ weights.T + bias
