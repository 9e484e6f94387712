"""Ids that are probably accidents, and would make nodes that do not exist."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError
from dgi.features.cells import flags, matches, without_blanks
from dgi.io.tables import Chunk, GridTable, Table
from dgi.io.tables.files import either_flag
from dgi.typing import Flags

# An accident is rarer than one id in so many.
_RARITY = 20
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|totale|sum|summe|gesamt|average|mean):?")


def refuse_totals(last: Chunk, id_column: str, among: pa.Array | None = None) -> None:
    """Fail if a spreadsheet's last row holds totals. With `among`, only if its id is there."""
    table = last.table
    if not isinstance(table, GridTable) or not len(last):
        return
    cells = [last.cells(name)[-1].as_py().strip() for name in (table.names[0], id_column)]
    totals = [cell for cell in cells if _TOTAL.fullmatch(cell)]
    if totals and (among is None or pc.index(among, cells[1]).as_py() >= 0):
        raise DGIError(
            f"{table.path}, {table.place(last.start + len(last) - 1)}: {totals[0]!r} looks like "
            "a row of totals; delete it, or move it up if it is data"
        )


def refuse_comments(table: Table, ids: pa.Array, only_first: Flags) -> None:
    """Fail if `#1 2` may be a commented edge. `only_first` flags ids that are only sources."""
    if isinstance(table, GridTable) and table.dialect.comments is None:
        marked = flags(pc.starts_with(ids, "#"))
        if 0 < marked.sum() <= max(len(ids) / _RARITY, 1) and only_first[marked].all():
            either = either_flag(table.path, "comments")
            name = ids[int(marked.argmax())].as_py()
            raise DGIError(
                f"{table.path}: {name!r} could start a comment or an edge; pass {either}"
            )


def refuse_accidents(path: Path, unlisted: pa.Array, ids: pa.Array) -> None:
    """Fail on a long number that a spreadsheet rounded, or NA among ids that are integers."""
    rounded = unlisted.filter(pc.match_substring(unlisted, "+"))
    rounded = rounded.filter(matches(rounded, r"\d[.,]\d+e\+\d+"))
    missing = unlisted.filter(pc.equal(unlisted, "\\N"))  # as databases dump NULL
    words = ~flags(pc.ascii_is_decimal(ids))
    if words.sum() * _RARITY < len(ids) and words[len(ids) - len(unlisted) :].any():
        others = ids.filter(words)
        if not len(missing) and without_blanks(others).null_count == len(others):
            missing = others[-1:]
    found = missing if len(missing) else rounded
    if len(found):
        cause = "a missing value" if len(missing) else "a rounded number"
        raise DGIError(
            f"{path}: the id {found[0].as_py()!r} seems to be {cause}; fix or delete its rows, "
            "or pass --exact-ids if it is a node"
        )


def refuse_respellings(
    ids: pa.Array, isolated: pa.Array, unlisted: pa.Array, sides: Sequence[Flags]
) -> None:
    """Fail on one id in two spellings. Spreadsheets drop the zeros of 007; pandas writes 7.0."""
    pairs = [(isolated, unlisted)]
    floats = flags(pc.ends_with(ids, ".0"))
    if any(side.any() and floats[side].all() for side in sides):  # a column that had a blank
        pairs.append((ids.filter(floats), ids.filter(~floats)))
    for suspects, others in pairs:
        if not (len(suspects) and len(others)):
            continue
        twins = pc.index_in(_plainest(suspects), _plainest(others))
        found = flags(twins.is_valid())
        if found.any():
            row = int(found.argmax())
            twin = others[twins[row].as_py()].as_py()
            raise DGIError(
                f"the ids {suspects[row].as_py()!r} and {twin!r} seem to be one node written in "
                "two ways; write them alike, or pass --exact-ids if they are two"
            )


def _plainest(ids: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_lower(ids), r"^0*(\d+?)(?:\.0+)?$", r"\1")
