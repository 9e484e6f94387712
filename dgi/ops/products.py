"""Dense products, through the library that is faster for the processor and the shapes."""

from collections.abc import Callable
from functools import reduce
from itertools import starmap
from typing import Any

import torch
from torch import Tensor, nn

from dgi.ops.backend import tuned
from dgi.ops.strips import empty

# oneDNN prepares a kernel for each new shape, which small or thin products do not repay.
_LEAST_MULTIPLY_ADDS = 1 << 24
_LEAST_SIDE = 4
_FEW_ROWS = 64
# A larger result is worth writing to memory that was used before.
_MOST_FRESH_VALUES = 1 << 18
_BLOCK = 2048
_SCORES_AT_ONCE = 1 << 22
_LEAST_QUERIES = 64
_RUN = 64
_USES_MKL = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
# torch's MKL leaves AVX-512 unused on AMD processors, where oneDNN is then up to 2.5 times as fast.
# With AVX2, MKL is the faster, unless the left side has few rows.
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """Return `left @ right`, for two matrices."""
    product_size = len(left) * right.shape[1]
    gradient_size = left.numel() if left.requires_grad else 0
    needs_much_memory = max(product_size, gradient_size) > _MOST_FRESH_VALUES
    is_worthwhile = needs_much_memory or _suits_one_dnn(left, right)
    if is_worthwhile and tuned(left) and tuned(right):
        product: Tensor = _Product.apply(left, right)
        return product
    return left @ right


def _suits_one_dnn(left: Tensor, right: Tensor) -> bool:
    is_large = left.numel() * right.shape[1] >= _LEAST_MULTIPLY_ADDS
    is_thin = min(len(left), *right.shape) < _LEAST_SIDE
    is_faster = _HAS_AVX512 or (len(left) <= _FEW_ROWS and left.is_contiguous())
    return _USES_MKL and is_large and is_faster and not is_thin


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        if not _suits_one_dnn(left, right):
            return torch.mm(left, right, out=empty((len(left), right.shape[1]), left))
        # In blocks, since oneDNN writes to fresh memory, and copies a transposed left side.
        if len(right) > _BLOCK and not left.is_contiguous():
            pairs = zip(left.split(_BLOCK, 1), right.split(_BLOCK), strict=True)
            return reduce(Tensor.add_, starmap(_one_dnn, pairs))
        if len(left) <= _BLOCK:
            return _one_dnn(left, right)
        product = empty((len(left), right.shape[1]), left)
        for rows, block in zip(product.split(_BLOCK), left.split(_BLOCK), strict=True):
            rows.copy_(_one_dnn(block, right))
        return product

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor | None]:
        left, right = ctx.saved_tensors
        to_left = matmul(upstream, right.T) if ctx.needs_input_grad[0] else None
        if not ctx.needs_input_grad[1]:
            return to_left, None
        if right.is_contiguous():
            return to_left, matmul(left.T, upstream)
        # In the layout of `right`, or else autograd would make a slow, transposing copy.
        return to_left, matmul(upstream.T, left).T


def _one_dnn(left: Tensor, right: Tensor) -> Tensor:
    weight = right.T if right.is_contiguous() else right.T.contiguous()
    product: Tensor = torch.ops.mkldnn._linear_pointwise(left, weight, None, "none", [], "")
    return product


def linear_map(weight: Tensor, bias: Tensor | None, rows: int) -> Callable[[Tensor], Tensor]:
    """Return the map `x @ weight.T + bias`, with no gradient, for many uses on so many `rows`."""
    if not (_USES_MKL and tuned(weight)):
        return lambda inputs: nn.functional.linear(inputs, weight, bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), rows)
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, packed, bias, "none", [], "")


@torch.no_grad()
def top_k(queries: Tensor, keys: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return each query's `k` largest dot products with `keys`, and their rows, as [queries, k]."""
    blocks = queries.split(max(_SCORES_AT_ONCE // len(keys), _LEAST_QUERIES))
    found = [largest(matmul(block, keys.T), k) for block in blocks]
    values, rows = zip(*found, strict=True)
    return torch.cat(values), torch.cat(rows)


def largest(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return `scores.topk(k)`. It lies in the `k` runs with the highest maxima, found cheaply."""
    runs = scores.shape[1] // _RUN
    if runs < 4 * k:
        return scores.topk(k)
    best = scores[:, : runs * _RUN].unflatten(1, (runs, _RUN)).amax(2).topk(k).indices
    columns = (best[:, :, None] * _RUN + torch.arange(_RUN, device=scores.device)).flatten(1)
    leftover = torch.arange(runs * _RUN, scores.shape[1], device=scores.device)
    columns = torch.cat([columns, leftover.expand(len(scores), -1)], 1)
    values, places = scores.gather(1, columns).topk(k)
    return values, columns.gather(1, places)


class Linear(nn.Linear):
    """This is torch's linear layer, with `matmul` for its product."""

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = matmul(inputs.reshape(-1, inputs.shape[-1]), self.weight.T)
        outputs = outputs if self.bias is None else outputs.add_(self.bias)
        return outputs if inputs.ndim == 2 else outputs.view(*inputs.shape[:-1], -1)
