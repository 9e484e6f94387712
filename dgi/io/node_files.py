"""Node tables and feature matrices, joined by id."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dgi.errors import DGIError, few
from dgi.features import Attributes, CellError, Column
from dgi.features.attributes import of_one_type
from dgi.features.cells import as_text, flags, is_text
from dgi.graph.graph import checked_features
from dgi.io import header, meaning
from dgi.io.edge_file import EdgeFile
from dgi.io.labels import Labels
from dgi.io.reading import Reading
from dgi.io.tables import Part, Table, read_matrix

if TYPE_CHECKING:
    from dgi.ops.numbering import Numbering


@dataclass
class NodeTable:
    """One table. `features` maps the name that a column goes by to its name in the table."""

    table: Table
    key: str
    side: str | None
    parts: Iterator[Part]
    features: dict[str, str] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    kinds: dict[str, str] = field(default_factory=dict)
    last: Part | None = None


class NodeFiles:
    """`own` is a graph file's table of its nodes. `matrices` have no ids, or are our exports."""

    def __init__(
        self,
        own: Table | None,
        tables: Sequence[Table],
        matrices: Sequence[Any],
        edges: EdgeFile,
        reading: Reading,
        whole: bool,
    ) -> None:
        self.edges, self.reading, self._matrices = edges, reading, matrices
        self.streams = not whole and not matrices and len(tables) + (own is not None) == 1
        self.tables = [] if own is None else [self._opened(own, "id")]
        self.tables += [self._opened(table) for table in tables]
        self.numbered: Path | None = None  # a matrix whose row numbers stand in for ids
        self._rows: list[NDArray[Any]] = []  # each table's row for each node, or -1
        self._start = 0
        self._choose_features(own)

    @property
    def names(self) -> str:
        paths = [str(one.table.path) for one in self.tables]
        return " and ".join(paths) or str(self.numbered or "the feature matrix")

    def listings(self, listed: int) -> list[tuple[str, NDArray[np.bool_]]]:
        """Each file, with flags for those of the `listed` nodes that it has."""
        names = [str(one.table.path) for one in self.tables]
        own = [(name, rows >= 0) for name, rows in zip(names, self._rows, strict=False)]
        return own or [(self.names, np.ones(listed, bool))]

    def attributes(self, numbering: Numbering) -> Iterator[Attributes]:
        """Those of all the listed nodes, in several parts only if `streams`."""
        if not self.streams:
            yield self._joined(numbering)
            return
        (only,) = self.tables
        for part in only.parts:
            self._start = part.start
            self._number(only, part, numbering)
            yield Attributes(self._columns(only, part), len(part), self.reading.text_model)

    def labels(self, ids: Sequence[str], exact: bool) -> Labels | None:
        """From the label columns, once the tables are read whole. `ids` are the graph's."""
        columns: dict[str, Column] = {}
        for one, rows in zip(self.tables, self._rows, strict=False):
            assert one.last is not None
            for name in one.labels:
                column = Column(one.last.cells(name), one.kinds.get(name)).take(rows)
                columns[name] = (
                    self._merged(name, columns[name], column, ids) if name in columns else column
                )
        return Labels.of(ids[: len(self._rows[0])], columns, exact) if columns else None

    @contextmanager
    def locating(self, rows: NDArray[Any] | None = None) -> Iterator[None]:
        """Name the file and line of a bad cell, in the last attributes or in those `rows`."""
        try:
            yield
        except CellError as error:
            node = self._start + error.row if rows is None else int(rows[error.row])
            for at, one in enumerate(self.tables):
                row = int(self._rows[at][node]) if self._rows else node
                if error.column in one.features and row >= 0:
                    raise one.table.explain(error, row) from None
            raise

    def _opened(self, table: Table, key: str | None = None) -> NodeTable:
        reading, known, edges = self.reading, self.reading.known, self.edges
        recalled = (
            (known.id_column, edges.source, edges.target)
            if reading.bipartite
            else (known.id_column,)
        )
        named = [*reading.id_column, *reading.label_column, *reading.exclude, *reading.types]
        named += filter(None, [known.id_column, edges.source, edges.target])
        if skipped := header.settle(table, named, 1, edges.table.mentions):
            reading.note(f"{table.path}: {skipped}")
        rest = table.parts(whole=not self.streams)
        if not len(first := next(rest)):
            raise DGIError(f"{table.path} has no nodes")
        if key is None:
            samples = [*edges.samples.values()]
            samples += [edges.on_side(name, ids) for name, ids in edges.samples.items()]
            key = meaning.id_column(first, reading.id_column, recalled, pa.concat_arrays(samples))
        side = self._side(first, key) if reading.bipartite else None
        one = NodeTable(table, key, side, chain([first], rest))
        one.kinds = dict.fromkeys(filter(first.declares_categories, table.names), "category")
        unused = (
            n for n in table.names if n.startswith("Unnamed: ") and meaning.is_empty(first, n)
        )
        skipped_names = {key, *unused, *filter(meaning.is_row_number, table.names)}
        one.features = {name: name for name in table.names if name not in skipped_names}
        return one

    def _side(self, first: Part, key: str) -> str | None:
        """The edge column whose nodes a table lists, unless its ids say so themselves."""
        edges, ids = self.edges, first.ids(key)
        names = [*edges.samples]
        marked = [flags(pc.starts_with(ids, edges.side(name))) for name in names]
        if (marked[0] | marked[1]).all():
            return None
        called = [name for name in names if meaning.is_alike(name, key)]
        if not first.table.has_header:
            called = []
        found = [name for name in names if flags(pc.is_in(edges.samples[name], ids)).any()]
        if len(fitting := called if len(called) == 1 else found) != 1:
            raise DGIError(
                f"{first.table.path}: its ids could be those of {names[0]!r} or of {names[1]!r}; "
                f"call its column {key!r} by one of those names"
            )
        return fitting[0]

    def _choose_features(self, own: Table | None) -> None:
        reading = self.reading
        if own is not None and "label" not in reading.types:  # it is the name to draw a node with
            self.tables[0].features.pop("label", None)
        for name in reading.id_column:
            if own is None:
                self._everywhere(name, shared=True)
        for name in (*reading.exclude, *reading.label_column):
            for one, found in self._everywhere(name):
                one.features.pop(found, None)
                one.labels += [found] * (name in reading.label_column)
        for name, kind in reading.types.items():
            for one, found in self._everywhere(name):
                one.kinds[found] = kind
        taken: set[str] = set()
        for place, one in enumerate(self.tables, 1):
            # Positions, and the tags of a JSON map, are names that any two files share by chance.
            nameless = not one.table.has_header
            if (nameless or one.table.names == ["id", "tags"]) and taken & {*one.features}:
                one.features = {f"{name} of file {place}": name for name in one.features}
            taken |= {*one.features}
            labels = f"; labels, which training never sees, in {few(one.labels)}" * bool(one.labels)
            reading.note(f"{one.table.path}: ids from {one.key!r}{labels}")

    def _everywhere(self, name: meaning.Name, shared: bool = False) -> list[tuple[NodeTable, str]]:
        """The tables that have a column, which may be given as FILE=COLUMN. One must."""
        if not self.tables:
            raise DGIError(f"there is no node table to have the column {name!r}; pass --nodes")
        file, _, rest = str(name).partition("=")
        tables = [one for one in self.tables if file in (str(one.table.path), one.table.path.name)]
        tables, name = (tables, rest) if tables and rest else (self.tables, name)
        columns = ((one, meaning.find_column(one.table, name)) for one in tables)
        found = [(one, column) for one, column in columns if column is not None]
        if meaning.is_position(name) and len(found) > 1:
            found = [pair for pair in found if not pair[0].table.has_header] or found
            if len(found) > 1 and not shared:
                example = f"{found[-1][0].table.path.name}={name}"
                raise DGIError(
                    f"several node files have a column {name}; name one, as in {example}"
                )
        return found or [(tables[-1], meaning.column(tables[-1].table, name))]

    def _columns(self, one: NodeTable, part: Part) -> dict[str, Column]:
        return {
            name: Column(part.cells(own), one.kinds.get(own), one.table.decimal)
            for name, own in one.features.items()
        }

    def _number(self, one: NodeTable, part: Part, numbering: Numbering) -> NDArray[np.int32]:
        ids, one.last = part.ids(one.key), part
        nodes = numbering.add(ids if one.side is None else self.edges.on_side(one.side, ids))
        # A streamed table is the only one, so a node's number is its first row.
        firsts = nodes if self.streams else _first_rows(nodes)
        if (again := firsts != np.arange(part.start, part.start + len(part))).any():
            row, table = int(again.argmax()), one.table
            raise DGIError(
                f"{table.path}, {table.place(part.start + row)}: {ids[row].as_py()!r} in column "
                f"{one.key!r} is already the id on {table.place(int(firsts[row]))}; keep one row"
            )
        return nodes

    def _joined(self, numbering: Numbering) -> Attributes:
        pieces = []
        for one in self.tables:
            part = next(one.parts)
            pieces.append((self._number(one, part, numbering), self._columns(one, part)))
        for place, source in enumerate(self._matrices, 1):
            path, matrix, ids = read_matrix(source)
            try:
                column = Column(checked_features(matrix))
            except DGIError as error:
                raise DGIError(f"{path}: {error}") from error
            nodes = self._matrix_nodes(path, matrix.shape[0], ids, pieces, numbering)
            pieces.append((nodes, {"matrix" if place == 1 else f"matrix {place}": column}))
        columns: dict[str, Column] = {}
        for nodes, own in pieces:
            rows = np.full(len(numbering), -1)
            rows[nodes] = np.arange(len(nodes))
            self._rows.append(rows)
            in_order = np.array_equal(rows, np.arange(len(rows)))
            for name, column in own.items():
                column = column if in_order else column.take(rows)
                if name in columns:
                    column = self._merged(name, columns[name], column, numbering.ids)
                columns[name] = column
        return Attributes(columns, len(numbering), self.reading.text_model)

    def _matrix_nodes(
        self, path: Path, count: int, ids: Any, pieces: list[Any], numbering: Numbering
    ) -> NDArray[np.int32]:
        """Its rows follow its own ids, the first table, or else the ids 0, 1, 2 and so on."""
        if ids is not None:
            nodes = numbering.add(as_text(pa.array(ids.tolist())))
            if len(nodes) != count or len(np.unique(nodes)) != count:
                raise DGIError(f"{path} must have one different id for each row")
            return nodes
        numbers = pa.array(np.arange(count)).cast(pa.large_string())
        if not self.tables:
            self.numbered = path
            return numbering.add(numbers)
        table, nodes = self.tables[0].table, np.asarray(pieces[0][0])
        if len(nodes) != count:
            raise DGIError(f"{path} has {count:,} rows, for the {len(nodes):,} of {table.path}")
        listed = numbering.ids[:count]
        if not listed.equals(numbers) and flags(pc.is_in(listed, numbers)).all():
            raise DGIError(
                f"row i of {path} could belong to the id i or to row i of {table.path}; "
                "put both in the order of the ids"
            )
        return nodes

    def _merged(self, name: str, one: Column, other: Column, ids: Any) -> Column:
        """A column that two tables have, for different nodes or with the same values."""
        if one.is_matrix or other.is_matrix:
            raise DGIError(f"a table's column is called {name!r}, like a matrix; rename it")
        first, second = (
            pc.if_else(pc.equal(cells, ""), None, cells) if is_text(cells) else cells
            for cells in of_one_type([one.cells, other.cells])
        )
        clash = flags(first.is_valid()) & flags(second.is_valid())
        if not first.type.num_fields:
            clash &= flags(pc.not_equal(first, second))
        if clash.any():
            node = few([str(ids[int(clash.argmax())])])
            raise DGIError(f"{self.names} give {node} different values of {name!r}; rename one")
        decimal = one.decimal if one.decimal == other.decimal else "?"
        return Column(pc.coalesce(first, second), one.kind or other.kind, decimal)


def _first_rows(nodes: NDArray[Any]) -> NDArray[Any]:
    """For each row, the first with the same node."""
    firsts = np.full(nodes.max() + 1, len(nodes))
    np.minimum.at(firsts, nodes, np.arange(len(nodes)))
    return np.asarray(firsts[nodes])
