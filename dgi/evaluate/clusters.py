"""k-means on unit vectors, scored by itself and against labels."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgi.evaluate.score import Score, sample, sampled, unit_rows
from dgi.typing import Features

CLUSTERS = 8
_RUNS, _NODES, _SILHOUETTE_NODES = 5, 10_000, 2000


def k_means(units: Features, clusters: int, seed: int = 0) -> NDArray[Any]:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    clusters = min(clusters, max(units.shape[0] // 2, 1))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of equal vectors
        return np.asarray(KMeans(clusters, n_init=1, random_state=seed).fit_predict(units))


def cluster_scores(
    vectors: Features, classes: NDArray[Any] | None = None, clusters: int | None = None
) -> list[Score]:
    """NMI needs `classes`, whose number is then the default for `clusters`."""
    from sklearn.metrics import normalized_mutual_info_score, silhouette_score

    clusters = clusters or (CLUSTERS if classes is None else len(np.unique(classes)))
    count, agreements, silhouettes = vectors.shape[0], [], []
    for seed in range(_RUNS):
        units = unit_rows(vectors[rows := sample(count, _NODES, seed)])
        found = k_means(units, clusters, seed)
        if classes is not None:
            agreements.append(normalized_mutual_info_score(classes[rows], found))
        some = sample(len(rows), _SILHOUETTE_NODES, seed)
        apart = 1 < len(np.unique(found[some])) < len(some)
        silhouettes.append(silhouette_score(units[some], found[some]) if apart else 0)
    nodes = sampled(count, _NODES, "nodes", _RUNS)
    where = f"{_RUNS} runs of k-means, k = {found.max() + 1}, on {nodes}"
    named = {"NMI": agreements, "silhouette": silhouettes}
    return [Score.of(name, runs, "", where) for name, runs in named.items() if runs]
