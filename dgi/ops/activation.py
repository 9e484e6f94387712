"""Bias and PReLU, fused into whatever reads their result.

DGI reads its patches twice: for their mean, and for their dot product with one vector. Each read
has an outer product as its gradient, so neither the patches nor their gradient need be stored.
"""

from copy import copy
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import prelu

from dgi.ops.aggregation import Aggregation, Chain
from dgi.ops.backend import tuned
from dgi.ops.derivatives import first_order
from dgi.ops.gathered import Gathered
from dgi.ops.strips import RUN, empty_strips, from_strips, is_packed, to_strips


class Activated:
    """Stands for `prelu(inputs + bias, slope)`. It offers `[:n]`, `.mean(0)` and `@ vector`.

    `inputs` are strips, which go through `aggregation` first if there is one. Without one, they
    must not be used elsewhere: unless `dense` was called, the backward pass overwrites them with
    their own gradient, and so can run only once.
    """

    def __init__(
        self, inputs: Tensor, bias: Tensor, slope: Tensor, aggregation: Aggregation | None
    ) -> None:
        affine = _affine(bias, slope)
        inputs, self._whole, *slots = _Source.apply(inputs, affine, aggregation)
        self._operands = (inputs, affine.detach())
        self._version = None if inputs.is_inference() else inputs._version
        self._rows: int = inputs.shape[0]
        self._width = bias.shape[0]
        self._slots = [slots[:2], slots[2:]]

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, rows: slice) -> Activated:
        start, stop, step = rows.indices(self._rows)
        if (start, step) != (0, 1):
            raise IndexError("only leading rows can be taken; call dense() first")
        head = copy(self)
        head._rows = stop
        return head

    def dense(self) -> Tensor:
        """Return the result as a tensor, [rows, width]."""
        whole = from_strips(_Dense.apply(self._whole, *self._live_operands()), self._width)
        return whole if len(whole) == self._rows else whole[: self._rows]

    def mean(self, dim: int) -> Tensor:
        """Return the mean along an axis. That of the rows, [width], needs no evaluated result."""
        if dim != 0 or not self._slots:
            return self.dense().mean(dim)
        mean = _Mean.apply(*self._slots.pop(), self._rows, *self._live_operands())
        return from_strips(mean, self._width)

    def __matmul__(self, vector: Tensor) -> Tensor:
        if vector.shape != (self._width,) or not tuned(vector) or not self._slots:
            return self.dense() @ vector
        operands = (to_strips(vector), self._rows, *self._live_operands())
        dots: Tensor = _Dots.apply(*self._slots.pop(), *operands)
        return dots

    def _live_operands(self) -> tuple[Tensor, Tensor]:
        if self._version is not None and self._operands[0]._version != self._version:
            raise RuntimeError("the backward pass has used up these patches; call dense() first")
        return self._operands


type Rows = Tensor | Activated
type Candidates = Rows | Gathered


def activate(
    inputs: Tensor, bias: Tensor, slope: Tensor, aggregation: Aggregation | None = None
) -> Rows:
    """Return `prelu(aggregation(inputs) + bias, slope)`, unevaluated where kernels can fuse it."""
    if tuned(inputs):
        return Activated(inputs, bias, slope, aggregation)
    inputs = from_strips(aggregation(inputs) if aggregation else inputs, len(bias)) + bias
    return prelu(inputs, slope)


def activate_in_place(inputs: Tensor, bias: Tensor, slope: Tensor) -> Tensor:
    """Return `prelu(inputs + bias, slope)` in the memory of the strips, with no gradient."""
    from dgi.ops import kernels

    kernels.prelu(inputs, _affine(bias, slope), inputs)
    return from_strips(inputs, len(bias))


def _affine(bias: Tensor, slope: Tensor) -> Tensor:
    return to_strips(torch.stack([bias, slope.expand_as(bias)]))


def dense(rows: Candidates) -> Tensor:
    """Return `rows` as a tensor, evaluating them if need be."""
    return rows if isinstance(rows, Tensor) else rows.dense()


class _Source(torch.autograd.Function):
    """Collects the gradients of all readers, and applies PReLU's in one pass.

    It returns PReLU's inputs, and then placeholders that only carry gradients back: one shaped like
    the result, and two slots. A slot is a pair, through which one reader returns the two factors of
    its outer product.
    """

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, affine: Tensor, aggregation: Aggregation | None
    ) -> tuple[Tensor, ...]:
        inputs = aggregation.forward(inputs) if aggregation else inputs.detach()
        ctx.mark_non_differentiable(inputs)
        ctx.save_for_backward(inputs, affine)
        ctx.set_materialize_grads(False)
        ctx.aggregation = aggregation
        ctx.slots = (inputs.shape[:1], inputs.shape[1:]) * 2
        zero = inputs.new_zeros(())
        return inputs, *(zero.expand(shape) for shape in (inputs.shape, *ctx.slots))

    @staticmethod
    @first_order
    def backward(
        ctx: Any, _: None, upstream: Tensor | None, *slots: Tensor | None
    ) -> tuple[Tensor, Tensor, None]:
        from dgi.ops import kernels

        inputs, affine = ctx.saved_tensors
        factors = [
            inputs.new_zeros(shape) if factor is None else factor
            for factor, shape in zip(slots, ctx.slots, strict=True)
        ]
        step = partial(kernels.prelu_backward, torch.stack(factors[::2]).numpy())
        to_patches = affine[:0] if upstream is None else upstream.contiguous()
        runs = _runs(inputs, 2)
        operands = (torch.stack(factors[1::2]), to_patches, inputs, affine, runs)
        if ctx.aggregation:
            chain = Chain(inputs)
            scratch = chain.scratch(inputs.shape[0])
            chain.add(step, *operands, scratch)
            out = ctx.aggregation.backward(scratch, chain)
        elif upstream is None:
            out = inputs.detach()
            step(*operands, out)
            torch.autograd.graph.increment_version(out)
        else:
            out = empty_strips(inputs.shape[0], inputs, is_packed(inputs))
            step(*operands, out)
        return out, runs.unflatten(0, (-1, 2)).sum(0), None


class _Dense(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, whole: Tensor, inputs: Tensor, affine: Tensor) -> Tensor:
        from dgi.ops import kernels

        out = empty_strips(inputs.shape[0], inputs, packed=False)
        kernels.prelu(inputs, affine, out)
        return out

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return upstream, None, None


class _Mean(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, by_row: Tensor, by_column: Tensor, rows: int, inputs: Tensor, affine: Tensor
    ) -> Tensor:
        ctx.weights = inputs.new_zeros(inputs.shape[0])
        return _weighted_sum(ctx.weights[:rows].fill_(1 / rows), inputs[:rows], affine)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return ctx.weights, upstream, None, None, None


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        by_row: Tensor,
        by_column: Tensor,
        vector: Tensor,
        rows: int,
        inputs: Tensor,
        affine: Tensor,
    ) -> Tensor:
        from dgi.ops import kernels

        ctx.save_for_backward(vector, inputs, affine)
        out = inputs.new_empty(len(vector), rows)
        kernels.prelu_dots(inputs[:rows], affine, vector[None], out)
        return out.sum(0)

    @staticmethod
    @first_order
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        vector, inputs, affine = ctx.saved_tensors
        rows = len(upstream)
        weights = inputs.new_zeros(inputs.shape[0])
        to_vector = _weighted_sum(weights[:rows].copy_(upstream), inputs[:rows], affine)
        return weights, vector, to_vector, None, None, None


def _weighted_sum(weights: Tensor, inputs: Tensor, affine: Tensor) -> Tensor:
    from dgi.ops import kernels

    runs = _runs(inputs, 1)
    kernels.prelu_sums(inputs, affine, weights, runs)
    return runs.sum(0)


def _runs(inputs: Tensor, sums: int) -> Tensor:
    return inputs.new_empty(-(-inputs.shape[0] // RUN) * sums, *inputs.shape[1:])
