"""A table that is read in chunks, and whose errors name the file, the line and the value."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError
from dgi.features.cells import CellError, as_text, flags, in_column, is_text, refuse
from dgi.io.tables.dialect import Dialect
from dgi.io.tables.files import either_flag
from dgi.memory import require_memory
from dgi.storage.spreadsheet import unescape

MAX_COLUMNS = 50_000
CHUNK_CELLS = 1 << 21
_GROWTH = 3


class Table(ABC):
    """Rows under the column `names`. A table that is no file has only a name as its `path`."""

    decimal: str | None = None  # as in `features.Column`
    dialect = Dialect()  # how its file is written, with all that was found out

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        check_width(path, len(names))
        self.path = path
        self.names = [name.strip() or f"Unnamed: {place}" for place, name in enumerate(names)]
        if names and not names[0].strip():  # where pandas and R write the rows' own names
            self.names[0] = ""
        self.positions = {name: place for place, name in enumerate(self.names)}
        if len(self.positions) < len(names):
            repeated, _ = Counter(self.names).most_common(1)[0]
            raise DGIError(f"{path} repeats the column name {repeated!r}; rename one")
        self._after_head: Iterator[Chunk] | None = None

    @abstractmethod
    def batches(self) -> Iterator[pa.Table]:
        """Yield the rows in pieces of any size, with columns in the order of `names`."""

    @property
    def has_header(self) -> bool:
        """Whether the file names its columns. Otherwise their names are their positions."""
        return True

    def place(self, row: int) -> str:
        """Say where a row is, for an error message. It may take a second read."""
        return f"row {row + 1}"

    @cached_property
    def head(self) -> Chunk:
        """The first chunk. The next call of `chunks` goes on from it, and so reads no row twice."""
        self._after_head = self._read_chunks()
        return next(self._after_head)

    @cached_property
    def whole(self) -> Chunk:
        """All the rows, as one chunk."""
        pieces = []
        size = 0
        for chunk in self.chunks():  # a compressed file's size shows only as it is read
            pieces.append(chunk.columns)
            size += _GROWTH * chunk.columns.nbytes
            require_memory(size, f"holding {self.path}", "stream it into a folder with dgi convert")
        return Chunk(self, 0, pa.concat_tables(pieces))

    def chunks(self) -> Iterator[Chunk]:
        """Yield the rows, about two million cells at a time. An empty table yields one chunk."""
        rest = self._after_head
        self._after_head = None
        return self._read_chunks() if rest is None else chain([self.head], rest)

    def _read_chunks(self) -> Iterator[Chunk]:
        start = 0
        rows = 0
        pending = []
        for batch in self.batches():
            pending.append(batch)
            rows += len(batch)
            if rows * len(self.names) >= CHUNK_CELLS:
                yield Chunk(self, start, pa.concat_tables(pending))
                start += rows
                rows = 0
                pending = []
        if rows:
            yield Chunk(self, start, pa.concat_tables(pending))
        elif not start:
            nothing = {name: pa.array([], pa.large_string()) for name in self.names}
            yield Chunk(self, start, pa.concat_tables(pending) if pending else pa.table(nothing))

    def mentions(self, ids: Collection[str]) -> bool:
        """Tell whether any cell below the first row is one of `ids`."""
        wanted = pa.array(ids, pa.large_string())
        columns = (chunk.cells(name) for chunk in self._read_chunks() for name in self.names)
        texts = (as_text(cells) for cells in columns if is_text(cells))
        return any(flags(pc.is_in(cells, wanted)).any() for cells in texts)

    def explain(self, error: CellError, row: int) -> DGIError:
        """Return the error about a cell, with its file, its place, and any flag that helps."""
        remedy = ""
        if error.flag:
            remedy = f"; pass {either_flag(self.path, error.flag, '.,')}"
        return DGIError(f"{self.path}, {self.place(row)}: {error}{remedy}")


class MemoryTable(Table):
    """Typed columns in memory. `place` gives a row's line, or what else to call it."""

    def __init__(
        self, path: Path, columns: pa.Table, place: Callable[[int], str] | None = None
    ) -> None:
        self._columns = flattened(columns)
        self._place = place
        super().__init__(path, self._columns.column_names)

    def batches(self) -> Iterator[pa.Table]:
        step = CHUNK_CELLS // max(len(self.names), 1) + 1
        return (self._columns.slice(row, step) for row in range(0, len(self._columns), step))

    def place(self, row: int) -> str:
        return (self._place or super().place)(row)


@dataclass(frozen=True, eq=False)
class Chunk:
    """The rows of `table` from `start` on."""

    table: Table
    start: int
    columns: pa.Table

    def __len__(self) -> int:
        return int(self.columns.num_rows)

    def first(self, count: int) -> Chunk:
        """Return the first `count` rows."""
        return Chunk(self.table, self.start, self.columns[:count])

    def cells(self, name: str) -> pa.Array:
        """Return a column as one array, with dictionaries decoded and text as large strings."""
        cells = self.columns.column(self.table.positions[name])
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if isinstance(cells.type, pa.UuidType):
            return pa.array([cell and str(cell) for cell in cells.to_pylist()], pa.large_string())
        if pa.types.is_string(cells.type) or pa.types.is_string_view(cells.type):
            cells = cells.cast(pa.large_string())
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()

    def declares_categories(self, name: str) -> bool:
        """Tell whether a column has numbers that pandas stored as a Categorical."""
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

    def ids(self, name: str, escaped: bool = True, optional: bool = False) -> pa.Array:
        """Return a column as checked ids in text. `escaped` undoes the guard against formulas.

        If they are `optional`, a blank is null, and otherwise an error.
        """
        with self.reading(name) as cells:
            if pa.types.is_floating(cells.type):
                exact = 2.0 ** (np.finfo(cells.type.to_pandas_dtype()).nmant + 1)
                rounded = pc.greater(pc.abs(cells.cast(pa.float64())), exact)
                refuse(cells, rounded, "has lost digits as a float; store ids as text")
            texts = as_text(cells)
            blank = pc.is_in(texts, pa.array(["", "\\N", "NULL"] if optional else [""], texts.type))
            if optional:
                texts = pc.if_else(blank, None, texts)
            else:
                blank = pc.or_(blank, texts.is_null())
                refuse(cells, blank, "is blank, but must be an id; fill it in or delete the row")
            if not np.frombuffer(texts.buffers()[2] or b"", np.uint8).all():
                refuse(cells, pc.match_substring(texts, "\0"), "has a NUL, which no id may have")
            return unescape(texts) if escaped else texts


def check_width(path: Path, columns: int) -> None:
    """Fail if a table has more columns than the limit."""
    if columns > MAX_COLUMNS:
        raise DGIError(
            f"{path} has {columns:,} columns, over the limit of {MAX_COLUMNS:,}; "
            "save the features as a .npy or sparse .npz matrix"
        )


def flattened(columns: pa.Table) -> pa.Table:
    """Return the table with nested records as columns named `outer.inner`."""
    while any(pa.types.is_struct(kind) for kind in columns.schema.types):
        columns = columns.flatten()
    return columns
