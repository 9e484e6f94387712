"""Exact inference, layer by layer and a chunk of nodes at a time."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from dgi.devices import is_crowded, memory_of
from dgi.graph.device.hop import Hop, Kind
from dgi.graph.device.source import GraphSource
from dgi.ops import Buffers, Table, backend_of, padded, padded_width, product, read_only, recycling
from dgi.typing import Index, Integers

# A table that need not exist whole: a function that computes the rows that it is asked for.
type Lazy = Callable[[slice], Tensor]
# Runs a `Lazy` on chunks, and yields the results in order. Several workers may share the chunks.
type Runner = Callable[[Lazy, Sequence[slice]], Iterator[Tensor]]

CHUNK_VALUES = 1 << 23
CHUNK_EDGES = 1 << 23
SPILL_BYTES = 1 << 29
# With few neighbours, a chunk's temporaries are most of the work, and smaller ones stay cached.
_FEW_NEIGHBOURS = 32
_CACHED_CHUNKS = 6
_BYTES_PER_ENTRY = 16  # its column, its share, and its value in two normalised forms


class Sweep:
    """Computes tables of nodes, a chunk of rows at a time.

    Its rows are the distinct nodes `wanted`, then their neighbours, and so on for `hops` hops. So
    the nodes within any *reach* of those wanted are the first `counts[reach]` rows. With no
    `wanted`, the rows are all the nodes in their order.

    `width`, that of the widest table, sizes the chunks. Of a graph in a folder, large tables go to
    nameless files in the folder `scratch`, or in the system's temporary folder.
    """

    def __init__(
        self,
        source: GraphSource,
        hops: int,
        width: int,
        wanted: Integers | None = None,
        scratch: Path | None = None,
        run: Runner = map,
    ) -> None:
        self.source = source
        self.hops = hops
        self.scratch = scratch
        self._run = run
        self._width = width
        self._chunk_rows = max(CHUNK_VALUES // width, 1)
        is_sparse = len(source.edges.sources) < _FEW_NEIGHBOURS * source.num_nodes
        if is_sparse and backend_of(source.device).on_host:
            self._chunk_rows = max(self._chunk_rows // _CACHED_CHUNKS, 1)
        self._hops: _Kept[Hop] = _Kept(source.device)
        self._features: _Kept[Table] = _Kept(source.device)
        self._strengths: dict[torch.device, Tensor] = {}
        self._nodes = wanted
        self._row_of: Integers | None = None
        self._offsets = source.edges.offsets
        self.counts = [source.num_nodes] * (hops + 1)
        if wanted is not None:
            self._explore(wanted)

    def over(self, source: GraphSource, hops: int) -> Sweep:
        """Return a sweep for the same wanted nodes, along the edges of another source."""
        wanted = None if self._nodes is None else self._nodes[: self.counts[0]]
        return Sweep(source, hops, self._width, wanted, self.scratch, self._run)

    def nodes(self, rows: slice) -> Index:
        """Return the graph's nodes that are these rows."""
        return rows if self._nodes is None else self._nodes[rows]

    def features(self, rows: slice) -> Table:
        """Return the scaled features of these rows, [rows, features]."""
        if not self._features.has((rows.start, rows.stop)):
            table = self.source.features(self.nodes(rows))
            size = table.nbytes if isinstance(table, Tensor) else 2 * table.values.nbytes
            self._features.add((rows.start, rows.stop), table, size)
        return self._features[rows.start, rows.stop]

    def degree(self, rows: slice) -> Tensor:
        """Return the number of edges into each of these rows, [rows, 1]."""
        degree = self.source.edges.degree(self.nodes(rows))
        return torch.as_tensor(degree, dtype=torch.float32, device=self.source.device)[:, None]

    def gather(self, kind: Kind, rows: slice, table: Tensor) -> Tensor:
        """Multiply these rows of a normalised adjacency by a table that reaches a hop further."""
        key = (rows.start, rows.stop, len(table), table.device)
        if not self._hops.has(key):
            strength = self._strength(table.device)[: len(table)]
            hop = Hop.exact(self.source.edges, self.nodes(rows), strength, self._row_of)
            self._hops.add(key, hop, _BYTES_PER_ENTRY * len(hop.columns))
        return product(self._hops[key].matrix(kind), table).to(self.source.device)

    def read(self, table: Tensor, rows: slice) -> Tensor:
        """Return these rows of a stored table, on the device."""
        return table[rows].to(self.source.device)

    def chunks(self, lazy: Lazy, reach: int = 0) -> Iterator[Tensor]:
        """Yield the rows of `lazy` for the nodes within `reach` of those wanted, in order."""
        buffers: Buffers = {}

        def compute(rows: slice) -> Tensor:
            with recycling(buffers):
                return lazy(rows)

        return self._run(compute, self._slices(0, self.counts[reach]))

    def store(self, lazy: Lazy, reach: int = 0) -> Tensor:
        """Return those rows as one table, for `gather` and `read`."""
        chunks = self.chunks(lazy, reach)
        first = next(chunks)
        chunks = chain([first], chunks)
        count = self.counts[reach]
        size = count * padded_width(first) * first.element_size()
        if size > SPILL_BYTES and self.source.graph.mapped:
            return _spilled(chunks, count, first.shape[1], self.scratch)
        if len(first) == count and padded_width(first) == first.shape[1]:
            return first.contiguous()
        table = padded(first[:0].cpu() if is_crowded(size, first.device) else first, count)
        start = 0
        for chunk in chunks:
            table[start : start + len(chunk)] = chunk
            start += len(chunk)
        return table

    def _strength(self, device: torch.device) -> Tensor:
        if device not in self._strengths:
            strength = self.source.edges.strength[self.nodes(slice(None))]
            self._strengths[device] = read_only(strength).to(device)
        return self._strengths[device]

    def _slices(self, start: int, stop: int) -> list[slice]:
        """Cut a range of rows into chunks with a bounded number of rows and of edges."""
        offsets = self._offsets
        slices = []
        while start < stop:
            last_edge = min(int(offsets[start]) + CHUNK_EDGES, int(offsets[-1]))
            fitting = int(offsets.searchsorted(offsets.dtype.type(last_edge), "right")) - 1
            end = min(stop, start + self._chunk_rows, max(fitting, start + 1))
            slices.append(slice(start, end))
            start = end
        return slices

    def _explore(self, nodes: Integers) -> None:
        """Number the nodes by their distance from `nodes`, breadth first."""
        edges = self.source.edges
        # Zeroed pages cost nothing until they are touched, so these follow the size of the reach.
        seen = np.zeros(edges.num_nodes, bool)
        self._row_of = np.zeros(edges.num_nodes, np.int32)
        seen[nodes] = True
        self.counts = [len(nodes)]
        self._offsets = np.r_[0, np.cumsum(edges.degree(nodes))]
        explored = 0
        for _ in range(self.hops):
            found = [nodes]
            for rows in self._slices(explored, len(nodes)):
                sources = edges.sources[edges.entries(nodes[rows])]
                fresh = np.sort(sources[~seen[sources]])
                found.append(fresh[np.diff(fresh, prepend=-1) > 0])
                seen[found[-1]] = True
            explored = len(nodes)
            nodes = np.concatenate(found)
            self.counts.append(len(nodes))
            self._offsets = np.r_[0, np.cumsum(edges.degree(nodes))]
        self._row_of[nodes] = np.arange(len(nodes))
        self._nodes = nodes


class _Kept[Chunk](dict[object, Chunk]):
    """What a pass has put on the device: the last chunk, and earlier ones while there is room."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device = device
        self._bytes = 0

    def has(self, key: object) -> bool:
        """Tell whether that chunk is here. If not, make room for it."""
        if key in self:
            return True
        if self and self._bytes > self._room:
            self.popitem()
        return False

    @cached_property
    def _room(self) -> float:
        return backend_of(self._device).kept_share * memory_of(self._device)

    def add(self, key: object, chunk: Chunk, size: int) -> None:
        """Keep a chunk of `size` bytes."""
        self[key] = chunk
        self._bytes += size


def _spilled(chunks: Iterator[Tensor], count: int, width: int, folder: Path | None) -> Tensor:
    # Plain writes, since a full disk would crash a process that wrote through a mapping.
    with tempfile.TemporaryFile(dir=folder) as file:
        for chunk in chunks:
            rows = chunk.cpu()
            file.write(pad(rows, (0, padded_width(rows) - width)).contiguous().numpy().data)
        file.flush()
        return read_only(np.memmap(file, np.float32, "r").reshape(count, -1))[:, :width]
