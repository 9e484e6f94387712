"""An edge file and a node table, read in parts. What each column means is decided here."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dgi.errors import DGIError, few
from dgi.io.atomic import PathLike
from dgi.io.table import Table
from dgi.settings import Columns

log = logging.getLogger(__name__)

_SOURCES = ("source", "src", "from")
_TARGETS = ("target", "dst", "to")
_IDS = ("id", "node_id", "node")
_WEIGHTS = ("weight",)
# What pandas and R call the row numbers that they write before the data.
_ROW_NUMBERS = re.compile(r"|Unnamed: \d+")
PART_CELLS = 1 << 22


class GraphFiles:
    """Go through `features` and then `edges`. After that, `ids` names every row.

    The features are `feature_columns`, or all columns but the id, `label_column` and `exclude`.
    Nodes come in the table's order, followed by those that only the edges name. `like`, a
    model's `columns_`, gives the names to look for first.
    """

    def __init__(
        self,
        edges: PathLike,
        nodes: PathLike | None,
        *,
        source_column: str | None = None,
        target_column: str | None = None,
        weight_column: str | None = None,
        id_column: str | None = None,
        label_column: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] = (),
        feature_columns: Sequence[str] | None = None,
        like: Columns | None = None,
    ) -> None:
        like, self.ids = like or Columns(), pa.array([], pa.large_string())
        self.names: list[str] = []
        self._named = {source_column, target_column, id_column, *astuple(like)}
        self._edges = table = Table(edges)
        self._source, self._target, weight = _edge_columns(
            table,
            _pick(table, source_column, like.source_column, _SOURCES),
            _pick(table, target_column, like.target_column, _TARGETS),
            _pick(table, weight_column, like.weight_column, _WEIGHTS),
        )
        self.columns = Columns(self._source, self._target, weight)
        # Each part hashes all the ids again, so parts grow with them to keep the work linear.
        self._edge_parts = _started(table.parts(lambda: max(PART_CELLS, len(self.ids))))
        self._nodes = None if nodes is None else Table(nodes)
        if self._nodes is not None:
            self._node_parts = _started(self._nodes.parts(lambda: PART_CELLS))
            key = _pick(self._nodes, id_column, like.id_column, _IDS)
            self._key = _first_column(self._nodes, self._ends()) if key is None else key
            left_out = [*_listed(exclude), *_listed(label_column)]
            self.names = _feature_columns(self._nodes, self._key, left_out, feature_columns)
            self.columns = replace(self.columns, id_column=self._key)

    def features(self) -> Iterator[NDArray[np.float64]]:
        if (table := self._nodes) is None:
            return
        ids = []
        for _ in self._node_parts:
            if not len(table):
                raise DGIError(f"{table.path} has a header, but no nodes")
            ids.append(table.ids(self._key))
            part = np.empty((len(table), len(self.names)), order="F")
            for column, name in enumerate(self.names):
                part[:, column] = table.numbers(name, "; fix it, or --exclude it")
            yield part
        self.ids = pa.concat_arrays(ids)
        _require_distinct(table, self._key, self.ids)
        log.info("%s: ids from %r; features from %s", table.path, self._key, few(self.names, 8))

    def edges(self) -> Iterator[tuple[NDArray[Any], NDArray[np.float64] | None]]:
        """Rows, [2, edges], and weights."""
        table, listed, weight = self._edges, len(self.ids), self.columns.weight_column
        linked = np.zeros(listed, bool)
        for _ in self._edge_parts:
            # Codes follow first appearance, so the known nodes keep their rows.
            coded = pa.concat_arrays([self.ids, self._ends()]).dictionary_encode()
            rows = coded.indices.to_numpy()[len(self.ids) :].reshape(2, -1)
            self.ids, linked[rows[rows < listed]] = coded.dictionary, True
            yield rows, None if weight is None else _weights(table, weight)
        if not len(self.ids):
            raise DGIError(f"{table.path} has a header, but no edges")
        _require_header(table, {self._source, self._target} - self._named, self.ids)
        if self._nodes is not None:
            _require_header(self._nodes, {self._key} - self._named, self.ids)
            _compare_ids(table, self._nodes, self.ids, linked)

    def _ends(self) -> pa.Array:
        return pa.concat_arrays([self._edges.ids(self._source), self._edges.ids(self._target)])


def _started(parts: Iterator[None]) -> Iterator[None]:
    """The same parts, with the first already read."""
    return chain([next(parts)], parts)


def _listed(names: str | Sequence[str] | None) -> Sequence[str]:
    return [names] if isinstance(names, str) else names or []


def _pick(table: Table, chosen: str | None, known: str | None, usual: Sequence[str]) -> str | None:
    if chosen is not None:
        return table.column(chosen)
    if known in table.names:
        return known
    return next((name for want in usual for name in table.names if name.lower() == want), None)


def _require_columns(table: Table, names: Sequence[str], wanted: str) -> None:
    if len(names) < 2:
        raise DGIError(
            f"{table.path} needs {wanted} in columns separated by commas (tabs in a .tsv), "
            f"but its header is {few(table.names)}"
        )


def _edge_columns(
    table: Table, source: str | None, target: str | None, weight: str | None
) -> tuple[str, str, str | None]:
    named = [name for name in (source, target, weight) if name is not None]
    if len(set(named)) < len(named):
        raise DGIError(f"{table.path}: source, target and weight must be different columns")
    usable = [name for name in table.names if name != weight and not _ROW_NUMBERS.fullmatch(name)]
    _require_columns(table, usable, "a source and a target")
    spare = [name for name in usable if name not in named]
    source = spare.pop(0) if source is None else source
    target = spare.pop(0) if target is None else target
    weights = "no weights" if weight is None else f"weights from {weight!r}"
    log.info("%s: edges from %r to %r; %s", table.path, source, target, weights)
    if spare:
        advice = "; --weight-column names the weights" if weight is None else ""
        log.warning("%s: columns not used: %s%s", table.path, few(spare), advice)
    return source, target, weight


def _weights(table: Table, name: str) -> NDArray[np.float64]:
    weights = table.numbers(name)
    if (weights < 0).any():
        raise table.error(int((weights < 0).argmax()), name, "is negative, which no weight may be")
    return weights


def _first_column(table: Table, ends: pa.Array) -> str:
    """The ids of a table that names none."""
    _require_columns(table, table.names, "an id and features")
    first, second = table.names[:2]
    if _ROW_NUMBERS.fullmatch(first):
        rival = table.text(second)
        if len(rival.unique()) == len(rival) and pc.any(pc.is_in(rival, ends)).as_py():
            raise DGIError(
                f"{table.path}: the ids could be the unnamed first column or {second!r}; "
                f"say which with --id-column {first!r} or --id-column {second!r}"
            )
    return first


def _feature_columns(
    table: Table, key: str, left_out: Sequence[str], chosen: Sequence[str] | None
) -> list[str]:
    skipped = {key, *map(table.column, left_out)}
    if chosen is None:
        return [n for n in table.names if n not in skipped and not _ROW_NUMBERS.fullmatch(n)]
    present = set(table.names) - skipped
    if missing := [name for name in chosen if name not in present]:
        raise DGIError(f"{table.path} lacks the feature columns {few(missing)}")
    return list(chosen)


def _require_distinct(table: Table, key: str, ids: pa.Array) -> None:
    codes = ids.dictionary_encode().indices.to_numpy()
    if (repeated := codes != np.arange(len(ids))).any():
        row = int(repeated.argmax())
        again, first = (table.line(at - table.start) for at in (row, int(codes[row])))
        value = f"{ids[row].as_py()!r} in column {key!r}"
        raise DGIError(f"{table.path}, line {again}: {value} is already the id on line {first}")


def _require_header(table: Table, guessed: set[str], ids: pa.Array) -> None:
    """Without a header, the first row of data would pass for one and be lost."""
    for name in sorted(guessed):
        looks_like_data = name.isdigit() or pc.index(ids, name).as_py() >= 0
        if looks_like_data and name.lower() not in (*_SOURCES, *_TARGETS, *_IDS):
            raise DGIError(
                f"{table.path} seems to have no header, as {name!r} looks like an id; add one, "
                "or name the columns with --source-column, --target-column and --id-column"
            )


def _compare_ids(edges: Table, nodes: Table, ids: pa.Array, linked: NDArray[np.bool_]) -> None:
    listed = len(linked)
    if len(ids) > listed and not linked.any():
        in_edges, in_nodes = (few(part[:3].to_pylist()) for part in (ids[listed:], ids[:listed]))
        raise DGIError(
            f"no id is in both files: {edges.path} has {in_edges}, and {nodes.path} has {in_nodes}"
        )
    if unlisted := len(ids) - listed:
        log.warning("nodes only in %s, embedded from their neighbours: %d", edges.path, unlisted)
    if isolated := listed - int(linked.sum()):
        log.warning("nodes only in %s, embedded from their features: %d", nodes.path, isolated)
