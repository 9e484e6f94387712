"""When each pair of nodes was first linked."""

from dataclasses import replace

import numpy as np

from dgi.features import Attributes
from dgi.graph.graph import Graph
from dgi.graph.summaries.values import EdgeColumns
from dgi.typing import Floats, Integers


def has_times(graph: Graph) -> bool:
    """Tell whether any of the graph's edges have a time."""
    return any(rows.time for rows in graph.edge_rows)


def first_times(graph: Graph, pairs: Integers) -> Floats:
    """Return the earliest time of the rows that link each of `pairs`, [2, pairs], either way.

    A pair with no time gets the earliest of all.
    """
    keys: list[Integers] = [np.zeros(1, np.int64)]  # a self-loop, so that there is always one
    times = [np.full(1, np.nan)]
    for rows in graph.edge_rows:
        if rows.time and len(rows.relations):
            column = {rows.time: rows.attributes.columns[rows.time]}
            alone = replace(rows, attributes=Attributes(column, len(rows.relations)))
            keys.append(_keys(rows.ends))
            times.append(EdgeColumns.fit([alone]).read(alone).times)
    all_keys, all_times = map(np.concatenate, (keys, times))
    order = np.lexsort((all_times, all_keys))
    rows_found = order[all_keys[order].searchsorted(_keys(pairs)).clip(max=len(order) - 1)]
    found = np.where(all_keys[rows_found] == _keys(pairs), all_times[rows_found], np.nan)
    known = all_times[~np.isnan(all_times)]
    return np.nan_to_num(found, nan=known.min() if len(known) else 0)


def _keys(ends: Integers) -> Integers:
    return np.asarray(ends.min(0).astype(np.int64) << 32 | ends.max(0))
