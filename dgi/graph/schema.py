"""What a model remembers of its graph's features and files, to prepare later graphs alike."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from dgi.errors import DGIError
from dgi.features import Encoding
from dgi.graph.convert import as_graph
from dgi.graph.graph import Graph
from dgi.graph.scaling import has_features
from dgi.graph.structure import Structure
from dgi.settings import Columns

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Schema:
    columns: Columns
    directed: bool
    encoding: Encoding | None
    structure: Structure | None

    @classmethod
    def of(cls, graph: Graph, with_structure: bool = False) -> Schema:
        if has_features(graph):
            structure = replace(Structure.fit(graph), beside=True) if with_structure else None
            return cls(graph.columns, graph.directed, graph.encoding, structure)
        log.warning("no feature tells the nodes apart, so features come from the graph's structure")
        return cls(graph.columns, graph.directed, Encoding(()), Structure.fit(graph))

    def conform(self, source: Any) -> Graph:
        """Any graph, with the features that the model reads."""
        if isinstance(source, Graph) and self.directed and not source.directed:
            raise DGIError(
                "the model was fitted to a directed graph; pass directed=True for this one"
            )
        graph = as_graph(source, directed=self.directed)
        if self.columns.source_column and graph.columns.source_column:  # both came from tables
            self._compare(graph.columns)
        if self.encoding is not None and self.encoding.fields:
            graph = graph.encoded_as(self.encoding)
        return graph if self.structure is None else self.structure.apply(graph)

    def to_json(self) -> dict[str, Any]:
        return {
            "columns": asdict(self.columns),
            "directed": self.directed,
            "encoding": None if self.encoding is None else self.encoding.to_json(),
            "structure": None if self.structure is None else asdict(self.structure),
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Schema:
        encoding, structure = record.get("encoding"), record.get("structure")
        return cls(
            Columns(**record["columns"]),
            record["directed"],
            None if encoding is None else Encoding.from_json(encoding),
            None if structure is None else Structure(**structure),
        )

    def _compare(self, now: Columns) -> None:
        then = self.columns
        if then.weight_column and not now.weight_column:
            raise DGIError(f"the model needs weights, as from its column {then.weight_column!r}")
        if then.bipartite and not now.bipartite:
            raise DGIError("the model was fitted to a bipartite graph; pass bipartite=True")
        if self.directed and now.source_column == then.target_column:
            raise DGIError(
                f"the model's edges run from {then.source_column!r} to {then.target_column!r}, "
                "and these the other way; name the source column"
            )
