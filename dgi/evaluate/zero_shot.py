"""Scores for ranked labels, in percent. `predicted` is [inputs, k] of names, the best first."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgi.errors import DGIError, few


def ranking_scores(
    predicted: NDArray[Any],
    true: Sequence[str],
    candidates: Collection[str],
    seen: Collection[str],
    hierarchy: Iterable[tuple[object, object]] | None = None,
) -> dict[str, float]:
    """All of the scores below that apply."""
    if absent := {*true} - {*candidates}:
        raise DGIError(f"the true labels {few(sorted(absent))} are not among the candidates")
    k = predicted.shape[1]
    scores = {f"hit@{n}": hit_at_k(predicted[:, :n], true) for n in (1, k)}
    if hierarchy is not None:
        precision = hierarchical_precision(predicted, true, hierarchy, candidates)
        scores[f"hierarchical precision@{k}"] = precision
    return scores | seen_and_unseen(predicted, true, seen)


def hit_at_k(predicted: NDArray[Any], true: Sequence[str]) -> float:
    return 100 * float((predicted == np.asarray(true)[:, None]).any(1).mean())


def hierarchical_precision(
    predicted: NDArray[Any],
    true: Sequence[str],
    hierarchy: Iterable[tuple[object, object]],
    candidates: Collection[str],
) -> float:
    """The share of the k within the fewest links of the true label that hold k `candidates`."""
    import networkx as nx

    tree, wanted = nx.Graph((str(a), str(b)) for a, b in hierarchy), {*candidates}
    if missing := (wanted | {*true}) - {*tree}:
        raise DGIError(f"the hierarchy lacks the labels {few(sorted(map(str, missing)))}")
    rings: dict[str, set[str]] = {label: set() for label in true}
    for label, ring in rings.items():
        for layer in nx.bfs_layers(tree, label):
            ring.update(wanted.intersection(layer))
            if len(ring) >= predicted.shape[1]:
                break
    pairs = zip(predicted.tolist(), true, strict=True)
    return 100 * float(np.mean([[one in rings[label] for one in row] for row, label in pairs]))


def seen_and_unseen(
    predicted: NDArray[Any], true: Sequence[str], seen: Collection[str]
) -> dict[str, float]:
    """The mean accuracy of the seen labels, of the unseen ones, and the two's harmonic mean."""
    names, classes = np.unique(true, return_inverse=True)
    accuracies = 100 * np.bincount(classes, predicted[:, 0] == true) / np.bincount(classes)
    if len({*(known := np.isin(names, [*seen]))}) < 2:
        return {}
    a, b = float(accuracies[known].mean()), float(accuracies[~known].mean())
    return {"seen": a, "unseen": b, "harmonic mean": 2 * a * b / (a + b) if a * b else 0}
