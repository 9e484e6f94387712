"""Everything that a user can say about how to read a graph's files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import scipy.sparse as sp

from dgi.errors import DGIError, require_known
from dgi.graph import GraphColumns
from dgi.io.tables import Dialect, Dialects, TableSource
from dgi.io.tables.dialect import DialectKeywords, by_file
from dgi.io.tables.files import path_of
from dgi.io.tables.roles import Name
from dgi.typing import Features, Record

if TYPE_CHECKING:
    from dgi.graph.preprocessor import Preprocessor

type EdgeSources = TableSource | Sequence[TableSource]
type NodeSource = TableSource | Features | sp.sparray
type NodeSources = NodeSource | Sequence[NodeSource] | None


class _GraphKeywords(TypedDict, total=False):
    directed: bool
    bipartite: bool | None
    source_column: Name | None
    target_column: Name | None
    weight_column: Name | None
    unweighted: bool
    typed: bool
    relation_column: Name | None
    time_column: Name | None
    where: Mapping[Name, object] | None
    node_type_column: Name | None
    side: str | Mapping[Any, str] | None
    id_column: Name | Sequence[Name] | None
    label_column: Name | Sequence[Name] | None
    exclude: Name | Sequence[Name] | None
    types: Mapping[Name, str] | None
    text_model: str | None
    exact_ids: bool
    like: object


class ReadKeywords(_GraphKeywords, DialectKeywords, total=False):
    """The keywords of `read_graph`. Each is a flag of `dgi embed`, and `like` is a fitted model."""


@dataclass(frozen=True)
class EdgeOptions:
    """One file of edges, or table in memory. Only a graph.toml has the fields after `dialect`."""

    source: TableSource
    dialect: Dialect = field(default_factory=Dialect)
    source_column: Name | None = None
    target_column: Name | None = None
    weight_column: Name | None = None
    unweighted: bool = False
    source_type: str | None = None
    target_type: str | None = None
    relation: str | None = None
    relation_column: Name | None = None
    time_column: Name | None = None
    exclude: Sequence[Name] = ()
    types: Mapping[Name, str] = field(default_factory=dict)
    where: Mapping[Name, Sequence[str]] = field(default_factory=dict)
    values: str = "both"


@dataclass(frozen=True)
class FileOptions:
    """One file of nodes, or table in memory."""

    source: NodeSource
    dialect: Dialect = field(default_factory=Dialect)
    id: Name | None = None
    side: str | None = None
    node_type: str | None = None
    type_column: Name | None = None
    labels: Sequence[Name] = ()
    exclude: Sequence[Name] = ()
    types: Mapping[Name, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ReadOptions:
    """What the user said, by flags or in a graph.toml. Planning guesses the rest.

    The columns in `id_column`, `label_column`, `exclude` and `types` may be any file's.
    """

    edges: Sequence[EdgeOptions]
    nodes: Sequence[FileOptions] = ()
    directed: bool = False
    bipartite: bool | None = None  # None leaves it to the edge file
    source_column: Name | None = None
    target_column: Name | None = None
    weight_column: Name | None = None
    unweighted: bool = False  # whether even a column called weight stays unused
    typed: bool = False
    relation_column: Name | None = None
    time_column: Name | None = None
    where: Mapping[Name, Sequence[str]] = field(default_factory=dict)
    node_type_column: Name | None = None
    id_column: Sequence[Name] = ()
    label_column: Sequence[Name] = ()
    exclude: Sequence[Name] = ()
    types: Mapping[Name, str] = field(default_factory=dict)
    text_model: str | None = None
    exact_ids: bool = False
    like: Preprocessor | None = None

    @classmethod
    def of(cls, edges: EdgeSources, nodes: NodeSources, keywords: ReadKeywords) -> ReadOptions:
        """Take the arguments of `read_graph`."""
        given = given_keywords(keywords)
        edge_sources: list[Any] = as_list(edges)
        if not edge_sources:
            raise DGIError("name one table of edges or more")
        sources = [*edge_sources, *as_list(nodes)]
        dialects = Dialects({k: given.pop(k) for k in Dialects.NAMES if k in given}, sources)
        sides = by_file("side", given.pop("side", None), as_list(nodes))
        node_files = [
            FileOptions(
                source, dialects.of(source), side=sides.get(path_of(source), sides.get(None))
            )
            for source in as_list(nodes)
        ]
        edge_files = [EdgeOptions(source, dialects.of(source)) for source in edge_sources]
        return cls(edge_files, node_files, **given)

    @property
    def paths(self) -> list[Path]:
        """The files among the sources."""
        files: list[EdgeOptions | FileOptions] = [*self.edges, *self.nodes]
        return [*filter(None, (path_of(file.source) for file in files))]

    @property
    def model_columns(self) -> GraphColumns:
        """The columns that the files of the model `like` had."""
        return GraphColumns() if self.like is None else self.like.columns


def as_list(sources: NodeSources) -> list[NodeSource]:
    """Return none, one or several sources as a list."""
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def lone_path(edges: EdgeSources) -> Path | None:
    """Return the path of the edges, if they are one file or folder."""
    sources = as_list(edges)
    return path_of(sources[0]) if len(sources) == 1 else None


def kept_values(where: Mapping[Name, Any]) -> dict[Name, list[str]]:
    """Return, for each column, its one or several values as a list of text."""
    return {name: [*map(str, as_list(values))] for name, values in where.items()}


def given_keywords(keywords: ReadKeywords) -> Record:
    """Return the keywords that are set, as `ReadOptions` has them."""
    given: Record = {}
    for name, value in keywords.items():
        require_known("option", name, ReadKeywords.__annotations__)
        if name in ("id_column", "label_column", "exclude") and isinstance(value, str | int):
            value = [value]
        if value is not None:
            given[name] = value
    if "where" in given:
        given["where"] = kept_values(given["where"])
    if "like" in given:
        given["like"] = getattr(given["like"], "preprocessor_", None)
        if given["like"] is None:
            raise DGIError("like must be a model that was fitted to a graph")
    return given
