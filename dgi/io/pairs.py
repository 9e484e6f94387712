"""Pairs of ids whose links are to be scored."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.graph.graph import GraphColumns
from dgi.ids import as_names, rows_named
from dgi.io.tables import Dialect, TableSource, open_file, roles
from dgi.io.tables.files import path_of
from dgi.io.tables.header import find_table
from dgi.typing import Integers

type PairSource = TableSource | Sequence[Sequence[object]] | NDArray[Any]
type Known = Sequence[str] | Mapping[str, int]  # a graph's ids, or the row of each


def source_rows(ids: Iterable[object], known: Known, columns: GraphColumns) -> Integers:
    """Return the rows of these nodes. In a typed graph, sources may leave their type out."""
    return _rows(as_names(ids), columns.source_column, _index(known))


def pair_rows(source: PairSource, known: Known, columns: GraphColumns) -> Integers:
    """Return the rows of the sources and targets, [2, pairs]. Ids may leave their type out.

    Of a table, the columns are those of the graph's edges, or else the first two.
    """
    known = _index(known)
    names = (columns.source_column, columns.target_column)
    if (
        path_of(source) is None
        and not isinstance(source, Mapping)
        and not hasattr(source, "columns")
    ):
        cells = np.array(source, object)
        if cells.size and cells.shape[1:] != (2,):
            raise DGIError(f"pairs must have shape [pairs, 2], not {list(cells.shape)}")
        ends = [[*map(str, end)] for end in cells.reshape(-1, 2).T]
    else:
        named = [*filter(None, names), "source", "target"]
        table = find_table(
            open_file(source, Dialect(), "pair"), named, 2, lambda ids: any(i in known for i in ids)
        )
        chosen = [roles.find_column(table, name) for name in names]
        first = [name for name in table.names if not roles.is_row_number(name)][:2]
        if len(first) < 2:
            raise DGIError(f"{table.path} needs two columns of ids")
        source_column, target_column = chosen if all(chosen) else first
        ends = [table.whole.ids(str(name)).to_pylist() for name in (source_column, target_column)]
        names = names if columns.bipartite else (source_column, target_column)
    return np.stack([_rows(end, name, known) for end, name in zip(ends, names, strict=True)])


def _index(known: Known) -> Mapping[str, int]:
    return known if isinstance(known, Mapping) else {name: row for row, name in enumerate(known)}


def _rows(ids: Sequence[str], node_type: str | None, known: Mapping[str, int]) -> Integers:
    typed = (f"{node_type}:{name}" for name in ids)
    names = [
        full if name not in known and full in known else name
        for name, full in zip(ids, typed, strict=True)
    ]
    return np.array(rows_named(known, names, "the graph has no node"), np.int64)
