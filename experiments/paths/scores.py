"""Probes and the report, beside the same work in scikit-learn."""

from functools import cache, partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.metrics import (
    average_precision_score,
    normalized_mutual_info_score,
    roc_auc_score,
    silhouette_score,
)
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize, scale
from sklearn.svm import SVC

import dgi
from dgi import evaluate


@cache
def embedded(nodes):
    data = dgi.datasets.planted_graph(nodes, 3 * nodes, 200, 7)
    model = dgi.DGI(dim=256).fit(data.graph)
    split = evaluate.random_splits(nodes, [0.6, 0.2, 0.2], 1)[0]
    return model.transform(data.graph), data.labels, split, data.graph, model


def best_logistic(z, y, split):
    (train, validation, test) = ((normalize(z[rows]), y[rows]) for rows in split)
    models = [LogisticRegression(alpha=1 / c, max_iter=2000).fit(*train) for c in (0.3, 3, 30, 300)]
    return max(models, key=lambda model: model.score(*validation)).score(*test)


def logistic(size):
    given = embedded(3000 * size)[:3]
    return partial(evaluate.logistic_probe, *given), partial(best_logistic, *given)


def multilabel(size):
    z, _, split, *_ = embedded(3000 * size)
    random = np.random.default_rng(0)
    flags = scale(z @ random.normal(size=(256, 20))) + random.normal(size=(len(z), 20)) > 1
    theirs = OneVsRestClassifier(LogisticRegression(max_iter=2000))
    return partial(evaluate.multilabel_probe, z, flags, split), lambda: theirs.fit(
        scale(z[split.train]), flags[split.train]
    )


def svm(size):
    z, y = (part[: 100 * size] for part in embedded(3000)[:2])
    search = GridSearchCV(SVC(), {"C": [0.1, 1, 10, 100]})
    return partial(evaluate.nested_svm_probe, z, y), lambda: cross_val_score(
        search, scale(z), y, cv=10
    )


def clusters(size):
    z, y = (part[: 1000 * size] for part in embedded(3000 * size)[:2])

    def theirs():
        for seed in range(5):
            found = KMeans(6, random_state=seed).fit_predict(units := normalize(z))
            normalized_mutual_info_score(y, found), silhouette_score(units[:2000], found[:2000])

    return partial(evaluate.cluster_scores, z, y), theirs


def links(size):
    z, *_, graph, _ = embedded(3000 * size)
    holdout = evaluate.hold_out(graph, 0.2)
    true = np.arange(holdout.pairs.shape[1]) < holdout.pairs.shape[1] // 2

    def theirs():
        cosines = normalize(z)[holdout.pairs].prod(0).sum(1)
        for rows in np.random.default_rng(0).integers(len(true), size=(31, len(true))):
            (
                roc_auc_score(true[rows], cosines[rows]),
                average_precision_score(true[rows], cosines[rows]),
            )

    return partial(holdout.scores, z), theirs


def report(size):
    """The peer does the largest parts: a map, and five probes for each of three sides."""
    z, y, _, graph, model = embedded(1000 * size)
    labels = dgi.read_labels({"id": graph.ids, "label": y})

    def theirs():
        TSNE(max_iter=500).fit_transform(z[:2000])
        for side in (z, model.clone(steps=0).fit_transform(graph), graph.features):
            for split in evaluate.random_splits(min(len(z), 5000), [0.6, 0.2, 0.2], 5):
                best_logistic(side, y, split)

    return partial(dgi.report, model, graph, "out.html", labels), theirs


PATHS = {
    name: ("scikit-learn", path)
    for name, path in {
        "Logistic probe": logistic,
        "Multi-label probe": multilabel,
        "SVM probe": svm,
        "Clustering": clusters,
        "Link scores": links,
        "The report": report,
    }.items()
}
