"""Noticing that the labels to be scored were among a model's features."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgi.features.attributes import find_name
from dgi.features.cells import as_text, is_list
from dgi.graph import Graph
from dgi.typing import Integers

# With fewer rows for each class, a column could match the labels by chance.
_LEAST_ROWS_PER_CLASS = 5


def leaked_by_name(label_columns: Iterable[object], features: Collection[str]) -> list[str]:
    """Return the columns among `features` that have the name of a column of labels."""
    found = (find_name(str(name), features) for name in label_columns if name is not None)
    # In files with no header, column 1 of a table of labels is seldom that of the features.
    return [name for name in found if name and (name != "1" or len(features) == 1)]


def leaked_by_value(
    graph: Graph, features: Collection[str], rows: Integers, classes: Sequence[object]
) -> list[str]:
    """Return the columns among `features` that are the classes of `rows` under another name."""
    attributes = graph.nodes.attributes
    listed = ~graph.nodes.featureless
    codes = np.unique(np.asarray(classes)[listed[rows]], return_inverse=True)[1]
    count = codes.max(initial=0) + 1
    if attributes is None or count < 2 or len(codes) < _LEAST_ROWS_PER_CLASS * count + 10:
        return []
    table_rows = pa.array((np.cumsum(listed) - 1)[rows[listed[rows]]])
    leaked = []
    for name in features:
        column = attributes.columns.get(find_name(name, attributes.columns) or "")
        if column is None or column.is_matrix or is_list(column.cells):
            continue
        cells = column.cells.take(table_rows)
        if pc.count_distinct(cells, "all").as_py() == count:
            values = as_text(cells).fill_null("").dictionary_encode().indices.to_numpy()
            if len(np.unique(values * count + codes)) == count:
                leaked.append(name)
    return leaked
