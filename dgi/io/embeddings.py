"""Vectors with their ids, and the files that hold them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.io.atomic import PathLike, atomic_write
from dgi.io.spreadsheet import escape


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
        write = writer_for(path)
        with atomic_write(path) as file:
            write(self, file)


def _write_parquet(embeddings: Embeddings, file: BinaryIO) -> None:
    values = pa.array(embeddings.vectors.ravel(), pa.float32())
    vectors = pa.FixedSizeListArray.from_arrays(values, embeddings.vectors.shape[1])
    table = pa.table({"id": pa.array(embeddings.ids, pa.string()), "embedding": vectors})
    # Learned floats neither repeat nor compress, and trying takes most of the time.
    pyarrow.parquet.write_table(
        table, file, use_dictionary=False, compression="none", write_statistics=False
    )


def _write_npz(embeddings: Embeddings, file: BinaryIO) -> None:
    np.savez(file, ids=np.array(embeddings.ids, str), embeddings=embeddings.vectors)


def _write_csv(embeddings: Embeddings, file: BinaryIO) -> None:
    columns = {f"dim_{j}": column for j, column in enumerate(embeddings.vectors.T)}
    ids = escape(pa.array(embeddings.ids, pa.string()))
    pyarrow.csv.write_csv(pa.table({"id": ids, **columns}), file)


_WRITERS = {".parquet": _write_parquet, ".npz": _write_npz, ".csv": _write_csv}


def writer_for(path: PathLike) -> Callable[[Embeddings, BinaryIO], None]:
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise DGIError(f"cannot write {path}: the name must end in {', '.join(_WRITERS)}")
    return _WRITERS[suffix]
