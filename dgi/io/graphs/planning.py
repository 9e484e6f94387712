"""Making a `ReadPlan`. Every guess about a graph's files is made here, or called from here."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError, few, require_known
from dgi.features.cells import flags
from dgi.features.kinds import KINDS
from dgi.io.graphs import id_checks
from dgi.io.graphs.options import FileOptions, ReadOptions
from dgi.io.graphs.plan import EdgeTable, NodeTable, Notes, ReadPlan
from dgi.io.graphs.sides import are_two_kinds, id_space, may_be_two_kinds, side_names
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
        directed = options.directed or options.like.directed
        bipartite = bool(options.bipartite) or options.like.columns.bipartite
        options = replace(options, directed=directed, bipartite=bipartite)
    path = path_of(options.edges.source)
    in_graph_file = path is not None and is_network(path)
    own_entries = [file for file in options.nodes if in_graph_file and path_of(file.source) == path]
    others = [file for file in options.nodes if not any(file is own for own in own_entries)]
    matrices = tuple(file.source for file in others if is_matrix(file.source))
    files = [file for file in others if not is_matrix(file.source)]
    streamed = stream and not matrices and len(files) + in_graph_file == 1

    nodes: list[NodeTable] = []
    if in_graph_file:
        edges, own_nodes = _plan_graph_file(options, own_entries, notes)
        nodes.append(own_nodes)
        opened = [open_file(file.source, file.dialect, "node") for file in files]
    else:
        edge_file = open_file(options.edges.source, options.edges.dialect, "edge")
        opened = [open_file(file.source, file.dialect, "node") for file in files]
        edges = _plan_edges(edge_file, opened, options, notes)
        for name in options.id_column:
            _require_node_table(opened, name)
    for file, node_file in zip(files, opened, strict=True):
        nodes.append(_plan_nodes(node_file, file, edges, options, streamed, notes))
    for name in () if in_graph_file else options.id_column:
        _tables_with(nodes, name, shared=True)
    nodes = _with_distinct_names(_with_flags(nodes, options))
    _check_types(nodes, options)
    for node_table in nodes:
        note = f"{node_table.table.path}: ids from {node_table.id!r}"
        if node_table.labels:
            note += f"; labels, which training never sees, in {few(node_table.labels)}"
        notes.info(note)
    return ReadPlan(
        edges=edges,
        nodes=tuple(nodes),
        matrices=matrices,
        directed=options.directed,
        exact_ids=options.exact_ids,
        text_model=options.text_model,
        encoding=None if options.like is None else options.like.encoding,
        streamed=streamed,
        notes=tuple(notes),
    )


def _plan_graph_file(
    options: ReadOptions, entries: Sequence[FileOptions], notes: Notes
) -> tuple[EdgeTable, NodeTable]:
    """Plan a file such as GraphML, which holds a table of edges and one of nodes."""
    path = path_of(options.edges.source)
    assert path is not None
    entry = entries[0] if entries else FileOptions(path)
    named_by = entry.id
    if options.id_column and not options.nodes:
        named_by = options.id_column[0]
    options = replace(options, bipartite=bool(options.bipartite))
    dialect = options.edges.dialect
    network = read_network(path, dialect, named_by, bool(options.bipartite), options.directed)
    if network.directed and not options.directed:
        notes.info(f"{path}: its edges have a direction, which only --directed keeps")
    edges = _plan_edges(network.edges, [], options, notes)
    entry = replace(
        entry, id="id", types={**dict.fromkeys(network.drawing, "unused"), **entry.types}
    )
    nodes = _plan_nodes(network.nodes, entry, edges, options, False, notes)
    return edges, replace(nodes, named_by=network.named_by)


def _plan_edges(
    file: Grid | Table, node_files: Sequence[Grid | Table], options: ReadOptions, notes: Notes
) -> EdgeTable:
    known = options.model_columns
    chosen = (options.source_column, options.target_column, options.weight_column)
    recalled = (known.source_column, known.target_column, known.weight_column)
    named = [name for name in (*chosen, *recalled) if name is not None]

    def in_node_files(ids: Collection[str]) -> bool:
        return any(node_file.mentions(ids) for node_file in node_files)

    table = find_table(file, named, 2, in_node_files if node_files else None, notes.info)
    if not len(table.head):
        raise DGIError(f"{table.path} has no edges")
    source, target, weight = roles.edge_columns(table.head, chosen, recalled, options.unweighted)
    weights = "no weights" if weight is None else f"weights from {weight!r}"
    notes.info(f"{table.path}: edges from {source!r} to {target!r}; {weights}")
    unused = [
        name
        for name in table.names
        if name not in (source, target, weight)
        and not roles.is_row_number(name)
        and not roles.is_empty(table.head, name)
    ]
    if unused:
        advice = "; --weight-column names the weights" if weight is None else ""
        notes.warning(f"{table.path}: columns not used: {few(unused)}{advice}")
    if not options.exact_ids:
        id_checks.refuse_split_tuples(table.head, source)
        id_checks.refuse_lists(table.head, source, target)
    sides = None
    if known.bipartite:  # a model keeps its own names for the sides
        sides = (str(known.source_column), str(known.target_column))
    elif options.bipartite:
        sides = side_names(source, target)
    elif options.bipartite is None and are_two_kinds(table, source, target):
        sides = side_names(source, target)
        notes.info(f"{table.path}: two kinds of node, whose ids start with {few(sides)}")
    in_doubt = options.bipartite is None and not sides and may_be_two_kinds(source, target)
    return EdgeTable(table, source, target, weight, sides, in_doubt)


def _plan_nodes(
    file: Grid | Table,
    said: FileOptions,
    edges: EdgeTable,
    options: ReadOptions,
    streamed: bool,
    notes: Notes,
) -> NodeTable:
    known_id = options.model_columns.id_column
    named = [*options.id_column, *options.label_column, *options.exclude, *options.types]
    named += [*said.labels, *said.exclude, *said.types]
    named += filter(None, [said.id, known_id, edges.source, edges.target])
    table = find_table(file, named, 1, edges.table.mentions, notes.info)
    rows = table.head if streamed else table.whole
    if not len(rows):
        raise DGIError(f"{table.path} has no nodes")
    # Node tables are recognised by the ids of the first edges.
    first_edges = edges.table.head.first(_SAMPLED_IDS)
    ends = {name: first_edges.ids(name) for name in (edges.source, edges.target)}
    if said.id is not None:
        id_column = roles.column(table, said.id)
    else:
        recalled = [known_id, *ends] if edges.sides else [known_id]
        samples = [*ends.values(), *(edges.prefixed(name, ids) for name, ids in ends.items())]
        id_column = roles.id_column(rows, options.id_column, recalled, pa.concat_arrays(samples))
    side = None
    if said.side is not None:
        columns = dict(zip([*ends, *(edges.sides or ())], [*ends, *ends], strict=False))
        side = columns[require_known(f"side of {table.path}:", said.side, columns)]
    elif edges.sides:
        side = _side(rows, id_column, edges, ends)

    def is_feature(name: str) -> bool:
        is_padding = name.startswith("Unnamed: ") and roles.is_empty(rows, name)
        return name != id_column and not is_padding and not roles.is_row_number(name)

    features = {name: name for name in filter(is_feature, table.names)}
    types = dict.fromkeys(filter(rows.declares_categories, table.names), "category")
    types |= {roles.column(table, name): kind for name, kind in said.types.items()}
    labels = tuple(roles.column(table, name) for name in said.labels)
    exclude = tuple(roles.column(table, name) for name in said.exclude)
    return NodeTable(table, id_column, side, features, labels, exclude, types)


def _side(rows: Chunk, id_column: str, edges: EdgeTable, ends: dict[str, pa.Array]) -> str | None:
    """Return the end column whose nodes a table lists, or None if its ids say so themselves."""
    ids = rows.ids(id_column)
    is_source, is_target = (flags(pc.starts_with(ids, edges.prefix(name))) for name in ends)
    if (is_source | is_target).all():
        return None
    fitting = [name for name in ends if rows.table.has_header and roles.is_alike(name, id_column)]
    if id_space(id_column):
        fitting = [name for name in ends if id_space(name) == id_space(id_column)]
    if len(fitting) != 1:
        fitting = [name for name, sample in ends.items() if flags(pc.is_in(sample, ids)).any()]
    if len(fitting) != 1:
        path = rows.table.path
        raise DGIError(
            f"{path}: its ids could be those of {edges.source!r} or of {edges.target!r}; call its "
            f"column {id_column!r} by one of those names, or pass {either_flag(path, 'side', ends)}"
        )
    return fitting[0]


def _with_flags(nodes: list[NodeTable], options: ReadOptions) -> list[NodeTable]:
    """Apply the flags that name a column to each table that has it."""
    nodes = list(nodes)
    for name in options.exclude:
        for place, column in _tables_with(nodes, name):
            nodes[place] = replace(nodes[place], exclude=(*nodes[place].exclude, column))
    for name in options.label_column:
        for place, column in _tables_with(nodes, name):
            labels = dict.fromkeys([*nodes[place].labels, column])
            nodes[place] = replace(nodes[place], labels=tuple(labels))
    for name, kind in options.types.items():
        for place, column in _tables_with(nodes, name):
            nodes[place] = replace(nodes[place], types={**nodes[place].types, column: kind})
    return nodes


def _with_distinct_names(nodes: list[NodeTable]) -> list[NodeTable]:
    """Leave out the labels and the excluded columns, and keep chance namesakes apart."""
    taken: set[str] = set()
    named = []
    for number, node_table in enumerate(nodes, 1):
        left_out = {*node_table.labels, *node_table.exclude}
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
