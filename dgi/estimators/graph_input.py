"""How a fitted model reads graphs, and the node vectors that its encoder gives them."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dgi.errors import DGIError
from dgi.estimators.base import Ids, Record, Stream
from dgi.estimators.inference import Vectors, joined, node_chunks, require_room
from dgi.graph import Graph, Scaling, Schema, Source, Streamed
from dgi.memory import require_memory
from dgi.nn import Encoder
from dgi.train import Team

# With its gradient, Adam's two moments and the best weights so far.
_BYTES_PER_WEIGHT = 20


@dataclass(frozen=True)
class GraphInput:
    schema: Schema
    scaling: Scaling

    @classmethod
    def fit(
        cls, graph: Graph, dim: int, scaling: str = "columns", with_structure: bool = False
    ) -> tuple[GraphInput, Graph]:
        """Also returns the graph with the features that the model reads."""
        graph = (schema := Schema.of(graph, with_structure)).conform(graph)
        fitted = cls(schema, Scaling.fit(graph, scaling))
        size = _BYTES_PER_WEIGHT * fitted.width * dim
        require_memory(size, f"training on {fitted.width:,} features", "lower dim")
        return fitted, graph

    @classmethod
    def restore(cls, record: Record, tensors: dict[str, Tensor], scaling: str) -> GraphInput:
        arrays = tensors.pop("scaling.shift").numpy(), tensors.pop("scaling.gain").numpy()
        return cls(Schema.from_json(record), Scaling(scaling, record["feature_names"], *arrays))

    @property
    def width(self) -> int:
        return len(self.scaling.gain)

    def state(self) -> tuple[Record, dict[str, Tensor]]:
        arrays = {"scaling.shift": self.scaling.shift, "scaling.gain": self.scaling.gain}
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        return {"feature_names": self.scaling.names, **self.schema.to_json()}, tensors

    def streamed(self, graph: Any, device: torch.device) -> Streamed:
        return Streamed(self.schema.conform(graph), self.scaling, device)


def encoded(
    encoder: Encoder, source: Source, dim: int, team: Team, scratch: Path | None, rows: Any = None
) -> Iterator[Vectors]:
    """Only a graph in a folder has its large tables spilled, to `scratch` if that is given."""
    if isinstance(source, Streamed) and rows is None:
        require_room(source.graph, dim)
    mapped = isinstance(source, Streamed) and source.graph.mapped
    scratch = (scratch or Path(tempfile.gettempdir())) if mapped else None
    return node_chunks(encoder, source, dim, rows, scratch, team)


def node_stream(
    graph: Graph, ids: Ids, dim: int, chunks: Callable[[NDArray[Any] | None], Iterable[Vectors]]
) -> Stream:
    """`chunks` gives the vectors of distinct rows in order, or of all."""
    if ids is None:
        return Stream(graph.ids, dim, iter(chunks(None)))
    rows = np.array(graph.rows(ids), np.int64)
    distinct, order = np.unique(rows, return_inverse=True)
    found = joined(chunks(distinct) if len(rows) else [], len(distinct), dim)
    return Stream([graph.ids[row] for row in rows], dim, iter([found[order]]))


def require_edges(graph: Graph) -> None:
    if not graph.num_edges:
        raise DGIError(
            "the graph has no edges between different nodes, so there is nothing to learn"
        )
