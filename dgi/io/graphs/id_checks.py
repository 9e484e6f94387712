"""Ids that are probably accidents, and would make nodes that do not exist."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.errors import DGIError
from dgi.features.cells import as_text, flags, is_filled, is_list, is_text, matches, without_blanks
from dgi.features.tokens import pieces
from dgi.io.tables import Chunk, GridTable, Table
from dgi.io.tables.files import either_flag
from dgi.typing import Flags

# An accident is rarer than one id in so many.
_RARITY = 20
_SAMPLED_ROWS = 2000
_RECURRING_SHARE = 0.7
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


def refuse_split_tuples(head: Chunk, source: str) -> None:
    """Fail on sources such as `(0`, which a delimiter has cut out of `(0, 1)`."""
    cells = head.cells(source)[:_SAMPLED_ROWS]
    if isinstance(head.table, GridTable) and matches(cells, r"\s*\([^)]*").all():
        raise DGIError(
            f"{head.table.path}: {cells[0].as_py()!r} seems to be a piece of a tuple; put quotes "
            "around such ids or tabs between them, or pass --exact-ids if it is a node"
        )


def refuse_lists(head: Chunk, source: str, target: str) -> None:
    """Fail if each source has one row, whose target seems to be a list of several."""
    head = head.first(_SAMPLED_ROWS)
    if is_list(head.cells(target)):
        remedy = "give each edge a row, as pandas' explode does"
        raise DGIError(f"{head.table.path}: the column {target!r} holds lists; {remedy}")
    if not is_text(head.cells(target)) or len(head.cells(source).unique()) < 0.9 * len(head):
        return
    cells = as_text(head.cells(target)).drop_null().unique()
    items, rows = pieces(cells, r"[\s,;|]+")
    rows = rows[is_filled(items)]
    items = items.filter(is_filled(items))
    lengths = np.bincount(rows, minlength=len(cells) or 1)
    if (
        2 * len(cells) <= len(head)
        or lengths.max() < 2
        or _RARITY * (lengths > 1).sum() < len(cells)
    ):
        return
    sources = as_text(head.cells(source))
    if 2 * flags(pc.is_in(cells, sources))[lengths > 1].mean() > 1:  # names of several words
        return
    codes = items.dictionary_encode().indices.to_numpy()
    are_nodes = flags(pc.is_in(items, sources)) | flags(pc.is_in(items, cells))
    recur = (np.bincount(codes)[codes] > 1) & (lengths.min() < lengths.max())
    if (are_nodes | recur)[lengths[rows] > 1].mean() > _RECURRING_SHARE:
        raise DGIError(
            f"{head.table.path}: {cells[int(lengths.argmax())].as_py()[:60]!r} seems to list "
            "several targets; give each edge a row, or pass --exact-ids if it is one node"
        )


def refuse_accidents(path: str, unlisted: pa.Array, ids: pa.Array) -> None:
    """Fail on an id such as 1e+05, as R, NumPy and spreadsheets write, or on NA among integers."""
    rounded = ids.filter(pc.match_substring(ids, "+"))
    rounded = rounded.filter(matches(rounded, r"\d([.,]\d+)?e\+\d+"))
    missing = unlisted.filter(pc.equal(unlisted, "\\N"))  # as databases dump NULL
    words = ~flags(pc.ascii_is_decimal(ids))
    if words.sum() * _RARITY < len(ids) and words[len(ids) - len(unlisted) :].any():
        others = ids.filter(words)
        if not len(missing) and without_blanks(others).null_count == len(others):
            missing = others[-1:]
    found = missing if len(missing) else rounded
    if len(found):
        cause = "a number in scientific notation, which may be rounded; write ids in full"
        if len(missing):
            cause = "a missing value; fix or delete its rows"
        raise DGIError(
            f"{path}: the id {found[0].as_py()!r} seems to be {cause}, "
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
