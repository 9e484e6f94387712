"""Writing a table of results, such as predicted labels or links."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from dgi.errors import DGIError
from dgi.storage.atomic import atomic_write
from dgi.storage.spreadsheet import escape
from dgi.typing import PathLike

if TYPE_CHECKING:
    import pandas as pd

_SUFFIXES = (".csv", ".tsv", ".parquet", ".npz")


def table_format(path: PathLike) -> str:
    """Return the file's suffix, or refuse one that names no format for tables."""
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise DGIError(f"{path}: the name of a table of results must end in {', '.join(_SUFFIXES)}")
    return suffix


def write_table(path: PathLike, table: pa.Table | pd.DataFrame) -> None:
    """Write the table in the format that the name asks for. A failure harms no older file."""
    suffix = table_format(path)
    columns = {name: pa.array(table[name]) for name in pa.table(table[:0]).column_names}
    texts = [name for name, cells in columns.items() if not pa.types.is_primitive(cells.type)]
    with atomic_write(path) as file:
        if suffix == ".parquet":
            pyarrow.parquet.write_table(pa.table(columns), file)
        elif suffix == ".npz":  # text as fixed-width strings, so that loading needs no pickle
            arrays = {name: np.asarray(cells) for name, cells in columns.items()}
            arrays |= {name: arrays[name].astype(str) for name in texts}
            np.savez(file, **arrays)  # type: ignore[arg-type]
        else:
            columns |= {name: escape(columns[name].cast(pa.large_string())) for name in texts}
            options = pyarrow.csv.WriteOptions(delimiter="," if suffix == ".csv" else "\t")
            pyarrow.csv.write_csv(pa.table(columns), file, options)
