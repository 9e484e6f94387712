"""Labels, splits and lists of ids. They stay beside a graph, where training cannot read them."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dgi.errors import DGIError, few
from dgi.features import Column
from dgi.features.cells import NO, YES, as_text, flags, is_list, matches, refuse, without_blanks
from dgi.features.kinds import infer_kind
from dgi.features.tokens import Tokens, flag_matrix, pieces, tokens, vocabulary
from dgi.io.tables import (
    Chunk,
    Dialect,
    Dialects,
    is_network,
    open_file,
    open_table,
    read_network,
    roles,
)
from dgi.io.tables.files import open_text
from dgi.io.tables.header import find_table
from dgi.storage.spreadsheet import unescape
from dgi.typing import PathLike

log = logging.getLogger(__name__)

MAX_CLASSES = 1000
_TRUE = "|".join((*YES, "1"))
_PARTS = {"train": "train(ing)?", "validation": "val(id(ation)?)?|dev", "test": "test(ing)?"}
_SAMPLED_IDS = 10_000


@dataclass(frozen=True, eq=False)
class Labels:
    """For each of `ids`, `values` has its class, as a place in `names`, or a flag for each name."""

    ids: Sequence[str]
    values: NDArray[Any]
    names: Sequence[str]
    columns: Sequence[str] = ()

    @classmethod
    def of(cls, ids: Sequence[str], columns: Mapping[str, Column], exact: bool = False) -> Labels:
        """From a column of classes or of tags, or from several of yes and no. Blanks are left out.

        An id with several rows has all their labels. Of other columns, the first is taken.
        With `exact`, a cell is one label in its own spelling, and there may be any number.
        """
        coded = pa.array(ids, pa.large_string()).dictionary_encode()
        owners, cells = coded.indices.to_numpy(), [column.cells for column in columns.values()]
        if len(cells) > 1 and all(map(_are_flags, cells)):
            rows, places = np.nonzero(np.transpose([matches(as_text(c), _TRUE) for c in cells]))
            found, names = Tokens(pa.array([*columns]).take(places), rows), [*columns]
            known = owners[np.any([matches(as_text(c), ".+") for c in cells], 0)]
            several = True
        else:
            name, column = next(iter(columns.items()))
            if len(columns) > 1:
                log.warning("of the label columns, only %r is scored", name)
            found = _as_written(column.cells) if exact else _label_tokens(name, column)
            names, known, several = sorted(vocabulary(found)), owners[found.rows], False
            if not (exact or 2 <= len(names) <= MAX_CLASSES):
                raise DGIError(
                    f"the labels in {name!r} have {len(names):,} different values; "
                    f"scoring takes 2 to {MAX_CLASSES:,}, so bin or group them"
                )
        known = np.unique(known)
        table = flag_matrix(Tokens(found.texts, owners[found.rows]), names, len(coded.dictionary))[
            known
        ]
        several = several or bool(np.diff(table.indptr).max() > 1)
        values = table.astype(bool).toarray() if several else table.indices.astype(np.int64)
        return cls(coded.dictionary.take(known).to_pylist(), values, names, [*columns])


def read_labels(
    source: Any,
    column: roles.Name | Sequence[roles.Name] | None = None,
    *,
    id_column: roles.Name | None = None,
    ids: Sequence[str] = (),
    exact: bool = False,
    **dialect: Any,
) -> Labels:
    """From a table, or the nodes of a graph file. `ids` helps to tell which column has the ids."""
    wanted = [column] if isinstance(column, str | int) else column or []
    part, key = _keyed(source, wanted, id_column, ids, dialect, "label")
    names = [roles.column(part.table, name) for name in wanted]
    names = names or [roles.label_column(part.table, key)]
    own = _on_their_side(part.ids(key).to_pylist(), key, ids)
    return Labels.of(own, {name: Column(part.cells(name)) for name in names}, exact)


def read_split(source: Any, ids: Sequence[str] = (), **dialect: Any) -> dict[str, list[str]]:
    """The ids of "train", "validation" and "test", from a table with one of those in each row."""
    part, key = _keyed(source, ["split"], None, ids, dialect, "split")
    name = roles.find_column(part.table, "split") or part.table.names[-1]
    own = part.ids(key)
    _require_distinct(part, key, own)
    with part.reading(name) as cells:
        members = {which: matches(as_text(cells), words) for which, words in _PARTS.items()}
        filled = flags(pc.not_equal(as_text(cells), ""))
        refuse(cells, filled & ~np.any([*members.values()], 0), f"is none of {few(_PARTS)}")
    return {
        which: _on_their_side(own.filter(mask).to_pylist(), key, ids)
        for which, mask in members.items()
    }


def read_descriptions(source: Any, **dialect: Any) -> dict[str, str]:
    """From a table with a label and a text about it in each row."""
    named = [*roles.DESCRIPTIONS, *roles.LABELS]
    table = open_table(source, Dialects(dialect, [source]).of(source), "description", named)
    names = roles.description_columns(part := table.whole)
    if not len(own := part.ids(names[0])):
        raise DGIError(f"{table.path} describes no labels")
    _require_distinct(part, names[0], own)
    texts = as_text(part.cells(names[1])).fill_null("")
    return dict(zip(own.to_pylist(), texts.to_pylist(), strict=True))


def read_ids(path: PathLike) -> list[str]:
    """One id on each line."""
    with open_text(Path(path), Dialect()) as text:
        lines = [line for line in text if line.strip()]
    if not lines:
        raise DGIError(f"{path} lists no ids")
    return list(unescape(as_text(pa.array(lines))).to_pylist())


def _require_distinct(part: Chunk, key: str, ids: pa.Array) -> None:
    with part.reading(key) as cells:
        refuse(cells, pc.index_in(ids, ids).to_numpy() != np.arange(len(ids)), "is listed twice")


def _as_written(cells: pa.Array) -> Tokens:
    if is_list(cells):
        return pieces(cells, "")
    # pandas writes 7 as 7.0, once a column has a blank.
    texts = pc.replace_substring_regex(as_text(cells), r"^(-?\d+)\.0$", r"\1")
    filled = flags(pc.not_equal(texts, ""))
    return Tokens(texts.filter(filled), np.flatnonzero(filled))


def _label_tokens(name: str, column: Column) -> Tokens:
    cells, kind = column.cells, column.kind or infer_kind(name, column, False)
    if kind in ("number", "boolean"):  # among these, NA is no class
        cells = without_blanks(cells)
    if kind != "tags" and not is_list(cells):
        return tokens(cells, "category")
    tags = tokens(cells, "tags")
    if is_list(cells) or column.kind or matches(as_text(cells), r".*[|;\[{].*").any():
        return tags
    # As in "Austin, TX", commas that every label has equally often are part of it.
    return (
        tags if np.ptp(np.unique(tags.rows, return_counts=True)[1]) else tokens(cells, "category")
    )


def _on_their_side(own: list[str], key: str, ids: Sequence[str]) -> list[str]:
    """The ids of a bipartite graph start with the name of their column."""
    if not set(own).isdisjoint(ids) or not all(":" in name for name in ids):
        return own
    sides = {name.partition(":")[0] for name in ids}
    alike = [side for side in sides if roles.is_alike(side, key)]
    return [f"{alike[0]}:{name}" for name in own] if len(alike) == 1 else own


def _are_flags(cells: pa.Array) -> bool:
    return not is_list(cells) and bool(
        matches(as_text(cells).drop_null(), "|".join((_TRUE, *NO, "0", ""))).all()
    )


def _keyed(
    source: Any,
    named: Sequence[roles.Name],
    key: roles.Name | None,
    ids: Sequence[str],
    dialect: Mapping[str, Any],
    role: str,
) -> tuple[Chunk, str]:
    """A whole table, and its column of ids."""
    dialects, chosen = Dialects(dialect, [source]), [] if key is None else [key]
    if isinstance(source, str | os.PathLike) and is_network(path := Path(source)):
        table = read_network(path, dialects.of(path), key, False).nodes
        return table.whole, "id"
    among_ids = (lambda some: not set(some).isdisjoint(ids)) if ids else None
    table = find_table(
        open_file(source, dialects.of(source), role), [*named, *chosen], 1, among_ids
    )
    for name in chosen:
        roles.column(table, name)
    part, sample = table.whole, pa.array(ids[:_SAMPLED_IDS], pa.large_string())
    return part, roles.id_column(part, chosen, [None], sample)
