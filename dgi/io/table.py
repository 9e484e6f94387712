"""A CSV file as columns of text, whose errors name the file, the line and the value."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from dgi.errors import DGIError, require_known
from dgi.io.atomic import PathLike
from dgi.io.spreadsheet import unescape

# Arrow cannot read a line that is longer than its block, and holds 32 blocks that it read ahead.
_BLOCK_BYTES = 1 << 22


class Table:
    """UTF-8 with a header line: comma-separated, or tab-separated if named .tsv; gzipped or not.

    It holds one part of the rows at a time, and counts rows from the start of that part.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.path.stat()  # for a plain error about a missing file
        self._delimiter = "\t" if self.path.name.lower().endswith((".tsv", ".tsv.gz")) else ","
        self.start, self._checked = 0, False
        with self._explained():
            self._header = next((cells for _, cells in self._records()), [])
        if not self._header:
            raise DGIError(f"{self.path} is empty")
        self.names = [name.strip() for name in self._header]
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            problem = f"repeats the column name {name!r}" if name else "has columns with no name"
            raise DGIError(f"{self.path} {problem}; its first line must name each column once")

    def __len__(self) -> int:
        return int(self._columns.num_rows)

    def parts(self, least_cells: Callable[[], float]) -> Iterator[None]:
        """Move through the file, in parts of at least so many cells. There is always one."""
        options = (
            pyarrow.csv.ReadOptions(block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self._header, pa.large_string())),
        )
        with self._explained(), self._naming_the_line():
            reader, batches, rows = pyarrow.csv.open_csv(self.path, *options), [], 0
            for batch in reader:
                batches.append(batch)
                if (rows := rows + len(batch)) * len(self.names) >= least_cells():
                    self._hold(batches, reader.schema)
                    yield
                    self.start, batches, rows = self.start + rows, [], 0
            if rows or not self.start:
                self._hold(batches, reader.schema)
                yield
        del self._columns

    def column(self, name: str) -> str:
        """`name`, checked against the header."""
        return require_known(f"column in {self.path}:", name, self.names)

    def line(self, row: int) -> int:
        """The line that a row starts on. It takes a second read, so it is for error messages."""
        return next(islice(self._records(), self.start + row + 1, None))[0]

    def error(self, row: int, name: str, problem: str) -> DGIError:
        value = self.text(name)[int(row)].as_py()
        return DGIError(
            f"{self.path}, line {self.line(row)}: {value!r} in column {name!r} {problem}"
        )

    def ids(self, name: str) -> pa.Array:
        texts = self.text(name)
        if (row := pc.index(texts, "").as_py()) >= 0:
            raise self.error(row, name, "is blank, but must be an id")
        if pc.any(pc.starts_with(texts, '"')).as_py():
            spaced = pc.match_substring_regex(self._columns[name], r'^\s+"')
            if (row := pc.index(spaced, True).as_py()) >= 0:
                raise self.error(
                    row, name, "has a space before its quote, which CSV does not allow"
                )
        return unescape(texts)

    def numbers(self, name: str, advice: str = "") -> NDArray[np.float64]:
        try:
            cells = self._columns[name].cast(pa.float64())
        except pa.ArrowInvalid:  # trimming takes as long as the cast, and is seldom needed
            texts = self.text(name)
            try:
                cells = texts.cast(pa.float64())
            except pa.ArrowInvalid as error:
                row = _first_non_number(texts)
                raise self.error(row, name, f"is not a number{advice}") from error
        values: NDArray[np.float64] = cells.to_numpy()
        if not (finite := np.isfinite(values)).all():
            raise self.error(int(finite.argmin()), name, f"is not a finite number{advice}")
        return values

    def text(self, name: str) -> pa.Array:
        return pc.utf8_trim_whitespace(self._columns[name]).combine_chunks()

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row with its first line, from Python's slow but strict parser."""
        with io.TextIOWrapper(pa.input_stream(self.path), "utf-8-sig", newline="") as text:
            reader, line = csv.reader(text, delimiter=self._delimiter, strict=True), 1
            try:
                for cells in reader:
                    if cells:
                        yield line, cells
                    line = reader.line_num + 1
            except csv.Error as error:
                raise DGIError(f"{self.path}, line {line}: check the quotes ({error})") from error

    def _hold(self, batches: list[Any], schema: Any) -> None:
        self._columns = pa.Table.from_batches(batches, schema).rename_columns(self.names)
        # Arrow lets a quote that is never closed swallow the rows after it.
        texts = (column.buffers()[2] for batch in batches for column in batch)
        if not self._checked and any(text and b"\n" in text.to_pybytes() for text in texts):
            self._check_rows()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:
            raise DGIError(f"{self.path} is not UTF-8 text; save it as CSV UTF-8") from error
        except (pa.ArrowInvalid, OSError) as error:
            raise DGIError(f"{self.path} cannot be read as CSV: {error}") from error

    @contextmanager
    def _naming_the_line(self) -> Iterator[None]:
        try:
            yield
        except pa.ArrowInvalid:
            self._check_rows()  # Arrow's own error names no line
            raise

    def _check_rows(self) -> None:
        self._checked = True
        for line, cells in self._records():
            if len(cells) != len(self.names):
                counts = f"{len(cells)} cells, where the header has {len(self.names)}"
                raise DGIError(f"{self.path}, line {line}: {counts}")


def _first_non_number(texts: pa.Array) -> int:
    """Arrow names no row when a cast fails, so halve the column until one is left."""
    if len(texts) == 1:
        return 0
    half = len(texts) // 2
    try:
        texts[:half].cast(pa.float64())
    except pa.ArrowInvalid:
        return _first_non_number(texts[:half])
    return half + _first_non_number(texts[half:])
