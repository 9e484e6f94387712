"""All that `fit` learns about its input, so that later graphs are prepared in the same way."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from dgi.errors import DGIError
from dgi.features import Encoding
from dgi.graph.convert import GraphLike, as_graph
from dgi.graph.graph import Graph, GraphColumns
from dgi.graph.scaling import Scaling, has_features
from dgi.graph.structure import Structure
from dgi.typing import Features, Floats, Index, Record

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Preprocessor:
    """Turns a graph's columns into a model's features, in three steps.

    `encoding` makes numbers of a table's cells, `structure` adds features from the edges, and
    `scaling` removes the units. `apply` takes the first two. `scaled` takes the last, for any rows,
    so that a graph in a folder is never held whole.
    """

    columns: GraphColumns
    directed: bool
    encoding: Encoding | None
    structure: Structure | None
    scaling: Scaling

    @classmethod
    def fit(
        cls, graph: Graph, scaling: str = "columns", structure: str = "if-needed"
    ) -> tuple[Preprocessor, Graph]:
        """Return the preprocessor for `graph`, and what its `apply` makes of that graph."""
        encoding = graph.nodes.encoding
        from_edges = None
        if not has_features(graph.nodes):
            log.warning(
                "no feature tells the nodes apart, so features come from the graph's structure"
            )
            encoding = Encoding(())
            from_edges = Structure.fit(graph, beside=False)
        elif structure == "always":
            from_edges = Structure.fit(graph, beside=True)
        if from_edges is not None:
            graph = from_edges.apply(graph)
        fitted = Scaling.fit(graph.nodes, scaling)
        return cls(graph.columns, graph.directed, encoding, from_edges, fitted), graph

    @property
    def width(self) -> int:
        """The number of features that the model reads."""
        return len(self.scaling.gain)

    def apply(self, source: GraphLike) -> Graph:
        """Return any graph with the unscaled features that the model reads."""
        if isinstance(source, Graph) and self.directed and not source.directed:
            raise DGIError(
                "the model was fitted to a directed graph; pass directed=True for this one"
            )
        graph = as_graph(source, directed=self.directed)
        if self.columns.source_column and graph.columns.source_column:  # both came from tables
            self._require_same_meaning(graph.columns)
        if self.encoding is not None and self.encoding.fields:
            nodes = graph.nodes.encoded_as(self.encoding)
            graph = graph if nodes is graph.nodes else graph.replace(nodes=nodes)
        return graph if self.structure is None else self.structure.apply(graph)

    def scaled(self, graph: Graph, rows: Index | None = None) -> Features:
        """Return the float32 features, [rows, width], of a graph that `apply` gave."""
        return self.scaling.apply(graph.nodes, rows)

    def state(self) -> tuple[Record, dict[str, Floats]]:
        """Return the JSON and the arrays that a model file keeps."""
        record = {
            "feature_names": self.scaling.names,
            "columns": asdict(self.columns),
            "directed": self.directed,
            "encoding": None if self.encoding is None else self.encoding.to_json(),
            "structure": None if self.structure is None else asdict(self.structure),
        }
        return record, {"scaling.shift": self.scaling.shift, "scaling.gain": self.scaling.gain}

    @classmethod
    def restore(cls, record: Record, arrays: Mapping[str, Floats], scaling: str) -> Preprocessor:
        """Undo `state`. `scaling` is the model's setting."""
        encoding = record.get("encoding")
        structure = record.get("structure")
        shift = arrays["scaling.shift"]
        return cls(
            GraphColumns(**record["columns"]),
            record["directed"],
            None if encoding is None else Encoding.from_json(encoding),
            None if structure is None else Structure(**structure),
            Scaling(scaling, record["feature_names"], shift, arrays["scaling.gain"]),
        )

    def _require_same_meaning(self, now: GraphColumns) -> None:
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
