"""From a user's files to a graph in memory."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dgi.errors import DGIError, few
from dgi.graph import Graph, edge_matrix
from dgi.io.atomic import PathLike
from dgi.io.folder import MappedGraph
from dgi.io.graph_files import GraphFiles
from dgi.io.labels import Labels
from dgi.io.tables.files import extension
from dgi.memory import require_memory

_BYTES_PER_EDGE = 100
_BYTES_PER_NODE_FILE_BYTE = 4
_TOO_LARGE = "stream it into a folder with dgi convert"


def read_graph(edges: Any, nodes: Any = None, **options: Any) -> Graph:
    """Read a graph, or map a folder that `convert` wrote.

    `edges` is a table of edges or a graph file. `nodes` is a table, a feature matrix, or a list of
    them, which are joined by id. A table is a file, a DataFrame or an Arrow table. The keywords are
    the reading flags of `dgi embed`, and `like=model` reads as that model's files were read.
    """
    if isinstance(edges, str | os.PathLike) and Path(edges).is_dir():
        return _mapped(edges, options | {"nodes": nodes})
    return _read(edges, nodes, options)[0]


def read_labelled(
    edges: Any, nodes: Any = None, *, exact: bool = False, **options: Any
) -> tuple[Graph, Labels | None]:
    """The same graph, and beside it the labels in `label_column`."""
    graph, files = _read(edges, nodes, options)
    return graph, files.nodes.labels(graph.ids, exact)


def _read(edges: Any, nodes: Any, options: dict[str, Any]) -> tuple[Graph, GraphFiles]:
    for source in (edges, *(nodes if isinstance(nodes, list | tuple) else [nodes])):
        if isinstance(source, str | os.PathLike) and extension(Path(source)) != ".npy":
            size = _BYTES_PER_NODE_FILE_BYTE * Path(source).stat().st_size
            require_memory(size, f"reading {source}", _TOO_LARGE)
    files = GraphFiles(edges, nodes, options, whole=True)
    (attributes,) = files.attributes()
    parts, weights, count = [], [], 0
    for ends, own in files.edges():
        parts.append(ends)
        weights += [] if own is None else [own]
        count += ends.shape[1]
        require_memory(_BYTES_PER_EDGE * count, f"a graph of {count:,} edges or more", _TOO_LARGE)
    ends, ids = np.hstack(parts), files.ids
    del parts
    pa.default_memory_pool().release_unused()  # before the sort, which is the peak
    with files.nodes.locating():
        graph = Graph(
            edge_matrix(ends, np.concatenate(weights) if weights else None, len(ids)),
            attributes,
            ids=ids.to_pylist(),
            directed=files.reading.directed,
            featureless=np.arange(len(ids)) >= (files.listed or len(ids) + 1),
            columns=files.columns,
            encoding=files.reading.encoding,
        )
    files.describe(graph.encoding, _repeats(ends))
    graph.notes = files.reading.notes
    return graph, files


def _mapped(folder: PathLike, options: dict[str, Any]) -> Graph:
    graph = MappedGraph(folder)
    same = {"like": options.get("like"), "directed": graph.directed}
    fixed = [
        k for k, v in options.items() if v is not None and v is not False and v is not same.get(k)
    ]
    if fixed:
        raise DGIError(f"{folder} is converted; give {few(fixed)} to dgi convert")
    return graph


def _repeats(ends: Any) -> int:
    keys = (ends[0].astype(np.int64) << 32 | ends[1])[ends[0] != ends[1]]
    keys.sort()
    return int(np.count_nonzero(keys[1:] == keys[:-1]))
