"""What the rows and columns of a table mean: where it starts, and which column plays which part."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError, few, require_known
from dgi.features.attributes import find_name
from dgi.features.cells import as_text, flags, is_blank, is_list, is_text, matches, refuse
from dgi.features.numbers import NUMBER, numbers, plain_numbers
from dgi.io.tables import Grid, Part, Row, Table
from dgi.io.tables.files import flag

Name = str | int
# Whether another file has any of some ids.
Witness = Callable[[Collection[str]], bool]

_SOURCES = ("source", "src", "from", "origin", "head", "subject", "sender")
_TARGETS = ("target", "dst", "dest", "destination", "to", "tail", "object", "receiver", "recipient")
_IDS = ("id", "node")
_WEIGHTS = ("weight", "weights", "edgeweight")
_LABELS = ("label", "labels", "class", "y")
_NEVER_ENDS = (
    *("id", "edge", "index", "time", "timestamp", "date"),
    *("type", "label", "relation", "relationship", "predicate", "interaction"),
)
# Words that head a column of ids more often than they are one.
_HEADINGS = {
    *(*_SOURCES, *_TARGETS, *_NEVER_ENDS, *_IDS, *_WEIGHTS, *_LABELS),
    *("name", "key", "vertex", "start", "end", "parent", "child", "left", "right", "user", "item"),
    *("friend", "follower", "followee", "person", "author", "paper", "citing", "cited", "product"),
    *("customer", "account", "movie", "page", "gene", "protein", "caller", "callee", "neighbor"),
}
_LETTER_PAIRS = (["u", "v"], ["s", "t"], ["i", "j"])
# What pandas and R call the row numbers that they write before the data.
_ROW_NUMBERS = re.compile(r"|Unnamed: 0(\.\d+)?")
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|totale|sum|summe|gesamt|average|mean):?")
_NUMBER = re.compile(NUMBER)
_ROWS_ABOVE_A_HEADER = 20
_SAMPLED_ROWS = 10_000


def settle(table: Table, named: Collection[Name], ids: int, witness: Witness | None) -> str | None:
    """Find a grid's header and first row, and say what was skipped above them.

    `named` has columns that the user or a model named. A row starts with so many `ids`.
    """
    if not isinstance(table, Grid):
        return None
    head, told, width = table.head, table.dialect.header, table.width
    wanted = {_word(name) for name in named if not _is_position(name)} - {""}
    top = None if told is False else _known_header(table, wanted, ids)
    if top is None:
        top = next((at for at, row in enumerate(head) if not _is_title(row, head, width)), 0)
        remark = table.remark or []
        if told is not False and len(remark) == width and _names_columns(remark, wanted, ids):
            table.settle(0, remark)
            return None
        if told is None:
            told = _is_header(table, head[top], head[top + 1 :], ids, witness)
        # With no header, a title could be a row that is cut short, unless a blank row follows it.
        apart = top and head[top].line > head[top - 1].line + 1
        if not told and not (apart and all(_filled(row) == 1 for row in head[:top])):
            top = 0
    else:
        told = True
    names = [head[top].cells[0].removeprefix("#") or head[top].cells[0], *head[top].cells[1:]]
    table.settle(top + told, names if told else None)
    if ids == 2:
        _require_one_header(table, head[top + told :])
    return f"skipped what is above {table.unit} {head[top].line}" if top else None


def column(table: Table, name: Name) -> str:
    """The column of that name in any letter case, or at that position, counted from 0."""
    if (found := find_column(table, name)) is None:
        if isinstance(table, Grid) and not table.has_header:
            last = len(table.names) - 1
            raise DGIError(
                f"{table.path} has no header, so its columns are 0 to {last}, not {name}"
            )
        return require_known(f"column in {table.path}:", str(name), table.names)
    return found


def find_column(table: Table, name: Name | None) -> str | None:
    if name is None:
        return None
    found = find_name(str(name), table.positions)
    if found is None and _is_position(name) and -len(table.names) <= int(name) < len(table.names):
        return table.names[int(name)]
    return found


def edge_columns(
    first: Part, chosen: Sequence[Name | None], known: Sequence[str | None]
) -> tuple[str, str, str | None]:
    """The source, target and weight: as the user chose, as a model knows them, or as usual."""
    table = first.table
    source, target, weight = (
        _recalled(table, old) if new is None else column(table, new)
        for new, old in zip(chosen, known, strict=True)
    )
    taken = [name for name in (source, target, weight) if name is not None]
    if len(set(taken)) < len(taken):
        raise DGIError(f"{table.path}: source, target and weight must be different columns")
    spare = [name for name in table.names if name not in taken and not is_row_number(name)]
    if weight is None and (weight := _called(spare, _WEIGHTS) or _networkx_weights(first)):
        spare.remove(weight)
    if len(spare) < (source is None) + (target is None):
        raise DGIError(
            f"{table.path} needs a source and a target, but has the columns {few(table.names)}; "
            "if they are not told apart, pass --delimiter"
        )
    usual = _called(spare, _SOURCES), _called(spare, _TARGETS)
    # One such name alone may mean something else, as the source of the data does.
    if len(spare) <= 2 or ((source or usual[0]) and (target or usual[1])):
        source = usual[0] if source is None else source
        target = usual[1] if target is None else target
    rest = [name for name in spare if name not in (source, target)]
    rest.sort(key=lambda name: _word(name) in _NEVER_ENDS)
    if source is None and target is None:
        _require_clear_ends(first, rest)
    source = rest.pop(0) if source is None else source
    return source, rest.pop(0) if target is None else target, weight


def weights(part: Part, name: str) -> Any:
    with part.reading(name) as cells:
        written = cells
        if _holds_attributes(cells):
            found = pc.extract_regex(cells, r"'weight': (?:np\.\w+\()?(?P<w>[^,})]+)")
            written = pc.struct_field(found, "w").fill_null("1")
        values = numbers(written, part.table.decimal, "; fix it, or choose another --weight-column")
        refuse(cells, np.isnan(values), "is not a number, and every edge needs a weight")
        refuse(cells, values < 0, "is negative, which no weight may be")
        return values


def id_column(
    first: Part, chosen: Sequence[Name], known: Sequence[str | None], ends: pa.Array
) -> str:
    """The column that names the nodes. `ends` has some of the ids that it should hold."""
    table = first.table
    for found in (*(find_column(table, name) for name in chosen), _recalled(table, known[0])):
        if found is not None:
            return found
    usual = [name for word in _IDS for name in table.names if _word(name) == word]
    usual += [name for side in known[1:] if (name := _recalled(table, side))]
    leading = table.names[: 1 + is_row_number(table.names[0])]
    ends = ends[:_SAMPLED_ROWS].unique()
    shares = {name: _share_named(first, name, ends) for name in dict.fromkeys(usual + leading)}
    if fitting := [name for name in usual if shares[name]]:
        return fitting[0]
    if len(leading) == 2 and all(map(shares.get, leading)):
        if first.ids(leading[0]).equals(first.ids(leading[1])):
            return leading[1]
        raise DGIError(
            f"{table.path}: the ids could be the unnamed first column or {leading[1]!r}; "
            f"say which with --id-column {leading[0]!r} or --id-column {leading[1]!r}"
        )
    if fitting := [name for name in leading if shares[name]]:
        return fitting[0]
    others = (name for name in table.names[:100] + table.names[-1:] if name not in shares)
    return next((n for n in others if _share_named(first, n, ends) > 0.5), (usual + leading)[0])


def label_column(table: Table, key: str) -> str:
    """Where no one named the labels."""
    rest = [name for name in table.names if name != key and not is_row_number(name)]
    if found := rest[0] if len(rest) == 1 else _called(rest, _LABELS):
        return found
    raise DGIError(f"{table.path}: say with --label-column which has the labels, of {few(rest)}")


def is_row_number(name: str) -> bool:
    return bool(_ROW_NUMBERS.fullmatch(name))


def is_empty(part: Part, name: str) -> bool:
    cells = part.cells(name)[:_SAMPLED_ROWS]
    return is_text(cells) and bool(matches(cells.drop_null(), r"\s*|\{\}").all())


def is_alike(one: str, other: str) -> bool:
    """As `user` and `UserId` are."""
    return _word(one) == _word(other)


def refuse_totals(last: Part, key: str, is_lone: Callable[[str], bool]) -> None:
    """A spreadsheet's last row may be no node. `is_lone` says that an id occurs nowhere else."""
    table = last.table
    if isinstance(table, Grid) and len(last):
        for name in dict.fromkeys([table.names[0], key]):
            cell = last.cells(name)[-1].as_py().strip()
            if _TOTAL.fullmatch(cell) and is_lone(last.cells(key)[-1].as_py().strip()):
                raise DGIError(
                    f"{table.path}, {table.place(last.start + len(last) - 1)}: {cell!r} looks like "
                    "a row of totals; delete it, or move it up if it is data"
                )


def _word(name: Name) -> str:
    """What is left of `FromNodeId`, `source_name` or `user2`: from, source, user."""
    letters = re.sub(r"[\W\d_]+", "", str(name).casefold())
    return re.sub(r"(?<=.)(node)?(id|name)?$", "", letters, count=1)


def _is_position(name: Name) -> bool:
    return bool(re.fullmatch(r"-?\d{1,9}", str(name)))


def _called(names: Sequence[str], words: Sequence[str]) -> str | None:
    return next((name for word in words for name in names if _word(name) == word), None)


def _recalled(table: Table, name: str | None) -> str | None:
    return None if name is None else find_name(name, table.positions)


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _is_title(row: Row, head: Sequence[Row], width: int) -> bool:
    lone = _filled(row) == 1 and bool(row.cells[0]) and not _is_number(row.cells[0])
    return len(row.cells) != width or (lone and all(_filled(later) > 1 for later in head[-2:]))


def _names_columns(cells: Sequence[str], wanted: set[str], ids: int) -> bool:
    words = {_word(cell) for cell in cells if not re.search(r"\d", cell) or _word(cell) in wanted}
    usual = words & {*_SOURCES} and words & {*_TARGETS} if ids == 2 else words & {*_IDS}
    return bool(usual or words & wanted)


def _known_header(table: Grid, wanted: set[str], ids: int) -> int | None:
    """The first row that has the names of columns that matter."""
    head = table.head
    for at, row in enumerate(head[:_ROWS_ABOVE_A_HEADER]):
        numeric = any(map(_is_number, row.cells if at else row.cells[:1]))
        if numeric or not _names_columns(row.cells, wanted, ids):
            continue
        if _is_no_header(head, at, wanted):
            continue
        set_apart = at == 0 or row.line > head[at - 1].line + 1
        sparser = all(
            _filled(above) < _filled(row) or len(above.cells) != len(row.cells)
            for above in head[:at]
        )
        if set_apart or sparser:
            return at
        if table.dialect.header:
            return None
        raise _unclear_start(table, row)
    return None


def _is_no_header(head: Sequence[Row], row: int, wanted: set[str]) -> bool:
    """A title that happens to use such names, or values such as user1 above user2."""
    cells, below = head[row].cells, head[row + 1 : row + 4]
    if below and all(len(later.cells) != len(cells) for later in below):
        return _filled(head[row]) > 1
    others = [other for _, other in head if len(other) == len(cells) and other != cells]
    for at, cell in enumerate(cells):
        if _names_columns([cell], wanted, 1):
            again = sum(_word(other[at]) == _word(cell) for other in others)
            if again > 1 or (again and re.search(r"\d", cell)):
                return True
    return False


def _unclear_start(table: Grid, row: Row) -> DGIError:
    return DGIError(
        f"{table.path}, {table.unit} {row.line}: {few(row.cells, 3)} looks like a header below "
        f"other rows; if so, pass {flag(table.path, 'skip-rows', row.line - 1)}, and otherwise "
        f"{flag(table.path, 'header', 'yes')} or {flag(table.path, 'header', 'no')}"
    )


def _is_header(
    table: Grid, row: Row, body: Sequence[Row], ids: int, witness: Witness | None
) -> bool:
    """For a first row with no name that we know. The surest signs come first."""
    cells = row.cells
    columns = [
        *zip(*(later.cells for later in body if len(later.cells) == len(cells)), strict=True)
    ]
    own, later_ids = cells[:ids], {cell for column in columns[:ids] for cell in column}
    numeric = [cell for cell, column in zip(cells, columns, strict=False) if _are_numbers(column)]
    counting = cells == [str(at) for at in range(len(cells))]  # as pandas names columns
    if not cells[0] or (counting and len(cells) > 3):
        return True
    if counting and columns and not _are_numbers(columns[0]):
        return True
    if [cell.lower() for cell in own] not in _LETTER_PAIRS and not later_ids.isdisjoint(own):
        return False
    if any(not _is_number(cell) and not is_blank(cell) for cell in numeric):
        return True
    if any(map(_is_number, own)):
        return False
    alike = not {*map(_shape, later_ids)}.isdisjoint(map(_shape, own))
    numbered_alike = alike and any(char.isdigit() for cell in own for char in cell)
    headed = any(_word(cell) in _HEADINGS for cell in own) and not numbered_alike
    if headed and not numeric:
        return True
    if [cell.lower() for cell in own] in _LETTER_PAIRS and later_ids.isdisjoint(own):
        return True
    if numeric:  # a header may name years, but no header repeats itself or has fractions
        years = all(map(str.isdecimal, numeric)) and len({*numeric}) == len(numeric)
        if ids == 2 or not years or (witness and witness(own)):
            return False
        if headed or not alike:
            return True
    elif (witness and witness(own)) or (ids == 2 and table.mentions(own, row.line)):
        return False
    elif not alike and body:
        return True
    elif witness:  # the other file would have named these ids
        return not any(cell in column for cell, column in zip(cells, columns, strict=False))
    raise DGIError(
        f"{table.path}, {table.unit} {row.line}: {few(cells, 3)} could be a header or data; "
        f"pass {flag(table.path, 'header', 'yes')} or {flag(table.path, 'header', 'no')}"
    )


def _are_numbers(cells: Sequence[str]) -> bool:
    filled = [cell for cell in {*cells} if not is_blank(cell)]
    return bool(filled) and all(map(_is_number, filled))


def _shape(cell: str) -> str:
    """`Aa-9` for Web-01 and Cache-7."""
    kinds = (
        "9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in cell
    )
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))


def _require_one_header(table: Grid, rows: Sequence[Row]) -> None:
    """Two words above edges that are all numbers are one more header, and no edge."""
    worded = [not any(_is_number(c) or not c for c in row.cells[:2]) for row in rows]
    count = worded.index(False) if False in worded else 0
    numbered = all(_is_number(cell) for row in rows[count:] for cell in row.cells[:2])
    if 0 < count <= 3 < len(rows) - count and numbered and table.dialect.header is None:
        raise _unclear_start(table, rows[count - 1])


def _holds_attributes(cells: pa.Array) -> bool:
    return is_text(cells) and bool(len(cells)) and bool(matches(cells[:1], r"\{('.*)?\}")[0])


def _networkx_weights(part: Part) -> str | None:
    """The column in which `networkx.write_edgelist` put weights."""
    cells = part.cells(name := part.table.names[-1])
    weighted = _holds_attributes(cells) and flags(pc.match_substring(cells, "'weight':")).any()
    return name if weighted else None


def _require_clear_ends(first: Part, names: Sequence[str]) -> None:
    """In `a,likes,b`, or in a matrix, the first two columns are not the ends."""
    square = len(names) > 3 and len(first) in (len(names) - 1, len(names))
    if square and all(plain_numbers(first.cells(name), None) is not None for name in names[1:]):
        raise DGIError(
            f"{first.table.path} looks like an adjacency matrix; list its edges, or save it as "
            ".mtx, or else pass --source-column and --target-column"
        )
    cells = {name: first.cells(name)[:_SAMPLED_ROWS] for name in names[:6]}
    texts = {n: as_text(c).unique() for n, c in cells.items() if is_text(c) and len(names) > 2}

    def shared(one: str, other: str) -> bool:
        common = flags(pc.is_in(texts[one], texts[other])).sum()
        return bool(common > 0.1 * min(len(texts[one]), len(texts[other])))

    if {*names[:2]} <= texts.keys() and not shared(*names[:2]):
        named = [name for name in texts if plain_numbers(texts[name], None) is None]
        for one, other in combinations(named, 2):
            if shared(one, other):
                raise DGIError(
                    f"{first.table.path}: the edges could join the columns {names[0]!r} and "
                    f"{names[1]!r}, or {one!r} and {other!r}; pass --source-column and "
                    "--target-column"
                )


def _share_named(first: Part, name: str, ends: pa.Array) -> float:
    """Of `ends`, the share in a column that could hold ids."""
    cells = first.cells(name)
    if is_list(cells) or not len(ends):
        return 0
    texts = as_text(cells)
    if len(texts[:_SAMPLED_ROWS].unique()) < 0.5 * len(texts[:_SAMPLED_ROWS]):
        return 0
    return len(texts.filter(flags(pc.is_in(texts, ends))).unique()) / len(ends)
