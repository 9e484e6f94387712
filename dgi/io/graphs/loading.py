"""One pass over a graph's files, as a `ReadPlan` says. It guesses nothing, and checks the ids."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError, few
from dgi.features import Attributes, Column, Encoding, NodeTypes
from dgi.features.cells import as_text, flags
from dgi.graph.edge_rows import MAX_RELATIONS, EdgeRows
from dgi.io.graphs import id_checks
from dgi.io.graphs.node_types import TypeGuesser, types_by_prefix
from dgi.io.graphs.nodes import NodeChunk, node_chunks
from dgi.io.graphs.plan import EdgeTable, Notes, ReadPlan
from dgi.io.graphs.sides import share_numbers
from dgi.io.tables import Chunk
from dgi.io.tables.weights import read_weights
from dgi.typing import Flags, Integers

_SHOWN_TYPES = 12
_LIKE_BLANKS = ("NULL", "null", "None", "NaN", "nan", "NA", "N/A")


class Census(NamedTuple):
    """The nodes and relations that a pass found. The first `listed` nodes are in a node file."""

    ids: pa.Array
    listed: int
    edge_rows: int
    is_source: Flags
    is_target: Flags
    notes: Notes
    relations: tuple[str, ...]
    types: NodeTypes | None

    @property
    def seems_bipartite(self) -> bool:
        """Whether the nodes have no types, although no source is also a target."""
        return self.types is None and not (self.is_source & self.is_target).any()


def load(
    plan: ReadPlan,
    take_nodes: Callable[[NodeChunk], object],
    take_edges: Callable[[EdgeRows], object],
) -> Census:
    """Hand over the listed nodes, and then the edges, each a chunk at a time."""
    from dgi.io.graphs.numbering import Numbering  # it loads numba

    numbering = Numbering()
    listed_types = []
    for nodes in node_chunks(plan, numbering):
        take_nodes(nodes)
        listed_types.append(nodes.attributes.types)
    listed = len(numbering)
    types = NodeTypes.joined(listed_types)
    guesser = TypeGuesser(types) if types and not plan.prefixes else None
    relations: dict[str, int] = {}
    seen = np.zeros((2, 0), bool)  # as a source, and as a target
    last_rows = []
    edge_rows = 0
    for number, edges in enumerate(plan.edges):
        for chunk, ids, rows in _one_ahead(_edge_cells(plan, edges, relations)):
            rows = replace(rows, ends=np.stack([numbering.add(end) for end in ids]), number=number)
            if len(numbering) > seen.shape[1]:
                seen = np.pad(seen, [(0, 0), (0, len(numbering))])
            seen[0, rows.ends[0]] = seen[1, rows.ends[1]] = True
            if guesser:
                guesser.see(rows, [*relations], len(numbering))
            take_edges(rows)
            edge_rows += len(rows.relations)
            last = (edges, chunk, rows.ends[0])
        last_rows.append(last)
    if not edge_rows:
        raise DGIError("no row of the edges is left; see --where")
    is_source, is_target = seen[:, : len(numbering)]
    if plan.prefixes:
        types = types_by_prefix(numbering.ids, plan.prefixes)
    elif guesser:
        types = guesser.types
    notes = Notes(plan.notes)
    census = Census(
        numbering.ids, listed, edge_rows, is_source, is_target, notes, (*relations,), types
    )
    _require_known_sides(plan.edges[0], census)
    _require_common_ids(plan, census, nodes)
    _refuse_accidents(plan, census, nodes, last_rows)
    _describe_nodes(plan, census, nodes)
    return census


def describe_features(
    plan: ReadPlan, encoding: Encoding | None, repeats: int, unequal: int, notes: Notes
) -> None:
    """Add the notes that are known only once the graph is built.

    `unequal` counts the pairs of nodes whose weight differs between the two directions.
    """
    if encoding and encoding.fields:
        how = "as the model reads them" if plan.encoding else "whose types --type overrides"
        notes.info(f"node columns, {how}:")
        for line in encoding.describe():
            notes.info(f"  {line}")
    if repeats and not plan.keeps_rows:  # with other columns, each is an event
        fate = "whose weights add up" if any(e.weight for e in plan.edges) else "counted once"
        notes.warning(f"{_edge_files(plan)}: repeated rows, {fate}: {repeats:,}")
    if unequal:
        notes.warning(
            f"{_edge_files(plan)}: pairs with another weight in each direction, of which the "
            f"larger counts unless you pass --directed: {unequal:,}"
        )


def _edge_cells(
    plan: ReadPlan, edges: EdgeTable, relations: dict[str, int]
) -> Iterator[tuple[Chunk, list[pa.Array], EdgeRows]]:
    """Yield each chunk, with its kept rows and their ends' ids. New `relations` get numbers."""
    for chunk in edges.table.chunks():
        ids = [chunk.cells(edges.source), chunk.cells(edges.target)]
        if edges.sides or not all(pa.types.is_integer(e.type) and not e.null_count for e in ids):
            ids = edges.ids(chunk, optional=plan.typed)  # among several keys, a row may lack one
        keep = flags(ids[0].is_valid()) & flags(ids[1].is_valid())
        for name, values in edges.where.items():
            keep &= flags(pc.is_in(as_text(chunk.cells(name)), pa.array(values, pa.large_string())))
        columns = {
            name: Column(chunk.cells(name), edges.types.get(name), edges.table.decimal)
            for name in edges.columns
        }
        rows = EdgeRows(
            np.empty((2, len(chunk)), np.int8),  # until the ids have numbers
            _relation_numbers(chunk, edges, relations),
            np.arange(chunk.start, chunk.start + len(chunk)),
            None if edges.weight is None else read_weights(chunk, edges.weight),
            Attributes(columns, len(chunk), plan.text_model),
            edges.time,
            str(edges.table.path),
            values=edges.values,
        )
        if not keep.all():
            ids = [end.filter(keep) for end in ids]
            rows = rows.take(np.flatnonzero(keep))
        yield chunk, ids, rows


def _relation_numbers(chunk: Chunk, edges: EdgeTable, relations: dict[str, int]) -> Integers:
    if edges.relation_column is None:
        number = relations.setdefault(str(edges.relation), len(relations))
        return np.full(len(chunk), number, np.int16)
    with chunk.reading(edges.relation_column) as cells:
        coded = as_text(cells).fill_null("").dictionary_encode()
    names = [name or str(edges.relation) for name in coded.dictionary.to_pylist()]
    numbers = [relations.setdefault(name, len(relations)) for name in names]
    if len(relations) > MAX_RELATIONS:
        raise DGIError(
            f"{edges.table.path}: {edges.relation_column!r} names over {MAX_RELATIONS:,} "
            f"relations; group them, or pass --exclude {edges.relation_column!r}"
        )
    return np.asarray(np.array(numbers, np.int16)[coded.indices.to_numpy()])


def _one_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Yield the items, while another thread makes the next one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _edge_files(plan: ReadPlan) -> str:
    return " and ".join(dict.fromkeys(str(edges.table.path) for edges in plan.edges))


def _node_files(plan: ReadPlan, nodes: NodeChunk) -> list[str]:
    paths = [str(node_table.table.path) for node_table in plan.nodes]
    return paths or [str(nodes.numbered or "the feature matrix")]


def _require_known_sides(edges: EdgeTable, census: Census) -> None:
    in_both = census.ids.filter(census.is_source & census.is_target & edges.sides_in_doubt)
    if share_numbers(in_both):
        raise DGIError(
            f"{edges.table.path}: {edges.source!r} and {edges.target!r} both have the id "
            f"{in_both[0].as_py()}; pass --bipartite if those are two nodes, or --no-bipartite"
        )


def _require_common_ids(plan: ReadPlan, census: Census, nodes: NodeChunk) -> None:
    ids = census.ids
    listed = census.listed
    path = _edge_files(plan)
    linked = census.is_source | census.is_target
    has_node = [rows >= 0 for rows in nodes.rows]
    if plan.streamed or not plan.nodes:
        has_node = [np.ones(listed, bool)]
    for file, has in zip(_node_files(plan, nodes), has_node, strict=True):
        if listed and not linked[:listed][has].any():
            in_edges = few(ids.filter(linked)[:3].to_pylist())
            in_file = few(ids[:listed].filter(has)[:3].to_pylist())
            raise DGIError(
                f"no id is in both files: {path} has {in_edges}, and {file} has {in_file}; "
                "see --id-column, --source-column and --target-column"
            )
    if nodes.numbered and len(ids) > listed:
        raise DGIError(
            f"{nodes.numbered} has rows for the ids 0 to {listed - 1}, but {path} has "
            f"{ids[listed].as_py()!r}; list the rows' ids in one more --nodes file"
        )


def _refuse_accidents(
    plan: ReadPlan,
    census: Census,
    nodes: NodeChunk,
    last_rows: Sequence[tuple[EdgeTable, Chunk, Integers]],
) -> None:
    """Fail on ids that are probably no nodes: rows of totals, comments and misspellings.

    `last_rows` has each table of edges with its last chunk, and that chunk's sources.
    """
    ids = census.ids
    listed = census.listed
    only_source = ~census.is_target & (np.arange(len(ids)) >= listed)
    for edges, chunk, sources in last_rows:
        if len(sources) and only_source[sources[-1]] and (sources == sources[-1]).sum() == 1:
            id_checks.refuse_totals(chunk, edges.source)
    isolated = ids.filter(~(census.is_source | census.is_target))
    for node_table, chunk in zip(plan.nodes, nodes.chunks, strict=True):
        id_checks.refuse_totals(chunk, node_table.id, among=isolated)
    for edges in plan.edges:
        id_checks.refuse_comments(edges.table, ids, only_source)
    if not plan.exact_ids:
        id_checks.refuse_accidents(_edge_files(plan), ids[listed:], ids)
        id_checks.refuse_respellings(
            ids, isolated, ids[listed:], [census.is_source, census.is_target]
        )


def _describe_nodes(plan: ReadPlan, census: Census, nodes: NodeChunk) -> None:
    ids = census.ids
    notes = census.notes
    path = _edge_files(plan)
    linked = np.count_nonzero(census.is_source | census.is_target)
    blanks = ids.filter(pc.is_in(ids, pa.array(_LIKE_BLANKS, ids.type))).to_pylist()
    if blanks and not plan.exact_ids:
        notes.warning(f"{few(blanks)}: read as ids, and not as missing values")
    unlisted = len(ids) - census.listed if census.listed else 0
    if census.types is not None and len(census.types.names) > 1:
        names = census.types.names
        codes = census.types.codes
        sizes = np.bincount(codes, minlength=len(names))
        counted = [f"{name!r} {size:,}" for name, size in zip(names, sizes, strict=True)]
        notes.info(f"types of node: {'; '.join(counted[:_SHOWN_TYPES])}")
        # A type with no table at all is no surprise.
        unlisted = int(np.isin(codes[census.listed :], codes[: census.listed]).sum())
    if len(census.relations) > 1:
        notes.info(f"{len(census.relations):,} relations: {few(census.relations, 12)}")
    if unlisted:
        notes.warning(f"nodes only in {path}, embedded from their neighbours: {unlisted:,}")
    if linked < len(ids):
        files = " and ".join(_node_files(plan, nodes))
        notes.warning(f"nodes only in {files}, embedded from their features: {len(ids) - linked:,}")
