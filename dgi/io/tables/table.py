"""A table that is read in parts, and whose errors name the file, the line and the value."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError
from dgi.features.cells import CellError, as_text, flags, in_column, is_text, refuse
from dgi.io.spreadsheet import unescape
from dgi.io.tables.files import either_flag

MAX_COLUMNS = 50_000
PART_CELLS = 1 << 21


class Table(ABC):
    """`decimal` is as in `features.Column`. A table that is no file has only a name as `path`."""

    decimal: str | None = None

    def __init__(self, path: Path) -> None:
        self.path, self.names = path, list[str]()

    @abstractmethod
    def batches(self) -> Iterator[pa.Table]:
        """The rows, with columns in the order of `names`."""

    @property
    def has_header(self) -> bool:
        """Otherwise its columns are named by their positions."""
        return True

    def place(self, row: int) -> str:
        """Where a row is, for error messages: it may take a second read."""
        return f"row {row + 1}"

    def name_columns(self, names: Sequence[str]) -> None:
        self.check_width(len(names))
        # A blank name stays blank only in front, where pandas and R write the rows' own names.
        self.names = [name.strip() or f"Unnamed: {at}" * bool(at) for at, name in enumerate(names)]
        for name, count in Counter(self.names).most_common(1):
            if count > 1:
                raise DGIError(f"{self.path} repeats the column name {name!r}; rename one")

    def check_width(self, columns: int) -> None:
        if columns > MAX_COLUMNS:
            raise DGIError(
                f"{self.path} has {columns:,} columns, over the limit of {MAX_COLUMNS:,}; "
                "save the features as a .npy or sparse .npz matrix"
            )

    def parts(self, whole: bool = False) -> Iterator[Part]:
        """There is always one."""
        start, rows, held = 0, 0, []
        for batch in self.batches():
            held.append(batch)
            if (rows := rows + len(batch)) * len(self.names) >= PART_CELLS and not whole:
                yield Part(self, start, pa.concat_tables(held))
                start, rows, held = start + rows, 0, []
        if rows or not start:
            nothing = pa.table({name: pa.array([], pa.large_string()) for name in self.names})
            yield Part(self, start, pa.concat_tables(held) if held else nothing)

    def mentions(self, ids: Collection[str]) -> bool:
        """Whether any cell below the first row is one of `ids`."""
        wanted = pa.array(ids, pa.large_string())
        columns = (part.cells(name) for part in self.parts() for name in self.names)
        texts = (as_text(cells) for cells in columns if is_text(cells))
        return any(flags(pc.is_in(cells, wanted)).any() for cells in texts)

    def explain(self, error: CellError, row: int) -> DGIError:
        remedy = ""
        if error.flag:
            remedy = f"; pass {either_flag(self.path, error.flag, '.,')}"
        return DGIError(f"{self.path}, {self.place(row)}: {error}{remedy}")

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}


class Held(Table):
    """Typed columns in memory. `place` gives a row's line, or what else to call it."""

    def __init__(
        self, path: Path, columns: pa.Table, place: Callable[[int], str] | None = None
    ) -> None:
        super().__init__(path)
        self._columns, self._place = flattened(columns), place
        self.name_columns(self._columns.column_names)

    def batches(self) -> Iterator[pa.Table]:
        step = PART_CELLS // max(len(self.names), 1) + 1
        return (self._columns.slice(at, step) for at in range(0, len(self._columns), step))

    def place(self, row: int) -> str:
        return (self._place or super().place)(row)


@dataclass(frozen=True, eq=False)
class Part:
    """The rows of `table` from `start` on."""

    table: Table
    start: int
    columns: pa.Table

    def __len__(self) -> int:
        return int(self.columns.num_rows)

    def cells(self, name: str) -> pa.Array:
        cells = self.columns.column(self.table.positions[name])
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if isinstance(cells.type, pa.UuidType):
            return pa.array([cell and str(cell) for cell in cells.to_pylist()], pa.large_string())
        if pa.types.is_string(cells.type) or pa.types.is_string_view(cells.type):
            cells = cells.cast(pa.large_string())
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()

    def declares_categories(self, name: str) -> bool:
        """Numbers that pandas stored as a Categorical."""
        kind = self.columns.column(self.table.positions[name]).type
        return bool(pa.types.is_dictionary(kind) and pa.types.is_primitive(kind.value_type))

    @contextmanager
    def reading(self, name: str) -> Iterator[pa.Array]:
        """Yield a column's cells, and give an error about one of them its place."""
        try:
            with in_column(name):
                yield self.cells(name)
        except CellError as error:
            raise self.table.explain(error, self.start + error.row) from None

    def ids(self, name: str, escaped: bool = True) -> pa.Array:
        with self.reading(name) as cells:
            if pa.types.is_floating(cells.type):
                exact = 2.0 ** (np.finfo(cells.type.to_pandas_dtype()).nmant + 1)
                rounded = pc.greater(pc.abs(cells.cast(pa.float64())), exact)
                refuse(cells, rounded, "has lost digits as a float; store ids as text")
            texts = as_text(cells)
            refuse(
                cells,
                pc.equal(texts, "").fill_null(True),
                "is blank, but must be an id; fill it in or delete the row",
            )
            if not np.frombuffer(texts.buffers()[2] or b"", np.uint8).all():
                refuse(cells, pc.match_substring(texts, "\0"), "has a NUL, which no id may have")
            return unescape(texts) if escaped else texts


def flattened(columns: pa.Table) -> pa.Table:
    """Nested records as columns named `outer.inner`."""
    while any(pa.types.is_struct(kind) for kind in columns.schema.types):
        columns = columns.flatten()
    return columns
