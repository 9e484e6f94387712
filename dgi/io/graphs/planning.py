"""Making a `ReadPlan`. Every guess about a graph's files is made here, or called from here."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError, few, require_known
from dgi.features.cells import flags
from dgi.features.kinds import KINDS
from dgi.graph.edge_rows import PLAIN
from dgi.io.graphs.edge_planning import find_edge_table, flagged_column, plan_edges
from dgi.io.graphs.keys import table_name
from dgi.io.graphs.options import EdgeOptions, FileOptions, ReadOptions
from dgi.io.graphs.plan import EdgeTable, NodeTable, Notes, ReadPlan
from dgi.io.graphs.sides import id_space, may_be_two_kinds, share_numbers
from dgi.io.graphs.typed_planning import plan_typed, with_node_types
from dgi.io.tables import Chunk, Grid, Table, is_matrix, is_network, open_file, read_network, roles
from dgi.io.tables.files import either_flag, path_of
from dgi.io.tables.header import find_table
from dgi.io.tables.roles import Name

_SAMPLED_IDS = 5000


def plan_reading(options: ReadOptions, stream: bool = False) -> ReadPlan:
    """Settle all that `options` leaves open, or fail with the flag that would settle it.

    With `stream`, a lone table of nodes is judged by its first rows, and never held whole.
    """
    notes = Notes()
    if options.like is not None:
        known = options.like.columns
        options = replace(
            options,
            directed=options.directed or options.like.directed,
            bipartite=bool(options.bipartite) or known.bipartite,
            typed=options.typed or known.typed,
            node_type_column=options.node_type_column or known.node_type_column,
        )
    path = path_of(options.edges[0].source)
    in_graph_file = path is not None and is_network(path) and len(options.edges) == 1
    own_entries = [file for file in options.nodes if in_graph_file and path_of(file.source) == path]
    others = [file for file in options.nodes if not any(file is own for own in own_entries)]
    matrices = tuple(file.source for file in others if is_matrix(file.source))
    files = [file for file in others if not is_matrix(file.source)]
    streamed = stream and not matrices and len(files) + in_graph_file == 1

    nodes: list[NodeTable] = []
    opened: list[Grid | Table]
    if in_graph_file:
        edges, own_nodes = _plan_graph_file(options, own_entries, notes)
        nodes.append(own_nodes)
        opened = _opened(files, "node")
    else:
        edge_files = _opened(options.edges, "edge")
        opened = _opened(files, "node")
        pairs = zip(edge_files, options.edges, strict=True)
        tables = [
            (find_edge_table(file, said, opened, options, notes), said) for file, said in pairs
        ]
        _require_flagged_columns([table for table, _ in tables], options)
        if len(tables) > 1:  # two sides make sense of one table only
            typed = options.typed or _declare_types(tables, options)
            options = replace(options, typed=typed, bipartite=False)
        if options.typed:
            found = [find_table(file, note=notes.info) for file in opened]
            node_tables = list(zip(found, files, strict=True))
            opened = [*found]
            edges, files = plan_typed(tables, node_tables, replace(options, bipartite=False), notes)
        else:
            edges = [plan_edges(table, said, options, notes) for table, said in tables]
        for name in options.id_column:
            _require_node_table(opened, name)
    edges = [_with_relation(table, len(edges)) for table in edges]
    for file, node_file in zip(files, opened, strict=True):
        nodes.append(_plan_nodes(node_file, file, edges, options, streamed, notes))
    for name in () if in_graph_file else options.id_column:
        _tables_with(nodes, name, shared=True)
    nodes = _with_flags(nodes, edges, options)
    if not edges[0].sides:
        nodes = with_node_types(nodes, edges, options, streamed)
    nodes = _with_distinct_names(nodes)
    _check_types(nodes, options)
    for node_table in nodes:
        note = f"{node_table.table.path}: ids from {node_table.id!r}"
        if node_table.type_column:
            note += f"; types from {node_table.type_column!r}"
        if node_table.labels:
            note += f"; labels, which are kept from the features, in {few(node_table.labels)}"
        notes.info(note)
    return ReadPlan(
        edges=tuple(edges),
        nodes=tuple(nodes),
        matrices=matrices,
        directed=options.directed,
        exact_ids=options.exact_ids,
        text_model=options.text_model,
        encoding=None if options.like is None else options.like.encoding,
        streamed=streamed and not nodes[0].type_column,
        notes=tuple(notes),
        typed=options.typed and not in_graph_file,
        may_be_bipartite=options.bipartite is None and not in_graph_file,
    )


def _opened(files: Sequence[EdgeOptions | FileOptions], role: str) -> list[Grid | Table]:
    """Open the files. Tables in memory, if there are several, are told apart by numbers."""
    opened = [open_file(file.source, file.dialect, role) for file in files]
    for number, (file, table) in enumerate(zip(files, opened, strict=True), 1):
        if len(files) > 1 and path_of(file.source) is None:
            table.path = Path(f"{role} table {number}")
    return opened


def _require_flagged_columns(tables: Sequence[Table], options: ReadOptions) -> None:
    """Fail if a flag names a column that no table of edges has."""
    names = [options.source_column, options.target_column, options.weight_column]
    for name in (*names, options.relation_column, options.time_column, *options.where):
        if name is not None and all(roles.find_column(table, name) is None for table in tables):
            roles.column(tables[0], name)


def _declare_types(tables: Sequence[tuple[Table, EdgeOptions]], options: ReadOptions) -> bool:
    """Tell whether several tables are typed with no flag. Ask if their numbers might collide."""
    if options.bipartite:
        raise DGIError("--bipartite is for one table of edges; for several, pass --typed")
    if all(sum(bool(id_space(name)) for name in table.names) == 2 for table, _ in tables):
        return True
    planned = (plan_edges(table, said, options, Notes(quiet=True)) for table, said in tables)
    for edges in planned if options.bipartite is None else ():
        numbered = share_numbers(edges.table.head.first(_SAMPLED_IDS).ids(edges.source))
        if numbered and may_be_two_kinds(edges.source, edges.target):
            raise DGIError(
                f"{edges.table.path}: {edges.source!r} and {edges.target!r} seem to be two kinds "
                "of node; pass --typed to keep kinds apart, or --no-bipartite if a number is the "
                "same node in every column"
            )
    return False


def _with_relation(edges: EdgeTable, tables: int) -> EdgeTable:
    return replace(
        edges, relation=edges.relation or (table_name(edges.table) if tables > 1 else PLAIN)
    )


def _plan_graph_file(
    options: ReadOptions, entries: Sequence[FileOptions], notes: Notes
) -> tuple[list[EdgeTable], NodeTable]:
    """Plan a file such as GraphML, which holds a table of edges and one of nodes."""
    (said,) = options.edges
    path = path_of(said.source)
    assert path is not None
    entry = entries[0] if entries else FileOptions(path)
    named_by = entry.id
    if options.id_column and not options.nodes:
        named_by = options.id_column[0]
    options = replace(options, bipartite=bool(options.bipartite))
    network = read_network(path, said.dialect, named_by, bool(options.bipartite), options.directed)
    if network.directed and not options.directed:
        notes.info(f"{path}: its edges have a direction, which only --directed keeps")
    edges = [plan_edges(network.edges, said, options, notes)]
    drawing: dict[Name, str] = dict.fromkeys(network.drawing, "unused")
    entry = replace(entry, id="id", types={**drawing, **entry.types})
    nodes = _plan_nodes(network.nodes, entry, edges, options, False, notes)
    return edges, replace(nodes, named_by=network.named_by)


def _plan_nodes(
    file: Grid | Table,
    said: FileOptions,
    all_edges: Sequence[EdgeTable],
    options: ReadOptions,
    streamed: bool,
    notes: Notes,
) -> NodeTable:
    edges = all_edges[0]
    known_id = options.model_columns.id_column
    named = [*options.id_column, *options.label_column, *options.exclude, *options.types]
    named += [*said.labels, *said.exclude, *said.types]
    named += filter(None, [said.id, known_id, edges.source, edges.target])

    def in_edges(ids: Collection[str]) -> bool:
        return any(other.table.mentions(ids) for other in all_edges)

    table = find_table(file, named, 1, in_edges, notes.info)
    rows = table.head if streamed else table.whole
    if not len(rows):
        raise DGIError(f"{table.path} has no nodes")
    # Node tables are recognised by the ids of the first edges.
    heads = [other.table.head.first(_SAMPLED_IDS // len(all_edges) + 1) for other in all_edges]
    if said.id is not None:
        id_column = roles.column(table, said.id)
    else:
        recalled = [known_id, edges.source, edges.target] if edges.sides else [known_id]
        samples = []
        for other, head in zip(all_edges, heads, strict=True):
            samples += [*replace(other, sides=None).ids(head), *other.ids(head)]
        id_column = roles.id_column(rows, options.id_column, recalled, pa.concat_arrays(samples))
    side = said.side
    if edges.sides and not options.typed:
        side_of = dict(zip((edges.source, edges.target), edges.sides, strict=True))
        side = _side(rows, id_column, edges, heads[0]) if side is None else side
        side = side and side_of.get(side, side)
        require_known(f"side of {table.path}:", side or edges.sides[0], [*side_of, *edges.sides])

    def is_feature(name: str) -> bool:
        is_padding = name.startswith("Unnamed: ") and roles.is_empty(rows, name)
        return name != id_column and not is_padding and not roles.is_row_number(name)

    features = {name: name for name in filter(is_feature, table.names)}
    types = dict.fromkeys(filter(rows.declares_categories, table.names), "category")
    types |= {roles.column(table, name): kind for name, kind in said.types.items()}
    return NodeTable(
        table,
        id_column,
        side if edges.sides else None,
        features,
        labels=tuple(roles.column(table, name) for name in said.labels),
        exclude=tuple(roles.column(table, name) for name in said.exclude),
        types=types,
        node_type=said.node_type,
        type_column=None if said.type_column is None else roles.column(table, said.type_column),
    )


def _side(rows: Chunk, id_column: str, edges: EdgeTable, head: Chunk) -> str | None:
    """Return the end column whose nodes a table lists, or None if its ids say so themselves."""
    ids = rows.ids(id_column)
    is_source, is_target = (flags(pc.starts_with(ids, f"{side}:")) for side in edges.sides or ())
    if (is_source | is_target).all():
        return None
    ends = (edges.source, edges.target)
    fitting = [name for name in ends if rows.table.has_header and roles.is_alike(name, id_column)]
    if id_space(id_column):
        fitting = [name for name in ends if id_space(name) == id_space(id_column)]
    if len(fitting) != 1:
        fitting = [name for name in ends if flags(pc.is_in(head.ids(name), ids)).any()]
    if len(fitting) != 1:
        path = rows.table.path
        raise DGIError(
            f"{path}: its ids could be those of {edges.source!r} or of {edges.target!r}; call its "
            f"column {id_column!r} by one of those names, or pass {either_flag(path, 'side', ends)}"
        )
    return fitting[0]


def _with_flags(
    nodes: list[NodeTable], edges: Sequence[EdgeTable], options: ReadOptions
) -> list[NodeTable]:
    """Apply the flags that name a column to each table of nodes that has it."""
    nodes = list(nodes)

    def tables_with(name: Name) -> list[tuple[int, str]]:
        of_edges = any(flagged_column(table.table, name, options) for table in edges)
        if of_edges and all(roles.find_column(node.table, name) is None for node in nodes):
            return []
        return _tables_with(nodes, name)

    for name in options.exclude:
        for place, column in tables_with(name):
            nodes[place] = replace(nodes[place], exclude=(*nodes[place].exclude, column))
    for name in options.label_column:
        for place, column in tables_with(name):
            labels = dict.fromkeys([*nodes[place].labels, column])
            nodes[place] = replace(nodes[place], labels=tuple(labels))
    for name, kind in options.types.items():
        for place, column in tables_with(name):
            nodes[place] = replace(nodes[place], types={**nodes[place].types, column: kind})
    return nodes


def _with_distinct_names(nodes: list[NodeTable]) -> list[NodeTable]:
    """Leave out the labels and the excluded columns, and keep chance namesakes apart."""
    taken: set[str] = set()
    named = []
    for number, node_table in enumerate(nodes, 1):
        left_out = {*node_table.labels, *node_table.exclude, node_table.type_column}
        features = {name: name for name in node_table.features if name not in left_out}
        # Positions, and the tags of a JSON map, are names that any two files share by chance.
        by_chance = not node_table.table.has_header or node_table.table.names == ["id", "tags"]
        if by_chance and taken & features.keys():
            features = {f"{name} of file {number}": name for name in features}
        taken |= features.keys()
        named.append(replace(node_table, features=features))
    return named


def _tables_with(nodes: list[NodeTable], name: Name, shared: bool = False) -> list[tuple[int, str]]:
    """Return each table that has a column, with its name there. It may be given as FILE=COLUMN."""
    _require_node_table(nodes, name)
    tables = {place: node_table.table for place, node_table in enumerate(nodes)}
    file, _, rest = str(name).partition("=")
    meant = {
        at: table for at, table in tables.items() if file in (str(table.path), table.path.name)
    }
    if meant and rest:
        tables = meant
        name = rest
    columns = {place: roles.find_column(table, name) for place, table in tables.items()}
    found = [(place, column) for place, column in columns.items() if column is not None]
    if roles.is_position(name) and len(found) > 1:
        found = [pair for pair in found if not tables[pair[0]].has_header] or found
        if len(found) > 1 and not shared:
            example = f"{tables[found[-1][0]].path.name}={name}"
            raise DGIError(f"several node files have a column {name}; name one, as in {example}")
    last = max(tables)
    return found or [(last, roles.column(tables[last], name))]


def _require_node_table(nodes: Sequence[object], name: Name) -> None:
    if not nodes:
        raise DGIError(f"there is no node table to have the column {name!r}; pass --nodes")


def _check_types(nodes: list[NodeTable], options: ReadOptions) -> None:
    """Refuse an unknown type, or one that contradicts the model that the files are read for."""
    stated = [
        *options.types.items(),
        *(pair for file in options.nodes for pair in file.types.items()),
    ]
    kinds = {require_known("type", kind, KINDS) for _, kind in stated}
    if options.like is None or options.like.encoding is None:
        return
    types = {
        name: node_table.types[column]
        for node_table in nodes
        for name, column in node_table.features.items()
        if node_table.types.get(column) in kinds
    }
    for field in options.like.encoding.used:
        kind = types.get(field.name, field.kind)
        retyped = kind != field.kind and not kind.startswith("date")
        if retyped or (field.kind == "text" and options.text_model not in (None, field.model)):
            raise DGIError("--type and --text-model cannot change how a saved model reads")
