"""k-means on unit vectors, scored by itself and against labels."""

import warnings

import numpy as np

from dgi.evaluate.score import Score, sample, sampled, squared_distances, unit_rows
from dgi.isolation import isolated
from dgi.typing import Features, Integers

CLUSTERS = 8
_RUNS = 5
_NODES = 10_000
_SILHOUETTE_NODES = 2000


@isolated
def k_means(units: Features, clusters: int, seed: int = 0) -> Integers:
    """Return the cluster of each row. There are at most half as many clusters as rows."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    clusters = min(clusters, max(units.shape[0] // 2, 1))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of equal vectors
        return np.asarray(KMeans(clusters, n_init=1, random_state=seed).fit_predict(units))


def cluster_scores(
    vectors: Features, classes: Integers | None = None, clusters: int | None = None
) -> list[Score]:
    """Return the silhouette, after the NMI if there are `classes`. By default k is their number."""
    from sklearn.metrics import normalized_mutual_info_score

    clusters = clusters or (CLUSTERS if classes is None else len(np.unique(classes)))
    count = vectors.shape[0]
    runs: dict[str, list[float]] = {"NMI": [], "silhouette": []}
    for seed in range(_RUNS):
        rows = sample(count, _NODES, seed)
        units = unit_rows(vectors[rows])
        found = k_means(units, clusters, seed)
        if classes is not None:
            runs["NMI"].append(normalized_mutual_info_score(classes[rows], found))
        subset = sample(len(rows), _SILHOUETTE_NODES, seed)
        defined = 1 < len(np.unique(found[subset])) < len(subset)
        runs["silhouette"].append(_silhouette(units[subset], found[subset]) if defined else 0)
    nodes = sampled(count, _NODES, "nodes", _RUNS)
    where = f"{_RUNS} runs of k-means, k = {found.max() + 1}, on {nodes}"
    return [Score.of(name, values, "", where) for name, values in runs.items() if values]


def _silhouette(units: Features, clusters: Integers) -> float:
    """Return the mean silhouette. scikit-learn's takes several times as long, in float64."""
    distances = squared_distances(units)
    _, own, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    totals = np.sqrt(distances, out=distances) @ np.eye(len(sizes), dtype=np.float32)[own]
    rows = np.arange(len(own))
    within = totals[rows, own] / np.maximum(sizes[own] - 1, 1)
    totals[rows, own] = np.inf
    nearest = (totals / sizes).min(1)
    larger = np.maximum(within, nearest)
    counts = (sizes[own] > 1) & (larger > 0)  # a node that is alone in its cluster scores 0
    return float(((nearest - within)[counts] / larger[counts]).sum() / len(own))
