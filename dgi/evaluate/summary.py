"""Every score that applies to some embeddings, with nodes matched by id."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.datasets import Split
from dgi.embeddings import Embeddings
from dgi.errors import DGIError, few
from dgi.evaluate.classes import class_scores, random_splits
from dgi.evaluate.clusters import cluster_scores
from dgi.evaluate.geometry import geometry_scores
from dgi.evaluate.score import Score
from dgi.graph import Graph, as_graph
from dgi.io import Labels

log = logging.getLogger(__name__)

SIZES = (0.6, 0.2, 0.2)


def score_embeddings(
    embeddings: Embeddings,
    labels: Labels | None = None,
    *,
    graph: Any = None,
    split: Mapping[str, Sequence[object]] | None = None,
    sizes: Sequence[float] = SIZES,
    repeats: int = 10,
    clusters: int | None = None,
    seed: int = 0,
) -> list[Score]:
    """Probes if there are `labels`, then clustering and geometry. `graph` adds the alignment.

    `split` maps "train", "test" and perhaps "validation" to ids. Without it there are `repeats`
    random splits of `sizes`.
    """
    if len(embeddings.ids) < 2:
        raise DGIError("scoring needs two vectors or more")
    if split is not None and labels is None:
        raise DGIError("a split needs labels")
    if clusters is not None and clusters < 2:
        raise DGIError(f"clusters must be at least 2, not {clusters}")
    scores, vectors, classes = [], embeddings.vectors, None
    edges = None if graph is None else edge_rows(as_graph(graph), embeddings)
    if labels is not None:
        rows = matched(embeddings, labels.ids, "labelled nodes")
        values, known = labels.values[rows >= 0], vectors[rows[rows >= 0]]
        if split is None:
            scores += class_scores(known, values, random_splits(len(values), sizes, repeats, seed))
        else:
            ids = [name for name, row in zip(labels.ids, rows, strict=True) if row >= 0]
            scores += class_scores(known, values, [_given(split, ids, seed)], "given")
        if values.ndim == 1:
            vectors, classes = known, values
    return [
        *scores,
        *cluster_scores(vectors, classes, clusters),
        *geometry_scores(embeddings.vectors, edges),
    ]


def matched(embeddings: Embeddings, ids: Sequence[str], what: str) -> NDArray[Any]:
    """The row of each id, or -1. It says how many have none."""
    rows = embeddings.find(ids)
    if (rows < 0).all():
        theirs, ours = few(ids[:3]), few(embeddings.ids[:3])
        raise DGIError(
            f"no id is in both: the {what} are like {theirs}, and the vectors like {ours}"
        )
    if missing := int((rows < 0).sum()):
        log.warning("%s with no vector, left out: %s of %s", what, f"{missing:,}", f"{len(ids):,}")
    return rows


def edge_rows(graph: Graph, embeddings: Embeddings) -> NDArray[np.int64]:
    """[2, edges], for the edges with a vector at both ends."""
    edges = sp.coo_array(graph.adjacency) if graph.directed else sp.triu(graph.adjacency)
    ends = matched(embeddings, graph.ids, "graph's nodes")[np.stack(edges.coords)]
    return np.asarray(ends[:, (ends >= 0).all(0)])


def _given(split: Mapping[str, Sequence[object]], ids: Sequence[str], seed: int) -> Split:
    row_of = {name: row for row, name in enumerate(ids)}
    named = [[str(name) for name in split.get(part, ())] for part in Split._fields]
    train, validation, test = (
        np.array([row_of[n] for n in own if n in row_of], int) for own in named
    )
    if missing := sum(map(len, named)) - len(every := np.r_[train, validation, test]):
        log.warning("nodes of the split with no label or no vector, left out: %d", missing)
    if len(np.unique(every)) < len(every):
        raise DGIError("a node is in the split more than once")
    if not len(validation):
        log.warning("the split has no validation nodes, so a fifth of its training nodes serve")
        validation, train = np.split(
            np.random.default_rng(seed).permutation(train), [len(train) // 5]
        )
    if not (len(train) and len(validation) and len(test)):
        raise DGIError("the split needs labelled nodes to train, validate and test on")
    return Split(train, validation, test)
