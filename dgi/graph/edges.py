"""A graph's edges, sorted by target, in arrays that may be mapped from files."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from dgi.errors import DGIError
from dgi.matrices import from_tensor
from dgi.typing import Floats, Index, Integers

_EDGES_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Edges:
    """The edges into node i come from `sources[offsets[i] : offsets[i + 1]]`.

    Unless they are `directed`, each edge is listed in both directions. Encoders add a self-loop,
    which weighs the mean of the edges into its node or, with none, out of it. The unit of the
    weights then cancels out. A node's `strength` is its incoming weight plus that of its self-loop.
    """

    directed: bool
    offsets: Integers
    sources: Integers
    strength: Floats
    weights: Floats | None = None  # None if all are 1
    # The running sum, from 0, of each weight's share of its row. Weighted sampling searches it.
    cumulative: Floats | None = None

    @classmethod
    def from_adjacency(cls, adjacency: ArrayLike | sp.sparray, directed: bool) -> Edges:
        """Check a user's [nodes, nodes] matrix, whose entry (i, j) is the edge from i to j.

        Self-loops are dropped. An undirected edge has the larger of its two weights.
        """
        adjacency = from_tensor(adjacency)
        boolean = getattr(adjacency, "dtype", None) == np.bool_
        entries = sp.coo_array(adjacency, dtype=None if boolean else np.float64)
        shape = entries.shape
        if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
            raise DGIError(f"a graph needs a square adjacency with a node or more, not {shape}")
        if boolean:
            return _unweighted(entries, directed)
        invalid = ~np.isfinite(entries.data) | (entries.data < 0)
        if invalid.any():
            bad = invalid.argmax()
            raise DGIError(
                f"the edge from row {entries.row[bad]} to row {entries.col[bad]} weighs "
                f"{entries.data[bad]}; weights must be finite and not negative"
            )
        return cls.from_directions(*both_directions(entries), directed)

    @classmethod
    def from_directions(
        cls, outgoing: sp.csr_array, incoming: sp.csr_array, directed: bool
    ) -> Edges:
        """Take what `both_directions` returns."""
        if not directed and not _are_equal(outgoing, incoming):
            outgoing = incoming = outgoing.maximum(incoming)
        return cls.from_rows(incoming, outgoing, directed, bool((outgoing.data != 1).any()))

    @classmethod
    def from_rows(
        cls, incoming: sp.csr_array, outgoing: sp.csr_array, directed: bool, weighted: bool
    ) -> Edges:
        """Take the same rows of the transposed adjacency and of the adjacency, unchecked."""
        degree = np.diff(incoming.indptr)
        if not weighted:
            return cls(directed, incoming.indptr, incoming.indices, degree + 1.0)
        loops = np.ones(len(degree))
        for matrix in (outgoing, incoming) if directed else (incoming,):
            totals = matrix.sum(1)
            counts = np.diff(matrix.indptr)
            np.divide(totals, counts, out=loops, where=counts > 0)
        cumulative = np.r_[0, np.cumsum(incoming.data / np.repeat(totals, degree))]
        strength = totals + loops
        return cls(directed, incoming.indptr, incoming.indices, strength, incoming.data, cumulative)

    @property
    def num_nodes(self) -> int:
        """The number of nodes, linked or not."""
        return len(self.strength)

    def degree(self, rows: Index = slice(None)) -> Integers:
        """Return the number of edges into each of `rows`."""
        return np.asarray(self.offsets[1:][rows] - self.offsets[:-1][rows])

    def entries(self, rows: Index) -> Index:
        """Return where the edges into `rows` lie in `sources` and `weights`."""
        if isinstance(rows, slice):
            return slice(self.offsets[rows.start], self.offsets[rows.stop])
        return ranges(self.offsets[rows], self.degree(rows))

    def chunks(self) -> list[slice]:
        """Cut the nodes into runs with a bounded number of edges into each."""
        marks = np.arange(_EDGES_AT_ONCE, len(self.sources), _EDGES_AT_ONCE)
        cuts = self.offsets.searchsorted(marks.astype(self.offsets.dtype))
        ends = np.unique(np.r_[0, cuts, self.num_nodes]).tolist()
        return list(map(slice, ends[:-1], ends[1:], strict=True))

    def rows_as_scipy(self, rows: slice) -> sp.csr_array:
        """Return the weights of the edges into a run of nodes, [rows, nodes]."""
        entries = self.entries(rows)
        sources = self.checked(self.sources[entries])
        weights = np.ones(len(sources)) if self.weights is None else self.weights[entries]
        offsets = self.offsets[rows.start : rows.stop + 1] - self.offsets[rows.start]
        if len(sources) < 2**31:  # or SciPy would widen the sources to match
            offsets = offsets.astype(sources.dtype)
        return sp.csr_array((weights, sources, offsets), (len(offsets) - 1, self.num_nodes))

    def sample(self, count: int, random: np.random.Generator) -> Integers:
        """Return `count` random edges, or all if that is no more: [2, edges], sources first."""
        entries = np.arange(min(count, len(self.sources)))
        if count < len(self.sources):
            entries = np.sort(random.integers(len(self.sources), size=count))
            entries = entries[np.diff(entries, prepend=-1) > 0]  # `np.unique` is far slower
        targets = self.offsets.searchsorted(entries.astype(self.offsets.dtype), "right") - 1
        return np.stack([self.checked(self.sources[entries]), targets])

    def random_neighbours(self, nodes: Integers, random: np.random.Generator) -> Integers:
        """Return one source of an edge into each node, or the node itself if it has none."""
        degree = self.degree(nodes)
        entries = self.offsets[nodes] + random.integers(np.maximum(degree, 1))
        return np.where(degree > 0, self.checked(self.sources.take(entries, mode="clip")), nodes)

    def checked(self, nodes: Integers) -> Integers:
        """Return node numbers that may come from a file. The kernels check no index."""
        if len(nodes) and not 0 <= nodes.min() <= nodes.max() < self.num_nodes:
            raise DGIError("an edge names a node that the graph lacks; its files are damaged")
        return nodes

    def components(self, rows: Integers) -> Edges:
        """Return the edges among `rows`, which are runs of nodes that no edge leaves."""
        degree = self.degree(rows)
        entries = self.entries(rows)
        sources = self.sources[entries] + np.repeat(np.arange(len(rows)) - rows, degree)
        weights = None if self.weights is None else self.weights[entries]
        return Edges(
            self.directed, np.r_[0, degree.cumsum()], sources, self.strength[rows], weights
        )

    def to_scipy(self) -> sp.csr_array:
        """Return a new adjacency, [nodes, nodes], whose entry (i, j) is the edge from i to j."""
        weights = np.ones(len(self.sources)) if self.weights is None else self.weights
        shape = (self.num_nodes, self.num_nodes)
        incoming = sp.csr_array((weights, self.sources, self.offsets), shape)
        return incoming.T.tocsr() if self.directed else incoming.copy()


def edge_matrix(ends: Integers, weights: Floats | None, nodes: int) -> sp.coo_array:
    """Return the adjacency of `ends`, [2, edges]. Repeats add their weights, or else count once."""
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise DGIError(f"edges must be integers of shape [2, edges], not {list(ends.shape)}")
    if ends.size and not 0 <= ends.min() <= ends.max() < nodes:
        raise DGIError(f"edges name rows {ends.min()} to {ends.max()}, but there are {nodes} nodes")
    values = np.ones(ends.shape[1], bool) if weights is None else weights  # True + True is True
    if values.shape != ends.shape[1:]:
        raise DGIError(f"weights of shape {list(values.shape)} do not match {ends.shape[1]} edges")
    return sp.coo_array((values, tuple(ends)), (nodes, nodes))


def both_directions(entries: sp.coo_array) -> tuple[sp.csr_array, sp.csr_array]:
    """Return an adjacency of checked weights and its transpose, with no self-loops or zeros."""
    keep = (entries.row != entries.col) & (entries.data > 0)
    arrays = (entries.data, entries.row, entries.col)
    weights, rows, columns = arrays if keep.all() else (array[keep] for array in arrays)
    outgoing = sp.csr_array((weights, (rows, columns)), entries.shape)
    return outgoing, outgoing.T.tocsr()


def unequal_entries(one: sp.csr_array, other: sp.csr_array) -> int:
    """Count the places in which both matrices have an entry, and the two differ."""
    if _are_equal(one, other):
        return 0
    shared = one.minimum(other)
    return int((one != other).multiply(shared > 0).count_nonzero()) if shared.nnz else 0


def _are_equal(one: sp.csr_array, other: sp.csr_array) -> bool:
    """Tell whether two matrices hold the same entries in the same order."""
    pairs = ((one.indptr, other.indptr), (one.indices, other.indices), (one.data, other.data))
    return all(np.array_equal(*pair) for pair in pairs)


def ranges(starts: Integers, lengths: Integers) -> Integers:
    """Return `arange(start, start + length)` for each pair, joined into one array."""
    joined: Integers = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    joined += np.arange(len(joined))
    return joined


def _already_in_order(entries: sp.coo_array, directed: bool) -> Edges | None:
    """Return the edges if they need no sorting: as in PyG, they are sorted and listed both ways."""
    sources, targets = entries.coords
    if not (entries.nnz < _EDGES_AT_ONCE and entries.data.all()):
        return None
    steps = np.diff(sources)
    is_rising = (steps > 0) | ((steps == 0) & (targets[1:] > targets[:-1]))
    if not is_rising.all() or (sources == targets).any():
        return None
    offsets = sources.searchsorted(np.arange(entries.shape[0] + 1, dtype=sources.dtype))
    arrays = (entries.data, targets.astype(np.int32), offsets.astype(np.int32))
    outgoing = sp.csr_array(arrays, entries.shape)
    incoming = outgoing.T.tocsr()
    is_symmetric = (
        np.array_equal(incoming.indptr, offsets) and (incoming.indices == arrays[1]).all()
    )
    return (
        Edges.from_rows(incoming, outgoing, directed, False) if directed or is_symmetric else None
    )


def _unweighted(entries: sp.coo_array, directed: bool) -> Edges:
    in_order = _already_in_order(entries, directed)
    if in_order is not None:
        return in_order
    # One sort of whole edges is several times faster than SciPy's scattering and transposing.
    keep = (entries.row != entries.col) & entries.data
    sources = entries.row[keep]
    targets = entries.col[keep]
    directions = [(targets, sources)] if directed else [(targets, sources), (sources, targets)]
    count = entries.shape[0]
    bits = count.bit_length()
    # Narrow keys sort twice as fast.
    halves = np.empty((len(directions), len(sources)), np.uint32 if bits <= 16 else np.int64)
    for half, (rows, columns) in zip(halves, directions, strict=True):
        half[:] = rows
        half <<= bits
        np.bitwise_or(half, columns, out=half, casting="unsafe")
    keys = halves.ravel()
    del halves, half  # so that the copy below frees them
    keys.sort()
    is_first = np.r_[True, keys[1:] != keys[:-1]]
    keys = keys[is_first[: len(keys)]]
    offsets = keys.searchsorted(np.arange(count + 1, dtype=keys.dtype) << bits)
    keys &= (1 << bits) - 1
    offsets = offsets.astype(np.int32 if len(keys) < 2**31 else np.int64)
    return Edges(directed, offsets, keys.astype(np.int32), np.diff(offsets) + 1.0)
