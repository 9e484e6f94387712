"""Vectors with their ids, and the files that hold them."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from numpy.lib.format import write_array_header_1_0
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.io.atomic import PathLike, atomic_write
from dgi.io.spreadsheet import escape

Chunks = Iterable[NDArray[np.float32]]

_IDS_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False, repr=False)
class Embeddings:
    """Row i of `vectors`, [len(ids), dim], belongs to `ids[i]`."""

    ids: Sequence[str]
    vectors: NDArray[np.float32]

    def __post_init__(self) -> None:
        if self.vectors.ndim != 2 or len(self.vectors) != len(self.ids):
            raise DGIError(
                f"{len(self.ids)} ids do not match vectors of shape {self.vectors.shape}"
            )

    def __repr__(self) -> str:
        return f"Embeddings({len(self.ids):,} ids, dim {self.vectors.shape[1]})"

    def save(self, path: PathLike) -> None:
        """Write .parquet, .npz or .csv, by the extension. A failure harms no existing file."""
        write_embeddings(path, self.ids, self.vectors.shape[1], [self.vectors])


def write_embeddings(path: PathLike, ids: Sequence[str], dim: int, chunks: Chunks) -> None:
    """Like `Embeddings.save`, for vectors that come a chunk of rows at a time."""
    write = writer_for(path)
    with atomic_write(path) as file:
        write(file, ids, dim, chunks)


def _with_ids(ids: Sequence[str], chunks: Chunks) -> Iterator[tuple[pa.Array, NDArray[np.float32]]]:
    start = 0
    for chunk in chunks:
        own = ids[start : (start := start + len(chunk))]
        yield pa.array(own, pa.string()), np.asarray(chunk, np.float32)


def _write_parquet(file: BinaryIO, ids: Sequence[str], dim: int, chunks: Chunks) -> None:
    schema = pa.schema({"id": pa.string(), "embedding": pa.list_(pa.float32(), dim)})
    # Learned floats neither repeat nor compress, and trying takes most of the time.
    options = {"use_dictionary": False, "compression": "none", "write_statistics": False}
    with pyarrow.parquet.ParquetWriter(file, schema, **options) as writer:
        for own, chunk in _with_ids(ids, chunks):
            vectors = pa.FixedSizeListArray.from_arrays(pa.array(chunk.ravel()), dim)
            writer.write_table(pa.table([own, vectors], schema=schema))


def _write_npz(file: BinaryIO, ids: Sequence[str], dim: int, chunks: Chunks) -> None:
    text = f"<U{max(map(len, ids), default=0) or 1}"
    names = (ids[start : start + _IDS_AT_ONCE] for start in range(0, len(ids), _IDS_AT_ONCE))
    members = {"ids": (text, (len(ids),), names), "embeddings": ("<f4", (len(ids), dim), chunks)}
    with zipfile.ZipFile(file, "w") as archive:
        for name, (kind, shape, parts) in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": kind, "fortran_order": False, "shape": shape}
                write_array_header_1_0(member, header)
                for part in parts:
                    member.write(np.ascontiguousarray(part, kind).ravel().view(np.uint8).data)


def _write_csv(file: BinaryIO, ids: Sequence[str], dim: int, chunks: Chunks) -> None:
    schema = pa.schema({"id": pa.string(), **{f"dim_{j}": pa.float32() for j in range(dim)}})
    with pyarrow.csv.CSVWriter(file, schema) as writer:
        for own, chunk in _with_ids(ids, chunks):
            writer.write_table(pa.table([escape(own), *chunk.T], schema=schema))


_WRITERS = {".parquet": _write_parquet, ".npz": _write_npz, ".csv": _write_csv}


def writer_for(path: PathLike) -> Callable[[BinaryIO, Sequence[str], int, Chunks], None]:
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise DGIError(f"cannot write {path}: the name must end in {', '.join(_WRITERS)}")
    return _WRITERS[suffix]
