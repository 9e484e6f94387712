"""Node classification sets beyond the citation graphs. Each loader reads one published layout."""

import csv
import io
import json
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from dgi.datasets.dataset import Dataset, Split, split_at_random
from dgi.datasets.files import fetch, fetch_one, packaged
from dgi.graph import Graph, edge_matrix

SHCHUR_URL = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"
PEI_URL = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/master"
PLATONOV_URL = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data"
MUSAE_URL = "https://github.com/benedekrozemberczki/MUSAE/raw/master/input"
_ROLES = ("train", "val", "test")


def load_shchur(name: str) -> Dataset:
    """Return Photo or Physics. As in PyG, word counts become flags."""
    stored = np.load(fetch_one(f"{name}/raw", SHCHUR_URL, packaged("hashes", name)))

    def flags(matrix: str) -> sp.csr_array:
        arrays = tuple(stored[f"{matrix}_{array}"] for array in ("data", "indices", "indptr"))
        return sp.csr_array(arrays, stored[f"{matrix}_shape"]) > 0

    return split_at_random(Graph(flags("adj"), flags("attr")), stored["labels"].astype(np.int64))


def load_pei(name: str) -> Dataset:
    """Return Actor or Texas."""
    contents = fetch(f"{name}/raw", PEI_URL, packaged("hashes", name))
    ends = np.loadtxt(io.BytesIO(contents.pop("out1_graph_edges.txt")), np.int64, skiprows=1).T
    lines = contents.pop("out1_node_feature_label.txt").decode().splitlines()[1:]
    rows = sorted((line.split("\t") for line in lines), key=lambda row: int(row[0]))
    values = [[int(value) for value in row[1].split(",")] for row in rows]
    # Actor lists the columns that are set; Texas gives every column.
    features = _flags(values) if name == "Actor" else np.array(values, np.float32)
    graph = Graph(edge_matrix(ends, None, len(rows)), features)
    masks = [np.load(io.BytesIO(content)) for content in contents.values()]
    splits = [Split(*(np.flatnonzero(mask[f"{role}_mask"]) for role in _ROLES)) for mask in masks]
    return Dataset(graph, np.array([row[2] for row in rows], np.int64), splits, "public splits")


def load_platonov(name: str, metric: str = "accuracy") -> Dataset:
    """Return SquirrelFiltered or Tolokers."""
    stored = np.load(fetch_one(f"{name}/raw", PLATONOV_URL, packaged("hashes", name)))
    labels = stored["node_labels"]
    graph = Graph(edge_matrix(stored["edges"].T, None, len(labels)), stored["node_features"])
    by_split = np.stack([stored[f"{role}_masks"] for role in _ROLES], 1)  # [splits, 3, nodes]
    splits = [Split(*map(np.flatnonzero, masks)) for masks in by_split]
    return Dataset(graph, labels, splits, "public splits", metric)


def load_facebook() -> Dataset:
    """Return the graph of Facebook pages, with each page's type as its class."""
    contents = fetch("tables/facebook", MUSAE_URL, packaged("hashes", "Facebook"))
    edges = io.BytesIO(contents["facebook_edges.csv"])
    ends = np.loadtxt(edges, np.int64, delimiter=",", skiprows=1).T
    pages = list(csv.DictReader(io.StringIO(contents["facebook_target.csv"].decode())))
    tags = json.loads(contents["facebook.json"])
    graph = Graph(edge_matrix(ends, None, len(pages)), _flags([tags[page["id"]] for page in pages]))
    _, labels = np.unique([page["page_type"] for page in pages], return_inverse=True)
    return split_at_random(graph, labels)


def _flags(columns: Sequence[Sequence[int]]) -> sp.csr_array:
    """Return a matrix whose row i is true in `columns[i]`."""
    rows = np.repeat(np.arange(len(columns)), [len(listed) for listed in columns])
    return sp.csr_array((np.ones(len(rows), bool), (rows, np.concatenate(columns))))
