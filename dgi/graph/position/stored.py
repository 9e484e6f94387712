"""The positions that a model keeps, and how the nodes of a later graph get theirs."""

import logging
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dgi.compiled import compiled
from dgi.graph.graph import Graph
from dgi.graph.position.evidence import has_most_of, is_related, remembered_edges
from dgi.graph.position.fitting import Check, check_positions, position_blocks
from dgi.graph.position.hashing import Hashes, hash_ids
from dgi.graph.position.walks import Walker
from dgi.memory import large_array
from dgi.storage import checksums
from dgi.storage.checksums import BlockCheck, BlockSums
from dgi.typing import Flags, Floats, Index, Integers, Vectors

log = logging.getLogger(__name__)

type Codes = NDArray[np.int8]

_REACH = 2
_NODES_AT_ONCE = 1 << 16
_NODES_FOR_THE_MAP = 8192
_RIDGE = 1e-4
_REFRESH_ROUNDS = 2
_REFRESH_REACH = 8
# A node moves all the way once its cosine with what its neighbours predict is this far too low.
_FULL_MOVE = 0.3


@dataclass(frozen=True, eq=False)
class Placement:
    """The positions of one graph's nodes: row `row_of[node]` of `stored` and then `estimated`.

    A node whose row is -1 has no position.
    """

    row_of: Integers
    stored: Codes
    estimated: Codes

    def __getitem__(self, nodes: Index) -> Vectors:
        """Return unit rows, [nodes, width], or zeros for a node with no position."""
        rows = self.row_of[nodes]
        codes = self.stored.take(rows, axis=0, mode="clip")
        is_estimated = rows >= len(self.stored)
        codes[is_estimated] = self.estimated[rows[is_estimated] - len(self.stored)]
        codes[rows < 0] = 0
        return _unit(codes)

    def around(self, graph: Graph, nodes: Integers) -> Vectors:
        """Return the direction of the neighbours' mean position for distinct `nodes`."""
        edges = graph.edges
        weights = np.empty(0) if edges.weights is None else edges.weights
        slot_of = np.full(graph.num_nodes, -1, np.int32)
        slot_of[nodes] = np.arange(len(nodes))
        sums = np.zeros((len(nodes), self.stored.shape[1]))
        arrays = (edges.offsets, edges.sources, weights, self.row_of, self.stored, self.estimated)
        _add_neighbours(*map(_read_only, arrays), graph.directed, slot_of, sums)
        largest = np.abs(sums).max(1, keepdims=True)  # so that the unit of the weights cancels
        return _unit(sums / np.where(largest > 0, largest, 1))

    def with_estimates(self, nodes: Integers, codes: Codes) -> Placement:
        """Return the placement in which `nodes` have these positions."""
        row_of = self.row_of.copy()
        row_of[nodes] = len(self.stored) + len(self.estimated) + np.arange(len(nodes))
        return Placement(row_of, self.stored, np.concatenate([self.estimated, codes]))


@dataclass(frozen=True, eq=False)
class Positions:
    """A position for each linked node that the model was fitted or refreshed on."""

    hashes: Hashes  # of their ids, in rising order
    codes: Codes  # [nodes, width]; only a row's direction counts
    from_neighbours: Floats  # the linear map from the neighbours' mean to a node's own position
    least_cosine: float  # between the two, which 95% of the fitted nodes reach
    held_out_auc: float  # how well positions predict edges that they were made without
    edges: Hashes  # a few, [2, edges], by which the fitted graph is recognised
    checksums: Integers  # of the blocks of `codes`, which may be mapped from the model file
    reach: int = _REACH  # a new node gets a position from known ones within so many hops

    def __post_init__(self) -> None:
        if self.codes.nbytes <= checksums.SMALL_BYTES:
            self.check()

    def check(self, rows: Index = slice(None)) -> None:
        """Fail if these rows of `codes` lie in a damaged block."""
        problem = "the model file is damaged: its positions have changed; restore it from a copy"
        BlockCheck(self.codes, self.checksums.tolist(), problem)(rows)

    @classmethod
    def fit(cls, walker: Walker, width: int, check: Check, seed: int) -> Positions:
        """Compute positions of that width for the walker's graph."""
        graph = walker.graph
        nodes = np.flatnonzero(walker.linked)
        nodes = nodes[walker.hashes[nodes].argsort()]
        row_of = np.full(graph.num_nodes, -1, np.int32)
        row_of[nodes] = np.arange(len(nodes))
        codes = large_array((len(nodes), width), np.int8, graph.mapped)
        for rows, columns, block in position_blocks(walker, width, check, seed):
            linked = walker.linked[rows]
            codes[row_of[rows][linked], columns] = _codes(block.numpy())[linked]

        # The plain mean of the neighbours is too smooth, so a ridge regression sharpens it.
        placement = Placement(row_of, codes, codes[:0])
        sample = walker.sample[:_NODES_FOR_THE_MAP]
        around = placement.around(graph, sample)
        ridge = _RIDGE * len(sample) * np.eye(width)
        matrix = np.linalg.solve(around.T @ around + ridge, around.T @ placement[sample] + ridge)
        matrix = matrix.astype(np.float32)
        cosines = (_unit(around @ matrix) * placement[sample]).sum(1)
        least = float(np.quantile(cosines, 0.05))
        edges = remembered_edges(graph, walker.hashes)
        return cls(walker.hashes[nodes], codes, matrix, least, check.auc, edges, _sums(codes))

    @property
    def width(self) -> int:
        """The number of columns."""
        return int(self.codes.shape[1])

    def known(self, hashes: Hashes) -> Placement:
        """Return the placement in which only the stored ids have a position."""
        order = hashes.argsort()  # a search in order stays in the cache
        rows = np.empty(len(hashes), np.int32)
        rows[order] = self.hashes.searchsorted(hashes[order]).clip(max=len(self.hashes) - 1)
        rows[self.hashes[rows] != hashes] = -1
        if self.codes.nbytes > checksums.SMALL_BYTES:
            self.check(rows[rows >= 0])
        return Placement(rows, self.codes, self.codes[:0])

    def place(self, graph: Graph) -> Placement:
        """Give known nodes their stored positions, and new ones positions from their neighbours.

        A graph whose edges show that its ids name other nodes gets none.
        """
        placement = self._recognised(graph, hash_ids(graph))
        known = np.count_nonzero(placement.row_of >= 0)
        if not known:
            return placement
        placement = self._spread(graph, placement, self.reach)
        if len(placement.estimated):
            message = "%s nodes keep their positions, and %s new ones get theirs from neighbours"
            log.info(message, f"{known:,}", f"{len(placement.estimated):,}")
        stranded = np.count_nonzero((placement.row_of < 0) & (graph.edges.degree() > 0))
        if stranded:
            message = "new nodes too far from known ones to get a position, without --steps: %s"
            log.warning(message, f"{stranded:,}")
        return placement

    def refreshed(self, graph: Graph, seed: int) -> Positions:
        """Return positions in the same space that follow this graph's edges.

        New nodes are added, and nodes that the graph lacks stay as they are.
        """
        self.check()  # all of them get new checksums
        walker = Walker(graph, hash_ids(graph))
        placement = self._recognised(graph, walker.hashes)
        if (placement.row_of < 0).all():
            return Positions.fit(walker, self.width, check_positions(walker, seed), seed)
        placement = self._spread(graph, placement, _REFRESH_REACH)
        for _ in range(_REFRESH_ROUNDS):
            placement = self._followed(graph, placement, walker.degree)
        stranded = np.flatnonzero(walker.linked & (placement.row_of < 0))
        if len(stranded):  # no path ties them to the space, so they get a random part of it
            fresh = Positions.fit(walker, self.width, Check(0.5), seed).known(walker.hashes)
            normal = np.random.default_rng(seed).standard_normal((self.width, self.width))
            turned = fresh[stranded] @ np.linalg.qr(normal).Q
            placement = placement.with_estimates(stranded, _codes(turned))

        changed = np.flatnonzero(placement.row_of >= len(self.codes))
        hashes = np.union1d(self.hashes, walker.hashes[changed])
        codes = large_array((len(hashes), self.width), np.int8, graph.mapped)
        codes[hashes.searchsorted(self.hashes)] = self.codes
        estimates = placement.row_of[changed] - len(self.codes)
        codes[hashes.searchsorted(walker.hashes[changed])] = placement.estimated[estimates]
        edges = remembered_edges(graph, walker.hashes)
        return replace(self, hashes=hashes, codes=codes, edges=edges, checksums=_sums(codes))

    def _recognised(self, graph: Graph, hashes: Hashes) -> Placement:
        placement = self.known(hashes)
        is_same = has_most_of(graph, hashes, self.edges)
        if is_same or is_related(graph, placement, self.held_out_auc):
            return placement
        return replace(placement, row_of=np.full_like(placement.row_of, -1))

    def _predicted(self, graph: Graph, placement: Placement, nodes: Integers) -> Vectors:
        return _unit(placement.around(graph, nodes) @ self.from_neighbours)

    def _spread(self, graph: Graph, placement: Placement, hops: int) -> Placement:
        """Place the nodes that have no position, one hop from the placed ones at a time."""
        for _ in range(hops):
            waiting = np.flatnonzero(placement.row_of < 0)
            if not len(waiting):
                break
            batches = _batches(waiting)
            codes = np.concatenate([_codes(self._predicted(graph, placement, b)) for b in batches])
            reached: Flags = np.asarray(codes.any(1))
            if not reached.any():
                break
            placement = placement.with_estimates(waiting[reached], codes[reached])
        return placement

    def _followed(self, graph: Graph, placement: Placement, degree: Integers) -> Placement:
        """Move the nodes that lie farther from their neighbours than fitted ones did."""
        moved = []
        codes = []
        for nodes in _batches(np.flatnonzero((placement.row_of >= 0) & (degree > 0))):
            old = placement[nodes]
            predicted = self._predicted(graph, placement, nodes)
            shortfall = self.least_cosine - (old * predicted).sum(1)
            trust = degree[nodes] / (degree[nodes] + 1)  # one edge may be chance
            share = (trust * (shortfall / _FULL_MOVE).clip(0, 1))[:, None]
            moves = shortfall > 0
            moved.append(nodes[moves])
            codes.append(_codes(_unit(old + share * (predicted - old)))[moves])
        return placement.with_estimates(np.concatenate(moved), np.concatenate(codes))


def _sums(codes: Codes) -> Integers:
    return np.array(BlockSums().add(codes), np.int64)


def _batches(nodes: Integers) -> list[Integers]:
    return np.array_split(nodes, len(nodes) // _NODES_AT_ONCE + 1)


def _unit(rows: Floats | Codes) -> Vectors:
    vectors = rows.astype(np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    vectors /= np.maximum(lengths, np.float32(1e-20))
    return vectors


def _codes(rows: Floats) -> Codes:
    """Round numbers from -1 to 1 to a byte each, and cut off the rare ones beyond."""
    return np.rint(127 * rows).clip(-127, 127).astype(np.int8)


def _read_only(array: NDArray[np.generic]) -> NDArray[np.generic]:
    """Return a view that numba takes for the same type as a mapped array."""
    view = array.view()
    view.flags.writeable = False
    return view


@compiled
def _add_neighbours(
    offsets: Integers,
    sources: Integers,
    weights: Floats,
    row_of: Integers,
    stored: Codes,
    estimated: Codes,
    directed: bool,
    slot_of: Integers,
    sums: Floats,
) -> None:
    """Add to each node's row of `sums`, if it has one, the positions of its neighbours."""
    for target in range(len(slot_of)):
        if slot_of[target] < 0 and not directed:
            continue
        for entry in range(offsets[target], offsets[target + 1]):
            source = sources[entry]
            if not 0 <= source < len(slot_of):
                continue  # a damaged folder, which the encoder's pass reports
            weight = weights[entry] if len(weights) else 1.0
            for way in range(2 if directed else 1):
                slot = slot_of[source if way else target]
                row = row_of[target if way else source]
                if slot >= 0 and row >= 0:
                    codes = stored[row] if row < len(stored) else estimated[row - len(stored)]
                    for column in range(len(codes)):
                        sums[slot, column] += weight * codes[column]
