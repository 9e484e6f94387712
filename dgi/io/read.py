"""From an edge file and a node table to a graph in memory, or to a folder."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from dgi.errors import DGIError, few
from dgi.graph import Graph, edge_matrix
from dgi.io.atomic import PathLike
from dgi.io.folder import MappedGraph
from dgi.io.folder_writer import write_folder
from dgi.io.graph_files import GraphFiles

log = logging.getLogger(__name__)


def read_graph(
    edges: PathLike, nodes: PathLike | None = None, *, directed: bool = False, **columns: Any
) -> Graph:
    """Read an edge file and a table of numeric node features, or map a folder from `convert`.

    Both files are CSV with a header. `source_column`, `target_column`, `weight_column` and
    `id_column` name those columns. The features are `feature_columns`, or all but the id,
    `label_column` and `exclude`. `like`, a model's `columns_`, has names to look for first.
    """
    if Path(edges).is_dir():
        graph = MappedGraph(edges)
        # A model finds its own features by name, so its two options change nothing here.
        fixed = columns.keys() - {"like", "feature_columns"} | ({"nodes"} if nodes else set())
        if fixed or (directed and not graph.directed):
            raise DGIError(
                f"{edges} is converted; give {few(fixed or ['directed'])} to dgi convert"
            )
        return graph
    files = GraphFiles(edges, nodes, **columns)
    tables = [*files.features()]
    parts, weights = zip(*files.edges(), strict=True)
    rows, count, weighted = np.hstack(parts), len(files.ids), weights[0] is not None
    listed = sum(map(len, tables))
    adjacency = edge_matrix(rows, np.concatenate(weights) if weighted else None, count)
    if repeats := rows.shape[1] - adjacency.tocsr().nnz:
        fate = "whose weights add up" if weighted else "counted once"
        log.warning("%s: repeated rows, %s: %d", edges, fate, repeats)
    features = np.empty((count, len(files.names)))
    return Graph(
        adjacency,
        np.concatenate([*tables, np.zeros_like(features[listed:])], out=features),
        ids=files.ids.to_pylist(),
        directed=directed,
        feature_names=files.names,
        featureless=np.arange(count) >= listed,
        columns=files.columns,
    )


def convert(
    edges: PathLike, nodes: PathLike, folder: PathLike, *, directed: bool = False, **columns: Any
) -> Graph:
    """Like `read_graph`, but through a new `folder`, with neither file ever held in memory."""
    with write_folder(folder, directed) as writer:
        files = GraphFiles(edges, nodes, **columns)
        for table in files.features():
            writer.add_features(table)
        for rows, weights in files.edges():
            writer.add_edges(rows, weights)
        writer.finish(files.ids, files.names, files.columns)
    return MappedGraph(folder)


def read_ids(path: PathLike) -> list[str]:
    """One id on each line."""
    try:
        lines = Path(path).read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise DGIError(f"{path} is not UTF-8 text") from error
    if not (ids := [line.strip() for line in lines if line.strip()]):
        raise DGIError(f"{path} lists no ids")
    return ids
