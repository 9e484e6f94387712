"""A table of edges, read in parts, with its ids numbered."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dgi.errors import DGIError, few
from dgi.io import header, meaning
from dgi.io.reading import Reading
from dgi.io.tables import Part, Table

if TYPE_CHECKING:
    from dgi.ops.numbering import Numbering

_SAMPLED_ROWS = 5000
_Item = TypeVar("_Item")


class EdgeFile:
    """After `parts`, `sides[0]` flags the nodes that are sources and `sides[1]` the targets."""

    def __init__(self, table: Table, reading: Reading, witness: header.Witness | None) -> None:
        self.table, self.reading, known = table, reading, reading.known
        chosen = (reading.source_column, reading.target_column, reading.weight_column)
        recalled = (known.source_column, known.target_column, known.weight_column)
        named = [name for name in (*chosen, *recalled) if name is not None]
        if skipped := header.settle(table, named, 2, witness):
            reading.note(f"{table.path}: {skipped}")
        rest = table.parts()
        if not len(first := next(rest)):
            raise DGIError(f"{table.path} has no edges")
        self.source, self.target, self.weight = meaning.edge_columns(first, chosen, recalled)
        self._parts, self.sides = chain([first], rest), np.zeros((2, 0), bool)
        # The ids of the first rows, as the file has them, by which node tables are recognised.
        start = Part(table, 0, first.columns[:_SAMPLED_ROWS])
        self.samples = {name: start.ids(name) for name in (self.source, self.target)}
        self._describe(first)

    def side(self, name: str) -> str:
        """What the ids of a bipartite graph's column start with. A model keeps its own."""
        known = self.reading.known
        recalled = known.source_column if name == self.source else known.target_column
        own = recalled if known.bipartite and recalled else name
        return {"0": "source", "1": "target"}.get(own, own) + ":"

    def on_side(self, name: str, ids: pa.Array) -> pa.Array:
        if not self.reading.bipartite:
            return ids
        return pc.utf8_replace_slice(ids, 0, 0, self.side(name))

    def parts(self, numbering: "Numbering") -> Iterator[tuple[NDArray[Any], NDArray[Any] | None]]:
        """The ends, [2, edges], and the weights."""
        for part, ids, weights in _one_ahead(map(self._cells, self._parts)):
            ends = np.stack([numbering.add(side) for side in ids])
            if len(numbering) > self.sides.shape[1]:
                self.sides = np.pad(self.sides, [(0, 0), (0, len(numbering))])
            self.sides[0, ends[0]] = self.sides[1, ends[1]] = True
            self._last, self._last_source = part, ends[0]
            yield ends, weights
        self.sides = self.sides[:, : len(numbering)]

    def refuse_totals(self, listed: int) -> None:
        """Unless the last row's source is among the `listed` nodes or in another edge."""
        node = self._last_source[-1]
        lone = node >= listed and not self.sides[1, node] and (self._last_source == node).sum() == 1
        header.refuse_totals(self._last, self.source, lambda _: bool(lone))

    def _cells(self, part: Part) -> tuple[Part, list[pa.Array], NDArray[Any] | None]:
        ids = [self.on_side(name, part.ids(name)) for name in (self.source, self.target)]
        return part, ids, None if self.weight is None else meaning.weights(part, self.weight)

    def _describe(self, first: Part) -> None:
        path = self.table.path
        weights = "no weights" if self.weight is None else f"weights from {self.weight!r}"
        self.reading.note(f"{path}: edges from {self.source!r} to {self.target!r}; {weights}")
        spare = [
            name
            for name in self.table.names
            if name not in (self.source, self.target, self.weight)
            and not meaning.is_row_number(name)
            and not meaning.is_empty(first, name)
        ]
        if spare:
            advice = "; --weight-column names the weights" if self.weight is None else ""
            self.reading.warn(f"{path}: columns not used: {few(spare)}{advice}")


def _one_ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """Another thread makes each item while the one before it is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
