"""From a contrast to a loss, a block of anchors at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

from dgi.errors import DGIError
from dgi.mi.bounds import Averaged, Bound
from dgi.mi.critics import Critic
from dgi.mi.pairings import Pairing
from dgi.ops import Candidates, Gathered, dense, first_order, matmul


@dataclass(frozen=True)
class Contrast:
    """What a method wants compared.

    `anchors` is [A, d]. `candidates` is [C, d'], shared by all anchors, or [A, C, d'] to give each
    anchor its own. Set `marginal` if the negatives are draws from the candidates' own distribution,
    independent of the anchor: only then does a bound measure mutual information.
    """

    anchors: Tensor
    candidates: Candidates
    pairing: Pairing
    marginal: bool = False


class Infomax(nn.Module):
    """Scores a contrast with `critic` and returns the loss of `bound`.

    About `block_scores` scores exist at a time. When that takes several blocks, an `Averaged` bound
    takes each one's gradient at once, and any other computes them again in the backward pass.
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
        """Return the estimate of mutual information. Use pairs that did not train the critic."""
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

        def reduce(queries: Tensor, keys: Candidates, rows: slice) -> tuple[Tensor, ...]:
            return bound.reduce(contrast.pairing.split(_scores(queries, keys), rows))

        size = max(1, self.block_scores // width)
        blocks = [slice(start, start + size) for start in range(0, len(queries), size)]
        if len(blocks) == 1:
            return bound.combine(*reduce(queries, keys, blocks[0]))
        at_once = isinstance(bound, Averaged) and torch.is_grad_enabled()
        return bound.combine(*_Blockwise.apply(queries, dense(keys), reduce, blocks, at_once))


def _per_anchor(keys: Candidates) -> TypeGuard[Tensor | Gathered]:
    return isinstance(keys, Tensor | Gathered) and len(keys.shape) == 3


def _scores(queries: Tensor, keys: Candidates) -> Tensor:
    if isinstance(keys, Gathered):
        scores = keys.dots(queries)
    elif _per_anchor(keys):
        scores = (dense(keys) @ queries[:, :, None])[:, :, 0]
    elif len(queries) == 1:
        scores = (keys @ queries.squeeze(0)).unsqueeze(0)
    else:
        scores = matmul(queries, dense(keys).T)
    # Half precision is too coarse for the exponentials in the bounds.
    return scores.to(torch.promote_types(scores.dtype, torch.float32))


class _Blockwise(torch.autograd.Function):
    """Computes the statistics of all anchors, [statistics, anchors], and keeps no scores."""

    @staticmethod
    def forward(
        ctx: Any,
        queries: Tensor,
        keys: Tensor,
        reduce: Callable[[Tensor, Tensor, slice], tuple[Tensor, ...]],
        blocks: list[slice],
        at_once: bool,
    ) -> Tensor:
        ctx.reduce = lambda *block: torch.stack(reduce(*block))
        ctx.blocks = [(rows, rows if _per_anchor(keys) else slice(None)) for rows in blocks]
        ctx.at_once = at_once and any(ctx.needs_input_grad)
        if ctx.at_once:
            dtype = torch.promote_types(queries.dtype, torch.float32)
            losses_only = queries.new_tensor([[1], [0]], dtype=dtype).repeat(1, len(queries))
            statistics, gradients = _with_gradients(ctx, (queries, keys), losses_only)
            ctx.save_for_backward(*gradients)
            return statistics
        ctx.save_for_backward(queries, keys)
        reduced = [ctx.reduce(queries[rows], keys[key_rows], rows) for rows, key_rows in ctx.blocks]
        return torch.cat(reduced, 1)

    @staticmethod
    @first_order
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if ctx.at_once:  # an average weighs every anchor's loss alike
            gradients = [None if g is None else g * upstream[0, 0] for g in ctx.saved_tensors]
        else:
            _, gradients = _with_gradients(ctx, ctx.saved_tensors, upstream)
        return *gradients, None, None, None


def _with_gradients(
    ctx: Any, operands: tuple[Tensor, Tensor], upstream: Tensor
) -> tuple[Tensor, list[Tensor | None]]:
    """Return the statistics, and the operands' gradients, given `upstream` for the statistics."""
    pairs = zip(operands, ctx.needs_input_grad, strict=False)
    gradients = [torch.zeros_like(operand) if wanted else None for operand, wanted in pairs]
    # Allocated at once: a small result kept from each block would fragment the scores' memory.
    statistics = torch.empty_like(upstream)
    for block in ctx.blocks:
        leaves = [operand[rows].detach() for operand, rows in zip(operands, block, strict=True)]
        for leaf, gradient, rows in zip(leaves, gradients, block, strict=True):
            if gradient is not None:
                leaf.requires_grad_().grad = gradient[rows]  # autograd adds to it in place
        with torch.enable_grad():
            reduced = ctx.reduce(*leaves, block[0])
            (reduced * upstream[:, block[0]]).sum().backward()
        statistics[:, block[0]] = reduced.detach()
    return statistics, gradients
