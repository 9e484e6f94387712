"""Vectors with their ids: handing them to other libraries, and reading them back from a file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from dgi.errors import DGIError, few, rows_named
from dgi.features import Attributes, CellError, Column, Encoding
from dgi.features.cells import is_list
from dgi.graph import Adjacency, as_array, as_graph
from dgi.io import header, meaning
from dgi.io.atomic import PathLike
from dgi.io.exports import PROJECTOR, WORD2VEC, export_paths, format_of, write_embeddings
from dgi.io.labels import read_ids
from dgi.io.tables import Dialects, Table, open_table, read_matrix
from dgi.io.tables.files import extension
from dgi.io.word_vectors import read_word_vectors


@dataclass(frozen=True, eq=False, repr=False)
class Embeddings:
    """Row i of `vectors`, [len(ids), dim], belongs to `ids[i]`."""

    ids: Sequence[str]
    vectors: NDArray[np.float32]
    columns: list[str] | None = None  # as a table named them

    def __post_init__(self) -> None:
        if self.vectors.ndim != 2 or len(self.vectors) != len(self.ids):
            raise DGIError(
                f"{len(self.ids)} ids do not match vectors of shape {self.vectors.shape}"
            )

    def __repr__(self) -> str:
        return f"Embeddings({len(self.ids):,} ids, dim {self.vectors.shape[1]})"

    def save(self, path: PathLike) -> None:
        """The format follows the extension. A failure harms no existing file."""
        write_embeddings(path, self.ids, self.vectors.shape[1], [self.vectors])

    def find(self, ids: Iterable[object]) -> NDArray[np.int64]:
        """The row of each id, or -1."""
        return np.array([self._rows.get(str(name), -1) for name in ids], np.int64)

    def select(self, ids: Iterable[object]) -> Embeddings:
        """These, in that order."""
        rows = rows_named(self.ids, ids, "there is no vector for")
        return Embeddings([self.ids[row] for row in rows], self.vectors[rows], self.columns)

    def similar(self, id: object, k: int = 10) -> list[tuple[str, float]]:
        """The `k` other ids nearest by cosine, each with it, the nearest first."""
        if k < 1:
            raise DGIError(f"k must be at least 1, not {k}")
        if str(id) not in self.ids:
            raise DGIError(
                f"there is no vector for {str(id)!r}; the ids are like {few(self.ids, 3)}"
            )
        own = self.ids.index(str(id))
        lengths = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))
        scale = lengths * lengths[own]
        cosines = (self.vectors @ self.vectors[own]) / np.where(scale > 0, scale, 1)
        cosines[own], k = -np.inf, min(k, len(cosines) - 1)
        nearest = sorted(np.argpartition(-cosines, k)[:k], key=lambda row: (-cosines[row], row))
        return [(self.ids[row], float(cosines[row])) for row in nearest]

    def to_pandas(self) -> Any:
        """A DataFrame with the index `id` and the columns `dim_0`, `dim_1` and so on."""
        import pandas as pd

        columns = [f"dim_{j}" for j in range(self.vectors.shape[1])]
        return pd.DataFrame(self.vectors, pd.Index(list(self.ids), name="id"), columns, copy=True)

    def to_networkx(self, graph: Any, name: str = "embedding") -> Any:
        """Set the attribute `name` of each node of a networkx graph, and return the graph."""
        for node, vector in zip(graph, self.select(graph).vectors, strict=True):
            graph.nodes[node][name] = vector
        return graph

    def to_pyg(self, graph: Any) -> Any:
        """A PyG `Data` with the edges of `graph`, these vectors as `x`, and `ids`."""
        from torch_geometric.data import Data

        graph = as_graph(graph)
        edges = Adjacency(graph.adjacency, graph.directed, torch.device("cpu"))
        x = torch.from_numpy(self.select(graph.ids).vectors)
        return Data(x, edges.edge_index, edge_weight=edges.edge_weight, ids=list(graph.ids))

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}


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
        ids, vectors, named = _columns(table, meaning.find_column(table, "id") or table.names[0])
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
    options = {"delimiter": "\t", "header": False} if kind == PROJECTOR else {}
    table = open_table(path, Dialects({"comments": False, **options}, [path]), "vector")
    header.settle(table, ["id"], 1, None)
    return table


def _columns(table: Table, key: str | None) -> tuple[list[str], Any, list[str]]:
    names = [name for name in table.names if name != key and not meaning.is_row_number(name)]
    ids: list[str] = []
    blocks = []
    for part in table.parts():
        if key is not None:  # only the files that a spreadsheet opens are escaped
            ids += part.ids(key, escaped=extension(table.path) in (".csv", ".tsv")).to_pylist()
        cells: dict[str, pa.Array] = {name: part.cells(name) for name in names}
        columns = {
            name: Column(own, "vector" if is_list(own) else "number", table.decimal)
            for name, own in cells.items()
        }
        try:
            encoding, block = Encoding.fit(Attributes(columns, len(part)))
        except CellError as error:
            error.problem = error.problem.partition(";")[0]  # its advice is for features
            raise table.explain(error, part.start + error.row) from None
        blank = [one.name for one in encoding.fields if one.blanks or one.kind == "unused"]
        if len(part) and (blank := blank or [name for name in names if cells[name].null_count]):
            raise DGIError(f"{table.path}: the column {blank[0]!r} has blanks, which no vector may")
        blocks.append(block.astype(np.float32, copy=False))
    return ids, np.concatenate(blocks), names
