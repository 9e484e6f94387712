"""Choosing a reader by a file's extension, or by the type of a table in memory."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.io.tables.dialect import Dialect
from dgi.io.tables.files import extension, is_gzipped, parts_of, path_of, read_bytes
from dgi.io.tables.grid import Grid
from dgi.io.tables.header import find_table
from dgi.io.tables.networks import NETWORK_EXTENSIONS
from dgi.io.tables.records import read_json
from dgi.io.tables.roles import Name
from dgi.io.tables.sheet import Sheet
from dgi.io.tables.table import CHUNK_CELLS, MemoryTable, Table, check_width, flattened
from dgi.io.tables.text import Text
from dgi.matrices import is_a
from dgi.memory import require_memory
from dgi.typing import Features, PathLike

if TYPE_CHECKING:
    import pandas as pd

type TableSource = PathLike | pd.DataFrame | pa.Table | Mapping[str, Any]

MAX_MATRIX_COLUMNS = 1_000_000
_UNREAD = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "save it as .xlsx or CSV"),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z"), "unpack it first"),
    **dict.fromkeys(
        (".pkl", ".pickle", ".pt", ".gpickle"), "load it in Python, and pass it to fit"
    ),
    **dict.fromkeys((".npy", ".npz"), "a matrix can hold features only, through --nodes"),
    **dict.fromkeys(NETWORK_EXTENSIONS, "a graph file takes the edges' place"),
    **dict.fromkeys((".dot", ".gv", ".xml", ".feather", ".arrow"), "save it as CSV"),
}


def open_table(source: TableSource, dialect: Dialect, role: str, named: Collection[Name]) -> Table:
    """Open a table whose rows start with one id. `named` has columns that its header may have."""
    return find_table(open_file(source, dialect, role), named)


def open_file(source: TableSource, dialect: Dialect, role: str) -> Grid | Table:
    """Open a file, a DataFrame or an Arrow table. `role` is "edge", "node" or the like.

    Text and sheets come back as a `Grid`, in which `find_table` must still find the header.
    """
    path = path_of(source)
    if path is None:
        return _in_memory(source, Path(f"the {role} table"))
    kind = extension(path)
    if kind in _UNREAD:
        raise DGIError(f"{path} cannot be read as a table of {role}s; {_UNREAD[kind]}")
    if kind in (".parquet", ".pq"):
        return _Parquet(path)
    if kind in (".json", ".jsonl", ".ndjson"):
        return read_json(path, dialect)
    if kind in (".xlsx", ".xlsm"):
        return Sheet(path, dialect, role)
    return Text(path, dialect)


def is_matrix(source: object) -> bool:
    """Tell whether a source is an array, a sparse matrix, or a file of one."""
    path = path_of(source)
    if path is not None:
        return extension(path) in (".npy", ".npz", ".mtx")
    return isinstance(source, np.ndarray) or bool(sp.issparse(source))


def read_matrix(source: object) -> tuple[Path, Features, NDArray[Any] | None]:
    """Return a matrix's name, its [nodes, columns], and their ids if it is an export of ours."""
    matrix: Any = source
    ids = None
    path = path_of(source)
    if path is None:
        path = Path("the feature matrix")
    else:
        try:
            matrix, ids = _stored_matrix(path)
        except DGIError:
            raise
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise DGIError(f"{path} is not a matrix of numbers: {error}") from error
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        found = f"{matrix.dtype} of shape {list(matrix.shape)}"
        raise DGIError(f"{path} must hold numbers of shape [nodes, columns], not {found}")
    if matrix.shape[1] > MAX_MATRIX_COLUMNS:
        raise DGIError(
            f"{path} has {matrix.shape[1]:,} columns, over the limit of {MAX_MATRIX_COLUMNS:,}; "
            "keep the most common, or hash them"
        )
    require_memory(100 * matrix.shape[0], f"reading {path}", "check its shape")
    return path, matrix, ids


def _stored_matrix(path: Path) -> tuple[Any, Any]:
    file: Any = io.BytesIO(read_bytes(path, 3)) if is_gzipped(path) else path
    if extension(path) == ".mtx":
        from scipy.io import mmread

        return mmread(file, spmatrix=False), None
    stored = np.load(file, mmap_mode=None if is_gzipped(path) else "r")
    if isinstance(stored, np.ndarray):
        require_memory(3 * stored.nbytes, f"reading {path}", "save it as Parquet, for dgi convert")
        return np.array(stored), None
    with stored:
        size = sum(member.file_size for member in stored.zip.infolist())
        require_memory(3 * size, f"reading {path}", "save it as Parquet, for dgi convert")
        if "format" in stored:
            matrix = sp.load_npz(io.BytesIO(file.getvalue()) if is_gzipped(path) else path)
            if hasattr(matrix, "check_format"):  # the kernels trust its indices
                matrix.check_format()
            return matrix, None
        if "ids" in stored and "embeddings" in stored:
            return stored["embeddings"], stored["ids"]
        if len(stored.files) != 1:
            raise ValueError(f"it has the arrays {stored.files}, so save the right one as .npy")
        return stored[stored.files[0]], None


class _Parquet(Table):
    def __init__(self, path: Path) -> None:
        path.stat()  # for a plain error about a missing file
        self._parts = [pa.py_buffer(read_bytes(path, 3))] if is_gzipped(path) else parts_of(path)
        try:
            schema, *others = map(pyarrow.parquet.read_schema, self._parts)
        except (pa.ArrowException, OSError) as error:
            raise DGIError(f"{path} cannot be read as Parquet: {error}") from error
        if any(other.names != schema.names for other in others):
            raise DGIError(f"the parts of {path} have different columns")
        check_width(path, len(schema))
        self._order = _index_first(flattened(schema.empty_table()).column_names)
        # pandas stores an index of evenly spaced integers in the metadata alone.
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
        ranges = [index for index in indexes if isinstance(index, dict)]
        self._ranges = [index for index in ranges if index["name"] not in schema.names]
        range_names = [str(index["name"] or "") for index in self._ranges]
        super().__init__(path, [*range_names, *self._order.values()])

    def batches(self) -> Iterator[pa.Table]:
        start = 0
        for batch in self._stored_batches():
            rows = np.arange(start, start + len(batch))
            start += len(batch)
            stored = flattened(pa.table(batch)).select([*self._order]).columns
            ranges = [index["start"] + index["step"] * rows for index in self._ranges]
            yield pa.table([*ranges, *stored], self.names)

    def _stored_batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for part in self._parts:
                with pyarrow.parquet.ParquetFile(part, pre_buffer=False) as file:
                    yield from file.iter_batches(CHUNK_CELLS // max(len(self.names), 64) + 1)
        except (pa.ArrowException, OSError) as error:
            raise DGIError(f"{self.path} cannot be read as Parquet: {error}") from error


def _index_first(names: list[str]) -> dict[int, str]:
    """Map each column's place to its name, with pandas' unnamed index first, as in its CSV."""
    index = {place: "" for place, name in enumerate(names) if name == "__index_level_0__"}
    return index | {place: name for place, name in enumerate(names) if place not in index}


def _in_memory(source: Any, path: Path) -> Table:
    if not is_a(source, "pandas", "DataFrame"):
        try:
            return MemoryTable(path, pa.table(source))
        except (TypeError, ValueError) as error:
            kind = type(source).__name__
            raise DGIError(f"{path} must be a path or a DataFrame, not {kind}") from error
    index = [source.index.get_level_values(level) for level in range(source.index.nlevels)]
    # set_index(drop=False) leaves the same column twice.
    named = [(level.name, level) for level in index if level.name not in source.columns]
    named += source.items()
    names = ["" if name is None else str(name) for name, _ in named]
    columns = pa.table([_from_pandas(values) for _, values in named], names)
    return MemoryTable(path, columns, lambda row: f"iloc {row}")


def _from_pandas(values: Any) -> pa.Array:
    """Return a Series or an index as Arrow's. Mixed types, and intervals and such, become text."""
    with suppress(pa.ArrowException, OverflowError):
        cells = pa.array(values, from_pandas=True)
        kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        if not isinstance(kind, pa.BaseExtensionType):
            return cells
    texts = [
        f"{value.left} to {value.right}" if hasattr(value, "left") else str(value)
        for value in values
    ]
    return pa.array(texts, pa.large_string(), mask=np.asarray(values.isna()))
