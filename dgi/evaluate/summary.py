"""Every score that applies to some embeddings, with nodes matched by id."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import scipy.sparse as sp

from dgi.datasets import Split
from dgi.embeddings import Embeddings
from dgi.errors import DGIError, few
from dgi.evaluate.classes import class_scores, random_splits
from dgi.evaluate.clusters import cluster_scores
from dgi.evaluate.geometry import geometry_scores
from dgi.evaluate.leaks import leaked_by_name
from dgi.evaluate.score import Score
from dgi.graph import Graph, GraphLike, as_graph
from dgi.io import Labels
from dgi.typing import Integers

log = logging.getLogger(__name__)

SIZES = (0.6, 0.2, 0.2)


def score_embeddings(
    embeddings: Embeddings,
    labels: Labels | None = None,
    *,
    graph: GraphLike | None = None,
    split: Mapping[str, Sequence[object]] | None = None,
    sizes: Sequence[float] = SIZES,
    repeats: int = 10,
    clusters: int | None = None,
    seed: int = 0,
) -> list[Score]:
    """Return the scores of probes if there are `labels`, then of clustering and of geometry.

    `graph` adds the alignment. `split` maps "train", "test" and perhaps "validation" to ids.
    Without it there are `repeats` random splits of `sizes`.
    """
    if len(embeddings.ids) < 2:
        raise DGIError("scoring needs two vectors or more")
    if split is not None and labels is None:
        raise DGIError("a split needs labels")
    if clusters is not None and clusters < 2:
        raise DGIError(f"clusters must be at least 2, not {clusters}")
    if labels is not None:
        refuse_leaked(embeddings, labels)
    edges = None if graph is None else edge_rows(as_graph(graph), embeddings)
    scores = []
    if labels is not None:
        rows = matched(embeddings, labels.ids, "labelled nodes")
        values = labels.values[rows >= 0]
        known = embeddings.vectors[rows[rows >= 0]]
        if split is None:
            scores += class_scores(known, values, random_splits(len(values), sizes, repeats, seed))
        else:
            ids = [name for name, row in zip(labels.ids, rows, strict=True) if row >= 0]
            scores += class_scores(known, values, [_split_rows(split, ids, seed)], "given")
    if labels is not None and values.ndim == 1:
        scores += cluster_scores(known, values, clusters)
    else:
        scores += cluster_scores(embeddings.vectors, None, clusters)
    return scores + geometry_scores(embeddings.vectors, edges)


def refuse_leaked(embeddings: Embeddings, labels: Labels) -> None:
    """Fail if the labels' column was one of those that the vectors were made from."""
    features = embeddings.origin.features if embeddings.origin else ()
    leaked = leaked_by_name(labels.columns, features)
    if leaked:
        raise DGIError(
            f"the labels in {few(leaked)} were among these vectors' features, so any score "
            f"would mislead; embed again with --label-column {leaked[0]!r}"
        )


def matched(embeddings: Embeddings, ids: Sequence[str], what: str) -> Integers:
    """Return the row of each id, or -1, and warn of those that have none."""
    rows = embeddings.find(ids)
    if (rows < 0).all():
        raise DGIError(
            f"no id is in both: the {what} are like {few(ids[:3])}, "
            f"and the vectors like {few(embeddings.ids[:3])}"
        )
    missing = int((rows < 0).sum())
    if missing:
        log.warning("%s with no vector, left out: %s of %s", what, f"{missing:,}", f"{len(ids):,}")
    return rows


def edge_rows(graph: Graph, embeddings: Embeddings) -> Integers:
    """Return the rows of the edges' ends, [2, edges], for the edges with a vector at both."""
    edges = sp.coo_array(graph.adjacency) if graph.directed else sp.triu(graph.adjacency)
    ends = matched(embeddings, graph.ids, "graph's nodes")[np.stack(edges.coords)]
    return np.asarray(ends[:, (ends >= 0).all(0)])


def _split_rows(split: Mapping[str, Sequence[object]], ids: Sequence[str], seed: int) -> Split:
    row_of = {name: row for row, name in enumerate(ids)}
    listed = [[str(name) for name in split.get(role, ())] for role in Split._fields]
    train, validation, test = (
        np.array([row_of[name] for name in names if name in row_of], int) for names in listed
    )
    found = np.r_[train, validation, test]
    missing = sum(map(len, listed)) - len(found)
    if missing:
        log.warning("nodes of the split with no label or no vector, left out: %d", missing)
    if len(np.unique(found)) < len(found):
        raise DGIError("a node is in the split more than once")
    if not len(validation):
        log.warning("the split has no validation nodes, so a fifth of its training nodes serve")
        shuffled = np.random.default_rng(seed).permutation(train)
        validation, train = np.split(shuffled, [len(train) // 5])
    if not (len(train) and len(validation) and len(test)):
        raise DGIError("the split needs labelled nodes to train, validate and test on")
    return Split(train, validation, test)
