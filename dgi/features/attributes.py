"""A node table's columns as they were read, which any model can then encode in its own way."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.matrices import stacked


@dataclass(frozen=True, eq=False)
class Column:
    """`cells` is an Arrow array or a matrix. `kind` is None until it is chosen or inferred.

    `decimal` is what the rest of the file says of its decimal mark: ".", ",", "?" if it could well
    be either, or None.
    """

    cells: Any
    kind: str | None = None
    decimal: str | None = None

    @property
    def is_matrix(self) -> bool:
        return not isinstance(self.cells, pa.Array)

    def take(self, rows: NDArray[Any]) -> Column:
        """A row of -1 is blank."""
        if not self.is_matrix:
            return replace(self, cells=self.cells.take(pa.array(rows, mask=rows < 0)))
        present = np.flatnonzero(rows >= 0)
        picks = (np.ones(len(present), self.cells.dtype), (present, rows[present]))
        return replace(
            self, cells=sp.csr_array(picks, (len(rows), self.cells.shape[0])) @ self.cells
        )


@dataclass(frozen=True, eq=False)
class Attributes:
    """Columns of `rows` cells each. `text_model` names a sentence encoder for the text ones."""

    columns: dict[str, Column]
    rows: int
    text_model: str | None = None

    def take(self, rows: NDArray[Any]) -> Attributes:
        taken = {name: column.take(rows) for name, column in self.columns.items()}
        return Attributes(taken, len(rows), self.text_model)

    @staticmethod
    def joined(parts: Sequence[Attributes]) -> Attributes:
        """One below another. The columns are those of the first."""
        columns = {}
        for name, first in parts[0].columns.items():
            if any(name not in part.columns for part in parts):
                raise DGIError(f"only some of the graphs have the column {name!r}")
            same = [part.columns[name] for part in parts]
            cells = [column.cells for column in same]
            kinds = {column.kind for column in same}
            columns[name] = replace(
                first,
                cells=stacked(cells) if first.is_matrix else pa.concat_arrays(of_one_type(cells)),
                kind=first.kind if len(kinds) == 1 else None,
            )
        return Attributes(columns, sum(part.rows for part in parts), parts[0].text_model)


def find_name(name: str, names: Collection[str]) -> str | None:
    """`name`, or else the one of `names` that differs only in case, spaces or underscores."""
    if name in names:
        return name
    found = [other for other in names if _folded(other) == _folded(name)]
    return found[0] if len(found) == 1 else None


@lru_cache(maxsize=1 << 17)
def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", name.casefold())


def of_one_type(arrays: Sequence[pa.Array]) -> list[pa.Array]:
    """The same column of several files, as text if their types differ."""
    if len({array.type for array in arrays}) == 1:
        return list(arrays)
    try:
        return [array.cast(pa.large_string()) for array in arrays]
    except pa.ArrowException as error:
        raise DGIError(f"a column has different types in different tables: {error}") from error
