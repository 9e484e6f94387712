"""Vectors with their ids."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeGuard, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dgi.errors import DGIError, few
from dgi.graph import GraphLike, as_graph
from dgi.ids import as_names, rows_named
from dgi.matrices import is_a, unit_length
from dgi.storage.exports import write_embeddings
from dgi.storage.origin import Origin
from dgi.typing import Integers, PathLike, Vectors

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from torch_geometric.data import Data, HeteroData

type Nearest = list[tuple[str, float]]

_COSINES_AT_ONCE = 1 << 23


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
        if _is_several(id):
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

    def of_type(self, node_type: str) -> Embeddings:
        """Return the vectors whose ids read "type:id", as a typed or bipartite graph's do."""
        rows = self._rows_of_type(node_type)
        return replace(self, ids=[self.ids[row] for row in rows], vectors=self.vectors[rows])

    def unit(self) -> Embeddings:
        """Return the vectors scaled to length 1."""
        return replace(self, vectors=unit_length(self.vectors))

    @overload
    def similar(  # type: ignore[overload-overlap]
        self, id: list[Any], k: int = 10, node_type: str | None = None
    ) -> dict[str, Nearest]: ...
    @overload
    def similar(self, id: object, k: int = 10, node_type: str | None = None) -> Nearest: ...
    def similar(
        self, id: object, k: int = 10, node_type: str | None = None
    ) -> Nearest | dict[str, Nearest]:
        """Return the `k` other ids that are nearest by cosine, each with it, the nearest first.

        For a list of ids, it returns that for each, by id. `node_type` is the type to search in.
        """
        if k < 1:
            raise DGIError(f"k must be at least 1, not {k}")
        if not _is_several(id):
            return self.similar([id], k, node_type)[str(id)]
        queries = [*map(self._row_or_examples, as_names(id))]
        lengths = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))
        inverses = 1 / np.where(lengths > 0, lengths, 1)
        barred = np.full(len(self), 0 if node_type is None else -np.inf, np.float32)
        if node_type is not None:
            barred[self._rows_of_type(node_type)] = 0
        k = min(k, len(self) - 1)
        nearest = {}
        for chunk in np.array_split(queries, len(queries) * len(self) // _COSINES_AT_ONCE + 1):
            table = (
                unit_length(self.vectors[chunk.astype(int)]) @ self.vectors.T * inverses + barred
            )
            for query, cosines in zip(chunk, table, strict=True):
                cosines[query] = -np.inf
                rows = np.argpartition(-cosines, k)[:k]
                rows = rows[np.lexsort((rows, -cosines[rows]))]
                nearest[self.ids[query]] = [
                    (self.ids[row], float(cosines[row])) for row in rows if cosines[row] > -np.inf
                ]
        return nearest

    def to_pandas(self) -> pd.DataFrame:
        """Return a DataFrame with the index `id` and the columns `dim_0`, `dim_1` and so on."""
        import pandas as pd

        columns = [f"dim_{j}" for j in range(self.vectors.shape[1])]
        return pd.DataFrame(self.vectors, pd.Index(list(self.ids), name="id"), columns, copy=True)

    def to_networkx(self, graph: nx.Graph, name: str = "embedding") -> nx.Graph:
        """Set the attribute `name` of each node of a networkx graph, and return the graph."""
        if not is_a(graph, "networkx", "Graph"):
            raise DGIError(f"to_networkx needs a networkx graph, not {graph!r}")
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

    def _row_or_examples(self, name: str) -> int:
        if name not in self:
            raise DGIError(f"there is no vector for {name!r}; the ids are like {few(self.ids, 3)}")
        return self._row_of[name]

    def _rows_of_type(self, node_type: str) -> Integers:
        rows = np.flatnonzero([name.startswith(f"{node_type}:") for name in self.ids])
        if not len(rows):
            raise DGIError(
                f"no id starts with '{node_type}:', as with --typed or --bipartite; "
                f"the ids are like {few(self.ids, 3)}"
            )
        return rows

    @cached_property
    def _row_of(self) -> Mapping[str, int]:
        return {name: row for row, name in enumerate(self.ids)}


def _is_several(id: object) -> TypeGuard[Iterable[object]]:
    return isinstance(id, Iterable) and not isinstance(id, str | tuple)  # a tuple may be a node


class UnknownIdError(DGIError, KeyError):
    """A lookup of an id that has no vector. It is a `KeyError` too, as in any mapping."""

    __str__ = DGIError.__str__
