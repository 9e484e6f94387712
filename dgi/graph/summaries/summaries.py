"""Which summaries a model makes of a graph's edges, and adding them to the nodes' features."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dgi.features import Encoding
from dgi.graph.edge_rows import PLAIN, EdgeRows
from dgi.graph.graph import Graph
from dgi.graph.summaries.totals import Totals, statistic_names
from dgi.graph.summaries.values import EdgeColumns
from dgi.typing import Features, Integers, Record

log = logging.getLogger(__name__)

# In units of the usual gap between two events at a node.
_HALF_LIVES = (4.0, 24.0)
_VALUES_AT_ONCE = 1 << 22
_ENDS = {"out": "outgoing ", "in": "incoming ", "at": ""}
_PLAIN_WORDS = {"last": "latest time", "first": "earliest time", "span": "time span"}


class Group(NamedTuple):
    """The events that one summary is of. `end` is "out" or "in", or "at" with no direction."""

    relation: str
    node_type: str
    end: str


@dataclass(frozen=True)
class TableSummary:
    """How one table's columns are summed up. `gap` is the usual time between a node's events."""

    columns: EdgeColumns
    groups: tuple[Group, ...]
    gap: float = 1.0
    half_lives: tuple[float, ...] = ()

    @property
    def statistics(self) -> list[str]:
        """The name of each feature of one group."""
        return statistic_names(self.columns, len(self.half_lives))

    def totals(self, graph: Graph) -> tuple[Integers, Totals]:
        """Return each slot as its group's number above its node's 32 bits, and their totals."""
        numbers = np.full((len(graph.relations), len(graph.node_types), 2), -1)
        relations = {name: number for number, name in enumerate(graph.relations)}
        for number, (relation, node_type, end) in enumerate(self.groups):
            if relation in relations and node_type in graph.node_types:
                ends = {"out": [0], "in": [1], "at": [0, 1]}[end]
                numbers[relations[relation], graph.node_types.index(node_type), ends] = number

        def keys_of(rows: EdgeRows) -> Integers:
            types = 0 if graph.type_of is None else graph.type_of[rows.ends]
            return np.asarray(numbers[rows.relations, types, [[0], [1]]] << 32 | rows.ends)

        parts = [part for part in graph.edge_rows if (numbers[part.relations] >= 0).any()]
        keys: Integers = np.empty(0, np.int64)
        for part in parts:
            keys = _distinct(np.r_[keys, keys_of(part).ravel()])
        keys = keys[keys >= 0]
        totals = Totals(len(keys), self.columns, self.gap * np.array(self.half_lives))
        for rows in _in_pieces(parts, _VALUES_AT_ONCE // (len(self.columns.features) + 4)):
            values = self.columns.read(rows)
            for own in keys_of(rows):
                totals.add(np.where(own >= 0, keys.searchsorted(own), -1), values)
        return keys, totals


@dataclass(frozen=True)
class Summaries:
    """Adds features that sum up the edges at each node."""

    tables: tuple[TableSummary, ...]

    @classmethod
    def fit(cls, graph: Graph) -> Summaries | None:
        """Return the summaries that suit a graph, or None if its edges have nothing to sum up."""
        by_table: dict[tuple[str, int], list[EdgeRows]] = {}
        for rows in graph.edge_rows:
            by_table.setdefault((rows.table, rows.number), []).append(rows)
        counts_matter = not _types_tell_relations(graph)
        tables = []
        taken: set[Group] = set()
        for parts in by_table.values():
            columns = EdgeColumns.fit(parts)
            groups = tuple(group for group in _groups(graph, parts) if group not in taken)
            if groups and (columns.names or counts_matter):
                taken.update(groups)
                tables.append(_with_half_lives(TableSummary(columns, groups), graph))
            if (columns.encoding.fields or columns.time) and parts[0].values == "both":
                found = columns.encoding.describe()
                found += [f"time: {columns.time.name!r}"] if columns.time else []
                log.info("%s: edge columns: %s", parts[0].table, "; ".join(found))
        return cls(tuple(tables)) if tables else None

    @property
    def width(self) -> int:
        """The number of features that it adds."""
        return sum(len(table.groups) * len(table.statistics) for table in self.tables)

    @property
    def columns(self) -> list[str]:
        """The edge columns that it reads."""
        return [*dict.fromkeys(name for table in self.tables for name in table.columns.names)]

    @property
    def meanings(self) -> dict[str, str]:
        """What each feature says in plain words, by its name."""
        meanings = {}
        for table in self.tables:
            for group, name in product(table.groups, table.statistics):
                words = _PLAIN_WORDS.get(name, name)
                if name.startswith("recent "):  # without its half-life's number
                    words = name.rpartition(" ")[0]
                relation = "edges" if group.relation == PLAIN else group.relation
                meanings[f"{' '.join(group)}: {name}"] = f"{words} of {_ENDS[group.end]}{relation}"
        return meanings

    def apply(self, graph: Graph) -> Graph:
        """Return `graph` with these features after its own."""
        found = [table.totals(graph) for table in self.tables]
        timed = (totals for _, totals in found if len(totals.half_lives))
        latest = max((totals.times[:, 1].max(initial=-np.inf) for totals in timed), default=0)
        blocks = []
        names = []
        owners = []
        for table in self.tables:
            keys, totals = found.pop(0)
            bounds = keys.searchsorted(np.arange(len(table.groups) + 1) << 32)
            for number, group in enumerate(table.groups):
                slots = slice(*bounds[number : number + 2])
                statistics = totals.statistics(slots, float(np.nan_to_num(latest)), table.gap)
                blocks.append(_spread(statistics, keys[slots] & 0xFFFFFFFF, graph.num_nodes))
                names += [f"{' '.join(group)}: {name}" for name in table.statistics]
                owners += [group.node_type] * statistics.shape[1]
        return graph.replace(nodes=graph.nodes.with_columns(blocks, names, owners))

    def to_json(self) -> list[Record]:
        """Return what a model file keeps."""
        return [vars(table) | {"columns": table.columns.to_json()} for table in self.tables]

    @classmethod
    def from_json(cls, records: Sequence[Record]) -> Summaries:
        """Undo `to_json`."""
        tables = (
            TableSummary(
                EdgeColumns.from_json(record["columns"]),
                tuple(Group(*group) for group in record["groups"]),
                record["gap"],
                tuple(record["half_lives"]),
            )
            for record in records
        )
        return cls(tuple(tables))


def _groups(graph: Graph, parts: Sequence[EdgeRows]) -> list[Group]:
    groups = set()
    for rows in parts:
        for end, name in enumerate(("out", "in")):
            if end or rows.values == "both":
                types = 0 if graph.type_of is None else graph.type_of[rows.ends[end]]
                for key in _distinct(rows.relations.astype(np.int64) << 32 | types):
                    names = (graph.relations[key >> 32], graph.node_types[key & 0xFFFFFFFF])
                    groups.add(Group(*names, name if graph.directed else "at"))
    return sorted(groups)


def _types_tell_relations(graph: Graph) -> bool:
    """Tell whether no two relations join the same two types, so that counting each adds little."""
    if graph.type_of is None or graph.columns.typed:
        return len(graph.relations) == 1 or graph.type_of is not None
    pairs = set()
    for rows in graph.edge_rows:
        one, other = np.sort(graph.type_of[rows.ends], 0).astype(np.int64)
        pairs |= {*_distinct(one << 16 | other).tolist()}
    return len(pairs) >= len(graph.relations)


def _with_half_lives(table: TableSummary, graph: Graph) -> TableSummary:
    if table.columns.time is None:
        return table
    times_alone = replace(table, columns=EdgeColumns(Encoding(()), table.columns.time))
    _, totals = times_alone.totals(graph)
    spans = np.diff(totals.times)[:, 0]
    gaps = spans[spans > 0] / (totals.sums[spans > 0, 0, 0] - 1)
    if not len(gaps):  # no node has two times, so the whole period is all there is to go by
        known = totals.times[np.isfinite(totals.times)]
        gaps = np.array([np.ptp(known) / 100 or 1])
    return replace(table, gap=float(np.median(gaps)), half_lives=_HALF_LIVES)


def _in_pieces(parts: Sequence[EdgeRows], size: int) -> Iterator[EdgeRows]:
    for part in parts:
        count = len(part.relations)
        for start in range(0, count, size):
            yield part if count <= size else part.take(np.arange(start, min(start + size, count)))


def _distinct(keys: Integers) -> Integers:
    ordered = np.sort(keys)
    is_first = np.r_[True, ordered[1:] != ordered[:-1]]
    return np.asarray(ordered[is_first[: len(keys)]])


def _spread(statistics: Features, nodes: Integers, count: int) -> Features:
    """Return a row for each of `count` nodes, with zeros for all but `nodes`."""
    width = statistics.shape[1]
    if 3 * len(nodes) > count:
        block = np.zeros((count, width), np.float32)
        block[nodes] = statistics
        return block
    places = (nodes.repeat(width), np.tile(np.arange(width), len(nodes)))
    return sp.csr_array((statistics.ravel(), places), (count, width))
