"""Each row's cross-entropy, in fewer passes over a large matrix of scores than torch makes."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from dgi.ops.backend import tuned
from dgi.ops.strips import empty

# Smaller matrices stay in the cache, where torch's extra passes cost little.
_LEAST_VALUES = 1 << 19


def cross_entropies(scores: Tensor, targets: Tensor) -> Tensor:
    """Return `logsumexp(scores[i]) - scores[i, targets[i]]` for each row i."""
    if scores.numel() < _LEAST_VALUES or not tuned(scores):
        return cross_entropy(scores, targets, reduction="none")
    losses: Tensor = _CrossEntropies.apply(scores, targets[:, None])
    return losses


class _CrossEntropies(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, targets: Tensor) -> Tensor:
        shares = torch.softmax(scores, 1, out=empty(scores.shape, scores))
        ctx.save_for_backward(scores, shares, targets)
        # The target's own share may round to zero, but the largest cannot.
        shortfall = scores.amax(1) - scores.gather(1, targets)[:, 0]
        return shortfall - shares.amax(1).log()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        scores, shares, targets = ctx.saved_tensors
        by_row = upstream[:, None]
        if torch.is_grad_enabled():  # for a second derivative
            gradient = scores.softmax(1) * by_row
        else:
            gradient = torch.mul(shares, by_row, out=empty(shares.shape, shares))
        return gradient.scatter_add_(1, targets, -by_row), None
