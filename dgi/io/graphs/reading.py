"""From a user's files to a graph in memory, or to an account of how they would be read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from dgi.errors import DGIError, few
from dgi.graph import Edges, Graph, NodeFeatures, edge_matrix
from dgi.graph.edge_rows import EdgeRows
from dgi.graph.edges import both_directions, unequal_entries
from dgi.io.graphs.converting import sampled_encoding
from dgi.io.graphs.folder import is_converted, open_folder
from dgi.io.graphs.loading import describe_features, load
from dgi.io.graphs.nodes import NodeChunk, labels_of, locating_errors
from dgi.io.graphs.options import (
    EdgeSources,
    NodeSources,
    ReadKeywords,
    ReadOptions,
    given_keywords,
    lone_path,
)
from dgi.io.graphs.plan import ReadPlan
from dgi.io.graphs.plan_file import options_for, plan_as_text
from dgi.io.graphs.planning import plan_reading
from dgi.io.labels import Labels
from dgi.io.tables.files import extension, unpacked_size
from dgi.memory import require_memory, total_memory
from dgi.storage.atomic import atomic_write, check_outputs
from dgi.typing import Floats, Integers, PathLike

_BYTES_PER_EDGE = 100
_BYTES_PER_FILE_BYTE = 4
_TOO_LARGE = "stream it into a folder with dgi convert"


def read_graph(
    edges: EdgeSources, nodes: NodeSources = None, **keywords: Unpack[ReadKeywords]
) -> Graph:
    """Read a graph from files or tables, or map a folder that `convert` wrote.

    Args:
        edges: A table of edges or a list of them, a graph file such as GraphML, a graph.toml or a
            folder. A table is a file, a DataFrame or an Arrow table.
        nodes: A table, a feature matrix, or a list of them, which are joined by id.
        **keywords: The reading flags of `dgi embed`. `like=model` reads as that model's files were.
    """
    path = lone_path(edges)
    if path is not None and is_converted(path):
        return _mapped(path, nodes, keywords)
    return _read(options_for(edges, nodes, keywords))[0]


def read_labelled(
    edges: EdgeSources,
    nodes: NodeSources = None,
    *,
    exact: bool = False,
    **keywords: Unpack[ReadKeywords],
) -> tuple[Graph, Labels | None]:
    """Return the same graph, and the labels in its label columns. `exact` is as in `Labels.of`."""
    path = lone_path(edges)
    if path is not None and is_converted(path):
        return _mapped(path, nodes, keywords), None
    graph, plan, listed = _read(options_for(edges, nodes, keywords))
    return graph, labels_of(plan, listed, graph.ids, exact)


def inspect(
    edges: PathLike | Sequence[PathLike],
    nodes: NodeSources = None,
    output: PathLike | None = None,
    **keywords: Unpack[ReadKeywords],
) -> str:
    """Return how `read_graph` would read these files, as the text of a graph.toml.

    Counts and the columns' types are comments in it. The text also goes to the file `output`, if
    one is given. Its paths start from that file's folder, or else from the working one.
    """
    path = lone_path(edges)
    if path is not None and is_converted(path):
        raise DGIError(f"{path} is a folder; a converted graph needs no plan")
    options = options_for(edges, nodes, keywords)
    check_outputs(filter(None, [output]), options.paths)
    too_large = any(size > total_memory() for size in _bytes_to_read(options).values())
    plan = plan_reading(options, stream=too_large)
    encoding = sampled_encoding(plan)
    census = load(plan, lambda nodes: None, lambda rows: None)
    summary = [
        f"{len(census.ids):,} nodes, {census.edge_rows:,} rows of edges and "
        f"{len(encoding.feature_names):,} features.",
        *census.notes[len(plan.notes) :],
    ]
    text = plan_as_text(plan, summary, encoding, Path(output).parent if output else Path())
    if output:
        with atomic_write(output) as file:
            file.write(text.encode())
    return text


def _bytes_to_read(options: ReadOptions) -> dict[Path, int]:
    """Estimate the memory that each file takes when it is held whole."""
    paths = [path for path in options.paths if extension(path) != ".npy"]
    return {path: _BYTES_PER_FILE_BYTE * unpacked_size(path) for path in paths}


def _read(options: ReadOptions) -> tuple[Graph, ReadPlan, NodeChunk]:
    for path, size in _bytes_to_read(options).items():
        require_memory(size, f"reading {path}", _TOO_LARGE)
    plan = plan_reading(options)
    node_chunks: list[NodeChunk] = []
    end_chunks: list[Integers] = []
    weight_chunks: list[Floats] = []

    kept_rows: list[EdgeRows] = []

    def take_edges(rows: EdgeRows) -> None:
        end_chunks.append(rows.ends)
        weights = plan.weights(rows)
        if weights is not None:
            weight_chunks.append(weights)
        if plan.keeps_rows:
            kept_rows.append(rows)
        count = sum(chunk.shape[1] for chunk in end_chunks)
        columns = (column for part in kept_rows for column in part.attributes.columns.values())
        size = _BYTES_PER_EDGE * count + sum(column.cells.nbytes for column in columns)
        require_memory(size, f"a graph of {count:,} edges or more", _TOO_LARGE)

    census = load(plan, node_chunks.append, take_edges)
    (listed,) = node_chunks
    count = len(census.ids)
    ends = np.hstack(end_chunks)
    weights = np.concatenate(weight_chunks) if weight_chunks else None
    end_chunks.clear()
    pa.default_memory_pool().release_unused()  # before the sort, which is the peak
    edges, unequal, repeats = _merged(edge_matrix(ends, weights, count), plan.directed)
    featureless = np.arange(count) >= (census.listed or count)
    with locating_errors(plan, listed.rows):
        nodes = NodeFeatures.from_attributes(
            listed.attributes, featureless, plan.encoding, census.types
        )
    describe_features(plan, nodes.encoding, repeats, unequal, census.notes)
    graph = Graph.from_parts(
        edges,
        nodes,
        given_ids=census.ids.to_pylist(),
        columns=plan.columns,
        notes=list(census.notes),
        seems_bipartite=plan.may_be_bipartite and census.seems_bipartite,
    ).with_rows(census.relations, kept_rows)
    return graph, plan, listed


def _mapped(folder: Path, nodes: NodeSources, keywords: ReadKeywords) -> Graph:
    graph = open_folder(folder)
    given = given_keywords(keywords) | {"nodes": nodes}
    given.pop("like", None)
    if graph.directed:
        given.pop("directed", None)
    refused = [name for name, value in given.items() if value is not None and value is not False]
    if refused:
        raise DGIError(f"{folder} is converted; give {few(refused)} to dgi convert")
    return graph


def _merged(rows: sp.coo_array, directed: bool) -> tuple[Edges, int, int]:
    """Return the edges, and count the pairs whose two weights differ, and the repeated rows."""
    if rows.dtype == np.bool_:
        return Edges.from_adjacency(rows, directed), 0, _repeats(rows)
    outgoing, incoming = both_directions(rows.astype(np.float64, copy=False))
    edges = Edges.from_directions(outgoing, incoming, directed)
    unequal = 0 if directed else unequal_entries(outgoing, incoming) // 2
    is_any_merged = outgoing.nnz < np.count_nonzero(rows.row != rows.col)
    return edges, unequal, _repeats(rows) if is_any_merged else 0


def _repeats(rows: sp.coo_array) -> int:
    """Count the rows that repeat an earlier one, apart from self-loops."""
    keys = (rows.row.astype(np.int64) << 32 | rows.col)[rows.row != rows.col]
    keys.sort()
    return int(np.count_nonzero(keys[1:] == keys[:-1]))
