"""Labels, clusters and outliers, with the default settings, beside a simple baseline."""

import argparse
import logging

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score
from sklearn.preprocessing import normalize, scale

import dgi
from common import header, mean_and_spread, row
from dgi.matrices import as_array
from edge_tasks import DATA


def calibration_error(probabilities, right):
    bins = (10 * probabilities).astype(int).clip(max=9)
    return abs(np.bincount(bins, probabilities - right)).sum() / len(right)


def classify(options):
    header("Graph", "Labels", "Raw features", "Accuracy", "Its own estimate", "Calibration error")
    for name in options.graphs or ["facebook", "cora", "photo", "actor"]:
        data = dgi.datasets.load(name)
        ids = np.array(data.graph.ids)
        true = data.labels.astype(str)
        raw = dgi.Embeddings(data.graph.ids, as_array(data.graph.features).astype(np.float32))
        runs = []
        for seed in range(options.seeds):
            vectors = dgi.DGI(seed=seed).fit(data.graph).embed(data.graph)
            known, rest = np.split(np.random.default_rng(seed).permutation(len(ids)), [80])
            labels = dict(zip(ids[known], true[known], strict=True))
            baseline, table = (dgi.classify(own, labels) for own in (raw, vectors))
            right = (table.label == true).to_numpy()[rest]
            error = calibration_error(table.probability.to_numpy()[rest], right)
            scores = [(baseline.label == true)[rest].mean(), right.mean()]
            runs.append([*np.multiply(100, scores), table.attrs["scores"]["vectors"], error])
        *scores, errors = zip(*runs, strict=True)
        row(name, 80, *map(mean_and_spread, scores), f"{np.mean(errors):.3f}")


def cluster(options):
    header("Graph", "Classes", "k-means on raw features", "NMI, k given", "k chosen", "Those k")
    for name in options.graphs or ["cora", "photo", "citeseer", "pubmed"]:
        data = dgi.datasets.load(name)
        k = len(np.unique(data.labels))
        runs = []
        chosen = []
        for seed in range(options.seeds):
            vectors = dgi.DGI(seed=seed).fit(data.graph).embed(data.graph)
            raw = KMeans(k, random_state=seed).fit_predict(normalize(as_array(data.graph.features)))
            found = [dgi.cluster(vectors, own, seed=seed).cluster for own in (k, None)]
            runs.append([100 * normalized_mutual_info_score(data.labels, c) for c in (raw, *found)])
            chosen.append(str(found[1].max() + 1))
        row(name, k, *map(mean_and_spread, zip(*runs, strict=True)), ", ".join(chosen))


def outliers(options):
    header("Graph", "Distance from the centre", "AUC")
    for name in options.graphs or ["amazon", "reddit", "injected_cora"]:
        folder = DATA / "outliers" / name
        table = pd.read_parquet(folder / "nodes.parquet")
        nodes = (
            folder / "features.npz" if name == "injected_cora" else table.drop(columns="anomaly")
        )
        graph = dgi.read_graph(folder / "edges.csv.gz", nodes)
        true = table.set_index(table.id.astype(str)).anomaly[graph.ids]
        distances = np.square(scale(as_array(graph.features).astype(float))).sum(1)
        scores = dgi.outliers(graph).set_index("id").score[graph.ids]
        rows = slice(None, None, 2 if options.validation else 1)
        row(name, *(f"{100 * roc_auc_score(true[rows], s[rows]):.1f}" for s in (distances, scores)))


def main():
    tables = {table.__name__: table for table in (classify, cluster, outliers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("graphs", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validation", action="store_true", help="score half of the outliers")
    options = parser.parse_args()
    logging.disable()
    tables[options.table](options)


if __name__ == "__main__":
    main()
