"""How unusual each node is among those of its type, and why."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from dgi.errors import DGIError
from dgi.graph import GraphLike, as_graph
from dgi.graph.preprocessor import PreparedGraph, Preprocessor
from dgi.isolation import isolated
from dgi.matrices import as_array
from dgi.typing import Features, Floats, Integers

_NEIGHBOURS_WEIGHT = 1.5
_CLEAR_AGREEMENT = 0.75  # the mean cosine over its spread, from which that weight is full
_FAR = 2.0  # from this distance on, a node is unlike everyone, and so its neighbours too
_NAMED_COLUMNS = 3
_WORTH_NAMING = 0.5  # of the largest deviation
_POSITION_DIM = 64
_VALUES_AT_ONCE = 1 << 23


@isolated
def outliers(graph: GraphLike, *, seed: int = 0) -> pd.DataFrame:
    """Return a table of id, score and reason, with the most unusual node first.

    The score adds two things: how far the node's standardised columns are from everyone's, and how
    little they agree with its neighbours'. The columns are those that the default model reads. An
    ordinary node scores about 0. Only a graph with no columns needs the `seed`, for its positions.
    """
    graph = as_graph(graph)
    if graph.mapped:
        raise DGIError("outliers needs a graph in memory; read its files instead of the folder")
    prepared = Preprocessor.fit(graph, dim=_POSITION_DIM, seed=seed)
    linked = graph.adjacency > 0
    linked = (linked + linked.T).astype(np.float32)
    types = np.zeros(graph.num_nodes, int) if graph.type_of is None else graph.type_of
    described = ~prepared.graph.nodes.featureless
    scores = np.zeros(graph.num_nodes)
    reasons = np.full(graph.num_nodes, "has no features", object)
    for node_type in np.unique(types[described]):
        rows = np.flatnonzero(described & (types == node_type))
        neighbours = _Neighbours(linked[rows], rows, types != node_type)
        scores[rows], reasons[rows] = _judged(prepared, rows, neighbours)
    scores[~described] = scores.min()
    table = pd.DataFrame({"id": list(graph.ids), "score": scores, "reason": reasons})
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)


class _Neighbours:
    """Those of a node's own type. A neighbour of another type stands for its other neighbours."""

    def __init__(self, linked: sp.csr_array, rows: Integers, is_other: Floats) -> None:
        self._direct = linked[:, rows]
        self._across = linked[:, np.flatnonzero(is_other)]
        others = self._across.sum(0) - 1
        shares = np.where(others > 0, 1 / others.clip(min=1), 0).astype(np.float32)
        self._back = self._across @ sp.diags_array(shares)
        self.counts = self._direct.sum(1) + self._across @ (others > 0)

    def mean(self, values: Floats) -> Floats:
        """Return the mean of the neighbours' rows, or zeros for a node with none."""
        sums = self._direct @ values
        if self._back.nnz:
            sums += self._back @ (self._across.T @ values) - self._back.sum(1)[:, None] * values
        return np.asarray(sums / self.counts.clip(min=1)[:, None].astype(np.float32))


class _Largest(NamedTuple):
    """Each node's largest deviations so far, and their columns: both [nodes, a few]."""

    sizes: Floats
    columns: Integers

    @classmethod
    def none(cls, count: int) -> _Largest:
        return cls(np.zeros((count, _NAMED_COLUMNS)), np.zeros((count, _NAMED_COLUMNS), int))

    def add(self, deviations: Floats, columns: Integers) -> None:
        sizes = abs(deviations)
        nodes = np.arange(len(sizes))
        for _ in range(_NAMED_COLUMNS):
            best = sizes.argmax(1)
            least = self.sizes.argmin(1)
            won = nodes[sizes[nodes, best] > self.sizes[nodes, least]]
            self.sizes[won, least[won]] = sizes[won, best[won]]
            self.columns[won, least[won]] = columns[best[won]]
            sizes[nodes, best] = 0

    def phrases(self, names: Sequence[str]) -> list[str]:
        order = (-self.sizes).argsort(1, stable=True)
        columns = np.take_along_axis(self.columns, order, 1).tolist()
        counts = (self.sizes >= _WORTH_NAMING * self.sizes.max(1, keepdims=True)).sum(1)
        return [
            ", ".join(dict.fromkeys(names[column] for column in own[:count]))
            for own, count in zip(columns, counts, strict=True)
        ]


def _judged(
    prepared: PreparedGraph, rows: Integers, neighbours: _Neighbours
) -> tuple[Floats, Sequence[str]]:
    """Return the scores and reasons of `rows`, which are all of one type."""
    features = prepared.graph.nodes.read(rows)
    squares = np.zeros(len(rows))
    from_everyone = _Largest.none(len(rows))
    for columns, block in _standardised(features):
        squares += np.einsum("ij,ij->i", block, block)
        from_everyone.add(block, columns)
    if not squares.any():
        return squares, ["like all of its type"] * len(rows)
    distance = np.log(squares / squares.mean() + 1e-3)

    cosines = np.zeros(len(rows))
    from_neighbours = _Largest.none(len(rows))
    names = _names(prepared)
    if prepared.placement is None:
        scale = np.sqrt(squares.clip(min=1e-12), dtype=np.float32)[:, None]
        for columns, block in _standardised(features):
            units = block / scale
            around = neighbours.mean(units)
            cosines += np.einsum("ij,ij->i", units, around)
            from_neighbours.add(units - around, columns)
        unlike = from_neighbours.phrases(names)
    else:  # a hub is never like its leaves, so with only roles to go by, positions are compared
        positions = prepared.placement[rows]
        cosines = np.einsum("ij,ij->i", positions, neighbours.mean(positions))
        unlike = ["where its edges lead"] * len(rows)
    disagreement = _disagreement(cosines, neighbours.counts)

    local = (disagreement > distance.clip(min=0)) & (distance < _FAR)
    reasons = [
        f"unlike its neighbours in {near}" if is_local else f"unlike everyone in {far}"
        for is_local, near, far in zip(local, unlike, from_everyone.phrases(names), strict=True)
    ]
    return distance + disagreement, reasons


def _standardised(features: Features) -> Iterator[tuple[Integers, Floats]]:
    """Yield some of the columns that vary, and their values with mean 0 and deviation 1."""
    by_column = sp.csc_array(features) if sp.issparse(features) else features
    varying = np.flatnonzero(as_array(by_column.max(0)) > as_array(by_column.min(0)))
    size = max(_VALUES_AT_ONCE // features.shape[0], 1)
    for start in range(0, len(varying), size):
        columns = varying[start : start + size]
        block = as_array(by_column[:, columns])
        block /= abs(block).max(0)  # so that no square overflows
        block -= block.mean(0, dtype=float).astype(block.dtype)
        block /= np.sqrt(np.square(block).mean(0))
        yield columns, np.ascontiguousarray(block, np.float32)


def _disagreement(cosines: Floats, counts: Floats) -> Floats:
    """Return the standard score of each node's disagreement. More neighbours give more weight."""
    linked = counts > 0
    if not linked.any() or cosines[linked].std() < 1e-6:
        return np.zeros(len(counts))
    mean = cosines[linked].mean()
    spread = cosines[linked].std()
    # Where neighbours are seldom alike, it is nothing odd to be unlike them.
    weight = _NEIGHBOURS_WEIGHT * np.clip(mean / spread / _CLEAR_AGREEMENT, 0, 1)
    evidence = np.log1p(counts) / np.log1p(np.median(counts[linked]))
    return np.asarray(weight * evidence * (mean - cosines) / spread)


def _names(prepared: PreparedGraph) -> list[str]:
    nodes = prepared.graph.nodes
    names = nodes.names or [f"column {number}" for number in range(nodes.values.shape[1])]
    structure = prepared.preprocessor.structure
    summaries = prepared.preprocessor.summaries
    meanings = (structure.meanings if structure else {}) | (summaries.meanings if summaries else {})
    return [meanings.get(name, name) for name in names]
