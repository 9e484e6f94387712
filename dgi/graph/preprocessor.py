"""All that `fit` learns about its input, so that later graphs are prepared in the same way."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgi.errors import DGIError, few
from dgi.features import Encoding
from dgi.graph.column_weights import with_junk_turned_down
from dgi.graph.convert import GraphLike, as_graph
from dgi.graph.convert.from_networkx import with_x_alone
from dgi.graph.drift import without_drifted_columns
from dgi.graph.graph import Graph, GraphColumns
from dgi.graph.position import Placement, Positions, Walker, check_positions, hash_ids
from dgi.graph.ranges import Ranges
from dgi.graph.relations import SAY, balanced
from dgi.graph.scaling import Scaling, has_features
from dgi.graph.structure import Structure
from dgi.graph.summaries import Summaries
from dgi.matrices import is_a, side_by_side
from dgi.typing import Features, Index, Record

log = logging.getLogger(__name__)

type Arrays = Mapping[str, NDArray[Any]]

# Beside features, positions are kept if they predict held-out edges at least this well.
_LEAST_AUC = 0.56
_MOST_POSITION_COLUMNS = 448
# Their share of the vectors' columns: with no features, beside a few, and beside many.
_POSITION_SHARES = (7 / 8, 3 / 4, 1 / 4)
_MANY_FEATURES = 128
_ROOM_FOR_EDGE_COLUMNS = 128
# As features of the paper's encoders, their rows are this long beside the others' 1.
_LENGTH_AS_FEATURES = 2.0
_LEAST_ROOM_AS_FEATURES = 128


@dataclass(frozen=True)
class Preprocessor:
    """Turns a graph into a model's input, in five steps.

    `encoding` makes numbers of a table's cells, `structure` adds roles from the edges, `summaries`
    add the edges' values, `scaling` removes the units, and `positions` says where each node lies.
    """

    columns: GraphColumns
    directed: bool
    encoding: Encoding | None
    structure: Structure | None
    scaling: Scaling
    useful_features: int = 0  # how many of the graph's own features may say something
    positions: Positions | None = None
    # For an encoder with no channel for them, positions of this length follow the features.
    position_length: float = 0.0
    position_forced: bool = False  # whether they were kept whatever the check said
    summaries: Summaries | None = None
    # Those of the fitted graph. A model with no `relations` knows of none, and ignores them.
    node_types: tuple[str, ...] = ()
    relations: tuple[str, ...] = ()
    relation_say: float | None = None  # as in `relations.SAY`, if relations are balanced

    @classmethod
    def fit(
        cls,
        graph: Graph,
        scaling: str = "columns",
        structure: str = "if-needed",
        dim: int = 512,
        position_channel: bool = False,
        seed: int = 0,
    ) -> PreparedGraph:
        """Fit a preprocessor for vectors of width `dim`, and return the graph as it prepares it.

        `position_channel` says that the encoder takes positions apart from the features.
        """
        featured = has_features(graph.nodes)
        summaries = Summaries.fit(graph)
        valued = summaries is not None and bool(summaries.columns)
        if not (featured or valued):
            log.warning(
                "no feature tells the nodes apart, so features come from the graph's structure"
            )
        needs_roles = not (featured or valued) or (valued and graph.type_of is None)
        needs_roles |= structure == "always" and not position_channel  # the default has a channel
        unscaled = cls(
            graph.columns,
            graph.directed,
            graph.nodes.encoding if featured else Encoding(()),
            Structure(graph.directed, featured, sparse=False) if needs_roles else None,
            Scaling(scaling, None, np.empty(0), np.empty(0)),
            summaries=summaries,
            node_types=graph.node_types if graph.type_of is not None else (),
            relations=graph.relations,
            relation_say=SAY if len(graph.relations) > 1 else None,
        )
        graph = unscaled._with_derived(graph)
        must_place = structure == "always" or not (featured or valued)
        # The graphs of a list share no nodes, so they have no common space to lie in.
        may_place = (
            structure != "never" and graph.sizes is None and (must_place or position_channel)
        )
        useful = 0
        if featured or (valued and has_features(graph.nodes)):
            fitted = Scaling.fit(graph.nodes, "columns" if valued else scaling)
            fitted, useful = with_junk_turned_down(graph, fitted)
        elif may_place and not has_features(graph.nodes):  # as in a ring, where all play one role
            fitted = Scaling("columns", None, *np.zeros((2, graph.nodes.values.shape[1])))
        else:
            fitted = Scaling.fit(graph.nodes, "columns" if may_place else scaling)
        preprocessor = replace(unscaled, scaling=fitted, useful_features=useful)

        own = max(useful - (summaries.width if summaries else 0), 0)
        share = _POSITION_SHARES[(useful > 0) + (own >= _MANY_FEATURES)]
        room = dim if position_channel else max(dim, _LEAST_ROOM_AS_FEATURES)
        width = min(int(room * share), _MOST_POSITION_COLUMNS)
        if valued:
            width = min(width, max(room - _ROOM_FOR_EDGE_COLUMNS, room // 4))
        if not (may_place and width):
            return PreparedGraph(preprocessor, graph, fitted, None)
        walker = Walker(graph, hash_ids(graph))
        check = check_positions(walker, seed)
        score = check.auc
        forced = must_place or len(graph.node_types) > 1  # there, features are of some nodes only
        if score < _LEAST_AUC and not forced:
            log.info("positions predict no held-out edges (AUC %.2f), so they are left out", score)
            return PreparedGraph(preprocessor, graph, fitted, None)
        log.info("giving each node a position; held-out edges have AUC %.2f", score)
        positions = Positions.fit(walker, width, check, seed)
        length = 0 if position_channel else _LENGTH_AS_FEATURES
        preprocessor = replace(
            preprocessor, positions=positions, position_length=length, position_forced=forced
        )
        return PreparedGraph(preprocessor, graph, fitted, positions.known(walker.hashes))

    @classmethod
    def fit_format_1(cls, graph: Graph, scaling: str, structure: str) -> PreparedGraph:
        """Prepare a graph as the run of a checkpoint of format 1 did, which does not record it."""
        nodes = graph.nodes
        if nodes.attributes is not None:
            encoding = Encoding.fit(replace(nodes.attributes, types=None), with_labels=True)[0]
            nodes = nodes.encoded_as(encoding)
            graph = graph.replace(nodes=nodes)
        featured = has_features(nodes)
        roles = None
        if structure == "always" or not featured:
            roles = Structure.of_format_1(graph, beside=featured)
            graph = roles.apply(graph)
        fitted = Scaling.fit(graph.nodes, scaling, robust=False)
        used = nodes.encoding if featured else Encoding(())
        preprocessor = cls(graph.columns, graph.directed, used, roles, fitted)
        return PreparedGraph(preprocessor, graph, fitted, None)

    @property
    def width(self) -> int:
        """The number of features that the encoder reads."""
        appended = self.positions.width if self.positions and self.position_length else 0
        return len(self.scaling.gain) + appended

    @property
    def feature_columns(self) -> tuple[str, ...]:
        """The names of the user's columns that the features come from, if they have names."""
        if self.encoding is not None:
            return tuple(self.encoding.names)
        derived = sum(part.width for part in (self.structure, self.summaries) if part)
        return tuple((self.scaling.names or [])[: len(self.scaling.gain) - derived])

    @property
    def edge_columns(self) -> list[str]:
        """The columns of the edges that it reads."""
        return [] if self.summaries is None else self.summaries.columns

    def apply(self, source: GraphLike) -> PreparedGraph:
        """Prepare any graph as the fitted one was."""
        if isinstance(source, Graph) and self.directed and not source.directed:
            raise DGIError(
                "the model was fitted to a directed graph; pass directed=True for this one"
            )
        if self.encoding is None and is_a(source, "networkx", "Graph"):
            source = with_x_alone(source)  # the model was fitted to that attribute
        graph = as_graph(source, directed=self.directed)
        if self.columns.source_column and graph.columns.source_column:  # both came from tables
            self._require_same_meaning(graph.columns)
        if self.encoding is not None and self.encoding.fields:
            nodes = graph.nodes.encoded_as(self.encoding)
            graph = graph if nodes is graph.nodes else graph.replace(nodes=nodes)
        self._name_what_is_new(graph)
        graph = self._with_derived(graph)
        derived = sum(part.width for part in (self.structure, self.summaries) if part)
        scaling = without_drifted_columns(graph.nodes, self.scaling, self.encoding, derived)
        placement = None if self.positions is None else self.positions.place(graph)
        return PreparedGraph(self, graph, scaling, placement)

    def state(self) -> tuple[Record, Arrays]:
        """Return the JSON and the arrays that a model file keeps."""
        record = {
            "feature_names": self.scaling.names,
            "columns": asdict(self.columns),
            "directed": self.directed,
            "encoding": None if self.encoding is None else self.encoding.to_json(),
            "structure": None if self.structure is None else asdict(self.structure),
            "scaling": self.scaling.kind,
            "useful_features": self.useful_features,
            "position_length": self.position_length,
            "position_forced": self.position_forced,
            "feature_owners": self.scaling.owners,
            "summaries": None if self.summaries is None else self.summaries.to_json(),
            "node_types": self.node_types,
            "relations": self.relations,
            "relation_say": self.relation_say,
        }
        arrays = {"scaling.shift": self.scaling.shift, "scaling.gain": self.scaling.gain}
        for group, part in (("ranges", self.scaling.ranges), ("positions", self.positions)):
            values = {} if part is None else vars(part)
            numbers = {k: v for k, v in values.items() if not isinstance(v, np.ndarray)}
            arrays |= {f"{group}.{k}": v for k, v in values.items() if k not in numbers}
            record[group] = None if part is None else numbers
        return record, arrays

    @classmethod
    def restore(cls, record: Record, arrays: Arrays) -> Preprocessor:
        """Undo `state`."""

        def part(kind: Any, group: str) -> Any:
            names = [name for name in arrays if name.startswith(f"{group}.")]
            values = {name.removeprefix(f"{group}."): arrays[name] for name in names}
            return None if record[group] is None else kind(**record[group], **values)

        encoding = record.get("encoding")
        structure = record.get("structure")
        affine = (arrays["scaling.shift"], arrays["scaling.gain"])
        ranges = part(Ranges, "ranges")
        return cls(
            GraphColumns(**record["columns"]),
            record["directed"],
            None if encoding is None else Encoding.from_json(encoding),
            None if structure is None else Structure(**structure),
            Scaling(
                record["scaling"],
                record["feature_names"],
                *affine,
                ranges,
                record["feature_owners"],
            ),
            record["useful_features"],
            part(Positions, "positions"),
            record["position_length"],
            record["position_forced"],
            None if record["summaries"] is None else Summaries.from_json(record["summaries"]),
            tuple(record["node_types"]),
            tuple(record["relations"]),
            record["relation_say"],
        )

    def _with_derived(self, graph: Graph) -> Graph:
        """Return the graph with the features that come from its edges, and those in balance."""
        if self.structure is not None:
            graph = self.structure.apply(graph)
        elif self.encoding == Encoding(()):
            graph = graph.replace(nodes=graph.nodes.without_columns())
        if self.summaries is not None:
            if not graph.edge_rows:
                if self.summaries.columns:
                    lacking = few(self.summaries.columns)
                    raise DGIError(f"the edges lack columns that the model reads: {lacking}")
                graph = graph.replace(edge_rows=(graph.plain_rows(),))
            graph = self.summaries.apply(graph)
        return graph if self.relation_say is None else balanced(graph, self.relation_say)

    def _name_what_is_new(self, graph: Graph) -> None:
        """Warn of relations and types that the fitted graph lacked. Only their edges count."""
        if len(self.relations) > 1 or self.summaries:
            counts = Counter({} if graph.edge_rows else {graph.relations[0]: graph.num_edges})
            for rows in graph.edge_rows:
                found = np.bincount(rows.relations, minlength=len(graph.relations)).tolist()
                counts.update(dict(zip(graph.relations, found, strict=True)))
            _warn_of_new("relations", "rows", counts, self.relations)
        if self.node_types and graph.type_of is not None:
            found = np.bincount(graph.type_of, minlength=len(graph.node_types)).tolist()
            sizes = dict(zip(graph.node_types, found, strict=True))
            _warn_of_new("types of node", "nodes", sizes, self.node_types)

    def _require_same_meaning(self, now: GraphColumns) -> None:
        then = self.columns
        if then.weight_column and not now.weight_column:
            raise DGIError(f"the model needs weights, as from its column {then.weight_column!r}")
        if then.typed and not now.typed:
            raise DGIError("the model was fitted to a typed graph; pass typed=True")
        if then.bipartite and not now.bipartite:
            raise DGIError("the model was fitted to a bipartite graph; pass bipartite=True")
        if self.directed and now.source_column == then.target_column:
            raise DGIError(
                f"the model's edges run from {then.source_column!r} to {then.target_column!r}, "
                "and these the other way; name the source column"
            )


def _warn_of_new(kinds: str, things: str, counts: Mapping[str, int], known: Sequence[str]) -> None:
    new = {name: count for name, count in counts.items() if count and name not in known}
    if new:
        message = "%s that the model does not know, with %s %s, whose columns it cannot use: %s"
        log.warning(message, kinds, f"{sum(new.values()):,}", things, few(new))


@dataclass(frozen=True, eq=False)
class PreparedGraph:
    """A graph as a model reads it. Rows are scaled on demand, so a folder is never held whole."""

    preprocessor: Preprocessor
    graph: Graph  # with the model's features, unscaled
    scaling: Scaling  # the model's, without any column that has left its range
    placement: Placement | None

    def features(self, rows: Index | None = None) -> Features:
        """Return what the encoder reads for all nodes or for `rows`, [rows, width], in float32."""
        features = self.scaling.apply(self.graph.nodes, rows)
        length = self.preprocessor.position_length
        if self.placement is None or not length:
            return features
        positions = self.placement[slice(None) if rows is None else rows]
        return side_by_side([features, np.float32(length) * positions], len(positions))

    def refreshed(self, seed: int) -> PreparedGraph:
        """Return the graph with a preprocessor whose positions have followed its edges."""
        if self.preprocessor.positions is None or self.graph.sizes is not None:
            return self
        positions = self.preprocessor.positions.refreshed(self.graph, seed)
        preprocessor = replace(self.preprocessor, positions=positions)
        placement = positions.known(hash_ids(self.graph))
        return replace(self, preprocessor=preprocessor, placement=placement)
