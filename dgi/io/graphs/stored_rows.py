"""The rows of the edges as a folder keeps them: each part as one Arrow stream."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.features import Attributes, Column
from dgi.graph.edge_rows import EdgeRows
from dgi.typing import Record

# The stream's first columns, before the weights, if any, and the attributes.
_FIXED = ("ends", "relation", "place")


def packed_rows(rows: EdgeRows) -> tuple[NDArray[np.uint8], Record]:
    """Return the bytes of a part, and what the folder's manifest says of it."""
    columns = rows.attributes.columns
    pairs = pa.FixedSizeListArray.from_arrays(rows.ends.T.ravel(), 2)
    numbers = [rows.relations, rows.places] + ([] if rows.weights is None else [rows.weights])
    arrays = [pairs, *map(pa.array, numbers), *(column.cells for column in columns.values())]
    batch = pa.record_batch(arrays, [*map(str, range(len(arrays)))])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    content = np.frombuffer(sink.getvalue(), np.uint8)
    record = {
        "bytes": len(content),
        "weighted": rows.weights is not None,
        "columns": [[name, column.kind, column.decimal] for name, column in columns.items()],
        **{key: getattr(rows, key) for key in ("time", "table", "number", "values")},
    }
    return content, record


def unpacked_rows(
    content: NDArray[Any], records: list[Record], nodes: int, relations: int
) -> tuple[EdgeRows, ...]:
    """Undo `packed_rows` for all parts. Their attributes stay in the file."""
    parts = []
    starts = np.cumsum([0, *(record["bytes"] for record in records)])
    for record, start, stop in zip(records, starts, starts[1:], strict=False):
        batch = pa.ipc.open_stream(pa.py_buffer(content[start:stop])).read_next_batch()
        batch.validate(full=True)
        count = len(_FIXED) + record["weighted"]
        ends = batch.column(0).flatten().to_numpy().reshape(-1, 2).T
        codes, places, *weights = (cells.to_numpy() for cells in batch.columns[1:count])
        for numbers, limit in ((ends, nodes), (codes, relations)):
            if numbers.size and not 0 <= numbers.min() <= numbers.max() < limit:
                raise DGIError("an edge names a node that the graph lacks; its files are damaged")
        columns = {
            name: Column(cells, kind, decimal)
            for (name, kind, decimal), cells in zip(
                record["columns"], batch.columns[count:], strict=True
            )
        }
        other_fields = {key: record[key] for key in ("time", "table", "number", "values")}
        attributes = Attributes(columns, len(codes))
        parts.append(
            EdgeRows(ends, codes, places, next(iter(weights), None), attributes, **other_fields)
        )
    return tuple(parts)
