"""Pairs of ids whose links are to be scored."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.io.tables import Dialect, TableSource, open_file, roles
from dgi.io.tables.files import path_of
from dgi.io.tables.header import find_table

if TYPE_CHECKING:
    from dgi.graph.preprocessor import Preprocessor

PairSource: TypeAlias = "TableSource | Sequence[Sequence[object]] | NDArray[Any]"


def read_pairs(
    source: PairSource, known: Container[str], like: Preprocessor
) -> tuple[list[str], list[str]]:
    """Return the sources' and the targets' ids. In a typed graph, they may leave their type out.

    Of a table, the columns are those of the model's edges, or else the first two.
    """
    columns = like.columns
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
        named = [*filter(None, names), *like.node_types]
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
    sources, targets = (with_type(end, name, known) for end, name in zip(ends, names, strict=True))
    return sources, targets


def with_type(ids: Sequence[str], node_type: str | None, known: Container[str]) -> list[str]:
    """Return the ids, each as "type:id" if only that is a node's."""
    typed = (f"{node_type}:{name}" for name in ids)
    return [
        full if name not in known and full in known else name
        for name, full in zip(ids, typed, strict=True)
    ]
