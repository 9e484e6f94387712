"""Loading node tables and feature matrices, joined by id."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError
from dgi.features import Attributes, CellError, Column, NodeTypes
from dgi.features.attributes import of_one_type
from dgi.features.cells import as_text, flags, is_text
from dgi.io.graphs.node_types import types_by_name, types_by_prefix
from dgi.io.graphs.plan import NodeTable, ReadPlan, prefixed
from dgi.io.labels import Labels
from dgi.io.tables import Chunk, read_matrix
from dgi.matrices import checked_features
from dgi.typing import Integers

if TYPE_CHECKING:
    from dgi.io.graphs.numbering import Numbering


class NodeChunk(NamedTuple):
    """The columns of some nodes, and where they came from."""

    attributes: Attributes
    chunks: Sequence[Chunk] = ()  # of each of the plan's tables
    rows: Sequence[Integers] = ()  # for each table, each node's row in it, or -1
    numbered: Path | None = None  # a matrix whose row numbers stand in for ids


def node_chunks(plan: ReadPlan, numbering: Numbering) -> Iterator[NodeChunk]:
    """Yield the nodes that the files list, and number their ids. Unless streamed, in one chunk."""
    if not plan.streamed:
        yield _joined(plan, numbering)
        return
    (only,) = plan.nodes
    for chunk in only.table.chunks():
        _number(plan, only, chunk, numbering)
        types = None
        if plan.prefixes:
            types = types_by_prefix(numbering.ids[chunk.start :], plan.prefixes)
        elif only.node_type:
            types = NodeTypes((only.node_type,), np.zeros(len(chunk), np.int16))
        attributes = Attributes(_columns(only, chunk), len(chunk), plan.text_model, types)
        yield NodeChunk(attributes, [chunk], [np.arange(chunk.start, chunk.start + len(chunk))])


@contextmanager
def locating_errors(plan: ReadPlan, rows: Sequence[Integers]) -> Iterator[None]:
    """Name the file and the line of a bad cell. `rows` are as in `NodeChunk`."""
    try:
        yield
    except CellError as error:
        for node_table, table_rows in zip(plan.nodes, rows, strict=True):
            row = int(table_rows[error.row])
            if error.column in node_table.features and row >= 0:
                raise node_table.table.explain(error, row) from None
        raise


def labels_of(plan: ReadPlan, nodes: NodeChunk, ids: Sequence[str], exact: bool) -> Labels | None:
    """Return the labels in the plan's label columns, if it has any. `ids` are the graph's."""
    columns: dict[str, Column] = {}
    for node_table, chunk, rows in zip(plan.nodes, nodes.chunks, nodes.rows, strict=True):
        for name in node_table.labels:
            column = Column(chunk.cells(name), node_table.types.get(name)).take(rows)
            _add_column(plan, columns, name, column, ids)
    return Labels.of(ids[: nodes.attributes.rows], columns, exact) if columns else None


def _columns(node_table: NodeTable, chunk: Chunk) -> dict[str, Column]:
    return {
        name: Column(chunk.cells(column), node_table.types.get(column), chunk.table.decimal)
        for name, column in node_table.features.items()
    }


def _number(plan: ReadPlan, node_table: NodeTable, chunk: Chunk, numbering: Numbering) -> Integers:
    """Return the node of each row. An id that a table lists twice is an error."""
    ids = chunk.ids(node_table.id)
    nodes = numbering.add(prefixed(node_table.side, ids))
    rows = np.arange(chunk.start, chunk.start + len(chunk))
    if plan.streamed:  # the table is the only one, so a node's number is its first row
        first_rows = nodes
    else:
        first_row_of = np.full(len(numbering), len(rows))
        np.minimum.at(first_row_of, nodes, rows)
        first_rows = first_row_of[nodes]
    if (first_rows != rows).any():
        again = int((first_rows != rows).argmax())
        table = chunk.table
        raise DGIError(
            f"{table.path}, {table.place(int(rows[again]))}: {ids[again].as_py()!r} in column "
            f"{node_table.id!r} is already the id on {table.place(int(first_rows[again]))}; "
            "keep one row"
        )
    return nodes


def _joined(plan: ReadPlan, numbering: Numbering) -> NodeChunk:
    chunks = [node_table.table.whole for node_table in plan.nodes]
    pairs = list(zip(plan.nodes, chunks, strict=True))
    nodes_by_file = [_number(plan, node_table, chunk, numbering) for node_table, chunk in pairs]
    columns_by_file = [_columns(node_table, chunk) for node_table, chunk in pairs]
    numbered = None
    for number, source in enumerate(plan.matrices, 1):
        path, matrix, ids = read_matrix(source)
        try:
            column = Column(checked_features(matrix))
        except DGIError as error:
            raise DGIError(f"{path}: {error}") from error
        count = matrix.shape[0]
        if ids is not None:  # an export of ours
            nodes: Integers = numbering.add(as_text(pa.array(ids.tolist())))
            if len(nodes) != count or len(np.unique(nodes)) != count:
                raise DGIError(f"{path} must have one different id for each row")
        elif chunks:
            nodes = _of_one_type(path, count, _types(plan, chunks, nodes_by_file, numbering))
            if not len(nodes):
                nodes = nodes_by_file[0]
                _require_same_order(path, count, chunks[0], numbering)
        else:
            nodes = numbering.add(_row_numbers(count))
            numbered = path
        nodes_by_file.append(nodes)
        columns_by_file.append({"matrix" if number == 1 else f"matrix {number}": column})

    columns: dict[str, Column] = {}
    rows_by_file = []
    for nodes, file_columns in zip(nodes_by_file, columns_by_file, strict=True):
        rows = np.full(len(numbering), -1)
        rows[nodes] = np.arange(len(nodes))
        rows_by_file.append(rows)
        in_order = np.array_equal(rows, np.arange(len(rows)))
        for name, column in file_columns.items():
            _add_column(
                plan, columns, name, column if in_order else column.take(rows), numbering.ids
            )
    types = _types(plan, chunks, nodes_by_file, numbering)
    attributes = Attributes(columns, len(numbering), plan.text_model, types)
    return NodeChunk(attributes, chunks, rows_by_file[: len(chunks)], numbered)


def _types(
    plan: ReadPlan, chunks: Sequence[Chunk], nodes_by_file: Sequence[Integers], numbering: Numbering
) -> NodeTypes | None:
    """Return the types of the nodes so far. Where tables disagree, the first counts."""
    if plan.prefixes:
        return types_by_prefix(numbering.ids, plan.prefixes)
    names = None
    for node_table, chunk, nodes in zip(plan.nodes, chunks, nodes_by_file, strict=False):
        if node_table.type_column:
            own = as_text(chunk.cells(node_table.type_column))
        elif node_table.node_type:
            own = pa.repeat(pa.scalar(node_table.node_type, pa.large_string()), len(chunk))
        else:
            continue
        rows = np.full(len(numbering), -1)
        rows[nodes] = np.arange(len(nodes))
        own = Column(pc.if_else(pc.equal(own, ""), None, own)).take(rows).cells
        names = own if names is None else pc.coalesce(names, own)
    return None if names is None else types_by_name(names)


def _of_one_type(path: Path, count: int, types: NodeTypes | None) -> Integers:
    """Return the nodes of the one type that a matrix has a row for each of, or else no nodes."""
    names = [] if types is None or len(types.names) == 1 else types.names
    members = {name: np.flatnonzero(types.flags(name)) for name in names if types}
    fitting = [name for name, nodes in members.items() if len(nodes) == count]
    if len(fitting) > 1:
        fitting = [name for name in fitting if name.casefold() in path.name.casefold()]
        if len(fitting) != 1:
            raise DGIError(
                f"several types have {count:,} nodes; put its type in the name of {path}"
            )
    return members[fitting[0]] if fitting else np.empty(0, int)


def _row_numbers(count: int) -> pa.Array:
    return pa.array(np.arange(count)).cast(pa.large_string())


def _require_same_order(path: Path, count: int, first: Chunk, numbering: Numbering) -> None:
    """Fail unless the rows of a matrix can only be those of the first table."""
    if len(first) != count:
        raise DGIError(f"{path} has {count:,} rows, for the {len(first):,} of {first.table.path}")
    listed = numbering.ids[:count]
    numbers = _row_numbers(count)
    if not listed.equals(numbers) and flags(pc.is_in(listed, numbers)).all():
        raise DGIError(
            f"row i of {path} could belong to the id i or to row i of {first.table.path}; "
            "put both in the order of the ids"
        )


def _add_column(
    plan: ReadPlan, columns: dict[str, Column], name: str, new: Column, ids: Sequence[object]
) -> None:
    """Add a column. If another table had it, they must agree wherever both have a value."""
    old = columns.setdefault(name, new)
    if old is new:
        return
    if old.is_matrix or new.is_matrix:
        raise DGIError(f"a table's column is called {name!r}, like a matrix; rename it")
    first, second = (
        pc.if_else(pc.equal(cells, ""), None, cells) if is_text(cells) else cells
        for cells in of_one_type([old.cells, new.cells])
    )
    clash = flags(first.is_valid()) & flags(second.is_valid())
    if not first.type.num_fields:
        clash &= flags(pc.not_equal(first, second))
    if clash.any():
        files = " and ".join(str(node_table.table.path) for node_table in plan.nodes)
        node = str(ids[int(clash.argmax())])
        raise DGIError(f"{files} give {node!r} different values of {name!r}; rename one")
    decimal = old.decimal if old.decimal == new.decimal else "?"
    columns[name] = Column(pc.coalesce(first, second), old.kind or new.kind, decimal)
