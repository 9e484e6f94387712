"""One pass over a graph's files, as a `ReadPlan` says. It guesses nothing, and checks the ids."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError, few
from dgi.features import Encoding
from dgi.io.graphs import id_checks
from dgi.io.graphs.nodes import NodeChunk, node_chunks
from dgi.io.graphs.plan import EdgeTable, Notes, ReadPlan
from dgi.io.graphs.sides import share_numbers
from dgi.io.tables import Chunk, roles
from dgi.typing import Flags, Floats, Integers

_Item = TypeVar("_Item")
_LIKE_BLANKS = ("NULL", "null", "None", "NaN", "nan", "NA", "N/A")


class Census(NamedTuple):
    """The nodes that a pass found. The first `listed` are in a node file."""

    ids: pa.Array
    listed: int
    edge_rows: int
    is_source: Flags
    is_target: Flags
    notes: Notes


def load(
    plan: ReadPlan,
    take_nodes: Callable[[NodeChunk], object],
    take_edges: Callable[[Integers, Floats | None], object],
) -> Census:
    """Hand over the listed nodes, and then the edges, each a chunk at a time.

    Edges come as node numbers, [2, edges], with their weights or None.
    """
    from dgi.io.graphs.numbering import Numbering  # it loads numba

    numbering = Numbering()
    for nodes in node_chunks(plan, numbering):
        take_nodes(nodes)
    listed = len(numbering)
    seen = np.zeros((2, 0), bool)  # as a source, and as a target
    for chunk, ids, weights in _one_ahead(_edge_cells(plan.edges)):
        ends = np.stack([numbering.add(end) for end in ids])
        if len(numbering) > seen.shape[1]:
            seen = np.pad(seen, [(0, 0), (0, len(numbering))])
        seen[0, ends[0]] = seen[1, ends[1]] = True
        take_edges(ends, weights)
        last_edges = chunk
    is_source, is_target = seen[:, : len(numbering)]
    edge_rows = last_edges.start + len(last_edges)
    census = Census(numbering.ids, listed, edge_rows, is_source, is_target, Notes(plan.notes))
    _require_known_sides(plan.edges, census)
    _require_common_ids(plan, census, nodes)
    _refuse_accidents(plan, census, nodes, last_edges, ends[0])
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
    if repeats:
        fate = "counted once" if plan.edges.weight is None else "whose weights add up"
        notes.warning(f"{plan.edges.table.path}: repeated rows, {fate}: {repeats:,}")
    if unequal:
        notes.warning(
            f"{plan.edges.table.path}: pairs with another weight in each direction, of which the "
            f"larger counts unless you pass --directed: {unequal:,}"
        )


def _edge_cells(edges: EdgeTable) -> Iterator[tuple[Chunk, list[pa.Array], Floats | None]]:
    for chunk in edges.table.chunks():
        ids = [edges.prefixed(name, chunk.ids(name)) for name in (edges.source, edges.target)]
        yield chunk, ids, None if edges.weight is None else roles.weights(chunk, edges.weight)


def _one_ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """Yield the items, while another thread makes the next one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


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
    path = plan.edges.table.path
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
    plan: ReadPlan, census: Census, nodes: NodeChunk, last_edges: Chunk, last_sources: Integers
) -> None:
    """Fail on ids that are probably no nodes: rows of totals, comments and misspellings."""
    ids = census.ids
    listed = census.listed
    only_source = ~census.is_target & (np.arange(len(ids)) >= listed)
    if only_source[last_sources[-1]] and (last_sources == last_sources[-1]).sum() == 1:
        id_checks.refuse_totals(last_edges, plan.edges.source)
    isolated = ids.filter(~(census.is_source | census.is_target))
    for node_table, chunk in zip(plan.nodes, nodes.chunks, strict=True):
        id_checks.refuse_totals(chunk, node_table.id, among=isolated)
    id_checks.refuse_comments(plan.edges.table, ids, only_source)
    if not plan.exact_ids:
        id_checks.refuse_accidents(plan.edges.table.path, ids[listed:], ids)
        id_checks.refuse_respellings(
            ids, isolated, ids[listed:], [census.is_source, census.is_target]
        )


def _describe_nodes(plan: ReadPlan, census: Census, nodes: NodeChunk) -> None:
    ids = census.ids
    notes = census.notes
    path = plan.edges.table.path
    linked = np.count_nonzero(census.is_source | census.is_target)
    blanks = ids.filter(pc.is_in(ids, pa.array(_LIKE_BLANKS, ids.type))).to_pylist()
    if blanks and not plan.exact_ids:
        notes.warning(f"{few(blanks)}: read as ids, and not as missing values")
    if 0 < census.listed < len(ids):
        unlisted = len(ids) - census.listed
        notes.warning(f"nodes only in {path}, embedded from their neighbours: {unlisted:,}")
    if linked < len(ids):
        files = " and ".join(_node_files(plan, nodes))
        notes.warning(f"nodes only in {files}, embedded from their features: {len(ids) - linked:,}")
