"""A CSV file as columns of text, whose errors name the file, the line and the value."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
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

# Arrow cannot read a line that is longer than its block.
_BLOCK_BYTES = 1 << 24


class Table:
    """UTF-8 with a header line: comma-separated, or tab-separated if named .tsv; gzipped or not."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.path.stat()  # for a plain error about a missing file
        self._delimiter = "\t" if self.path.name.lower().endswith((".tsv", ".tsv.gz")) else ","
        try:
            header = next((cells for _, cells in self._records()), None)
            if header is None:
                raise DGIError(f"{self.path} is empty")
            self.names = [name.strip() for name in header]
            self._columns = self._read(header)
        except UnicodeDecodeError as error:
            raise DGIError(f"{self.path} is not UTF-8 text; save it as CSV UTF-8") from error
        except (pa.ArrowInvalid, OSError) as error:
            raise DGIError(f"{self.path} cannot be read as CSV: {error}") from error
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            problem = f"repeats the column name {name!r}" if name else "has columns with no name"
            raise DGIError(f"{self.path} {problem}; its first line must name each column once")

    def __len__(self) -> int:
        return int(self._columns.num_rows)

    def column(self, name: str) -> str:
        """`name`, checked against the header."""
        return require_known(f"column in {self.path}:", name, self.names)

    def line(self, row: int) -> int:
        """The line that a row starts on. It takes a second read, so it is for error messages."""
        return next(islice(self._records(), row + 1, None))[0]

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
        texts = self.text(name)
        try:
            values: NDArray[np.float64] = texts.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid as error:
            raise self.error(_first_non_number(texts), name, f"is not a number{advice}") from error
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

    def _read(self, header: list[str]) -> Any:
        try:
            columns = pyarrow.csv.read_csv(
                self.path,
                pyarrow.csv.ReadOptions(block_size=_BLOCK_BYTES),
                pyarrow.csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(header, pa.large_string())),
            )
        except pa.ArrowInvalid:
            self._check_rows()  # Arrow's own error names no line
            raise
        # Arrow lets a quote that is never closed swallow the rows after it.
        if any(pc.any(pc.match_substring(column, "\n")).as_py() for column in columns):
            self._check_rows()
        return columns.rename_columns(self.names)

    def _check_rows(self) -> None:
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
