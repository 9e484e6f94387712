"""Vectors with their ids."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dgi.errors import DGIError, few
from dgi.graph import GraphLike, as_graph
from dgi.ids import rows_named
from dgi.storage.exports import write_embeddings
from dgi.storage.origin import Origin
from dgi.typing import Integers, PathLike, Vectors

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from torch_geometric.data import Data, HeteroData


@dataclass(frozen=True, eq=False, repr=False)
class Embeddings:
    """Row i of `vectors`, [len(ids), dim], belongs to `ids[i]`.

    `embeddings[id]` is the vector of an id, never of a row number. As with a dictionary, `in` and
    iteration go over the ids. `np.asarray(embeddings)` gives `vectors`.
    """

    ids: Sequence[str]
    vectors: Vectors
    columns: list[str] | None = None  # as a table named them
    origin: Origin | None = None  # the model's fingerprint, and the columns that were its features

    def __post_init__(self) -> None:
        shape = self.vectors.shape
        if len(shape) != 2 or shape[0] != len(self.ids):
            raise DGIError(f"{len(self.ids)} ids do not match vectors of shape {shape}")

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __contains__(self, id: object) -> bool:
        return str(id) in self._row_of

    def __getitem__(self, id: object) -> Vectors:
        """Return the vector of one id, [dim], or those of a list of ids, [ids, dim]."""
        if isinstance(id, Iterable) and not isinstance(id, str | tuple):  # a tuple may be a node
            return self.select(id).vectors
        if id not in self:
            raise UnknownIdError(f"there is no vector for {str(id)!r}")
        return np.asarray(self.vectors[self._row_of[str(id)]])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.vectors, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"Embeddings({len(self):,} ids, dim {self.vectors.shape[1]})"

    def save(self, path: PathLike) -> None:
        """Write a file in the format that its extension names. A failure harms no existing file."""
        write_embeddings(path, self.ids, self.vectors.shape[1], [self.vectors], self.origin)

    def find(self, ids: Iterable[object]) -> Integers:
        """Return the row of each id, or -1 for one with no vector."""
        return np.array([self._row_of.get(str(name), -1) for name in ids], np.int64)

    def select(self, ids: Iterable[object]) -> Embeddings:
        """Return the vectors of these ids, in that order."""
        rows = rows_named(self._row_of, ids, "there is no vector for")
        return replace(self, ids=[self.ids[row] for row in rows], vectors=self.vectors[rows])

    def similar(self, id: object, k: int = 10) -> list[tuple[str, float]]:
        """Return the `k` other ids that are nearest by cosine, each with it, the nearest first."""
        if k < 1:
            raise DGIError(f"k must be at least 1, not {k}")
        if str(id) not in self.ids:  # one scan is faster than building the index
            examples = few(self.ids, 3)
            raise DGIError(f"there is no vector for {str(id)!r}; the ids are like {examples}")
        query = self.ids.index(str(id))
        lengths = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))
        scale = lengths * lengths[query]
        cosines = (self.vectors @ self.vectors[query]) / np.where(scale > 0, scale, 1)
        cosines[query] = -np.inf
        k = min(k, len(cosines) - 1)
        nearest = sorted(np.argpartition(-cosines, k)[:k], key=lambda row: (-cosines[row], row))
        return [(self.ids[row], float(cosines[row])) for row in nearest]

    def to_pandas(self) -> pd.DataFrame:
        """Return a DataFrame with the index `id` and the columns `dim_0`, `dim_1` and so on."""
        import pandas as pd

        columns = [f"dim_{j}" for j in range(self.vectors.shape[1])]
        return pd.DataFrame(self.vectors, pd.Index(list(self.ids), name="id"), columns, copy=True)

    def to_networkx(self, graph: nx.Graph, name: str = "embedding") -> nx.Graph:
        """Set the attribute `name` of each node of a networkx graph, and return the graph."""
        for node, vector in zip(graph, self.select(graph).vectors, strict=True):
            graph.nodes[node][name] = vector
        return graph

    def by_type(self, graph: GraphLike) -> dict[str, Embeddings]:
        """Return the vectors of each type of node in `graph`, in the graph's order."""
        graph = as_graph(graph)
        ids = np.array(graph.ids, object)
        codes = np.zeros(len(ids), int) if graph.type_of is None else graph.type_of
        return {name: self.select(ids[codes == code]) for code, name in enumerate(graph.node_types)}

    def to_pyg(self, graph: GraphLike) -> Data | HeteroData:
        """Return a PyG `Data` with the edges of `graph`, these vectors as `x`, and `ids`.

        For a `HeteroData`, it is a copy of that with the vectors as each type's `x`.
        """
        import torch
        from torch_geometric.data import Data, HeteroData

        from dgi.graph.device import Adjacency

        if isinstance(graph, HeteroData):
            data = copy(graph)
            for name, store in data.node_items():
                ids = [f"{name}:{row}" for row in range(store.num_nodes)]
                store.x = torch.from_numpy(self.select(ids).vectors)
            return data
        graph = as_graph(graph)
        edges = Adjacency(graph.edges, torch.device("cpu"))
        x = torch.from_numpy(self.select(graph.ids).vectors)
        return Data(x, edges.edge_index, edge_weight=edges.edge_weight, ids=list(graph.ids))

    @cached_property
    def _row_of(self) -> Mapping[str, int]:
        return {name: row for row, name in enumerate(self.ids)}


class UnknownIdError(DGIError, KeyError):
    """A lookup of an id that has no vector. It is a `KeyError` too, as in any mapping."""

    __str__ = DGIError.__str__
