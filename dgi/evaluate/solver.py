"""L2-penalised logistic regressions on dense tables, where scikit-learn's is slow."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from dgi.ops import matmul

MAX_COLUMNS = 2048  # its time grows with the cube of the width
_ITERATIONS = 30

Map = Callable[[Tensor], Tensor]


def solve(
    x: Tensor, outputs: int, loss: Map, curvature: float, strengths: Sequence[float]
) -> list[Map]:
    """Return, for each C, the affine map that minimises `loss(scores)` + |weights|² / 2C.

    Scores are [outputs, rows]. All Cs share each pass over `x`. It runs L-BFGS in coordinates where
    the loss is about equally curved in all directions, if that of one score has about `curvature`.
    """
    centre = x.mean(0)
    penalties = 1 / torch.tensor(strengths)[:, None, None]
    x = pad(x - centre, (0, 1), value=1)
    values, axes = _main_axes(x[:, :-1])
    curvatures = curvature * values.float().clamp(min=0) + penalties
    scales = pad(curvatures, (0, 1), value=curvature * len(x)).rsqrt()
    axes = torch.block_diag(axes.float(), torch.ones(1, 1))
    coordinates = torch.zeros(len(strengths), outputs, axes.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [coordinates], max_iter=_ITERATIONS, line_search_fn="strong_wolfe"
    )

    def total() -> Tensor:
        coordinates.grad = None
        weights = (coordinates * scales) @ axes.T
        scores = matmul(weights.flatten(0, 1), x.T).split(outputs)
        value = sum(map(loss, scores), (penalties * weights[..., :-1].square()).sum() / 2)
        value.backward()
        return value

    optimiser.step(total)
    found = (coordinates.detach() * scales) @ axes.T
    return [_uncentred(weights[:, :-1], weights[:, -1], centre) for weights in found]


def _main_axes(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows' energy along each axis, and the axes, [columns, axes]."""
    if len(x) < x.shape[1]:  # the penalty keeps the weights in the span of the rows
        _, lengths, axes = torch.linalg.svd(x.double(), full_matrices=False)
        return lengths.square(), axes.T
    values, axes = torch.linalg.eigh(matmul(x.T, x).double())
    return values, axes


def _uncentred(weights: Tensor, bias: Tensor, centre: Tensor) -> Map:
    bias = bias - weights @ centre
    return lambda rows: rows @ weights.T + bias
