"""From a contrast to a loss, a block of anchors at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from dgi.errors import DGIError
from dgi.mi.bounds import Bound
from dgi.mi.critics import Critic
from dgi.mi.pairings import Pairing
from dgi.ops import Rows, dense


@dataclass(frozen=True)
class Contrast:
    """What a method wants compared.

    `anchors` is [A, d]. `candidates` is [C, d'], shared by all anchors, or [A, C, d'] to give each
    anchor its own. Set `marginal` if the negatives are draws from the candidates' own distribution,
    independent of the anchor: only then does a bound measure mutual information.
    """

    anchors: Tensor
    candidates: Rows
    pairing: Pairing
    marginal: bool = False


class Infomax(nn.Module):
    """Scores a contrast with `critic` and returns the loss of `bound`.

    About `block_scores` scores exist at a time. When that takes several blocks, the backward pass
    computes each again.
    """

    def __init__(self, critic: Critic, bound: Bound, block_scores: int = 1 << 21) -> None:
        super().__init__()
        self.critic = critic
        self.bound = bound
        self.block_scores = block_scores

    def forward(self, contrast: Contrast) -> Tensor:
        return self._loss(self.bound, contrast)

    @torch.no_grad()
    def nats(self, contrast: Contrast) -> float:
        """The estimate of mutual information. Use pairs that the critic was not trained on."""
        if not contrast.marginal:
            raise DGIError("only a Contrast with marginal=True measures mutual information")
        return -float(self._loss(self.bound.estimator(), contrast))

    def _loss(self, bound: Bound, contrast: Contrast) -> Tensor:
        if contrast.anchors.ndim != 2 or not len(contrast.anchors):
            raise DGIError(f"anchors must be rows of a matrix, not {list(contrast.anchors.shape)}")
        queries, keys = self.critic(contrast.anchors, contrast.candidates)
        if _per_anchor(keys) and len(keys) != len(queries):
            raise DGIError(f"{len(keys)} sets of candidates do not match {len(queries)} anchors")
        width = keys.shape[1] if _per_anchor(keys) else len(keys)
        contrast.pairing.check(len(queries), width)

        def reduce(queries: Tensor, keys: Rows, rows: slice) -> tuple[Tensor, ...]:
            return bound.reduce(contrast.pairing.split(_scores(queries, keys), rows))

        size = max(1, self.block_scores // width)
        blocks = [slice(start, start + size) for start in range(0, len(queries), size)]
        if len(blocks) == 1:
            return bound.combine(*reduce(queries, keys, blocks[0]))
        return bound.combine(*_Blockwise.apply(queries, dense(keys), reduce, blocks))


def _per_anchor(keys: Rows) -> bool:
    return isinstance(keys, Tensor) and keys.ndim == 3


def _scores(queries: Tensor, keys: Rows) -> Tensor:
    if _per_anchor(keys):
        scores = (dense(keys) @ queries[:, :, None])[:, :, 0]
    elif len(queries) == 1:
        scores = (keys @ queries.squeeze(0)).unsqueeze(0)
    else:
        scores = queries @ dense(keys).T
    # Half precision is too coarse for the exponentials in the bounds.
    return scores.to(torch.promote_types(scores.dtype, torch.float32))


class _Blockwise(torch.autograd.Function):
    """The statistics of all anchors, [statistics, anchors], with no block's scores kept."""

    @staticmethod
    def forward(
        ctx: Any,
        queries: Tensor,
        keys: Tensor,
        reduce: Callable[[Tensor, Tensor, slice], tuple[Tensor, ...]],
        blocks: list[slice],
    ) -> Tensor:
        ctx.save_for_backward(queries, keys)
        ctx.reduce = lambda *block: torch.stack(reduce(*block))
        ctx.blocks = [(rows, rows if _per_anchor(keys) else slice(None)) for rows in blocks]
        return torch.cat(
            [ctx.reduce(queries[rows], keys[own], rows) for rows, own in ctx.blocks], 1
        )

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        wanted = [side for side in (0, 1) if ctx.needs_input_grad[side]]
        operands = ctx.saved_tensors
        gradients = {side: torch.zeros_like(operands[side]) for side in wanted}
        for block in ctx.blocks:
            leaves = [operands[s][block[s]].detach().requires_grad_(s in wanted) for s in (0, 1)]
            with torch.enable_grad():
                share = (ctx.reduce(*leaves, block[0]) * upstream[:, block[0]]).sum()
            share.backward()
            for side in wanted:
                gradients[side][block[side]] += leaves[side].grad
        return gradients.get(0), gradients.get(1), None, None
