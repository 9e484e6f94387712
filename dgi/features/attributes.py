"""A node table's columns as they were read, which any model can then encode in its own way."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from dgi.errors import DGIError
from dgi.matrices import stacked
from dgi.typing import Flags, Index, Integers


@dataclass(frozen=True, eq=False)
class Column:
    """A column's `cells`, as an Arrow array or a matrix. `kind` is None until chosen or inferred.

    `decimal` is what the rest of the file says of its decimal mark: ".", ",", "?" if it could well
    be either, or None.
    """

    cells: Any
    kind: str | None = None
    decimal: str | None = None

    @property
    def is_matrix(self) -> bool:
        """Whether the cells are a matrix, [rows, width], and no Arrow array."""
        return not isinstance(self.cells, pa.Array)

    @property
    def is_empty(self) -> bool:
        """Whether no cell has anything in it."""
        if self.is_matrix:
            return not (self.cells != 0).sum()
        filled = self.cells.drop_null()
        is_text = pa.types.is_large_string(filled.type) or pa.types.is_string(filled.type)
        return not len(filled) or (is_text and not pc.max(pc.binary_length(filled)).as_py())

    def take(self, rows: Integers) -> Column:
        """Return a column of the given rows. A row of -1 is blank."""
        if not self.is_matrix:
            return replace(self, cells=self.cells.take(pa.array(rows, mask=rows < 0)))
        present = np.flatnonzero(rows >= 0)
        entries = (np.ones(len(present), self.cells.dtype), (present, rows[present]))
        selection = sp.csr_array(entries, (len(rows), self.cells.shape[0]))
        return replace(self, cells=selection @ self.cells)


@dataclass(frozen=True, eq=False)
class NodeTypes:
    """Row i is of the type `names[codes[i]]`."""

    names: tuple[str, ...]
    codes: Integers

    def take(self, rows: Index) -> NodeTypes:
        """Return the types of these rows."""
        return NodeTypes(self.names, self.codes[rows])

    def flags(self, name: str) -> Flags:
        """Flag the rows of that type."""
        return np.asarray(self.codes == (self.names.index(name) if name in self.names else -1))

    def among(self, names: Sequence[str]) -> Integers:
        """Return each row's place in other `names`. A type that they lack comes after them."""
        places = [names.index(name) if name in names else len(names) for name in self.names]
        return np.asarray(np.array(places)[self.codes])

    @staticmethod
    def joined(parts: Sequence[NodeTypes | None]) -> NodeTypes | None:
        """Put the types of several tables one below another, if all have types."""
        typed = [part for part in parts if part is not None]
        if len(typed) < len(parts):
            return None
        names = tuple(dict.fromkeys(name for part in typed for name in part.names))
        return NodeTypes(names, np.concatenate([part.among(names) for part in typed]))


@dataclass(frozen=True, eq=False)
class Attributes:
    """Columns of `rows` cells each. `text_model` names a sentence encoder for the text ones."""

    columns: dict[str, Column]
    rows: int
    text_model: str | None = None
    types: NodeTypes | None = None  # with types, each has its own encoding of its own columns

    def take(self, rows: Integers) -> Attributes:
        """Return the given rows of every column. A row of -1 is blank."""
        taken = {name: column.take(rows) for name, column in self.columns.items()}
        return Attributes(taken, len(rows), self.text_model, self.types and self.types.take(rows))

    @staticmethod
    def joined(tables: Sequence[Attributes]) -> Attributes:
        """Put tables one below another. The result has the columns of the first."""
        columns = {}
        for name, first in tables[0].columns.items():
            if any(name not in table.columns for table in tables):
                raise DGIError(f"only some of the graphs have the column {name!r}")
            cells = [table.columns[name].cells for table in tables]
            kinds = {table.columns[name].kind for table in tables}
            joined = stacked(cells) if first.is_matrix else pa.concat_arrays(of_one_type(cells))
            columns[name] = Column(joined, first.kind if len(kinds) == 1 else None, first.decimal)
        types = NodeTypes.joined([table.types for table in tables])
        return Attributes(columns, sum(table.rows for table in tables), tables[0].text_model, types)


def find_name(name: str, names: Collection[str]) -> str | None:
    """Return `name`, or the only one of `names` that differs in case, spaces or underscores."""
    if name in names:
        return name
    found = [other for other in names if _folded(other) == _folded(name)]
    return found[0] if len(found) == 1 else None


@lru_cache(maxsize=1 << 17)
def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", name.casefold())


def of_one_type(arrays: Sequence[pa.Array]) -> list[pa.Array]:
    """Return the same column of several files, as text if their types differ."""
    if len({array.type for array in arrays}) == 1:
        return list(arrays)
    try:
        return [array.cast(pa.large_string()) for array in arrays]
    except pa.ArrowException as error:
        raise DGIError(f"a column has different types in different tables: {error}") from error
