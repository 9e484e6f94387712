"""Scaling rows to length 1, with no large temporary tensors."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from dgi.ops.backend import tuned
from dgi.ops.derivatives import first_order
from dgi.ops.strips import empty

# From here on, torch's own version spends most of its time touching fresh pages.
_LEAST_VALUES = 1 << 20
_LEAST_LENGTH = 1e-12


def unit(rows: Tensor) -> Tensor:
    """Return `rows` scaled to length 1 along the last axis. A row of zeros stays as it is."""
    if rows.numel() < _LEAST_VALUES or not tuned(rows):
        return normalize(rows, dim=-1, eps=_LEAST_LENGTH)
    units: Tensor = _Unit.apply(rows)
    return units


class _Unit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        lengths = torch.linalg.vector_norm(rows, dim=-1, keepdim=True).clamp_(min=_LEAST_LENGTH)
        units = torch.div(rows, lengths, out=empty(rows.shape, rows))
        ctx.save_for_backward(units, lengths)
        return units

    @staticmethod
    @first_order
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        units, lengths = ctx.saved_tensors
        out = torch.mul(units, upstream, out=empty(units.shape, units))
        along = out.sum(-1, keepdim=True)
        return torch.addcmul(upstream, units, along, value=-1, out=out).div_(lengths)
