"""From a user's files to a graph folder, without holding them in memory."""

from typing import Unpack

import numpy as np

from dgi.features import Attributes, Encoding
from dgi.graph import Graph
from dgi.graph.edge_rows import EdgeRows
from dgi.io.graphs.folder import open_folder
from dgi.io.graphs.folder_writer import write_folder
from dgi.io.graphs.loading import describe_features, load
from dgi.io.graphs.nodes import NodeChunk, locating_errors, node_chunks
from dgi.io.graphs.options import EdgeSources, NodeSources, ReadKeywords
from dgi.io.graphs.plan import ReadPlan
from dgi.io.graphs.plan_file import options_for
from dgi.io.graphs.planning import plan_reading
from dgi.typing import PathLike

SAMPLED_CELLS = 1 << 23


class _NeedsSampleError(Exception):
    """The first chunk of the table cannot stand for the rest."""


def convert(
    edges: EdgeSources, nodes: NodeSources, folder: PathLike, **keywords: Unpack[ReadKeywords]
) -> Graph:
    """Do as `read_graph` does, through a new `folder`. The edges and a lone table are streamed."""
    plan = plan_reading(options_for(edges, nodes, keywords), stream=True)
    try:
        _write(plan, folder, plan.encoding)
    except _NeedsSampleError:
        _write(plan, folder, sampled_encoding(plan))
    return open_folder(folder)


def sampled_encoding(plan: ReadPlan) -> Encoding:
    """Fit an encoding. A streamed table gives rows from all over it, since it may be sorted."""
    from dgi.io.graphs.numbering import Numbering  # it loads numba

    random = np.random.default_rng(0)
    chunks = node_chunks(plan, Numbering())
    sample, _, rows, _ = next(chunks)
    draws = random.random(sample.rows)
    for chunk in chunks:  # keep the rows with the lowest draws so far
        draws = np.r_[draws, random.random(chunk.attributes.rows)]
        kept = np.sort(draws.argsort()[: SAMPLED_CELLS // max(len(sample.columns), 1) + 1])
        sample = Attributes.joined([sample, chunk.attributes]).take(kept)
        rows = [np.r_[rows[0], chunk.rows[0]][kept]]
        draws = draws[kept]
    with locating_errors(plan, rows):
        return Encoding.fit(sample)[0]


def _write(plan: ReadPlan, folder: PathLike, fixed: Encoding | None) -> None:
    """Write the folder. With no `fixed` encoding, each chunk is encoded by itself."""
    encodings = [fixed] if fixed else []
    with write_folder(folder, plan.directed) as writer:

        def take_nodes(nodes: NodeChunk) -> None:
            with locating_errors(plan, nodes.rows):
                if fixed:
                    writer.add_features(fixed.apply(nodes.attributes))
                    return
                encoding, features = Encoding.fit(nodes.attributes)
            # Plain numbers, the usual case at this size, need only the one pass.
            if not encodings:
                encodings.append(encoding)
            elif not (
                encoding.plain and encodings[0].plain and encoding.names == encodings[0].names
            ):
                raise _NeedsSampleError
            writer.add_features(features)

        def take_edges(rows: EdgeRows) -> None:
            writer.add_edges(rows.ends, plan.weights(rows))
            if plan.keeps_rows:
                writer.add_rows(rows)

        census = load(plan, take_nodes, take_edges)
        writer.finish(census.ids, encodings[0], plan.columns, census.relations, census.types)
    describe_features(plan, encodings[0], writer.repeats, writer.unequal // 2, census.notes)
