"""Delimited text. Arrow reads it fast; where Arrow cannot, Python's parser takes over."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dgi.errors import DGIError
from dgi.features.cells import flags
from dgi.io.tables.dialect import Dialect
from dgi.io.tables.files import encoding_of, extension, flag, is_gzipped, open_bytes, open_text
from dgi.io.tables.grid import COMMENT_MARKS, Grid, GridTable, Row

MAX_LINE = 1 << 22
# Arrow cannot read a line that is longer than its block, and holds 32 blocks that it read ahead.
_BLOCK_BYTES = 1 << 22
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 1 << 14
_DELIMITERS = [",", ";", "\t", "|"]
_COMMENT_OR_BLANK = re.compile(r"\s*(?:[#%]+(?: |\r?\n|\r|$)|##|%%|%-|```|$)")
# networkx ends each line of an edge list with the edge's attributes.
_ATTRIBUTES = re.compile(r" (\{(?:'.*)?\})\s*$")
_BARE_ATTRIBUTES = re.compile(r",(\{'.*\})(\s*)$")
# It writes a node that is a tuple, as in a grid, with its spaces and commas.
_TUPLE = re.compile(r"\((?:[^()]|\([^()]*\))*,(?:[^()]|\([^()]*\))*\)")
# Stands in for a delimiter of several characters, which the parser does not take.
_UNIT_SEPARATOR = "\x1f"


class Text(Grid):
    """A file of delimited text. Unless the dialect names the delimiter, the first lines tell."""

    def __init__(self, path: Path, dialect: Dialect) -> None:
        self.path = path
        self.dialect = dialect
        self._top = dialect.skip_rows or 0  # the number of lines that are skipped
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        comments, sample = self._first_lines()
        self.delimiter = dialect.delimiter or self._sniffed(sample)
        # networkx puts no quotes around its attributes, although they may have commas.
        self._bare = self.delimiter == "," and any(map(_ends_in_bare_attributes, sample))
        self.first_comment = comments[0]
        if comments[1]:
            cells = comments[1].split(self.delimiter.strip(" ") or None)
            self.last_comment = [cell.strip(' "') for cell in cells]
        encoding = encoding_of(path, dialect)
        super().__init__(path, replace(dialect, delimiter=self.delimiter, encoding=encoding))
        self._fast_delimiter = self._for_arrow(sample)
        if self.delimiter == ";":  # as in the countries where 1.234 is over a thousand
            self.decimal = self.decimal or "?"

    def rows(self) -> Iterator[Row]:
        return self._split(self._lines(), self._top)

    def batches(self, table: GridTable) -> Iterator[pa.Table]:
        done = 0
        if self._fast_delimiter and table.first_line < float("inf"):
            # The parser below then reads on, or names the line, which Arrow does not.
            with suppress(pa.ArrowInvalid, OSError):
                for batch in self._fast_batches(table):
                    done += len(batch)
                    yield batch
                return
        yield from table.parsed_batches(done)

    def mentions(self, ids: Collection[str], below: int = 0) -> bool:
        # A search of the raw text rules most ids out, far faster than parsing it.
        with open_text(self.path, self.dialect) as text:
            deque(islice(text, below or self.head[0].line), 0)
            blocks = iter(lambda: text.read(_BLOCK_BYTES) + text.readline(MAX_LINE), "")
            seen = any(name.replace('"', '""') in block for block in blocks for name in ids)
        return seen and super().mentions(ids, below)

    def _lines(self) -> Iterator[str]:
        with open_text(self.path, self.dialect) as text:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise DGIError(
                        f"{self.path}, line {number}: over the limit of {MAX_LINE:,} characters; "
                        "shorten it, or save the table as Parquet"
                    )
                if number > self._top:
                    yield line

    def _first_lines(self) -> tuple[tuple[str, str], list[str]]:
        """Move `_top` past the opening comments. Return the first and last, and lines to sniff."""
        first = comment = ""
        size = skipped = 0
        sample: list[str] = []
        for line in self._lines():
            commented = self.dialect.comments is not False and _COMMENT_OR_BLANK.match(line)
            if line.strip() and not commented:
                sample.append(line.rstrip("\r\n"))
                size += len(line)
                if len(sample) == _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(sample) > 4):
                    break
            elif not sample:
                comment = line.strip().lstrip("#%`").strip()
                first = first or comment
                skipped += 1
        self._top += skipped
        return (first, comment), sample

    def _sniffed(self, sample: list[str]) -> str:
        starts = (line[:_SAMPLE_CHARACTERS].replace("\0", "") for line in sample)
        text = "\n".join(_ATTRIBUTES.sub("", line) for line in starts)
        text = _TUPLE.sub("_", text) if text.startswith("(") else text
        # Lines within a quoted cell need hold no delimiter.
        rows = re.sub('"[^"]*"', "_", text).split("\n")
        common = [mark for mark in _DELIMITERS if 2 * sum(mark in row for row in rows) > len(rows)]
        if "[]" in rows[0]:  # Neo4j's header for lists, whose items have semicolons between them
            common = [mark for mark in common if mark in rows[0]]
        if "," in common and any(map(_ends_in_bare_attributes, sample)):
            return ","
        if len(common) > 1:
            from clevercsv import Detector

            found = Detector().detect(text, common, method="consistency")
            if found is not None and found.delimiter:
                return str(found.delimiter)
        usual = {".csv": ",", ".tsv": "\t"}.get(extension(self.path))
        if common:
            return usual if usual in common else common[0]
        return usual if usual and not all(" " in row for row in rows) else " "

    def _split(self, lines: Iterable[str], above: int) -> Iterator[Row]:
        line = above + 1
        try:
            if self.delimiter == " ":
                for line, text in enumerate(lines, above + 1):
                    yield Row(line, self._words(text))
                return
            reader = self._parser(lines)
            for cells in reader:
                yield Row(line, cells)
                line = above + reader.line_num + 1
        except csv.Error as error:
            raise DGIError(
                f"{self.path}, line {line}: check the quotes ({error}); "
                f"if they are plain text, pass {flag(self.path, 'quotes', 'no')}"
            ) from error

    def _parser(self, lines: Iterable[str]) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if self.dialect.quotes else csv.QUOTE_NONE
        delimiter = self.delimiter
        if len(delimiter) > 1:
            lines = (line.replace(self.delimiter, _UNIT_SEPARATOR) for line in lines)
            delimiter = _UNIT_SEPARATOR
        if self._bare:
            lines = (_BARE_ATTRIBUTES.sub(_quoted, line) for line in lines)
        return csv.reader(
            lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
        )

    def _words(self, line: str) -> list[str]:
        line, *attributes = _ATTRIBUTES.split(line)[:2] if "{" in line else [line]
        if '"' in line and not _COMMENT_OR_BLANK.match(line):
            return [*next(self._parser([line.strip().replace("\t", " ")])), *attributes]
        if line.startswith("("):
            return re.findall(rf"{_TUPLE.pattern}|\S+", line) + attributes
        return line.split() + attributes

    def is_surely_comment(self, cells: Sequence[str]) -> bool:
        if self.delimiter == " ":
            return not cells[0].strip("#%")
        return super().is_surely_comment(cells)

    def ragged_advice(self) -> str:
        named = {"\t": "tab", " ": "space"}.get(self.delimiter, self.delimiter)
        options = f"--skip-rows past a title, or --delimiter if it is not {named!r}"
        return f"; fix the line, or pass {options}"

    def _for_arrow(self, sample: list[str]) -> str | None:
        """Return the delimiter with which Arrow reads what `rows` does, if there is one."""
        if not encoding_of(self.path, self.dialect).startswith("utf-8"):
            return None
        if len(self.delimiter) > 1 or self._bare:
            return None
        if self.delimiter != " ":
            return self.delimiter
        single = all(line.split() == line.split(" ") for line in sample[len(sample) // 2 :])
        return " " if single else None

    def _fast_batches(self, table: GridTable) -> Iterator[pa.Table]:
        options = (
            pyarrow.csv.ReadOptions(
                block_size=_BLOCK_BYTES, skip_rows=table.first_line - 1, column_names=table.names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._fast_delimiter,
                quote_char='"' if self.dialect.quotes else False,
                newlines_in_values=True,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(table.names, pa.large_string())),
        )
        quotes_checked = False
        with self._stream() as stream:
            for batch in pyarrow.csv.open_csv(stream, *options):
                content = b"".join(column.buffers()[2] or b"" for column in batch.columns)
                # Arrow lets a quote that is never closed swallow the rows after it.
                if not quotes_checked and (b"\n" in content or b"\r" in content):
                    quotes_checked = all(table.data_rows())
                if self._arrow_differs(batch, content):
                    raise pa.ArrowInvalid
                yield pa.table(self._without_other_rows(table, batch))

    def _stream(self) -> Any:
        if self.path.is_dir():
            return open_bytes(self.path)
        return pa.input_stream(self.path, "gzip" if is_gzipped(self.path) else None)

    def _arrow_differs(self, batch: pa.RecordBatch, content: bytes) -> bool:
        """Tell whether Arrow kept quotes after a space, or misread a run of spaces or a tab."""
        if self.delimiter == " ":
            return b"\t" in content or any(pc.index(c, "").as_py() >= 0 for c in batch.columns)
        if b'"' not in content or not self.dialect.quotes:
            return False
        return any(flags(pc.match_substring_regex(c, '^ +"')).any() for c in batch.columns)

    def _without_other_rows(self, table: GridTable, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Ask `is_data` about the few rows whose first byte leaves a doubt."""
        first = batch.column(0)
        _, offsets, text = first.buffers()
        starts = np.frombuffer(offsets, np.int64)[first.offset :][: len(first) + 1]
        initials = np.frombuffer(b"".join([text or b"", b" "]), np.uint8)[starts[:-1]]
        marks = np.frombuffer("".join(chain(" \t", COMMENT_MARKS)).encode(), np.uint8)
        doubtful = np.isin(initials, marks) | (np.diff(starts) == 0)
        doubtful |= flags(pc.equal(first, table.names[0])) & table.has_header
        if not doubtful.any():
            return batch
        rows = zip(*(column.to_pylist() for column in batch.filter(doubtful).columns), strict=True)
        verdicts = [table.is_data(cells) for cells in rows]
        if None in verdicts:
            raise pa.ArrowInvalid
        doubtful[doubtful] = [not verdict for verdict in verdicts]
        return batch.filter(~doubtful)


def _ends_in_bare_attributes(line: str) -> bool:
    return bool(_BARE_ATTRIBUTES.search(line[:_SAMPLE_CHARACTERS]))


def _quoted(attributes: re.Match[str]) -> str:
    return ',"' + attributes[1].replace('"', '""') + '"' + attributes[2]
