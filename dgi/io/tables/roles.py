"""What the columns of a table mean: which are the ends, the weight, the id and the label."""

import re
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError, few, require_known
from dgi.features.attributes import find_name
from dgi.features.cells import (
    as_text,
    flags,
    is_list,
    is_text,
    matches,
    refuse,
    without_blanks,
)
from dgi.features.dates import DATE, is_date
from dgi.features.numbers import NUMBER, numbers, plain_numbers
from dgi.io.tables.table import Chunk, Table

Name = str | int

END_NAMES = (
    *(("source", "target"), ("source", "destination"), ("source", "dest"), ("from", "to")),
    *(("src", "dst"), ("src", "dest"), ("src", "tgt"), ("origin", "destination")),
    *(("origin", "dest"), ("head", "tail"), ("h", "t"), ("subject", "object"), ("start", "end")),
    *(("sender", "receiver"), ("sender", "recipient")),
)
_SOURCES, _TARGETS = zip(*END_NAMES, strict=True)
IDS = ("id", "node")
WEIGHTS = ("weight", "weights", "edgeweight")
_CLASSES = ("label", "labels", "class")
LABELS = (*_CLASSES, "y")
DESCRIPTIONS = ("description", "text")
TIMES = ("timestamp", "datetime", "time", "date", "step", "timestep", "t")
_SERIES = ("id", "series", "sequence", "unique", "item", "case", "sample", "recording")
NEVER_ENDS = (
    *("edge", "index", "time", "timestamp", "date"),
    *("type", "label", "relation", "relationship", "predicate", "interaction"),
)
# What pandas and R call the row numbers that they write before the data.
_ROW_NUMBERS = re.compile(r"|Unnamed: 0(\.\d+)?")
_NUMBER = re.compile(NUMBER)
_SAMPLED_ROWS = 10_000
_END_CANDIDATES, _MATRIX_VALUES = 8, 11
# Two columns with this share of their values in common hold the same kind of thing.
_ALIKE = 0.3


def column(table: Table, name: Name) -> str:
    """The column of that name in any letter case, or at that position, counted from 0."""
    if (found := find_column(table, name)) is None:
        if not table.has_header:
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
    if found is None and is_position(name) and -len(table.names) <= int(name) < len(table.names):
        return table.names[int(name)]
    return found


def edge_columns(
    first: Chunk, chosen: Sequence[Name | None], known: Sequence[str | None], unweighted: bool
) -> tuple[str, str, str | None]:
    """The source, target and weight: as the user chose, as a model knows them, or as usual."""
    table = first.table
    source, target, weight = (
        _recalled(table, old) if new is None else column(table, new)
        for new, old in zip(chosen, known, strict=True)
    )
    if unweighted:
        weight = None
    taken = [name for name in (source, target, weight) if name is not None]
    if len(set(taken)) < len(taken):
        raise DGIError(f"{table.path}: source, target and weight must be different columns")
    spare = [name for name in table.names if name not in taken and not is_row_number(name)]
    unweighted_model = known[0] is not None and known[2] is None
    if weight is None and not (unweighted or unweighted_model):
        weight = _called(spare, WEIGHTS) or _networkx_weights(first)
        spare = [name for name in spare if name != weight]
    if len(spare) < (source is None) + (target is None):
        raise DGIError(
            f"{table.path} needs a source and a target, but has the columns {few(table.names)}; "
            "if they are not told apart, pass --delimiter"
        )
    if source is None and target is None:
        return *_ends(first, spare), weight
    other = _called(spare, _SOURCES if source is None else _TARGETS) or [*spare, ""][0]
    return other if source is None else source, other if target is None else target, weight


def weights(chunk: Chunk, name: str) -> Any:
    with chunk.reading(name) as cells:
        written = cells
        if _holds_attributes(cells):
            found = pc.extract_regex(cells, r"'weight': (?:np\.\w+\()?(?P<w>[^,})]+)")
            written = pc.struct_field(found, "w").fill_null("1")
        values = numbers(
            written, chunk.table.decimal, "; fix it, or choose another --weight-column"
        ).values
        refuse(cells, np.isnan(values), "is not a number, and every edge needs a weight")
        refuse(cells, values < 0, "is negative, which no weight may be")
        return values


def id_column(
    first: Chunk, chosen: Sequence[Name], known: Sequence[str | None], ends: pa.Array
) -> str:
    """The column that names the nodes. `ends` has some of the ids that it should hold."""
    table = first.table
    for found in (*(find_column(table, name) for name in chosen), _recalled(table, known[0])):
        if found is not None:
            return found
    usual = [name for word in IDS for name in table.names if stem(name) == word]
    usual += [name for side in known[1:] if (name := _recalled(table, side))]
    leading = table.names[: 1 + is_row_number(table.names[0])]
    ends = ends[:_SAMPLED_ROWS].unique()
    shares = {name: _share_named(first, name, ends) for name in dict.fromkeys(usual + leading)}
    fitting = [name for name in usual if shares[name]][:1] or [*filter(shares.get, leading)]
    if len(fitting) == 2 and first.ids(fitting[0]).equals(first.ids(fitting[1])):
        return fitting[1]
    if len(fitting) < 2 and (share := shares[fitting[0]] if fitting else 0) < 0.5:
        others = (name for name in table.names[:100] + table.names[-1:] if name not in shares)
        least = 0.9 if share else 0.5
        fitting += [name for name in others if _share_named(first, name, ends) > least][:1]
    if len(fitting) > 1:
        either = " or ".join(f"--id-column {name!r}" for name in fitting)
        raise DGIError(f"{table.path}: two columns could hold the ids; say which with {either}")
    return (fitting + usual + leading)[0]


def label_column(table: Table, key: str) -> str:
    """Where no one named the labels."""
    rest = [name for name in table.names if name != key and not is_row_number(name)]
    if found := rest[0] if len(rest) == 1 else _called(rest, LABELS):
        return found
    raise DGIError(f"{table.path}: say with --label-column which has the labels, of {few(rest)}")


def series_columns(
    first: Chunk, key: Name | None, time: Name | None, exclude: Sequence[Name], known: Sequence[str]
) -> tuple[str | None, str | None, list[str]]:
    """Of a table with a row for each step: the series' id, the time, and the channels.

    If a model has `known` channels, they are the only ones.
    """
    table = first.table
    key, time = (None if name is None else column(table, name) for name in (key, time))
    taken = {key, time, *(column(table, name) for name in exclude)}
    channels = [column(table, name) for name in known] if table.has_header else []
    rest = [name for name in table.names if name not in taken and name not in channels]
    time = time or _called(rest, TIMES)
    if time is None and is_date(first.cells(table.names[0])):  # a DataFrame's index
        time = table.names[0]
    rest = [n for n in rest if n != time and not is_row_number(n) and not is_empty(first, n)]
    ids = [name for name in rest if re.search(r"[\W_](?i:id)$|[a-z](Id|ID)$", name)]
    if key is None and (key := _called(rest, _SERIES)) is None and len(ids) == 1:
        key = ids[0]
    if channels:
        return key, time, channels
    if doubtful := [
        name for name in rest if name != key and (name in ids or stem(name) in _CLASSES)
    ]:
        raise DGIError(
            f"{table.path}: {few(doubtful)} may be no measurement; name it with --exclude or "
            "--id-column, or rename it to keep it as a channel"
        )
    return key, time, [name for name in rest if name != key]


def description_columns(first: Chunk) -> tuple[str, str]:
    """The label and its description: by their names, or else the only two."""
    names = [name for name in first.table.names if not is_row_number(name)]
    text, label = _called(names, DESCRIPTIONS), _called(names, (*_CLASSES, "name"))
    rest = [name for name in names if name not in (text, label) and not is_empty(first, name)]
    if len(rest) == (label is None) + (text is None) or (label and text):
        return label or rest[0], text or rest[-1]
    raise DGIError(f"{first.table.path} needs the columns label and description, not {few(names)}")


def holds_edges(table: Table) -> bool | None:
    """Whether its columns are named as those of edges or of series are, if as either."""
    if _named_pairs(table.names):
        return True
    return False if _called(table.names, TIMES) else None


def is_row_number(name: str) -> bool:
    return bool(_ROW_NUMBERS.fullmatch(name))


def is_empty(chunk: Chunk, name: str) -> bool:
    cells = chunk.cells(name)[:_SAMPLED_ROWS]
    return is_text(cells) and bool(matches(cells.drop_null(), r"\s*|\{\}").all())


def is_alike(one: str, other: str) -> bool:
    """As `user` and `UserId` are."""
    return stem(one) == stem(other)


def stem(name: Name) -> str:
    """What is left of `FromNodeId`, `source_name` or `user2`: from, source, user."""
    letters = re.sub(r"\(.*\)|:(float|double|int|long)$|[\W\d_]", "", str(name).casefold())
    return re.sub(r"(?<=.)(node)?(id|name)?$", "", letters, count=1)


def is_position(name: Name) -> bool:
    return bool(re.fullmatch(r"-?\d{1,9}", str(name)))


def _called(names: Sequence[str], words: Sequence[str]) -> str | None:
    return next((name for word in words for name in names if stem(name) == word), None)


def _recalled(table: Table, name: str | None) -> str | None:
    return None if name is None else find_name(name, table.positions)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _holds_attributes(cells: pa.Array) -> bool:
    return is_text(cells) and bool(len(cells)) and bool(matches(cells[:1], r"\{('.*)?\}")[0])


def _networkx_weights(chunk: Chunk) -> str | None:
    """The column in which `networkx.write_edgelist` put weights."""
    cells = chunk.cells(name := chunk.table.names[-1])
    weighted = _holds_attributes(cells) and flags(pc.match_substring(cells, "'weight':")).any()
    return name if weighted else None


def _ends(first: Chunk, names: Sequence[str]) -> tuple[str, str]:
    """By their names, or else the first two that could hold ids, if nothing is against it."""
    _refuse_matrix(first, names)
    named = _named_pairs(names)
    looked_at = dict.fromkeys(
        [*names[:_END_CANDIDATES], *(name for pair in named for name in pair)]
    )
    values = {name: _possible_ids(first, name) for name in looked_at}
    usable = [n for n in looked_at if values[n] and stem(n) not in NEVER_ENDS]
    if len(names) == 2 or len(usable) < 2:
        lone = stem(names[0]) in _TARGETS or stem(names[1]) in _SOURCES
        return named[0] if named else (names[1], names[0]) if lone else (names[0], names[1])

    def overlap(one: str, other: str) -> float:
        return len(values[one] & values[other]) / len(values[one] | values[other])

    def unclear(*pairs: tuple[str, str]) -> DGIError:
        choices = ", or ".join(f"{one!r} and {other!r}" for one, other in pairs)
        return DGIError(
            f"{first.table.path}: the edges could join the columns {choices}; "
            "pass --source-column and --target-column"
        )

    leading = one, two = usable[0], usable[1]
    if named := [pair for pair in named if {*pair} <= {*usable}]:
        rivals = [pair for pair in named if stem(pair[0]) != stem(named[0][0])]
        if not {*leading} & {*named[0]} and overlap(one, two) > _ALIKE:
            rivals.append(leading)
        if rivals and stem(named[0][0]) != "source":
            raise unclear(named[0], rivals[0])
        return named[0]
    for pair in pairwise(usable):  # such as id1 and id2, or user_a and user_b
        if (
            len(pair[0]) > 1
            and pair[0][:-1] == pair[1][:-1]
            and (pair == leading or _is_serial(first, one))
        ):
            return pair
    if len(usable) == 2:
        return leading
    three, rows = usable[2], min(len(first), _SAMPLED_ROWS)
    if _is_serial(first, one):  # a key of the rows, or else the children in a tree
        if overlap(two, three) > max(2 * overlap(one, two), _ALIKE):
            return two, three
        if overlap(one, two) > 2 * overlap(two, three) and overlap(one, two) > _ALIKE / 3:
            return leading
        raise unclear(leading, (two, three))
    if overlap(one, two) <= _ALIKE:  # the middle of a triple has few values
        if 3 * len(values[two]) < len(values[three]) < rows:
            raise unclear(leading, (one, three))
        worded = [name for name in usable if not all(map(is_number, values[name]))]
        for pair in combinations(worded, 2):
            if overlap(*pair) > 2 * overlap(one, two) + _ALIKE / 3:
                raise unclear(leading, pair)
    return leading


def _named_pairs(names: Sequence[str]) -> list[tuple[str, str]]:
    """The surest first. Both names end alike, and ids come before names."""
    words = {name: stem(name) for name in names}
    pairs = []
    for start, end in END_NAMES:
        sides = [sorted((n for n in names if words[n] == w), key=_ending) for w in (start, end)]
        if all(sides):
            alike = [(a, b) for a in sides[0] for b in sides[1] if _ending(a) == _ending(b)]
            pairs += alike or [(sides[0][0], sides[1][0])]
    return pairs


def _ending(name: str) -> str:
    return next((ending for ending in ("id", "name") if name.lower().endswith(ending)), "")


def _possible_ids(first: Chunk, name: str) -> set[str]:
    """The first rows' values, unless they are dates, measurements or lists."""
    cells = first.cells(name)[:_SAMPLED_ROWS]
    if is_list(cells) or is_date(cells) or _holds_attributes(cells):
        return set()
    texts = as_text(cells).drop_null().unique()
    measured = matches(texts, NUMBER).all() and matches(texts, r".*[.,]\d*[1-9]\d*").any()
    return set() if measured or matches(texts, DATE).all() else set(texts.to_pylist())


def _is_serial(first: Chunk, name: str) -> bool:
    counts = plain_numbers(first.cells(name)[:_SAMPLED_ROWS], None)
    return (
        counts is not None and len(counts) > 2 and bool((np.diff(counts.to_numpy(False)) > 0).all())
    )


def _refuse_matrix(first: Chunk, names: Sequence[str]) -> None:
    """Columns of numbers: one for each row, or several in which the same few values recur."""
    rest = first.table.names[1:]
    cells = (without_blanks(first.cells(name)[:_SAMPLED_ROWS]) for name in rest[:_END_CANDIDATES])
    if len(rest) < 3 or _named_pairs(names):
        return
    numeric = [plain_numbers(texts, None) for texts in cells]
    if any(column is None for column in numeric):
        return
    square = len(first) in (len(rest), len(rest) + 1)
    if square or len(pa.concat_arrays(numeric).unique()) <= _MATRIX_VALUES:
        raise DGIError(
            f"{first.table.path} looks like an adjacency matrix; list its edges, or save it as "
            ".mtx, or else pass --source-column and --target-column"
        )


def _share_named(first: Chunk, name: str, ends: pa.Array) -> float:
    """Of `ends`, the share in a column that could hold ids."""
    cells = first.cells(name)
    if is_list(cells) or not len(ends):
        return 0
    texts = as_text(cells)
    if len(texts[:_SAMPLED_ROWS].unique()) < 0.5 * len(texts[:_SAMPLED_ROWS]):
        return 0
    return len(texts.filter(flags(pc.is_in(texts, ends))).unique()) / len(ends)
