"""A graph's files together: opening them, and checking their ids against each other."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dgi.errors import DGIError, few
from dgi.features import Attributes, Encoding
from dgi.io import header, spoiled_ids
from dgi.io.edge_file import EdgeFile
from dgi.io.node_files import NodeFiles
from dgi.io.reading import Reading
from dgi.io.tables import is_matrix, is_network, open_table, read_network
from dgi.settings import Columns

_LIKE_BLANKS = ("NULL", "null", "None", "NaN", "nan", "NA", "N/A")


class GraphFiles:
    """Go through `attributes` and then `edges`. After that, `ids` names every row.

    The `listed` nodes, which a node file has, come first. Unless `whole`, a lone table is streamed.
    """

    def __init__(self, edges: Any, nodes: Any, options: Mapping[str, Any], whole: bool) -> None:
        from dgi.ops.numbering import Numbering

        sources = [] if nodes is None else [*nodes] if isinstance(nodes, list | tuple) else [nodes]
        self.reading = reading = Reading.of([edges, *sources], options)
        self._numbering, self.listed, self._both_ways, own = Numbering(), 0, False, None
        if isinstance(edges, str | os.PathLike) and is_network(path := Path(edges)):
            key = str(reading.id_column[0]) if reading.id_column and not sources else None
            table, own, directed = read_network(
                path, reading.dialects.of(path), key, reading.bipartite
            )
            self._both_ways = reading.directed and not directed
            if directed and not reading.directed:
                reading.note(f"{path}: its edges have a direction, which only --directed keeps")
        else:
            table = open_table(edges, reading.dialects, "edge")
        tables = [
            open_table(one, reading.dialects, "node") for one in sources if not is_matrix(one)
        ]

        def witness(ids: Any) -> bool:
            return any(one.mentions(ids) for one in tables)

        self._edges = file = EdgeFile(table, reading, witness if tables else None)
        matrices = [*filter(is_matrix, sources)]
        self.nodes = NodeFiles(own, tables, matrices, file, reading, whole)
        key = self.nodes.tables[0].key if self.nodes.tables else None
        sides = (file.side(name)[:-1] if reading.bipartite else name for name in file.samples)
        self.columns = Columns(next(sides), next(sides), file.weight, key, reading.bipartite)

    @property
    def ids(self) -> pa.Array:
        return self._numbering.ids

    def attributes(self) -> Iterator[Attributes]:
        yield from self.nodes.attributes(self._numbering)
        self.listed = len(self._numbering)

    def edges(self) -> Iterator[tuple[NDArray[Any], NDArray[Any] | None]]:
        """Rows, [2, edges], and weights."""
        for ends, weights in self._edges.parts(self._numbering):
            yield ends, weights
            if self._both_ways:
                yield ends[::-1], weights
        self._compare_ids()

    def describe(self, encoding: Encoding | None, repeats: int) -> None:
        if encoding and encoding.fields:
            how = (
                "as the model reads them"
                if self.reading.encoding
                else "whose types --type overrides"
            )
            self.reading.note(f"node columns, {how}:")
            for line in encoding.describe():
                self.reading.note(f"  {line}")
        if repeats:
            fate = "counted once" if self._edges.weight is None else "whose weights add up"
            self.reading.warn(f"{self._edges.table.path}: repeated rows, {fate}: {repeats:,}")

    def _compare_ids(self) -> None:
        edges, nodes, reading, listed = self._edges, self.nodes, self.reading, self.listed
        ids, path, linked = self.ids, edges.table.path, edges.sides[0] | edges.sides[1]
        for name, has in nodes.listings(listed) if listed else ():
            if not linked[:listed][has].any():
                theirs, own = ids.filter(linked)[:3], ids[:listed].filter(has)[:3]
                raise DGIError(
                    f"no id is in both files: {path} has {few(theirs.to_pylist())}, and {name} has "
                    f"{few(own.to_pylist())}; see --id-column, --source-column and --target-column"
                )
        if nodes.numbered and len(ids) > listed:
            raise DGIError(
                f"{nodes.numbered} has rows for the ids 0 to {listed - 1}, but {path} has "
                f"{ids[listed].as_py()!r}; list the rows' ids in one more --nodes file"
            )
        edges.refuse_totals(listed)
        isolated = ids.filter(~linked)
        for one in nodes.tables:
            if one.last is not None:
                header.refuse_totals(one.last, one.key, lambda name: _has(isolated, name))
        only_sources = ~edges.sides[1] & (np.arange(len(ids)) >= listed)
        spoiled_ids.refuse_comments(edges.table, ids, only_sources)
        if not reading.exact_ids:
            spoiled_ids.refuse_accidents(path, ids[listed:], ids)
            spoiled_ids.refuse_respellings(ids, isolated, ids[listed:], edges.sides)
        blanks = ids.filter(pc.is_in(ids, pa.array(_LIKE_BLANKS, ids.type))).to_pylist()
        if blanks and not reading.exact_ids:
            reading.warn(f"{few(blanks)}: read as ids, and not as missing values")
        if not reading.bipartite:
            both = (
                f"{edges.sides.all(0).sum():,} of {linked.sum():,} ids are both sources and targets"
            )
            reading.note(f"{path}: {both}; --bipartite would keep the two sides apart")
        if listed and (unlisted := len(ids) - listed):
            reading.warn(f"nodes only in {path}, embedded from their neighbours: {unlisted:,}")
        if len(isolated):
            reading.warn(
                f"nodes only in {nodes.names}, embedded from their features: {len(isolated):,}"
            )


def _has(ids: pa.Array, name: str) -> bool:
    return bool(pc.index(ids, name).as_py() >= 0)
