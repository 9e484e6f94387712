"""From a fitted encoder to vectors, exactly, and in bounded memory where the encoder allows it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray

from dgi.errors import DGIError
from dgi.graph import Graph, Source, Sweep
from dgi.memory import require_memory
from dgi.nn import Encoder, Streaming
from dgi.train import Team

Vectors = NDArray[np.float32]


@torch.no_grad()
def node_chunks(
    encoder: Encoder,
    source: Source,
    dim: int,
    rows: NDArray[Any] | None,
    scratch: Path | None,
    team: Team,
) -> Iterator[Vectors]:
    """The vectors of all nodes, or of the distinct `rows`, in order."""
    encoder.eval()
    if isinstance(encoder, Streaming):
        sweep = Sweep(source, encoder.hops, dim, rows, scratch, team.map)
        chunks: Iterable[torch.Tensor] = sweep.chunks(encoder.stream(sweep))
    else:  # the reach of a user's encoder is unknown, so it gets the whole graph
        whole = encoder(source.resident())
        chunks = [whole if rows is None else whole[rows]]
    yield from map(checked, chunks)


def checked(vectors: torch.Tensor) -> Vectors:
    if not all(end.isfinite() for end in vectors.aminmax()):
        raise DGIError("the vectors overflowed; a feature or a weight is far too large")
    return np.ascontiguousarray(vectors.float().cpu().numpy())


def require_room(graph: Graph, dim: int) -> None:
    """Embedding all of a graph in memory holds about two tables as wide as the vectors."""
    if not graph.mapped:
        remedy = "lower dim, or stream the graph into a folder with dgi convert"
        require_memory(8 * graph.num_nodes * dim, f"embedding {graph.num_nodes:,} nodes", remedy)


def joined(chunks: Iterable[Vectors], count: int, dim: int) -> Vectors:
    require_memory(4 * count * dim, f"holding {count:,} vectors", "export writes them in chunks")
    vectors, start = np.empty((count, dim), np.float32), 0
    for chunk in chunks:
        vectors[start : (start := start + len(chunk))] = chunk
    return vectors


def pooled(chunks: Iterable[Vectors], sizes: NDArray[Any], dim: int, mean: bool) -> Vectors:
    """The sum or the mean over each run of `sizes` rows."""
    totals, owners, start = np.zeros((len(sizes), dim)), np.repeat(np.arange(len(sizes)), sizes), 0
    for chunk in chunks:
        own = owners[start : (start := start + len(chunk))]
        members = sp.csr_array((np.ones(len(own)), (own - own[0], np.arange(len(own)))))
        totals[own[0] : own[-1] + 1] += members @ chunk
    return (totals / sizes[:, None] if mean else totals).astype(np.float32)
