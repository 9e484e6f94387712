"""Telling whether an edge table's two ends are two kinds of thing, as users and items are."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from dgi.features.cells import flags
from dgi.io.tables import GridTable, Table
from dgi.io.tables.roles import END_NAMES, stem

_PEOPLE = {
    "user",
    "customer",
    "client",
    "member",
    "person",
    "visitor",
    "student",
    "author",
    "actor",
}
_THINGS = {"item", "product", "movie", "film", "book", "song", "track", "artist", "article", "sku"}
_THINGS |= {"paper", "course", "business", "game", "video", "post", "order", "store", "tag"}
# A column with such a word in its name says what part a node plays, and not what kind it is.
_ENDS = {word for pair in END_NAMES for word in pair}
_PARTS = _ENDS | {
    "orig",
    "parent",
    "child",
    "left",
    "right",
    "first",
    "second",
    "other",
    "prev",
    "next",
}
_PARTS |= {"friend", "neighbor", "neighbour", "follower", "follows", "following", "followed"}
_PARTS |= {"manager", "buyer", "seller", "winner", "loser", "cites", "cited", "citing"}
_EMPTY_WORDS = {"id", "ids", "name", "no", "key"}
_SAME_ROOT = 4  # letters, as in rater and ratee


def id_space(column: str) -> str | None:
    """Return the kind of node that Neo4j's header gives a column, as in `:START_ID(Actor)`."""
    found = re.search(r":(?:START_|END_)?ID\((.+?)\)", column)
    return found and found[1]


def kind_of_thing(column: str) -> str:
    """Return a column's noun in the singular: account for `from_account` and for `AccountIds`."""
    words = _words(id_space(column) or column)
    words = [word for word in words if word not in (_PARTS if len(words) > 1 else _ENDS)]
    noun = re.sub(r"(?<!mov)ies$", "y", "".join(words))
    return re.sub(r"(?<=ss|us)es$|(?<![su])s$", "", noun) or "node"


def side_names(source: str, target: str) -> tuple[str, str]:
    """Return what the ids of a bipartite graph's two sides start with."""
    spaces = (id_space(source), id_space(target))
    if spaces[0] and spaces[1] and spaces[0] != spaces[1]:
        return spaces[0], spaces[1]
    of_position = {"0": "source", "1": "target"}
    return of_position.get(source, source), of_position.get(target, target)


def are_two_kinds(table: Table, source: str, target: str) -> bool:
    """Tell whether the file declares two sides, or gives people and things the same numbers."""
    if id_space(source) and id_space(target):
        return id_space(source) != id_space(target)
    if isinstance(table, GridTable) and table.grid.first_comment.startswith("bip "):  # KONECT's
        return True
    stems = {stem(source), stem(target)}
    if not (stems & _PEOPLE and stems & _THINGS):
        return False
    sources, targets = (table.head.ids(name).unique() for name in (source, target))
    return share_numbers(sources.filter(pc.is_in(sources, targets)))


def may_be_two_kinds(source: str, target: str) -> bool:
    """Tell whether two columns are named as different things, and not as two parts in one edge."""
    one, other = {*_words(source)}, {*_words(target)}
    if not one or not other or one & other or (one | other) & _PARTS:
        return False
    shorter, longer = sorted([stem(source), stem(target)], key=len)
    return len(shorter) > 1 and not longer.startswith(shorter[:_SAME_ROOT])


def share_numbers(in_both: pa.Array) -> bool:
    """Tell whether the ids that both ends have are numbers, which two kinds share by chance."""
    return bool(len(in_both) and flags(pc.ascii_is_decimal(in_both)).all())


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return [word for word in re.findall(r"[^\W\d_]+", spaced) if word not in _EMPTY_WORDS]
