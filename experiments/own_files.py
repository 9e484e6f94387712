"""Test accuracy from published files: Cora by command line, and graphs with no features."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
from scipy import stats

import dgi
from common import header, row
from dgi.evaluate import class_scores, random_splits
from edge_tasks import FEATURELESS

TABLES = Path(os.environ["DGI_DATA"], "tables")
CORA_SIZES, SHARES, SPLITS = (140, 500, 1000), (0.6, 0.2, 0.2), 10


def command(*arguments):
    return subprocess.check_output([sys.executable, "-m", "dgi", *map(str, arguments)])


def cora():
    edges, nodes = TABLES / "cora/cora.cites", TABLES / "cora/cora.content.gz"
    with tempfile.TemporaryDirectory() as folder:
        out, labels = Path(folder, "z.parquet"), ("--label-column", -1)
        command("embed", edges, "--nodes", nodes, *labels, "-o", out)
        sizes = ",".join(map(str, CORA_SIZES))
        printed = command("evaluate", out, "--labels", nodes, *labels, "--sizes", sizes, "--json")
    ours, data = json.loads(printed)["accuracy"], dgi.datasets.load("cora")
    splits = random_splits(len(data.labels), CORA_SIZES, SPLITS)
    built_in = class_scores(dgi.DGI().fit_transform(data.graph), data.labels, splits)[0]
    header("From LINQS's files", "Built-in Cora")
    row(f"{ours['mean']:.1f} +/- {ours['std']:.1f}", built_in)


def spectral(graph):
    """The 64 lowest eigenvectors of the normalised Laplacian, after those of the components."""
    laplacian = nx.normalized_laplacian_matrix(nx.from_scipy_sparse_array(graph.adjacency))
    values, vectors = np.linalg.eigh(laplacian.toarray())
    return vectors[:, values > 1e-9][:, :64]


def degree_features(graph):
    """The local degree profile, as standardised logarithms. A constant keeps them in unit rows."""
    logs = np.log1p(graph.adjacency.sum(1))
    around = [logs[own] if len(own) else np.zeros(1) for own in graph.adjacency.tolil().rows]
    profile = np.c_[logs, [[x.min(), x.max(), x.mean(), x.std()] for x in around]]
    return np.c_[stats.zscore(profile), np.full(len(logs), 3)]


def featureless():
    sides = {
        "Spectral": spectral,
        "Degree features": degree_features,
        "Untrained": dgi.DGI(steps=0).fit_transform,
        "auto": dgi.DGI().fit_transform,
    }
    header("Graph", *sides, "Lead over the better baseline, 95% interval")
    for name, files in FEATURELESS.items():
        graph, labels = dgi.io.read_labelled(*(TABLES / name / f for f in files), label_column=1)
        splits = random_splits(graph.num_nodes, SHARES, SPLITS)
        scores = [class_scores(side(graph), labels.values, splits)[0] for side in sides.values()]
        leads = np.subtract(scores[-1].runs, max(scores[:2], key=lambda score: score.mean).runs)
        low, high = stats.ttest_1samp(leads, 0).confidence_interval()
        row(name, *scores, f"{leads.mean():+.1f} ({low:+.1f} to {high:+.1f})")


if __name__ == "__main__":
    tables = {"cora": cora, "featureless": featureless}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=tables)
    for chosen in parser.parse_args().tables:
        tables[chosen]()
