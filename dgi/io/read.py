"""An edge file and a node table as a graph. What each column means is decided here."""

import logging
import re
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dgi.errors import DGIError, few
from dgi.graph import Graph, edge_matrix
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


def read_graph(
    edges: PathLike,
    nodes: PathLike | None = None,
    *,
    directed: bool = False,
    source_column: str | None = None,
    target_column: str | None = None,
    weight_column: str | None = None,
    id_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] = (),
    feature_columns: Sequence[str] | None = None,
    like: Columns | None = None,
) -> Graph:
    """Read an edge file and a table of numeric node features, both CSV with a header.

    The features are `feature_columns`, or all columns but the id, `label_column` and `exclude`.
    Nodes come in the table's order, followed by those that only the edges name. `like`, a
    model's `columns_`, gives the names to look for first.
    """
    like, key = like or Columns(), None
    edge_table = Table(edges)
    source, target, weight = _edge_columns(
        edge_table,
        _pick(edge_table, source_column, like.source_column, _SOURCES),
        _pick(edge_table, target_column, like.target_column, _TARGETS),
        _pick(edge_table, weight_column, like.weight_column, _WEIGHTS),
    )
    ends = pa.concat_arrays([edge_table.ids(source), edge_table.ids(target)])
    weights = None if weight is None else _weights(edge_table, weight)

    listed, names = pa.array([], pa.large_string()), []
    if nodes is not None:
        node_table = Table(nodes)
        key = _pick(node_table, id_column, like.id_column, _IDS)
        key = _first_column(node_table, ends) if key is None else key
        left_out = [*_listed(exclude), *_listed(label_column)]
        names = _feature_columns(node_table, key, left_out, feature_columns)
        listed = _distinct_ids(node_table, key)

    # Codes follow first appearance, so the listed nodes keep their rows.
    coded = pa.concat_arrays([listed, ends]).dictionary_encode()
    ids, rows = coded.dictionary, coded.indices.to_numpy()[len(listed) :].reshape(2, -1)
    if not len(ids):
        raise DGIError(f"{edge_table.path} has a header, but no edges")
    named = {source_column, target_column, id_column, *astuple(like)}
    _require_header(edge_table, {source, target} - named, ids)
    features = np.zeros((len(ids), len(names)), order="F")
    if key is not None:
        _require_header(node_table, {key} - named, ids)
        _compare_ids(edge_table, node_table, ids, rows, len(listed))
        for column, name in enumerate(names):
            features[: len(listed), column] = node_table.numbers(name, "; fix it, or --exclude it")
        log.info("%s: ids from %r; features from %s", node_table.path, key, few(names, 8))

    adjacency = edge_matrix(rows, weights, len(ids))
    if repeats := rows.shape[1] - adjacency.tocsr().nnz:
        fate = "counted once" if weights is None else "whose weights add up"
        log.warning("%s: repeated rows, %s: %d", edge_table.path, fate, repeats)
    return Graph(
        adjacency,
        features,
        ids=ids.to_pylist(),
        directed=directed,
        feature_names=names,
        featureless=np.arange(len(ids)) >= len(listed),
        columns=Columns(source, target, weight, key),
    )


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


def _distinct_ids(table: Table, key: str) -> pa.Array:
    ids = table.ids(key)
    if not len(ids):
        raise DGIError(f"{table.path} has a header, but no nodes")
    codes = ids.dictionary_encode().indices.to_numpy()
    if (repeated := codes != np.arange(len(ids))).any():
        row = int(repeated.argmax())
        raise table.error(row, key, f"is already the id on line {table.line(codes[row])}")
    return ids


def _require_header(table: Table, guessed: set[str], ids: pa.Array) -> None:
    """Without a header, the first row of data would pass for one and be lost."""
    for name in sorted(guessed):
        looks_like_data = name.isdigit() or pc.index(ids, name).as_py() >= 0
        if looks_like_data and name.lower() not in (*_SOURCES, *_TARGETS, *_IDS):
            raise DGIError(
                f"{table.path} seems to have no header, as {name!r} looks like an id; add one, "
                "or name the columns with --source-column, --target-column and --id-column"
            )


def _compare_ids(
    edges: Table, nodes: Table, ids: pa.Array, rows: NDArray[Any], listed: int
) -> None:
    linked = np.bincount(rows.ravel(), minlength=listed)[:listed] > 0
    if len(edges) and not linked.any():
        in_edges, in_nodes = (few(part[:3].to_pylist()) for part in (ids[listed:], ids[:listed]))
        raise DGIError(
            f"no id is in both files: {edges.path} has {in_edges}, and {nodes.path} has {in_nodes}"
        )
    if unlisted := len(ids) - listed:
        log.warning("nodes only in %s, embedded from their neighbours: %d", edges.path, unlisted)
    if isolated := listed - int(linked.sum()):
        log.warning("nodes only in %s, embedded from their features: %d", nodes.path, isolated)
