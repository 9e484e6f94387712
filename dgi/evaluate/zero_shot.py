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
    """Return hit@1, hit@k, and whichever of the other scores of this module apply."""
    absent = set(true) - set(candidates)
    if absent:
        raise DGIError(f"the true labels {few(sorted(absent))} are not among the candidates")
    k = predicted.shape[1]
    scores = {f"hit@{n}": hit_at_k(predicted[:, :n], true) for n in (1, k)}
    if hierarchy is not None:
        precision = hierarchical_precision(predicted, true, hierarchy, candidates)
        scores[f"hierarchical precision@{k}"] = precision
    return scores | seen_and_unseen(predicted, true, seen)


def hit_at_k(predicted: NDArray[Any], true: Sequence[str]) -> float:
    """Return the share of the inputs whose true label is among their k."""
    return 100 * float((predicted == np.asarray(true)[:, None]).any(1).mean())


def hierarchical_precision(
    predicted: NDArray[Any],
    true: Sequence[str],
    hierarchy: Iterable[tuple[object, object]],
    candidates: Collection[str],
) -> float:
    """Return the share of the predicted labels that lie near the true one in `hierarchy`.

    Near means within the fewest links that reach k of the `candidates`.
    """
    import networkx as nx

    tree = nx.Graph((str(parent), str(child)) for parent, child in hierarchy)
    wanted = set(candidates)
    missing = wanted.union(true) - set(tree)
    if missing:
        raise DGIError(f"the hierarchy lacks the labels {few(sorted(map(str, missing)))}")
    near: dict[str, set[str]] = {label: set() for label in true}
    for label, reached in near.items():
        for layer in nx.bfs_layers(tree, label):
            reached.update(wanted.intersection(layer))
            if len(reached) >= predicted.shape[1]:
                break
    pairs = zip(predicted.tolist(), true, strict=True)
    return 100 * float(np.mean([[name in near[label] for name in row] for row, label in pairs]))


def seen_and_unseen(
    predicted: NDArray[Any], true: Sequence[str], seen: Collection[str]
) -> dict[str, float]:
    """Return the mean accuracy of the seen labels, that of the unseen, and their harmonic mean."""
    names, classes = np.unique(true, return_inverse=True)
    accuracies = 100 * np.bincount(classes, predicted[:, 0] == true) / np.bincount(classes)
    is_seen = np.isin(names, [*seen])
    if is_seen.all() or not is_seen.any():
        return {}
    on_seen, on_unseen = (float(accuracies[side].mean()) for side in (is_seen, ~is_seen))
    harmonic = harmonic_mean(on_seen, on_unseen)
    return {"seen": on_seen, "unseen": on_unseen, "harmonic mean": harmonic}


def harmonic_mean(a: float, b: float) -> float:
    """Return the harmonic mean of two scores, which is 0 if either is."""
    return 2 * a * b / (a + b) if a * b else 0
