"""A constant sparse matrix, laid out for repeated products with dense tables."""

from __future__ import annotations

from copy import copy
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch import Tensor

from dgi.errors import DGIError
from dgi.ops.schedule import Schedule, schedule


class SparseMatrix:
    """Compressed rows on a device. Products pass no gradient to the values."""

    def __init__(self, matrix: sp.csr_array, device: torch.device | str = "cpu") -> None:
        arrays = (matrix.indptr, matrix.indices, matrix.data)
        offsets, columns, values = (torch.as_tensor(array, device=device) for array in arrays)
        self._hold(offsets, columns, values, matrix.shape)

    @classmethod
    def of(
        cls, offsets: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]
    ) -> SparseMatrix:
        """From tensors that are already on the device. Their indices are trusted."""
        matrix = cls.__new__(cls)
        matrix._hold(offsets, columns, values, shape)
        return matrix

    def _hold(
        self, offsets: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]
    ) -> None:
        if max(len(values), *shape) > np.iinfo(np.int32).max:
            raise DGIError("a matrix may have at most 2,147,483,647 entries; use dgi convert")
        self.shape, self.offsets, self.columns = shape, offsets.int(), columns.int()
        self.values = values
        self._origin: SparseMatrix | None = None

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def on_host(self) -> sp.csr_array:
        arrays = (self.values, self.columns, self.offsets)
        return sp.csr_array(tuple(array.cpu().numpy() for array in arrays), shape=self.shape)

    def to_dense(self) -> Tensor:
        return torch.as_tensor(self.on_host.toarray(), device=self.values.device)

    def with_values(self, values: Tensor) -> SparseMatrix:
        """The same pattern with other values. Its transpose costs one gather."""
        other = copy(self)
        for derived in ("on_host", "transposed", "scheduled_values"):
            vars(other).pop(derived, None)
        other.values, other._origin = values, self._origin or self
        return other

    @cached_property
    def transposed(self) -> SparseMatrix:
        if self._origin is not None:
            return self._origin.transposed.with_values(self.values[self._origin._column_order])
        if self.values.is_cpu:
            return SparseMatrix(self.on_host.T.tocsr())
        return self._transposed_on_device()

    def _transposed_on_device(self) -> SparseMatrix:
        order, (rows, width) = self._column_order, self.shape
        every = torch.arange(width + 1, dtype=torch.int32, device=order.device)
        offsets = torch.searchsorted(self.columns[order], every)
        columns = torch.searchsorted(self.offsets, order.int(), right=True) - 1
        return SparseMatrix.of(offsets, columns, self.values[order], (width, rows))

    @cached_property
    def _column_order(self) -> Tensor:
        return self.columns.argsort(stable=True)

    @cached_property
    def schedule(self) -> Schedule:
        return schedule(self.on_host) if self._origin is None else self._origin.schedule

    @cached_property
    def scheduled_values(self) -> NDArray[np.float32]:
        order, values = self.schedule.order, self.values.float().numpy()
        return values if order is None else values[order]
