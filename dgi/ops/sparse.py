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
        if max(matrix.nnz, *matrix.shape) > np.iinfo(np.int32).max:
            raise DGIError("a graph or feature table may have at most 2,147,483,647 entries")
        self.shape: tuple[int, int] = matrix.shape
        self.offsets = torch.as_tensor(matrix.indptr, dtype=torch.int32, device=device)
        self.columns = torch.as_tensor(matrix.indices, dtype=torch.int32, device=device)
        self.values = torch.as_tensor(matrix.data, device=device)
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
        if self._origin is None:
            return SparseMatrix(self.on_host.T.tocsr(), self.values.device)
        return self._origin.transposed.with_values(self.values[self._origin._column_order])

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
