"""Planning one table of edges: its ends, its relation, and what its other columns are for."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError, few
from dgi.features import Column
from dgi.features.cells import as_text, is_list, matches
from dgi.features.edge_names import RELATIONS, time_column
from dgi.io.graphs import id_checks
from dgi.io.graphs.options import EdgeOptions, ReadOptions
from dgi.io.graphs.plan import EdgeTable, Notes
from dgi.io.graphs.sides import are_two_kinds, may_be_two_kinds, side_names
from dgi.io.tables import Grid, Table, roles
from dgi.io.tables.header import find_table
from dgi.io.tables.roles import Name
from dgi.io.tables.weights import holds_attributes

_SPLIT = r"train(ing)?|val(id(ation)?)?|dev|test(ing)?|"
_SPLIT_NAMES = ("split", "is_train", "is_test", "train_mask", "test_mask")
_SAMPLED_ROWS = 10_000


def find_edge_table(
    file: Grid | Table,
    said: EdgeOptions,
    node_files: Sequence[Grid | Table],
    options: ReadOptions,
    notes: Notes,
) -> Table:
    """Return the table in a file of edges."""
    known = options.model_columns
    named = [said.source_column, said.target_column, said.weight_column]
    named += [options.source_column, options.target_column, options.weight_column]
    named += [known.source_column, known.target_column, known.weight_column]

    def in_node_files(ids: Collection[str]) -> bool:
        return any(node_file.mentions(ids) for node_file in node_files)

    names = [name for name in named if name is not None]
    table = find_table(file, names, 2, in_node_files if node_files else None, notes.info)
    if not len(table.head):
        raise DGIError(f"{table.path} has no edges")
    return table


def plan_edges(table: Table, said: EdgeOptions, options: ReadOptions, notes: Notes) -> EdgeTable:
    """Give each column of a table of edges its role."""

    def chosen(role: str) -> Name | None:
        """Return the column that the plan names, or a flag. Among several tables, some lack it."""
        own, flagged = getattr(said, role), getattr(options, role)
        if own is not None or len(options.edges) == 1:
            return flagged if own is None else own  # type: ignore[no-any-return]
        return roles.find_column(table, flagged)

    known = options.model_columns
    ends = [chosen(f"{role}_column") for role in ("source", "target", "weight")]
    recalled = (known.source_column, known.target_column, known.weight_column)
    unweighted = said.unweighted or options.unweighted
    relation = chosen("relation_column")
    source, target, weight = roles.edge_columns(table.head, ends, recalled, unweighted, relation)
    weights = "no weights" if weight is None else f"weights from {weight!r}"
    notes.info(f"{table.path}: edges from {source!r} to {target!r}; {weights}")
    if not options.exact_ids:
        id_checks.refuse_split_tuples(table.head, source)
        id_checks.refuse_lists(table.head, source, target)
    where = {roles.column(table, name): values for name, values in said.where.items()}
    for name, values in options.where.items():
        where |= dict.fromkeys(filter(None, [roles.find_column(table, name)]), values)
    edges = EdgeTable(table, source, target, weight, where=where, values=said.values)
    edges = _with_sides(replace(edges, relation=said.relation), said, options, notes)
    if options.like is not None and not options.like.relations:  # a model that reads none of this
        return edges
    if (
        said.values == "none" and said.source_type
    ):  # a plan's pair of keys, whose columns are unused
        return replace(edges, relation_column=roles.find_column(table, said.relation_column))

    flagged = (*options.exclude, *options.label_column)
    exclude = [roles.column(table, name) for name in said.exclude]
    exclude += filter(None, (flagged_column(table, name, options) for name in flagged))
    rest = [
        name
        for name in table.names
        if name not in (source, target, weight, *exclude, *where)
        and not roles.is_row_number(name)
        and not roles.is_empty(table.head, name)
        and not holds_attributes(table.head.cells(name))
    ]
    _refuse_splits(table, rest)
    types = {roles.column(table, name): kind for name, kind in said.types.items()}
    for name, kind in options.types.items():
        types |= dict.fromkeys(filter(None, [flagged_column(table, name, options)]), kind)
    if relation is None:
        relation = _relation_column(edges, [name for name in rest if name not in types], options)
    relation = None if relation is None else roles.column(table, relation)
    columns = tuple(name for name in rest if name != relation and not _is_direction(table, name))
    edges = replace(edges, relation_column=relation, exclude=tuple(exclude), types=types)
    edges = _with_columns(edges, columns, chosen("time_column"), options)
    if relation is not None:
        notes.info(f"{table.path}: relations from {relation!r}")
    if edges.columns:
        notes.info(f"{table.path}: features of the edges' ends from {few(edges.columns, 12)}")
    return edges


def flagged_column(table: Table, name: Name, options: ReadOptions) -> str | None:
    """Return the edge column that a flag for any table's columns names, if it does."""
    file, _, rest = str(name).partition("=")
    if rest and file in (str(table.path), table.path.name):
        return roles.column(table, rest)
    return None if roles.is_position(name) and options.nodes else roles.find_column(table, name)


def _with_sides(
    edges: EdgeTable, said: EdgeOptions, options: ReadOptions, notes: Notes
) -> EdgeTable:
    known = options.model_columns
    ends = (edges.source, edges.target)
    if said.source_type and said.target_type:
        return replace(edges, sides=(said.source_type, said.target_type))
    if known.bipartite:  # a model keeps its own names for the sides
        return replace(edges, sides=(str(known.source_column), str(known.target_column)))
    if options.bipartite or (options.bipartite is None and are_two_kinds(edges.table, *ends)):
        sides = side_names(*ends)
        notes.info(f"{edges.table.path}: two kinds of node, whose ids start with {few(sides)}")
        return replace(edges, sides=sides)
    return replace(edges, sides_in_doubt=options.bipartite is None and may_be_two_kinds(*ends))


def _with_columns(
    edges: EdgeTable, columns: tuple[str, ...], time: Name | None, options: ReadOptions
) -> EdgeTable:
    table = edges.table
    if edges.values == "none" or (options.like is not None and not options.like.edge_columns):
        return edges
    if time is None:
        head = table.head.first(_SAMPLED_ROWS)
        time = time_column(
            {
                name: Column(head.cells(name), edges.types.get(name), table.decimal)
                for name in columns
            }
        )
    time = None if time is None else roles.column(table, time)
    return replace(edges, columns=tuple(dict.fromkeys(filter(None, (*columns, time)))), time=time)


def _relation_column(edges: EdgeTable, names: Sequence[str], options: ReadOptions) -> str | None:
    table = edges.table
    if options.like is not None and options.like.columns.source_column:
        return roles.find_column(table, options.like.columns.relation_column)
    if not table.has_header:  # a triple has its relation between its ends
        return "1" if "1" in names and {edges.source, edges.target} == {"0", "2"} else None
    usable = (name for name in names if not is_list(table.head.cells(name)))
    by_name = {name.casefold(): name for name in usable if not _is_direction(table, name)}
    return next((by_name[word] for word in RELATIONS if word in by_name), None)


def _is_direction(table: Table, name: str) -> bool:
    """Tell whether a column is Gephi's `Type`, which says only Directed or Undirected."""
    texts = _texts(table, name)
    return name.casefold() == "type" and bool(matches(texts, "(un)?directed|mutual").all())


def _refuse_splits(table: Table, names: Sequence[str]) -> None:
    for name in names:
        texts = _texts(table, name).unique()
        worded = matches(texts, _SPLIT).all() and matches(texts, "train(ing)?|test(ing)?").any()
        if worded or name.casefold() in _SPLIT_NAMES:
            training = texts.filter(matches(texts, "train(ing)?")).to_pylist()
            raise DGIError(
                f"{table.path}: {name!r} seems to mark rows for training and for tests; keep some "
                f"with --where {name}={[*training, *texts.to_pylist(), ''][0]}, or all with "
                f"--exclude {name}"
            )


def _texts(table: Table, name: str) -> pa.Array:
    cells = table.head.cells(name)[:_SAMPLED_ROWS]
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        return pa.array(["[]"], pa.large_string())
    return pc.drop_null(as_text(cells))
