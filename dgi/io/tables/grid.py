"""Rows of text cells, among which the table must still be found: text files and sheets."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import pyarrow as pa

from dgi.errors import DGIError
from dgi.features.numbers import decimal_marks
from dgi.io.tables.dialect import Dialect
from dgi.io.tables.files import either_flag
from dgi.io.tables.table import Table

_HEAD_ROWS, _HEAD_CELLS, _LEAST_HEAD_ROWS = 200, 20_000, 12
_BATCH_CELLS = 1 << 18
COMMENT_MARKS = ("#", "%", "```")
# A mark with a word right after it may be a hashtag, and so an id.
_LIKE_A_COMMENT = re.compile(r"[#%]+ |```")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Grid(Table):
    """Look at `head`, and then `settle` where the table starts. Only then does it have columns.

    `remark` is the last comment above the rows, which some programs write their header in.
    """

    remark: list[str] | None = None
    unit = "line"

    def __init__(self, path: Path, dialect: Dialect) -> None:
        super().__init__(path)
        self.dialect = dialect
        self.head: list[Row] = []
        cells = 0
        for line, row in self.rows():
            if (
                any(row := [cell.strip() for cell in row])
                and not self._is_comment(row)
                and not _is_ruler(row)
            ):
                self.check_width(len(row))
                self.head.append(Row(line, row))
                enough = (cells := cells + len(row)) > _HEAD_CELLS
                if len(self.head) == _HEAD_ROWS or (enough and len(self.head) >= _LEAST_HEAD_ROWS):
                    break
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
            used = max(at for row in self.head for at, cell in enumerate(row.cells, 1) if cell)
            self.head = [Row(line, row[:used]) for line, row in self.head]
        self.decimal = dialect.decimal or _decimal(self.head)
        self.first_line: float = self.head[0].line
        self._header: list[str] | None = None

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """Every row below `dialect.skip_rows`."""

    def settle(self, first: int, header: list[str] | None) -> None:
        """The data starts at `head[first]`. With no `header`, columns are named by position."""
        self.first_line = self.head[first].line if first < len(self.head) else float("inf")
        self._header = header
        self.name_columns(header or [str(at) for at in range(len(self.head[first].cells))])

    @property
    def width(self) -> int:
        """The usual number of cells in the first rows."""
        return mode(len(row.cells) for row in reversed(self.head))

    @property
    def has_header(self) -> bool:
        return self._header is not None

    def batches(self) -> Iterator[pa.Table]:
        return self._batched(self._data())

    def place(self, row: int) -> str:
        return f"{self.unit} {next(islice(self._data(), row, None)).line}"

    def mentions(self, ids: Collection[str], below: int = 0) -> bool:
        wanted, below = set(ids), below or self.head[0].line
        rows = (cells for line, cells in self.rows() if line > below)
        return any(not wanted.isdisjoint(map(str.strip, cells)) for cells in rows)

    def is_data(self, cells: Sequence[str]) -> bool | None:
        """Not a blank row, a comment, or the header again, as in files that were joined.

        None if it could be either a comment or data.
        """
        first = cells[0].strip() if cells else ""
        if not first:
            return any(map(str.strip, cells)) and not self._is_header(cells)
        if first.startswith(COMMENT_MARKS) and self.dialect.comments is not False:
            if self.dialect.comments or len(cells) != len(self.names) or self._is_remark(cells):
                return False
            if self._is_comment(cells):
                return None
        return not self._is_header(cells)

    def _is_header(self, cells: Sequence[str]) -> bool:
        header = self._header
        if header is None or cells[0].strip() != header[0] or header[0].isdecimal():
            return False
        return [cell.strip() for cell in cells] == header

    def _is_comment(self, cells: Sequence[str]) -> bool:
        if self.dialect.comments is None:
            return bool(_LIKE_A_COMMENT.match(cells[0].lstrip())) or self._is_remark(cells)
        return self.dialect.comments and cells[0].lstrip().startswith(COMMENT_MARKS)

    def _is_remark(self, cells: Sequence[str]) -> bool:
        """A comment whatever its number of cells."""
        return bool(_LIKE_A_COMMENT.match(cells[0])) and not any(map(str.strip, cells[1:]))

    def _fitted(self, row: Row) -> Row:
        """A row with as many cells as there are columns."""
        width = len(self.names)
        if len(row.cells) < width or any(map(str.strip, row.cells[width:])):
            raise DGIError(f"{self.path}, {self.unit} {row.line}: {self._ragged(len(row.cells))}")
        return Row(row.line, row.cells[:width])

    def _ragged(self, cells: int) -> str:
        return f"{cells} cells, where the table has {len(self.names)} columns"

    def _data(self) -> Iterator[Row]:
        for row in self.rows():
            if row.line < self.first_line:
                continue
            if verdict := self.is_data(row.cells):
                yield row if len(row.cells) == len(self.names) else self._fitted(row)
            elif verdict is None:
                either = either_flag(self.path, "comments")
                raise DGIError(
                    f"{self.path}, {self.unit} {row.line}: {row.cells[0]!r} could start a comment "
                    f"or a row; pass {either}"
                )

    def _batched(self, rows: Iterable[Row]) -> Iterator[pa.Table]:
        cells, size = (row.cells for row in rows), _BATCH_CELLS // len(self.names) + 1
        while batch := list(islice(cells, size)):
            columns = [pa.array(column, pa.large_string()) for column in zip(*batch, strict=True)]
            yield pa.table(columns, self.names)


def _decimal(head: Sequence[Row]) -> str | None:
    cells = {cell for row in head for cell in row.cells if "." in cell or "," in cell}
    marks = decimal_marks(pa.array(cells, pa.large_string()))
    return "?" if len(marks) > 1 else marks or None


def _is_ruler(cells: Sequence[str]) -> bool:
    """SQL shells underline the header."""
    return all(cell.startswith("--") and not cell.strip("-+") for cell in cells)
