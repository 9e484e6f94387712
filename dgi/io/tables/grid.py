"""Text files and sheets: rows of text cells, and the table that lies among them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import inf
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import pyarrow as pa

from dgi.errors import DGIError
from dgi.features.numbers import decimal_mark
from dgi.io.tables.dialect import Dialect
from dgi.io.tables.files import either_flag
from dgi.io.tables.table import Table, check_width

_HEAD_ROWS = 200
_HEAD_CELLS = 20_000
_LEAST_HEAD_ROWS = 12
_BATCH_CELLS = 1 << 18
COMMENT_MARKS = ("#", "%", "```")
# A mark with a word right after it may be a hashtag, and so an id.
_LIKE_A_COMMENT = re.compile(r"[#%]+ |```")


class Row(NamedTuple):
    """The cells of one row, with its number in the file, from 1."""

    line: int
    cells: list[str]


class Grid(ABC):
    """A file's rows, with no notion yet of a header. `head` has the first, without comments.

    `last_comment` has the cells of the comment above them, where some programs put their header.
    """

    first_comment = ""
    last_comment: list[str] | None = None
    unit = "line"

    def __init__(self, path: Path, dialect: Dialect) -> None:
        self.path = path
        self.dialect = dialect
        self.head = self._first_rows()
        if not self.head:
            raise DGIError(f"{path} is empty")
        if dialect.comments is None:  # "#word" is a comment if it does not fit the table
            width = self.width
            self.head = [
                row
                for row in self.head
                if len(row.cells) == width or not row.cells[0].startswith(COMMENT_MARKS)
            ]
        if len({len(row.cells) for row in self.head}) > 1:  # some rows may end in a delimiter
            used = max(end for row in self.head for end, cell in enumerate(row.cells, 1) if cell)
            self.head = [Row(line, cells[:used]) for line, cells in self.head]
        head_cells = (cell for row in self.head for cell in row.cells)
        self.decimal = dialect.decimal or decimal_mark(head_cells)

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """Yield every row below `dialect.skip_rows`."""

    @property
    def width(self) -> int:
        """The usual number of cells in the first rows."""
        return mode(len(row.cells) for row in reversed(self.head))

    def batches(self, table: GridTable) -> Iterator[pa.Table]:
        """Yield the data of a table in this grid. A subclass may know a faster way."""
        return table.parsed_batches()

    def mentions(self, ids: Collection[str], below: int = 0) -> bool:
        """Tell whether any cell below the first row, or below that line, is one of `ids`."""
        wanted = set(ids)
        below = below or self.head[0].line
        rows = (cells for line, cells in self.rows() if line > below)
        return any(not wanted.isdisjoint(map(str.strip, cells)) for cells in rows)

    def is_comment(self, cells: Sequence[str]) -> bool:
        """Tell whether a row looks like a comment."""
        first = cells[0].lstrip()
        if self.dialect.comments is None:
            return bool(_LIKE_A_COMMENT.match(first)) or self.is_surely_comment(cells)
        return self.dialect.comments and first.startswith(COMMENT_MARKS)

    def is_surely_comment(self, cells: Sequence[str]) -> bool:
        """Tell whether a row is a comment even if it has as many cells as the table."""
        return bool(_LIKE_A_COMMENT.match(cells[0])) and not any(map(str.strip, cells[1:]))

    def ragged_advice(self) -> str:
        """Return the end of the error about a row with the wrong number of cells."""
        return ""

    def _first_rows(self) -> list[Row]:
        head: list[Row] = []
        size = 0
        for line, cells in self.rows():
            cells = [cell.strip() for cell in cells]
            if not any(cells) or self.is_comment(cells) or _is_ruler(cells):
                continue
            check_width(self.path, len(cells))
            head.append(Row(line, cells))
            size += len(cells)
            if len(head) == _HEAD_ROWS or (size > _HEAD_CELLS and len(head) >= _LEAST_HEAD_ROWS):
                break
        return head


class GridTable(Table):
    """The table in `grid`, placed by `dialect`: its `skip_rows`, `header` and any `columns`."""

    def __init__(self, grid: Grid, dialect: Dialect) -> None:
        self.grid = grid
        rows = [row for row in grid.head if row.line > (dialect.skip_rows or 0)]
        top = rows[0].cells
        self.header = list(dialect.columns) if dialect.columns else None
        if dialect.header and self.header is None:
            self.header = [top[0].removeprefix("#") or top[0], *top[1:]]
        data = rows[1:] if dialect.header else rows
        self.first_line = data[0].line if data else inf
        super().__init__(grid.path, self.header or [str(place) for place in range(len(top))])
        self.decimal = grid.decimal
        self.dialect = replace(dialect, decimal=None if grid.decimal == "?" else grid.decimal)

    @property
    def has_header(self) -> bool:
        return self.header is not None

    def batches(self) -> Iterator[pa.Table]:
        return self.grid.batches(self)

    def place(self, row: int) -> str:
        return f"{self.grid.unit} {next(islice(self.data_rows(), row, None)).line}"

    def mentions(self, ids: Collection[str]) -> bool:
        return self.grid.mentions(ids)

    def is_data(self, cells: Sequence[str]) -> bool | None:
        """Tell data from a blank row, a comment, or the header again, as in joined files.

        The answer is None if the row could be either a comment or data.
        """
        first = cells[0].strip() if cells else ""
        if not first:
            return any(map(str.strip, cells)) and not self._repeats_header(cells)
        if first.startswith(COMMENT_MARKS) and self.dialect.comments is not False:
            fits = len(cells) == len(self.names)
            if self.dialect.comments or not fits or self.grid.is_surely_comment(cells):
                return False
            if self.grid.is_comment(cells):
                return None
        return not self._repeats_header(cells)

    def data_rows(self) -> Iterator[Row]:
        """Yield the rows of data, each with as many cells as there are columns."""
        width = len(self.names)
        for row in self.grid.rows():
            is_data = row.line >= self.first_line and self.is_data(row.cells)
            if is_data is None:
                either = either_flag(self.path, "comments")
                raise self._error(
                    row, f"{row.cells[0]!r} could start a comment or a row; pass {either}"
                )
            if not is_data:
                continue
            if len(row.cells) == width:
                yield row
            elif len(row.cells) > width and not any(map(str.strip, row.cells[width:])):
                yield Row(row.line, row.cells[:width])
            else:
                problem = f"{len(row.cells)} cells, where the table has {width} columns"
                raise self._error(row, problem + self.grid.ragged_advice())

    def parsed_batches(self, start: int = 0) -> Iterator[pa.Table]:
        """Yield the rows of data from `start` on, as Python's parser reads them."""
        rows = (row.cells for row in islice(self.data_rows(), start, None))
        while batch := list(islice(rows, _BATCH_CELLS // len(self.names) + 1)):
            columns = [pa.array(column, pa.large_string()) for column in zip(*batch, strict=True)]
            yield pa.table(columns, self.names)

    def _repeats_header(self, cells: Sequence[str]) -> bool:
        header = self.header
        if header is None or cells[0].strip() != header[0] or header[0].isdecimal():
            return False
        return [cell.strip() for cell in cells] == header

    def _error(self, row: Row, problem: str) -> DGIError:
        return DGIError(f"{self.path}, {self.grid.unit} {row.line}: {problem}")


def _is_ruler(cells: Sequence[str]) -> bool:
    """Tell whether a row is the line that SQL shells draw under the header."""
    return all(cell.startswith("--") and not cell.strip("-+") for cell in cells)
