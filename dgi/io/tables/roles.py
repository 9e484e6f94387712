"""What the columns of a table mean: which are the ends, the weight, the id and the label."""

import re
from collections.abc import Sequence
from itertools import chain, combinations, pairwise, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError, few, require_known
from dgi.features.attributes import find_name
from dgi.features.cells import as_text, flags, is_list, is_text, matches, without_blanks
from dgi.features.dates import DATE, is_date
from dgi.features.numbers import NUMBER, plain_numbers
from dgi.io.tables.table import Chunk, Table
from dgi.io.tables.weights import holds_attributes, networkx_weights

type Name = str | int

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
_KEY = re.compile(r"(?i:.+[\W_](id|key))|.*[a-z](Id|ID|Key)|.*_ID\(.+\)")
_NUMBER = re.compile(NUMBER)
_SAMPLED_ROWS = 10_000
_END_CANDIDATES = 8
_MATRIX_VALUES = 11
# Two columns with this share of their values in common hold the same kind of thing.
_ALIKE = 0.3


def column(table: Table, name: Name) -> str:
    """Return the column of that name in any letter case, or at that position, counted from 0."""
    found = find_column(table, name)
    if found is not None:
        return found
    if not table.has_header:
        last = len(table.names) - 1
        raise DGIError(f"{table.path} has no header, so its columns are 0 to {last}, not {name}")
    return require_known(f"column in {table.path}:", str(name), table.names)


def find_column(table: Table, name: Name | None) -> str | None:
    """Return what `column` does, or None if there is no such column."""
    if name is None:
        return None
    found = find_name(str(name), table.positions)
    if found is None and is_position(name) and -len(table.names) <= int(name) < len(table.names):
        return table.names[int(name)]
    return found


def edge_columns(
    first: Chunk,
    chosen: Sequence[Name | None],
    known: Sequence[str | None],
    unweighted: bool,
    relation: Name | None,
) -> tuple[str, str, str | None]:
    """Return the source, target and weight: as `chosen`, as `known` to a model, or as usual."""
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
    taken += filter(None, [find_column(table, relation)])
    spare = [name for name in table.names if name not in taken and not is_row_number(name)]
    unweighted_model = known[0] is not None and known[2] is None
    if weight is None and not (unweighted or unweighted_model):
        weight = _called(spare, WEIGHTS) or networkx_weights(first)
        spare = [name for name in spare if name != weight]
    if len(spare) < (source is None) + (target is None):
        raise DGIError(
            f"{table.path} needs a source and a target, but has the columns {few(table.names)}; "
            "if they are not told apart, pass --delimiter"
        )
    if source is None and target is None:
        return *_ends(first, spare), weight
    if source is None:
        source = _called(spare, _SOURCES) or spare[0]
    if target is None:
        target = _called(spare, _TARGETS) or spare[0]
    return source, target, weight


def id_column(
    first: Chunk, chosen: Sequence[Name], known: Sequence[str | None], ends: pa.Array
) -> str:
    """Return the column that names the nodes. `ends` has some of the ids that it should hold."""
    table = first.table
    for found in (*(find_column(table, name) for name in chosen), _recalled(table, known[0])):
        if found is not None:
            return found
    usual = [name for name in table.names if is_neo4j_id(name)]
    usual += [name for word in IDS for name in table.names if stem(name) == word]
    usual += filter(None, (_recalled(table, side) for side in known[1:]))
    leading = table.names[: 1 + is_row_number(table.names[0])]
    ends = ends[:_SAMPLED_ROWS].unique()
    shares = {name: _share_named(first, name, ends) for name in dict.fromkeys(usual + leading)}
    fitting = [name for name in usual if shares[name]][:1] or [*filter(shares.get, leading)]
    if len(fitting) == 2 and first.ids(fitting[0]).equals(first.ids(fitting[1])):
        return fitting[1]
    share = shares[fitting[0]] if fitting else 0
    if len(fitting) < 2 and share < 0.5:
        others = (name for name in table.names[:100] + table.names[-1:] if name not in shares)
        least = 0.9 if share else 0.5
        fitting += [name for name in others if _share_named(first, name, ends) > least][:1]
    if len(fitting) > 1:
        either = " or ".join(f"--id-column {name!r}" for name in fitting)
        raise DGIError(f"{table.path}: two columns could hold the ids; say which with {either}")
    return (fitting + usual + leading)[0]


def label_column(table: Table, key: str) -> str:
    """Guess the column of labels: the only one besides the ids in `key`, or one called so."""
    rest = [name for name in table.names if name != key and not is_row_number(name)]
    found = rest[0] if len(rest) == 1 else _called(rest, LABELS)
    if found:
        return found
    raise DGIError(f"{table.path}: say with --label-column which has the labels, of {few(rest)}")


def series_columns(
    first: Chunk, key: Name | None, time: Name | None, exclude: Sequence[Name], known: Sequence[str]
) -> tuple[str | None, str | None, list[str]]:
    """Return the columns of the series' id, the time and the channels, in a table of steps.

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
    if key is None:
        key = _called(rest, _SERIES)
    if key is None and len(ids) == 1:
        key = ids[0]
    if channels:
        return key, time, channels
    channels = [name for name in rest if name != key]
    doubtful = [name for name in channels if name in ids or stem(name) in _CLASSES]
    if doubtful:
        raise DGIError(
            f"{table.path}: {few(doubtful)} may be no measurement; name it with --exclude or "
            "--id-column, or rename it to keep it as a channel"
        )
    return key, time, channels


def description_columns(first: Chunk) -> tuple[str, str]:
    """Return the columns of the label and its description: by name, or else the only two."""
    names = [name for name in first.table.names if not is_row_number(name)]
    text = _called(names, DESCRIPTIONS)
    label = _called(names, (*_CLASSES, "name"))
    rest = [name for name in names if name not in (text, label) and not is_empty(first, name)]
    if len(rest) == (label is None) + (text is None) or (label and text):
        return label or rest[0], text or rest[-1]
    raise DGIError(f"{first.table.path} needs the columns label and description, not {few(names)}")


def holds_edges(table: Table) -> bool | None:
    """Return True if the columns' names are those of edges, False if of series, or else None."""
    if _named_pairs(table.names):
        return True
    return False if _called(table.names, TIMES) else None


def is_key(name: str) -> bool:
    """Tell whether a column is named as the id of something, as `order_id` and `raceId` are."""
    return bool(_KEY.fullmatch(name))


def is_neo4j_id(name: str) -> bool:
    """Tell whether a name marks the ids in one of Neo4j's node files, as `code:ID(Actor)` does."""
    return bool(re.search(r":ID(\(.*\))?(\{.*\})?$", name))


def is_row_number(name: str) -> bool:
    """Tell whether a name is one that pandas or R gives to its column of row numbers."""
    return bool(_ROW_NUMBERS.fullmatch(name))


def is_empty(chunk: Chunk, name: str) -> bool:
    """Tell whether a column of text has only blanks or `{}` in its first rows."""
    cells = chunk.cells(name)[:_SAMPLED_ROWS]
    return is_text(cells) and bool(matches(cells.drop_null(), r"\s*|\{\}").all())


def is_alike(name: str, other: str) -> bool:
    """Tell whether two names have the same stem, as `user` and `UserId` do."""
    return stem(name) == stem(other)


def stem(name: Name) -> str:
    """Return a name's main word: from, source and user for `FromNodeId`, `source_name`, `user2`."""
    letters = re.sub(r"\(.*\)|:(float|double|int|long)$|[\W\d_]", "", str(name).casefold())
    return re.sub(r"(?<=.)(node)?(id|name)?$", "", letters, count=1)


def is_position(name: Name) -> bool:
    """Tell whether a name is a whole number, which may be a column's position."""
    return bool(re.fullmatch(r"-?\d{1,9}", str(name)))


def _called(names: Sequence[str], words: Sequence[str]) -> str | None:
    return next((name for word in words for name in names if stem(name) == word), None)


def _recalled(table: Table, name: str | None) -> str | None:
    return None if name is None else find_name(name, table.positions)


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number, with either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def _ends(first: Chunk, names: Sequence[str]) -> tuple[str, str]:
    """Return source and target by name, or the first two that could hold ids, unless in doubt."""
    _refuse_matrix(first, names)
    if {"_id", "_start", "_end"} <= {*names} and first.cells("_start")[0].as_py() in ("", None):
        raise DGIError(
            f"{first.table.path} lists nodes and then edges, as APOC's export does; export it "
            "with bulkImport: true, which writes them apart, or as GraphML"
        )
    named = _named_pairs(names)
    candidates = dict.fromkeys(chain(names[:_END_CANDIDATES], *named))
    values = {name: _possible_ids(first, name) for name in candidates}
    usable = [name for name in candidates if values[name] and stem(name) not in NEVER_ENDS]
    if len(names) == 2 or len(usable) < 2:
        if named:
            return named[0]
        swapped = stem(names[0]) in _TARGETS or stem(names[1]) in _SOURCES
        return (names[1], names[0]) if swapped else (names[0], names[1])

    def overlap(name: str, other: str) -> float:
        return len(values[name] & values[other]) / len(values[name] | values[other])

    def unclear(*pairs: tuple[str, str]) -> DGIError:
        choices = ", or ".join(f"{source!r} and {target!r}" for source, target in pairs)
        return DGIError(
            f"{first.table.path}: the edges could join the columns {choices}; "
            "pass --source-column and --target-column"
        )

    left, middle = usable[:2]
    leading = (left, middle)
    leading_overlap = overlap(left, middle)
    named = [pair for pair in named if {*pair} <= {*usable}]
    if named:
        rivals = [pair for pair in named if stem(pair[0]) != stem(named[0][0])]
        if not {*leading} & {*named[0]} and leading_overlap > _ALIKE:
            rivals.append(leading)
        if rivals and stem(named[0][0]) != "source":
            raise unclear(named[0], rivals[0])
        return named[0]
    for pair in pairwise(usable):  # such as id1 and id2, or user_a and user_b
        twins = len(pair[0]) > 1 and pair[0][:-1] == pair[1][:-1]
        if twins and (pair == leading or _is_serial(first, left)):
            return pair
    if len(usable) == 2:
        return leading
    right = usable[2]
    if is_key(left) and is_key(middle) and not is_key(right) and all(map(is_number, values[right])):
        return leading
    if _is_serial(first, left):  # a key of the rows, or else the children in a tree
        if overlap(middle, right) > max(2 * leading_overlap, _ALIKE):
            return middle, right
        if leading_overlap > max(2 * overlap(middle, right), _ALIKE / 3):
            return leading
        raise unclear(leading, (middle, right))
    if not first.table.has_header and _are_numbered_triples(*(values[name] for name in usable[:3])):
        raise unclear(leading, (left, right))
    if leading_overlap <= _ALIKE:  # the middle of a triple has few values
        if 3 * len(values[middle]) < len(values[right]) < min(len(first), _SAMPLED_ROWS):
            raise unclear(leading, (left, right))
        worded = [name for name in usable if not all(map(is_number, values[name]))]
        for pair in combinations(worded, 2):
            if overlap(*pair) > 2 * leading_overlap + _ALIKE / 3:
                raise unclear(leading, pair)
    return leading


def _are_numbered_triples(heads: set[str], relations: set[str], tails: set[str]) -> bool:
    """Tell whether the middle of three columns counts a few relations, between counted nodes."""
    if not all(value.isdecimal() and len(value) < 19 for value in chain(heads, relations, tails)):
        return False
    counted = max(map(int, relations)) <= 2 * len(relations)
    return counted and 2 * len(relations) <= len(tails) and not heads.isdisjoint(tails)


def _named_pairs(names: Sequence[str]) -> list[tuple[str, str]]:
    """Return pairs named like ends, the surest first: both end alike, and ids precede names."""
    stems = {name: stem(name) for name in names}
    pairs = []
    for start, end in END_NAMES:
        sources = sorted((name for name in names if stems[name] == start), key=_ending)
        targets = sorted((name for name in names if stems[name] == end), key=_ending)
        if sources and targets:
            alike = [(a, b) for a, b in product(sources, targets) if _ending(a) == _ending(b)]
            pairs += alike or [(sources[0], targets[0])]
    return pairs


def _ending(name: str) -> str:
    return next((ending for ending in ("id", "name") if name.lower().endswith(ending)), "")


def _possible_ids(first: Chunk, name: str) -> set[str]:
    """Return the first rows' values, unless they are dates, measurements or lists."""
    cells = first.cells(name)[:_SAMPLED_ROWS]
    if is_list(cells) or is_date(cells) or holds_attributes(cells):
        return set()
    texts = as_text(cells).drop_null().unique()
    measured = matches(texts, NUMBER).all() and matches(texts, r".*[.,]\d*[1-9]\d*").any()
    return set() if measured or matches(texts, DATE).all() else set(texts.to_pylist())


def _is_serial(first: Chunk, name: str) -> bool:
    counts = plain_numbers(first.cells(name)[:_SAMPLED_ROWS], None)
    if counts is None or len(counts) <= 2:
        return False
    return bool((np.diff(counts.to_numpy(False)) > 0).all())


def _refuse_matrix(first: Chunk, names: Sequence[str]) -> None:
    """Fail on columns of numbers: one for each row, or several in which a few values recur."""
    rest = first.table.names[1:]
    if len(rest) < 3 or _named_pairs(names):
        return
    cells = (without_blanks(first.cells(name)[:_SAMPLED_ROWS]) for name in rest[:_END_CANDIDATES])
    numeric = [plain_numbers(texts, None) for texts in cells]
    if any(column is None for column in numeric):
        return
    square = len(first) in (len(rest), len(rest) + 1)
    entries = pa.concat_arrays(numeric)
    if square or len(entries.unique()) <= min(_MATRIX_VALUES, len(entries) / 2):
        raise DGIError(
            f"{first.table.path} looks like an adjacency matrix; list its edges, or save it as "
            ".mtx, or else pass --source-column and --target-column"
        )


def _share_named(first: Chunk, name: str, ends: pa.Array) -> float:
    """Return the share of `ends` that a column has, or 0 if it could not hold ids."""
    cells = first.cells(name)
    if is_list(cells) or not len(ends):
        return 0
    texts = as_text(cells)
    if len(texts[:_SAMPLED_ROWS].unique()) < 0.5 * len(texts[:_SAMPLED_ROWS]):
        return 0
    return len(texts.filter(flags(pc.is_in(texts, ends))).unique()) / len(ends)
