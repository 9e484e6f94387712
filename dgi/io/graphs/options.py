"""Everything that a user can say about how to read a graph's files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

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

NodeSource: TypeAlias = "TableSource | Features | sp.sparray"
NodeSources: TypeAlias = "NodeSource | Sequence[NodeSource] | None"


class _GraphKeywords(TypedDict, total=False):
    directed: bool
    bipartite: bool | None
    source_column: Name | None
    target_column: Name | None
    weight_column: Name | None
    unweighted: bool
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
class FileOptions:
    """One file, or table in memory. The fields after `dialect` are for a table of nodes."""

    source: NodeSource
    dialect: Dialect = field(default_factory=Dialect)
    id: Name | None = None
    side: str | None = None
    labels: Sequence[Name] = ()
    exclude: Sequence[Name] = ()
    types: Mapping[Name, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ReadOptions:
    """What the user said, by flags or in a graph.toml. Planning guesses the rest.

    The columns in `id_column`, `label_column`, `exclude` and `types` may be any node file's.
    """

    edges: FileOptions
    nodes: Sequence[FileOptions] = ()
    directed: bool = False
    bipartite: bool | None = None  # None leaves it to the edge file
    source_column: Name | None = None
    target_column: Name | None = None
    weight_column: Name | None = None
    unweighted: bool = False  # whether even a column called weight stays unused
    id_column: Sequence[Name] = ()
    label_column: Sequence[Name] = ()
    exclude: Sequence[Name] = ()
    types: Mapping[Name, str] = field(default_factory=dict)
    text_model: str | None = None
    exact_ids: bool = False
    like: Preprocessor | None = None

    @classmethod
    def of(cls, edges: TableSource, nodes: NodeSources, keywords: ReadKeywords) -> ReadOptions:
        """Take the arguments of `read_graph`."""
        given = given_keywords(keywords)
        sources = [edges, *node_sources(nodes)]
        dialects = Dialects({k: given.pop(k) for k in Dialects.NAMES if k in given}, sources)
        sides = by_file("side", given.pop("side", None), sources[1:])
        node_files = [
            FileOptions(
                source, dialects.of(source), side=sides.get(path_of(source), sides.get(None))
            )
            for source in sources[1:]
        ]
        return cls(FileOptions(edges, dialects.of(edges)), node_files, **given)

    @property
    def paths(self) -> list[Path]:
        """The files among the sources."""
        return [*filter(None, (path_of(file.source) for file in (self.edges, *self.nodes)))]

    @property
    def model_columns(self) -> GraphColumns:
        """The columns that the files of the model `like` had."""
        return GraphColumns() if self.like is None else self.like.columns


def node_sources(nodes: NodeSources) -> list[NodeSource]:
    """Return none, one or several sources as a list."""
    return [] if nodes is None else list(nodes) if isinstance(nodes, list | tuple) else [nodes]


def given_keywords(keywords: ReadKeywords) -> Record:
    """Return the keywords that are set, as `ReadOptions` has them."""
    given: Record = {}
    for name, value in keywords.items():
        require_known("option", name, ReadKeywords.__annotations__)
        if name in ("id_column", "label_column", "exclude") and isinstance(value, str | int):
            value = [value]
        if value is not None:
            given[name] = value
    if "like" in given:
        given["like"] = getattr(given["like"], "preprocessor_", None)
        if given["like"] is None:
            raise DGIError("like must be a model that was fitted to a graph")
    return given
