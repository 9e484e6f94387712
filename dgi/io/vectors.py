"""Reading vectors back, from an export of ours or another program's file."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from dgi.embeddings import Embeddings
from dgi.errors import DGIError
from dgi.features import Attributes, CellError, Column, Encoding
from dgi.features.cells import is_list, is_text, matches
from dgi.features.numbers import plain_numbers
from dgi.features.tokens import BRACKETED
from dgi.io.labels import read_ids
from dgi.io.tables import Chunk, Dialect, Table, open_table, read_matrix, roles
from dgi.io.tables.files import extension
from dgi.io.word_vectors import read_word_vectors
from dgi.matrices import as_array
from dgi.memory import require_memory
from dgi.storage.exports import PROJECTOR, WORD2VEC, export_paths, format_of, read_origin
from dgi.typing import PathLike, Vectors

_LIST = rf"{BRACKETED}|.*\d[;| ]+-?\d.*|.*\.\d+, ?-?\d*\.\d.*"


def read_embeddings(path: PathLike) -> Embeddings:
    """Read any export of ours, or another program's in the same layout: an id, then numbers."""
    kind = format_of(path)
    path = Path(path)
    columns = None
    if kind == ".npz":
        _, vectors, names = read_matrix(path)
        if names is None:
            raise DGIError(f"{path} must have the arrays 'ids' and 'embeddings'")
        ids = names.tolist() if names.dtype.kind == "U" else [*map(str, names.tolist())]
    elif kind == ".parquet" and (export := _own_parquet(path)):
        ids, vectors = export
    elif kind in WORD2VEC:
        ids, vectors = read_word_vectors(path)
    elif kind == PROJECTOR:
        ids = read_ids(export_paths(path)[1])
        dialect = Dialect(comments=False, delimiter="\t", header=False)
        _, vectors, _ = _columns(open_table(path, dialect, "vector", ["id"]), None)
    else:
        table = open_table(path, Dialect(comments=False), "vector", ["id"])
        ids, vectors, named = _columns(table, roles.find_column(table, "id") or table.names[0])
        columns = named if table.has_header and len(named) == vectors.shape[1] else None
    vectors = np.ascontiguousarray(as_array(vectors), np.float32)
    if not vectors.size:
        raise DGIError(f"{path} has no vectors")
    if len(set(ids)) != len(ids):
        raise DGIError(f"{path} has the id {Counter(ids).most_common(1)[0][0]!r} more than once")
    finite = np.isfinite(vectors).all(1)
    if not finite.all():
        raise DGIError(f"{path}: row {finite.argmin() + 1} has a number that is not finite")
    return Embeddings(ids, vectors, columns, read_origin(path))


def _own_parquet(path: Path) -> tuple[list[str], Vectors] | None:
    """Return the ids and vectors of a file that a model exported, whose cells need no checks."""
    with suppress(pa.ArrowException, OSError):  # the reader of tables says what is wrong
        if read_origin(path) is None:
            return None
        require_memory(3 * path.stat().st_size, f"reading {path}", "export fewer with --only")
        with pyarrow.parquet.ParquetFile(path) as file:
            table = file.read()
        if table.column_names != ["id", "embedding"] or not len(table):
            return None
        lists = table["embedding"].combine_chunks()
        if not isinstance(lists.type, pa.FixedSizeListType) or table["id"].type != pa.string():
            return None
        numbers = lists.flatten()
        has_nulls = lists.null_count or numbers.null_count or table["id"].null_count
        if has_nulls or numbers.type != pa.float32():
            return None
        # From the buffer, since `to_numpy` first imports pandas.
        values = np.frombuffer(numbers.buffers()[1], np.float32)[numbers.offset :][: len(numbers)]
        return table["id"].to_pylist(), values.reshape(len(table), -1).copy()
    return None


def _columns(table: Table, key: str | None) -> tuple[list[str], Vectors, list[str]]:
    """Return the ids in the column `key`, the vectors in the others, and those columns' names."""
    names = [name for name in table.names if name != key and not roles.is_row_number(name)]
    ids: list[str] = []
    blocks = []
    for chunk in table.chunks():
        if key is not None:  # only the files that a spreadsheet opens are escaped
            ids += chunk.ids(key, escaped=extension(table.path) in (".csv", ".tsv")).to_pylist()
        plain = _plain_block(chunk, names)
        blocks.append(_encoded_block(chunk, names) if plain is None else plain)
    vectors = np.empty((sum(map(len, blocks)), blocks[0].shape[1]), np.float32)
    return ids, np.concatenate(blocks, out=vectors), names


def _plain_block(chunk: Chunk, names: list[str]) -> Vectors | None:
    """Return the columns if each cell is one plain number, which is the usual and quick case."""
    block = np.empty((len(chunk), len(names)), np.float32, order="F")

    def fill(place: int) -> bool:
        floats = plain_numbers(chunk.cells(names[place]), chunk.table.decimal)
        if floats is not None:
            with np.errstate(over="ignore"):
                block[:, place] = floats.to_numpy(zero_copy_only=False)
        return floats is not None and bool(np.isfinite(block[:, place]).all())

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return block if all(pool.map(fill, range(len(names)))) else None


def _encoded_block(chunk: Chunk, names: list[str]) -> Vectors:
    """Return columns of lists, or of numbers as people write them, or name what is wrong."""
    table = chunk.table
    columns = {}
    for name in names:
        cells = chunk.cells(name)
        listed = is_list(cells) or (is_text(cells) and matches(cells[:1], _LIST).any())
        columns[name] = Column(cells, "vector" if listed else "number", table.decimal)
    try:
        encoding, block = Encoding.fit(Attributes(columns, len(chunk)))
    except CellError as error:
        error.problem = error.problem.partition(";")[0]  # its advice is for features
        raise table.explain(error, chunk.start + error.row) from None
    blank = [field.name for field in encoding.fields if field.blanks or field.kind == "unused"]
    blank = blank or [name for name in names if columns[name].cells.null_count]
    if len(chunk) and blank:
        raise DGIError(f"{table.path}: the column {blank[0]!r} has blanks, which no vector may")
    return as_array(block)
