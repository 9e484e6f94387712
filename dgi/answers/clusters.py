"""A cluster for each node, by k-means on unit vectors and a Gaussian mixture that refines it."""

import warnings
from collections.abc import Callable
from numbers import Integral

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.utils.extmath import randomized_svd

from dgi.embeddings import Embeddings
from dgi.errors import DGIError
from dgi.evaluate.score import sample
from dgi.isolation import isolated
from dgi.matrices import unit_length
from dgi.typing import Integers, Vectors

_FITTED_NODES = 20_000
_NODES_PER_CLUSTER = 50
_STARTS = 10
_MIXTURE_AXES = 32
_LEAST_VARIANCE = 1e-3
_TYPICAL = 5
_ROWS_AT_ONCE = 1 << 15
# For choosing k.
_CANDIDATES = (*range(2, 17), 18, 20, 23, 26, 30)
_SILHOUETTE_AXES = 16
_SILHOUETTE_NODES = 3000
_NEARLY = 0.98


@isolated
def cluster(embeddings: Embeddings, k: int | None = None, *, seed: int = 0) -> pd.DataFrame:
    """Return a table of id and cluster. Clusters are numbered from 0, the largest first.

    With no `k`, it is the largest up to 30 whose silhouette is near the best.
    `attrs["clusters"]` has each cluster's size, and the ids that are nearest to its centre.
    """
    count = len(embeddings)
    if k is not None and not (isinstance(k, Integral) and 1 <= k <= count):
        raise DGIError(f"k must be a whole number from 1 to the {count:,} nodes, not {k!r}")
    if not count:
        raise DGIError("there are no vectors to cluster")
    size = max(_FITTED_NODES, _NODES_PER_CLUSTER * (k or 0))
    examples = unit_length(embeddings.vectors[sample(count, size, seed)])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of equal vectors
        k = k or _chosen_k(examples, seed)
        assign = _fitted(examples, k, seed)
    chunks = np.array_split(embeddings.vectors, count // _ROWS_AT_ONCE + 1)
    found = np.concatenate([assign(unit_length(chunk)) for chunk in chunks])
    centres = np.zeros((k, examples.shape[1]), np.float32)
    np.add.at(centres, assign(examples), examples)
    pieces = zip(chunks, np.array_split(found, len(chunks)), strict=True)
    closeness = np.concatenate(
        [(unit_length(chunk) * centres[own]).sum(1) for chunk, own in pieces]
    )
    rank_by_size = (-np.bincount(found)).argsort(stable=True).argsort()
    table = pd.DataFrame({"id": list(embeddings.ids), "cluster": rank_by_size[found]})
    members = table.iloc[(-closeness).argsort(stable=True)].groupby("cluster").id
    table.attrs["clusters"] = [
        {"size": len(ids), "typical": ids[:_TYPICAL].tolist()} for _, ids in members
    ]
    return table


def _fitted(units: Vectors, k: int, seed: int) -> Callable[[Vectors], Integers]:
    """Return what gives unit rows their clusters."""
    rough = KMeans(k, n_init=_STARTS, random_state=seed).fit(units)
    assign: Callable[[Vectors], Integers] = rough.predict
    is_simple = min(units.shape[1], len(units) // _NODES_PER_CLUSTER) < k
    if is_simple or not 1 < len(np.unique(rough.labels_)) == k <= _MIXTURE_AXES:
        return assign
    # With a shared covariance, an axis along which all clusters spread counts for less.
    project = _projection(units, _MIXTURE_AXES, seed)
    points = project(units).astype(float)
    mixture = GaussianMixture(
        k,
        covariance_type="tied",
        reg_covar=_LEAST_VARIANCE,
        init_params="random",
        means_init=[points[rough.labels_ == number].mean(0) for number in range(k)],
        random_state=seed,
    )
    if len(np.unique(mixture.fit_predict(points))) < k:
        return assign
    return lambda rows: np.asarray(mixture.predict(project(rows)))


def _projection(units: Vectors, count: int, seed: int) -> Callable[[Vectors], Vectors]:
    """Return what turns rows into unit rows on the `count` main axes of these."""
    centre = units.mean(0)
    _, _, axes = randomized_svd(units - centre, count, random_state=seed)
    return lambda rows: unit_length((rows - centre) @ axes.T)


def _chosen_k(units: Vectors, seed: int) -> int:
    # In hundreds of columns all distances are alike, so the silhouette takes the main axes.
    units = units[sample(len(units), _SILHOUETTE_NODES, seed)]
    points = _projection(units, _SILHOUETTE_AXES, seed)(units)
    distances = pairwise_distances(points)
    silhouettes = {}
    for k in _CANDIDATES:
        if k <= len(points) // 2:
            found = KMeans(k, n_init=3, random_state=seed).fit_predict(points)
            if found.max() > 0:
                silhouettes[k] = silhouette_score(distances, found, metric="precomputed")
    best = max(silhouettes.values(), default=0)
    return max((k for k, own in silhouettes.items() if own >= _NEARLY * best > 0), default=1)
