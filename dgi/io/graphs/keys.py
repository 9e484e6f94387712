"""In a typed graph: which columns are keys, and the type of node that each one names."""

from collections.abc import Sequence

from dgi.io.graphs.sides import id_space, kind_of_thing
from dgi.io.tables import Table, roles
from dgi.io.tables.roles import is_key

_SAMPLED_ROWS = 10_000


class TypeNames:
    """Gives all columns for one kind of thing one name: that of the first, or the one `known`."""

    def __init__(self, known: Sequence[str] = ()) -> None:
        self._names = {kind_of_thing(name): name for name in known}

    def of(self, column: str) -> str:
        """Return the type of the nodes in a column, such as `driverId` or `from_account`."""
        kind = kind_of_thing(column)
        is_plain = roles.stem(column).startswith(kind[:-1])  # with no word such as "from" before it
        return self._names.setdefault(kind, id_space(column) or (column if is_plain else kind))


def listed_kind(table: Table, id_column: str) -> str:
    """Return the kind of thing that a table of nodes lists, by its id column or else its name."""
    kind = kind_of_thing(id_column)
    return kind_of_thing(table_name(table)) if kind == "node" else kind


def table_name(table: Table) -> str:
    """Return a file's name without its extensions."""
    return table.path.name.partition(".")[0]


def key_columns(table: Table, others: Sequence[Table], listed: set[str]) -> list[str]:
    """Return the columns of an edge table that name nodes. There may be fewer than two.

    Keys are those of the `listed` kinds, and those that `others` have too. Only if that gives fewer
    than two do other ids count, and last of all the rows' own.
    """
    shared = {kind_of_thing(name) for other in others for name in other.names if is_key(name)}
    ids = [name for name in table.names if is_key(name)]
    keys = {name for name in table.names if kind_of_thing(name) in listed}
    keys |= {name for name in ids if kind_of_thing(name) in shared}
    for more in ([name for name in ids if _repeats(table, name)], ids):
        if len(keys) < 2:
            keys.update(more)
    return [name for name in table.names if name in keys]


def _repeats(table: Table, name: str) -> bool:
    cells = table.head.cells(name)[:_SAMPLED_ROWS]
    return bool(len(cells.unique()) < len(cells))
