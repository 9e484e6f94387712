"""Exact inference, layer by layer and a chunk of nodes at a time."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from dgi.graph.edges import Index
from dgi.graph.hop import Hop, Kind
from dgi.graph.source import Source
from dgi.ops import Table, padded, padded_width, product, read_only

# Gives the rows of a table that need not exist whole.
Lazy = Callable[[slice], Tensor]
# Runs a `Lazy` on chunks, and yields the results in order. Several workers may share the chunks.
Runner = Callable[[Lazy, Sequence[slice]], Iterator[Tensor]]

CHUNK_VALUES = 1 << 23
CHUNK_EDGES = 1 << 23
SPILL_BYTES = 1 << 29


class Sweep:
    """The nodes within `hops` of those `wanted`, numbered by distance; or all, in their order.

    Every table therefore covers the first so many nodes. `wanted` must be distinct, and `width`,
    that of the widest table, sizes the chunks. Large tables go to nameless files in `scratch`.
    """

    def __init__(
        self,
        source: Source,
        hops: int,
        width: int,
        wanted: NDArray[Any] | None = None,
        scratch: Path | None = None,
        run: Runner = map,
    ) -> None:
        self.source, self.hops, self.scratch, self._run = source, hops, scratch, run
        self.edges, self.nodes = source.edges, wanted
        self._chunk_rows = max(CHUNK_VALUES // width, 1)
        self._last: tuple[object, Hop] | None = None
        self._features: tuple[slice, Table] | None = None
        self._numbers: NDArray[np.int32] | None = None
        if wanted is None:
            self.counts, self._offsets = [source.num_nodes] * (hops + 1), self.edges.offsets
        else:
            self._explore(wanted)

    def features(self, rows: slice) -> Table:
        if self._features is None or self._features[0] != rows:
            self._features = rows, self.source.features(self._global(rows))
        return self._features[1]

    def degree(self, rows: slice) -> Tensor:
        """A column of the nodes' numbers of incoming edges."""
        degree = self.edges.degree(self._global(rows))
        return torch.as_tensor(degree, dtype=torch.float32, device=self.source.device)[:, None]

    def gather(self, kind: Kind, rows: slice, table: Tensor) -> Tensor:
        """Those `rows` of a normalised adjacency, times a table that reaches a hop further."""
        if self._last is None or self._last[0] != (rows, len(table), table.device):
            hop = Hop.exact(self.edges, self._global(rows), table.device, self._numbers, len(table))
            self._last = (rows, len(table), table.device), hop
        return product(self._last[1].matrix(kind), table).to(self.source.device)

    def read(self, table: Tensor, rows: slice) -> Tensor:
        """Those rows of a stored table, on the device."""
        return table[rows].to(self.source.device)

    def chunks(self, lazy: Lazy, reach: int = 0) -> Iterator[Tensor]:
        """The rows for the nodes within `reach` of those wanted."""
        return self._run(lazy, self._slices(0, self.counts[reach]))

    def store(self, lazy: Lazy, reach: int = 0) -> Tensor:
        """Those rows as one table, for `gather` and `read`."""
        like, count = lazy(slice(0, 1)), self.counts[reach]
        size = count * padded_width(like) * like.element_size()
        if size > SPILL_BYTES and self.scratch:
            return _spilled(self.chunks(lazy, reach), count, like.shape[1], self.scratch)
        crowded = like.is_cuda and 2 * size > torch.cuda.mem_get_info(like.device)[0]
        table, start = padded(like.cpu() if crowded else like, count), 0
        for chunk in self.chunks(lazy, reach):
            table[start : (start := start + len(chunk))] = chunk
        return table

    def _global(self, rows: slice) -> Index:
        return rows if self.nodes is None else self.nodes[rows]

    def _slices(self, start: int, stop: int) -> list[slice]:
        slices = []
        while start < stop:
            most = min(int(self._offsets[start]) + CHUNK_EDGES, int(self._offsets[-1]))
            fit = int(self._offsets.searchsorted(self._offsets.dtype.type(most), "right")) - 1
            end = min(stop, start + self._chunk_rows, max(fit, start + 1))
            slices.append(slice(start, start := end))
        return slices

    def _explore(self, nodes: NDArray[Any]) -> None:
        # Zeroed pages cost nothing until they are touched, so this follows the reach's size.
        seen, numbers = np.zeros(len(self.edges), bool), np.zeros(len(self.edges), np.int32)
        seen[nodes], self.counts, done = True, [len(nodes)], 0
        for hop in range(self.hops + 1):
            self._offsets = np.r_[0, np.cumsum(self.edges.degree(nodes))]
            if hop == self.hops:
                break
            found = [nodes]
            for rows in self._slices(done, len(nodes)):
                sources = self.edges.sources[self.edges.entries(nodes[rows])]
                fresh = np.sort(sources[~seen[sources]])
                found.append(fresh[np.diff(fresh, prepend=-1) > 0])
                seen[found[-1]] = True
            done, nodes = len(nodes), np.concatenate(found)
            self.counts.append(len(nodes))
        numbers[nodes] = np.arange(len(nodes))
        self.nodes, self._numbers = nodes, numbers


def _spilled(chunks: Iterator[Tensor], count: int, width: int, folder: Path) -> Tensor:
    # Plain writes, since a full disk would crash a process that wrote through a mapping.
    with tempfile.TemporaryFile(dir=folder) as file:
        for chunk in chunks:
            spare = padded_width(rows := chunk.cpu()) - width
            file.write(pad(rows, (0, spare)).contiguous().numpy().data)
        file.flush()
        return read_only(np.memmap(file, np.float32, "r").reshape(count, -1))[:, :width]
