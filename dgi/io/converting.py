"""From a user's files to a graph folder, without holding them in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dgi.features import Attributes, Encoding
from dgi.graph import Graph
from dgi.io.atomic import PathLike
from dgi.io.folder import MappedGraph
from dgi.io.folder_writer import write_folder
from dgi.io.graph_files import GraphFiles

SAMPLED_CELLS = 1 << 23


class _NeedsSampleError(Exception):
    """The first part of the table cannot stand for the rest."""


def convert(edges: Any, nodes: Any, folder: PathLike, **options: Any) -> Graph:
    """Like `read_graph`, but through a new `folder`. The edges and a lone table are streamed."""
    try:
        _convert(edges, nodes, folder, options, None)
    except _NeedsSampleError:
        sampled = _sampled_encoding(GraphFiles(edges, nodes, options, whole=False))
        _convert(edges, nodes, folder, options, sampled)
    return MappedGraph(folder)


def _convert(
    edges: Any, nodes: Any, folder: PathLike, options: Mapping[str, Any], sampled: Encoding | None
) -> None:
    files = GraphFiles(edges, nodes, options, whole=False)
    encoding = settled = sampled or files.reading.encoding
    with write_folder(folder, files.reading.directed) as writer:
        for attributes in files.attributes():
            with files.nodes.locating():
                if settled is not None:
                    writer.add_features(settled.apply(attributes))
                    continue
                # Plain numbers, the usual case at this size, need only the one pass.
                own, features = Encoding.fit(attributes)
            if encoding and not (own.plain and encoding.plain and own.names == encoding.names):
                raise _NeedsSampleError
            encoding = encoding or own
            writer.add_features(features)
        for ends, weights in files.edges():
            writer.add_edges(ends, weights)
        writer.finish(files.ids, encoding, files.columns)
    files.describe(encoding, writer.repeats)


def _sampled_encoding(files: GraphFiles) -> Encoding:
    """Fitted to rows from all over the table, since it may be sorted."""
    random, sample = np.random.default_rng(0), None
    rows, draws, start = np.empty(0, int), np.empty(0), 0
    for part in files.attributes():
        rows = np.r_[rows, start : (start := start + part.rows)]
        draws, size = np.r_[draws, random.random(part.rows)], SAMPLED_CELLS // len(part.columns) + 1
        kept = np.sort(draws.argsort()[:size])
        sample = (part if sample is None else Attributes.joined([sample, part])).take(kept)
        rows, draws = rows[kept], draws[kept]
    assert sample is not None
    with files.nodes.locating(rows):
        return Encoding.fit(sample)[0]
