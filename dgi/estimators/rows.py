"""Plain arrays and DataFrames as a model's input."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from dgi.embeddings import Embeddings
from dgi.errors import DGIError
from dgi.features.attributes import find_name
from dgi.ids import rows_named
from dgi.matrices import as_array
from dgi.typing import Record

if TYPE_CHECKING:
    import pandas as pd

type RowsLike = ArrayLike | Tensor | Embeddings | pd.DataFrame


class Rows(NamedTuple):
    """Numbers, [rows, ...]. `ids` and `columns` are None unless the input brought them."""

    values: Tensor
    ids: list[str] | None
    columns: list[str] | None

    @classmethod
    def of(cls, name: str, data: RowsLike) -> Rows:
        """Check a user's input, which errors call `name`. A DataFrame may have a column of ids."""
        if isinstance(data, Embeddings):
            return cls(as_numbers(name, data.vectors), [*data.ids], data.columns)
        if not hasattr(data, "iloc"):
            return cls(as_numbers(name, data), None, None)
        given: pd.DataFrame | pd.Series = data
        frame = given.to_frame() if given.ndim == 1 else given
        id_column = find_name("id", [*map(str, frame.columns)])
        if id_column:
            frame = frame.set_index(id_column)
        columns = [*map(str, frame.columns)] if given.ndim > 1 else None
        return cls(as_numbers(name, frame), [*map(str, frame.index)], columns)

    @property
    def layout(self) -> Record:
        """The shape of a row and the columns' names, which a model keeps to read later rows."""
        return {"shape": [*self.values.shape[1:]], "columns": self.columns}

    def as_in(self, layout: Record) -> Tensor:
        """Return the values in `layout`. Columns go by name if both have names, else by place."""
        values = self.values
        wanted = layout["columns"]
        if wanted and self.columns not in (None, wanted):
            problem = "the input lacks columns that the model reads:"
            values = values[:, rows_named(self.columns or (), wanted, problem)]
        if [*values.shape[1:]] != layout["shape"]:
            found = f"{len(values):,} rows of shape {[*values.shape[1:]]}"
            raise DGIError(
                f"the model reads rows of shape {layout['shape']}, and the input is {found}"
            )
        return values


def as_numbers(name: str, values: RowsLike) -> Tensor:
    """Return finite float32 numbers, [rows, ...]. A plain list of them is one column."""
    values = values.detach().cpu().float().numpy() if isinstance(values, Tensor) else values
    try:
        with np.errstate(over="ignore"):
            array = np.array(as_array(values), np.float32, order="C", ndmin=1)
    except (TypeError, ValueError) as error:
        raise DGIError(f"{name} must be an array of numbers: {error}") from error
    if not array.size:
        raise DGIError(f"{name} must not be empty")
    finite = np.isfinite(array).reshape(len(array), -1).all(1)
    if not finite.all():
        raise DGIError(f"{name} must be finite, and row {finite.argmin()} is not")
    return torch.from_numpy(array[:, None] if array.ndim == 1 else array)
