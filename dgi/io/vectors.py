"""Reading vectors back, from an export of ours or another program's file."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dgi.embeddings import Embeddings
from dgi.errors import DGIError
from dgi.features import Attributes, CellError, Column, Encoding
from dgi.features.cells import is_list
from dgi.io.labels import read_ids
from dgi.io.tables import Dialect, Table, open_table, read_matrix, roles
from dgi.io.tables.files import extension
from dgi.io.word_vectors import read_word_vectors
from dgi.matrices import as_array
from dgi.storage.exports import PROJECTOR, WORD2VEC, export_paths, format_of
from dgi.typing import PathLike, Record


def read_embeddings(path: PathLike) -> Embeddings:
    """Any export of ours, or another program's in the same layout: an id, and then numbers."""
    kind, path, columns = format_of(path), Path(path), None
    if kind == ".npz":
        _, vectors, names = read_matrix(path)
        if names is None:
            raise DGIError(f"{path} must have the arrays 'ids' and 'embeddings'")
        ids = [str(name) for name in names.tolist()]
    elif kind in WORD2VEC:
        ids, vectors = read_word_vectors(path)
    elif kind == PROJECTOR:
        ids, (_, vectors, _) = read_ids(export_paths(path)[1]), _columns(_table(path, kind), None)
    else:
        table = _table(path, kind)
        ids, vectors, named = _columns(table, roles.find_column(table, "id") or table.names[0])
        columns = named if table.has_header and len(named) == vectors.shape[1] else None
    vectors = np.ascontiguousarray(as_array(vectors), np.float32)
    if not vectors.size:
        raise DGIError(f"{path} has no vectors")
    if len(set(ids)) != len(ids):
        raise DGIError(f"{path} has the id {Counter(ids).most_common(1)[0][0]!r} more than once")
    if not (finite := np.isfinite(vectors).all(1)).all():
        raise DGIError(f"{path}: row {finite.argmin() + 1} has a number that is not finite")
    return Embeddings(ids, vectors, columns)


def _table(path: Path, kind: str) -> Table:
    options: Record = {"delimiter": "\t", "header": False} if kind == PROJECTOR else {}
    return open_table(path, Dialect(comments=False, **options), "vector", ["id"])


def _columns(table: Table, key: str | None) -> tuple[list[str], Any, list[str]]:
    names = [name for name in table.names if name != key and not roles.is_row_number(name)]
    ids: list[str] = []
    blocks = []
    for chunk in table.chunks():
        if key is not None:  # only the files that a spreadsheet opens are escaped
            ids += chunk.ids(key, escaped=extension(table.path) in (".csv", ".tsv")).to_pylist()
        cells: dict[str, pa.Array] = {name: chunk.cells(name) for name in names}
        columns = {
            name: Column(own, "vector" if is_list(own) else "number", table.decimal)
            for name, own in cells.items()
        }
        try:
            encoding, block = Encoding.fit(Attributes(columns, len(chunk)))
        except CellError as error:
            error.problem = error.problem.partition(";")[0]  # its advice is for features
            raise table.explain(error, chunk.start + error.row) from None
        blank = [one.name for one in encoding.fields if one.blanks or one.kind == "unused"]
        if len(chunk) and (blank := blank or [name for name in names if cells[name].null_count]):
            raise DGIError(f"{table.path}: the column {blank[0]!r} has blanks, which no vector may")
        blocks.append(block.astype(np.float32, copy=False))
    return ids, np.concatenate(blocks), names
