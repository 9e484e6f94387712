"""Labels, splits and lists of ids. They stay beside a graph, where training cannot read them."""

import io
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dgi.errors import DGIError, few
from dgi.features import Column
from dgi.features.cells import (
    NO,
    YES,
    as_text,
    is_filled,
    is_list,
    is_text,
    matches,
    refuse,
    without_blanks,
)
from dgi.features.kinds import infer_kind
from dgi.features.tokens import Tokens, exact_tokens, flag_matrix, tokens, vocabulary
from dgi.io.tables import Chunk, TableSource, open_file, open_table, roles
from dgi.io.tables.dialect import Dialect, DialectKeywords, Dialects
from dgi.io.tables.files import path_of, read_text
from dgi.io.tables.header import find_table
from dgi.io.tables.networks import is_network, read_network
from dgi.storage.spreadsheet import unescape
from dgi.typing import PathLike

log = logging.getLogger(__name__)

MAX_CLASSES = 1000
_SPLITS = {"train": "train(ing)?", "validation": "val(id(ation)?)?|dev", "test": "test(ing)?"}
_SAMPLED_IDS = 10_000
_BYTES_PER_ID_BYTE = 20


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels of `ids`, from the table's `columns`.

    `values` has each id's class as a place in `names`, [ids], or flags, [ids, names].
    """

    ids: Sequence[str]
    values: NDArray[Any]
    names: Sequence[str]
    columns: Sequence[str] = ()

    @classmethod
    def of(cls, ids: Sequence[str], columns: Mapping[str, Column], exact: bool = False) -> Labels:
        """Return the labels in a column of classes or of tags, or in several of yes and no.

        Blanks are left out, and an id with several rows has all their labels. Of other columns,
        the first is taken. With `exact`, a cell is one label as spelled, of any number of them.
        """
        coded = pa.array(ids, pa.large_string()).dictionary_encode()
        owners = coded.indices.to_numpy()
        flagged = len(columns) > 1 and all(_are_flags(column.cells) for column in columns.values())
        if flagged:
            names = [*columns]
            answers = [as_text(column.cells) for column in columns.values()]
            is_yes = np.transpose([matches(texts, f"{YES}|1") for texts in answers])
            rows, places = np.nonzero(is_yes)
            found = Tokens(pa.array(names).take(places), rows)
            labelled = np.unique(owners[np.any([is_filled(texts) for texts in answers], 0)])
        else:
            name, column = next(iter(columns.items()))
            if len(columns) > 1:
                log.warning("of the label columns, only %r is scored", name)
            found = exact_tokens(column.cells) if exact else _label_tokens(name, column)
            names = sorted(vocabulary(found))
            labelled = np.unique(owners[found.rows])
            if not names:
                raise DGIError(f"the label column {name!r} is blank")
            if not (exact or 2 <= len(names) <= MAX_CLASSES):
                raise DGIError(
                    f"the labels in {name!r} have {len(names):,} different values; "
                    f"scoring takes 2 to {MAX_CLASSES:,}, so bin or group them"
                )
        by_id = Tokens(found.texts, owners[found.rows])
        matrix = flag_matrix(by_id, names, len(coded.dictionary))[labelled]
        several = flagged or np.diff(matrix.indptr).max() > 1
        values = matrix.astype(bool).toarray() if several else matrix.indices.astype(np.int64)
        return cls(coded.dictionary.take(labelled).to_pylist(), values, names, [*columns])


def read_labels(
    source: TableSource,
    column: roles.Name | Sequence[roles.Name] | None = None,
    *,
    id_column: roles.Name | None = None,
    ids: Sequence[str] = (),
    exact: bool = False,
    **dialect: Unpack[DialectKeywords],
) -> Labels:
    """Return the labels in a table, or in the nodes of a graph file.

    `ids` helps to tell which column has the ids, and `exact` is as in `Labels.of`.
    """
    wanted = [column] if isinstance(column, str | int) else column or []
    chunk, key = _table_and_id_column(source, wanted, id_column, ids, dialect, "label")
    names = [roles.column(chunk.table, name) for name in wanted]
    names = names or [roles.label_column(chunk.table, key)]
    listed = _with_side(chunk.ids(key).to_pylist(), key, ids)
    return Labels.of(listed, {name: Column(chunk.cells(name)) for name in names}, exact)


def read_split(
    source: TableSource, ids: Sequence[str] = (), **dialect: Unpack[DialectKeywords]
) -> dict[str, list[str]]:
    """Return the ids of "train", "validation" and "test", from a table that gives each id one."""
    chunk, key = _table_and_id_column(source, ["split"], None, ids, dialect, "split")
    name = roles.find_column(chunk.table, "split") or _split_column(chunk, key)
    listed = _distinct_ids(chunk, key)
    with chunk.reading(name) as cells:
        texts = as_text(cells)
        members = {split: matches(texts, words) for split, words in _SPLITS.items()}
        unknown = is_filled(texts) & ~np.any([*members.values()], 0)
        refuse(cells, unknown, f"is none of {few(_SPLITS)}")
    return {
        split: _with_side(listed.filter(mask).to_pylist(), key, ids)
        for split, mask in members.items()
    }


def _split_column(chunk: Chunk, key: str) -> str:
    """Return the one column that marks rows for training, or else the last."""
    names = [name for name in chunk.table.names if name != key and is_text(chunk.cells(name))]
    marking = [n for n in names if matches(as_text(chunk.cells(n)), _SPLITS["train"]).any()]
    if len(marking) > 1:
        raise DGIError(
            f"{chunk.table.path} has several splits, in {few(marking)}; "
            "call the one that you want 'split'"
        )
    return marking[0] if marking else chunk.table.names[-1]


def read_descriptions(source: TableSource, **dialect: Unpack[DialectKeywords]) -> dict[str, str]:
    """Return the text about each label, from a table with one of each in a row."""
    named = [*roles.DESCRIPTIONS, *roles.LABELS]
    table = open_table(source, Dialects(dialect, [source]).of(source), "description", named)
    label_column, text_column = roles.description_columns(table.whole)
    labels = _distinct_ids(table.whole, label_column)
    if not len(labels):
        raise DGIError(f"{table.path} describes no labels")
    texts = as_text(table.whole.cells(text_column)).fill_null("")
    return dict(zip(labels.to_pylist(), texts.to_pylist(), strict=True))


def read_ids(path: PathLike) -> list[str]:
    """Return the ids in a file that has one on each line."""
    text = io.StringIO(read_text(Path(path), Dialect(), _BYTES_PER_ID_BYTE), newline="")
    lines = [line for line in text if line.strip()]
    if not lines:
        raise DGIError(f"{path} lists no ids")
    return list(unescape(as_text(pa.array(lines))).to_pylist())


def _distinct_ids(chunk: Chunk, key: str) -> pa.Array:
    ids = chunk.ids(key)
    with chunk.reading(key) as cells:
        refuse(cells, pc.index_in(ids, ids).to_numpy() != np.arange(len(ids)), "is listed twice")
    return ids


def _label_tokens(name: str, column: Column) -> Tokens:
    cells = column.cells
    kind = column.kind or infer_kind(name, column, None)
    if kind in ("number", "boolean"):  # among these, NA is no class
        cells = without_blanks(cells)
    if kind != "tags" and not is_list(cells):
        return tokens(cells, "category", spelled=True)
    tags = tokens(cells, "tags", spelled=True)
    if is_list(cells) or column.kind or matches(as_text(cells), r".*[|;\[{].*").any():
        return tags
    # As in "Austin, TX", commas that every label has equally often are part of it.
    _, tags_per_row = np.unique(tags.rows, return_counts=True)
    return tags if np.ptp(tags_per_row) else tokens(cells, "category", spelled=True)


def _with_side(listed: list[str], key: str, ids: Sequence[str]) -> list[str]:
    """Prefix the ids of the column `key` with their side, if `ids` are a bipartite graph's."""
    if not set(listed).isdisjoint(ids) or not all(":" in name for name in ids):
        return listed
    sides = {name.partition(":")[0] for name in ids}
    alike = [side for side in sides if roles.is_alike(side, key)]
    return [f"{alike[0]}:{name}" for name in listed] if len(alike) == 1 else listed


def _are_flags(cells: pa.Array) -> bool:
    answer = f"{YES}|{NO}|1|0|"
    return not is_list(cells) and bool(matches(as_text(cells).drop_null(), answer).all())


def _table_and_id_column(
    source: TableSource,
    named: Sequence[roles.Name],
    key: roles.Name | None,
    ids: Sequence[str],
    keywords: DialectKeywords,
    role: str,
) -> tuple[Chunk, str]:
    dialect = Dialects(keywords, [source]).of(source)
    path = path_of(source)
    if path is not None and is_network(path):
        return read_network(path, dialect, key).nodes.whole, "id"
    chosen = [] if key is None else [key]
    among_ids = (lambda cells: not set(cells).isdisjoint(ids)) if ids else None
    table = find_table(open_file(source, dialect, role), [*named, *chosen], 1, among_ids)
    if key is not None:
        name = roles.column(table, key)  # before the rows are read
        return table.whole, name
    sample = pa.array(ids[:_SAMPLED_IDS], pa.large_string())
    return table.whole, roles.id_column(table.whole, [], [None], sample)
