"""Planning the types of the nodes, and the relations between the tables of a typed graph."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import pyarrow.compute as pc

from dgi.features.cells import flags
from dgi.features.edge_names import NODE_TYPES
from dgi.io.graphs.edge_planning import plan_edges
from dgi.io.graphs.keys import TypeNames, key_columns, listed_kind, table_name
from dgi.io.graphs.options import EdgeOptions, FileOptions, ReadOptions
from dgi.io.graphs.plan import EdgeTable, NodeTable, Notes
from dgi.io.graphs.sides import kind_of_thing
from dgi.io.tables import Table, roles
from dgi.io.tables.roles import is_key


def plan_typed(
    edge_tables: Sequence[tuple[Table, EdgeOptions]],
    node_tables: Sequence[tuple[Table, FileOptions]],
    options: ReadOptions,
    notes: Notes,
) -> tuple[list[EdgeTable], list[FileOptions]]:
    """Return the relations, and what is now known of each table of nodes.

    Each pair of an edge table's keys is a relation, and so is each other key in a table of nodes.
    """
    names = TypeNames(options.like.node_types if options.like else ())
    keyed = [(table, _id_column(table, said, options)) for table, said in node_tables]
    listed = {listed_kind(table, key) for table, key in keyed} - {"node"}
    edges = []
    for table, said in edge_tables:
        others = [other for other, _ in edge_tables if other.path != table.path]
        for pair in _pairs(table, said, key_columns(table, others, listed), options):
            planned = plan_edges(table, pair, options, notes)
            sides = planned.sides or (names.of(planned.source), names.of(planned.target))
            edges.append(replace(planned, sides=sides, sides_in_doubt=False))

    in_edges = {kind_of_thing(side): side for table in edges for side in table.sides or ()}
    files = []
    for (table, key), (_, file) in zip(keyed, node_tables, strict=True):
        side = file.side or _listed_type(table, key, in_edges, names)
        foreign = []
        if all(table.path != other.path for other, _ in edge_tables):  # or a plan has listed them
            left_out = [key, *file.exclude, *options.exclude, *options.label_column]
            foreign = _foreign_keys(table, left_out, listed - {kind_of_thing(side)}, in_edges)
        for name in foreign:
            notes.info(f"{table.path}: edges from {key!r} to {name!r}")
            edges.append(EdgeTable(table, key, name, None, (side, names.of(name)), values="none"))
        files.append(replace(file, id=key, side=side, exclude=[*file.exclude, *foreign]))
    return _with_names(edges), files


def _pairs(
    table: Table, said: EdgeOptions, keys: Sequence[str], options: ReadOptions
) -> Iterator[EdgeOptions]:
    """Yield what is to be said of each pair of keys, unless the user has named the two ends."""
    ends = (said.source_column, said.target_column, options.source_column, options.target_column)
    if len(keys) < 2 or any(roles.find_column(table, end) for end in ends):
        yield said
        return
    for source, target in combinations(keys, 2):
        values = "none"  # a row's values reach each of its nodes once: by the first key's relations
        if source == keys[0]:
            values = "both" if target == keys[1] else "target"
        exclude = [*said.exclude, *(key for key in keys if key not in (source, target))]
        yield replace(
            said, source_column=source, target_column=target, values=values, exclude=exclude
        )


def _listed_type(table: Table, key: str, in_edges: Mapping[str, str], names: TypeNames) -> str:
    kind = listed_kind(table, key)
    if kind in in_edges:
        return in_edges[kind]
    if kind_of_thing(key) != "node":
        return names.of(key)
    return next(iter(in_edges.values())) if len(in_edges) == 1 else names.of(kind)


def _foreign_keys(
    table: Table, left_out: Sequence[roles.Name], listed: set[str], in_edges: Mapping[str, str]
) -> list[str]:
    """Return the columns that name nodes of another table, or are keys that the edges have too."""
    skipped = {roles.find_column(table, name) for name in left_out}
    kinds = {name: kind_of_thing(name) for name in table.names if name not in skipped}
    return [n for n, kind in kinds.items() if kind in listed or (is_key(n) and kind in in_edges)]


def with_node_types(
    nodes: list[NodeTable], edges: Sequence[EdgeTable], options: ReadOptions, streamed: bool
) -> list[NodeTable]:
    """Give nodes types where ids have none: by a column, or by the table that lists them."""
    has_relations = len(edges) > 1 or edges[0].relation_column is not None
    known = None if options.like is None else options.like.node_types
    if known == () or not nodes:
        return nodes
    if options.node_type_column is not None:
        found = [roles.find_column(node.table, options.node_type_column) for node in nodes]
        if not any(found):
            roles.column(nodes[0].table, options.node_type_column)
        return [replace(node, type_column=name) for node, name in zip(nodes, found, strict=True)]
    if any(node.node_type or node.type_column for node in nodes):
        return nodes
    by_column = [replace(node, type_column=_type_column(node)) for node in nodes]
    if has_relations and any(node.type_column for node in by_column):
        return by_column
    names: list[str] = []
    for place, node in enumerate(nodes):
        alike = (names[at] for at in range(place) if _list_one_type(nodes[at], node))
        names.append(next(alike, None) or _type_name(node, options))
    if len({*names}) == 1 and (streamed or not has_relations):
        return nodes
    return [replace(node, node_type=name) for node, name in zip(nodes, names, strict=True)]


def _type_column(node: NodeTable) -> str | None:
    spare = node.features.keys() - {*node.labels, *node.exclude, *node.types}
    by_name = {name.casefold(): name for name in spare}
    return next((by_name[word] for word in NODE_TYPES if word in by_name), None)


def _list_one_type(one: NodeTable, other: NodeTable) -> bool:
    """Tell whether two tables have the same columns, or a node in common."""
    if one.features.keys() == other.features.keys() and one.table.has_header:
        return True
    return bool(flags(pc.is_in(one.table.whole.ids(one.id), other.table.whole.ids(other.id))).any())


def _type_name(node: NodeTable, options: ReadOptions) -> str:
    """Return the table's name or, since files get renamed, the model's type with its columns."""
    encoding = options.like and options.like.encoding
    fields = encoding.fields if encoding else ()
    matching = Counter(f.node_type for f in fields if roles.find_column(node.table, f.name))
    matching.subtract(f.node_type for f in fields if not roles.find_column(node.table, f.name))
    best = [name for name, count in matching.most_common(1) if name and count > 0]
    return best[0] if best else table_name(node.table)


def _id_column(table: Table, said: FileOptions, options: ReadOptions) -> str:
    chosen = (roles.find_column(table, name) for name in (said.id, *options.id_column))
    names = [name for name in table.names if not roles.is_row_number(name)]
    own_kind = ("node", kind_of_thing(table_name(table)))
    usual = [name for name in names if roles.is_neo4j_id(name) or roles.stem(name) in roles.IDS]
    usual += [name for name in names if is_key(name) and kind_of_thing(name) in own_kind]
    return next(filter(None, (*chosen, *usual)), names[0])


def _with_names(edges: list[EdgeTable]) -> list[EdgeTable]:
    """Name each relation by its columns, so that files may be renamed, and else by its file too."""
    counts = Counter((table.source, table.target) for table in edges)
    named = []
    for table in edges:
        name = f"{table.source}-{table.target}"
        if counts[table.source, table.target] > 1:
            name = f"{table_name(table.table)} {name}"
        named.append(replace(table, relation=table.relation or name))
    return named
