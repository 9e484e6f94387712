"""Where the data of a text file or a sheet starts: below any titles and the header."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from dgi.errors import DGIError, few
from dgi.features.cells import is_blank
from dgi.io.tables import roles
from dgi.io.tables.files import either_flag, flag
from dgi.io.tables.grid import Grid, GridTable, Row
from dgi.io.tables.roles import END_NAMES, IDS, Name, is_number, is_position, stem
from dgi.io.tables.table import Table

# Whether another file has any of some ids.
type InOtherFile = Callable[[Collection[str]], bool]
# Words that head a column of ids more often than they are one.
_HEADINGS = {
    *(word for pair in END_NAMES for word in pair if len(word) > 1),
    *(*roles.NEVER_ENDS, *IDS, *roles.WEIGHTS, *roles.LABELS),
    *("name", "key", "vertex", "parent", "child", "left", "right", "user", "item"),
    *("friend", "follower", "followee", "person", "author", "paper", "citing", "cited", "product"),
    *("customer", "account", "movie", "page", "gene", "protein", "caller", "callee", "neighbor"),
}
_LETTER_PAIRS = (["u", "v"], ["s", "t"], ["i", "j"])
_ROWS_ABOVE_A_HEADER = 20


def find_table(
    file: Grid | Table,
    named: Collection[Name] = (),
    ids: int = 1,
    in_other_file: InOtherFile | None = None,
    note: Callable[[str], object] = lambda text: None,
) -> Table:
    """Return the table in a file. If its dialect does not say where that starts, find out.

    Args:
        file: From `open_file`. A `Table` passes through.
        named: Columns that the user or a model named, which a header would have.
        ids: How many ids a row starts with: 2 for edges, and otherwise 1.
        in_other_file: Tells whether a related file has some ids, which are then no header.
        note: Is told of any rows that are skipped.
    """
    if isinstance(file, Table):
        return file
    dialect = file.dialect
    if dialect.header is not None and dialect.skip_rows is not None:
        return GridTable(file, dialect)
    dialect = replace(dialect, skip_rows=dialect.skip_rows or 0)
    head = file.head
    wanted = {stem(name) for name in named if not is_position(name)} - {""}
    may_have_header = dialect.header is not False
    top = _known_header(file, wanted, ids) if may_have_header else None
    has_header = True
    if top is None:
        width = file.width
        top = next((i for i, row in enumerate(head) if not _is_title(row, head, width)), 0)
        comment = file.last_comment or []
        if may_have_header and len(comment) == width and _names_columns(comment, wanted, ids):
            return GridTable(file, replace(dialect, header=False, columns=tuple(comment)))
        if may_have_header and top == 1 and _lacks_first_name(head, width, wanted, ids):
            return GridTable(file, replace(dialect, header=True, columns=("", *head[0].cells)))
        if dialect.header is None:
            has_header = _is_header(file, head[top], head[top + 1 :], ids, in_other_file)
        else:
            has_header = dialect.header
        # With no header, a title could be a row that is cut short, unless a blank row follows it.
        set_apart = top > 0 and head[top].line > head[top - 1].line + 1
        if not has_header and not (set_apart and all(_filled(row) == 1 for row in head[:top])):
            top = 0
    if top:
        dialect = replace(dialect, skip_rows=head[top].line - 1)
    table = GridTable(file, replace(dialect, header=has_header))
    if ids == 2:
        _require_one_header(file, head[top + has_header :])
    if top:
        note(f"{file.path}: skipped what is above {file.unit} {head[top].line}")
    return table


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _is_title(row: Row, head: Sequence[Row], width: int) -> bool:
    lone = _filled(row) == 1 and bool(row.cells[0]) and not is_number(row.cells[0])
    return len(row.cells) != width or (lone and all(_filled(later) > 1 for later in head[-2:]))


def _lacks_first_name(head: Sequence[Row], width: int, wanted: set[str], ids: int) -> bool:
    """Tell whether the first row is a header as R writes it, with no name for the row names."""
    names = head[0].cells
    row_names = {row.cells[0] for row in head[1:]}
    if len(names) != width - 1 or len(names) < 2 or len(row_names) < len(head) - 1:
        return False
    later = {cell for row in head[1:] for cell in row.cells}
    worded = later.isdisjoint(names) and not any(map(is_number, names))
    return _names_columns(names, wanted, ids) or (worded and is_number(head[1].cells[0]))


def _names_columns(cells: Sequence[str], wanted: set[str], ids: int) -> bool:
    words = {stem(cell) for cell in cells if not re.search(r"\d", cell) or stem(cell) in wanted}
    usual = any(words >= {*pair} for pair in END_NAMES) if ids == 2 else words & {*IDS}
    return bool(usual or words & wanted or (ids == 1 and any(map(roles.is_neo4j_id, cells))))


def _known_header(grid: Grid, wanted: set[str], ids: int) -> int | None:
    """Return the place in `grid.head` of the first row that names columns that matter."""
    head = grid.head
    for place, row in enumerate(head[:_ROWS_ABOVE_A_HEADER]):
        numeric = any(map(is_number, row.cells if place else row.cells[:1]))
        if numeric or not _names_columns(row.cells, wanted, ids):
            continue
        if _is_no_header(head, place, wanted):
            continue
        set_apart = place == 0 or row.line > head[place - 1].line + 1
        sparser = all(
            _filled(above) < _filled(row) or len(above.cells) != len(row.cells)
            for above in head[:place]
        )
        if set_apart or sparser:
            return place
        if grid.dialect.header:
            return None
        raise _unclear_start(grid, row)
    return None


def _is_no_header(head: Sequence[Row], row: int, wanted: set[str]) -> bool:
    """Tell whether a row is a title with such names, or has values such as user1 above user2."""
    cells = head[row].cells
    below = head[row + 1 : row + 4]
    if below and all(len(later.cells) != len(cells) for later in below):
        return _filled(head[row]) > 1
    others = [other for _, other in head if len(other) == len(cells) and other != cells]
    for column, cell in enumerate(cells):
        if _names_columns([cell], wanted, 1):
            again = sum(stem(other[column]) == stem(cell) for other in others)
            if again > 1 or (again and re.search(r"\d", cell)):
                return True
    return False


def _unclear_start(grid: Grid, row: Row) -> DGIError:
    return DGIError(
        f"{grid.path}, {grid.unit} {row.line}: {few(row.cells, 3)} looks like a header below "
        f"other rows; if so, pass {flag(grid.path, 'skip-rows', row.line - 1)}, and otherwise "
        f"{either_flag(grid.path, 'header')}"
    )


def _is_header(
    grid: Grid, row: Row, body: Sequence[Row], ids: int, in_other_file: InOtherFile | None
) -> bool:
    """Tell whether a first row with no name that we know is a header, by the surest signs first."""
    cells = row.cells
    full_rows = (later.cells for later in body if len(later.cells) == len(cells))
    columns = [*zip(*full_rows, strict=True)]
    leading = cells[:ids]
    later_ids = {cell for column in columns[:ids] for cell in column}
    numeric = [cell for cell, column in zip(cells, columns, strict=False) if _are_numbers(column)]
    counting = cells == [*map(str, range(len(cells)))]  # as pandas names columns
    if not cells[0] or (counting and len(cells) > 3):
        return True
    if counting and columns and not _are_numbers(columns[0]):
        return True
    letter_pair = [cell.lower() for cell in leading] in _LETTER_PAIRS
    recur = not later_ids.isdisjoint(leading)
    if recur and not letter_pair:
        return False
    if any(not is_number(cell) and not is_blank(cell) for cell in numeric):
        return True
    if any(map(is_number, leading)):
        return False
    alike = not {*map(_shape, later_ids)}.isdisjoint(map(_shape, leading))
    numbered_alike = alike and any(char.isdigit() for cell in leading for char in cell)
    headed = any(stem(cell) in _HEADINGS for cell in leading) and not numbered_alike
    if (headed and not numeric) or (letter_pair and not recur):
        return True
    if numeric:  # a header may name years, but no header repeats itself or has fractions
        years = all(map(str.isdecimal, numeric)) and len({*numeric}) == len(numeric)
        if ids == 2 or not years:
            return False
    if in_other_file and in_other_file(leading):
        return False
    if numeric:
        if headed or not alike:
            return True
    elif ids == 2 and grid.mentions(leading, row.line):
        return False
    elif not alike and body:
        return True
    elif in_other_file:  # the other file would have named these ids
        return not any(cell in column for cell, column in zip(cells, columns, strict=False))
    raise DGIError(
        f"{grid.path}, {grid.unit} {row.line}: {few(cells, 3)} could be a header or data; "
        f"pass {either_flag(grid.path, 'header')}"
    )


def _are_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in {*cells} if not is_blank(cell)]
    return bool(filled) and all(map(is_number, filled))


def _shape(cell: str) -> str:
    """Return a cell's runs of digits, capitals and letters, as `Aa-9` for Web-01 and Cache-7."""
    return re.sub(r"(.)\1+", r"\1", "".join(map(_kind_of_character, cell)))


def _kind_of_character(char: str) -> str:
    if char.isdigit():
        return "9"
    if char.isupper():
        return "A"
    return "a" if char.isalpha() else char


def _require_one_header(grid: Grid, rows: Sequence[Row]) -> None:
    """Fail on two words above edges that are all numbers: they are one more header, and no edge."""
    worded = [all(cell and not is_number(cell) for cell in row.cells[:2]) for row in rows]
    count = worded.index(False) if False in worded else 0
    numbered = all(is_number(cell) for row in rows[count:] for cell in row.cells[:2])
    if 0 < count <= 3 < len(rows) - count and numbered and grid.dialect.header is None:
        raise _unclear_start(grid, rows[count - 1])
