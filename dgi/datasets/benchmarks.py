"""Node classification sets beyond the citation graphs. Each loader reads one published layout."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgi.datasets.dataset import Dataset, Split, split_at_random
from dgi.datasets.files import fetch, published_hashes
from dgi.graph import Graph, edge_matrix

SHCHUR_URL = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"
PEI_URL = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/master"
PLATONOV_URL = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data"
MUSAE_URL = "https://github.com/benedekrozemberczki/MUSAE/raw/master/input"


def load_shchur(name: str) -> Dataset:
    """Photo or Physics. As in PyG, word counts become flags."""
    (content,) = fetch(f"{name}/raw", SHCHUR_URL, published_hashes(name)).values()
    stored = np.load(io.BytesIO(content))
    adjacency, features = (
        sp.csr_array(
            tuple(stored[f"{matrix}_{part}"] for part in ("data", "indices", "indptr")),
            stored[f"{matrix}_shape"],
        )
        for matrix in ("adj", "attr")
    )
    return split_at_random(Graph(adjacency > 0, features > 0), stored["labels"].astype(np.int64))


def load_pei(name: str) -> Dataset:
    """Actor or Texas."""
    contents = fetch(f"{name}/raw", PEI_URL, published_hashes(name))
    ends = np.loadtxt(io.BytesIO(contents.pop("out1_graph_edges.txt")), np.int64, skiprows=1).T
    lines = contents.pop("out1_node_feature_label.txt").decode().splitlines()[1:]
    rows = sorted((line.split("\t") for line in lines), key=lambda row: int(row[0]))
    values = [[int(value) for value in row[1].split(",")] for row in rows]
    # Actor lists the columns that are set; Texas gives every column.
    features = _flags(values) if name == "Actor" else np.array(values, np.float32)
    graph = Graph(edge_matrix(ends, None, len(rows)), features)
    masks = [np.load(io.BytesIO(content)) for content in contents.values()]
    splits = _splits([mask[f"{part}_mask"] for mask in masks] for part in ("train", "val", "test"))
    return Dataset(graph, np.array([row[2] for row in rows], np.int64), splits, "public splits")


def load_platonov(name: str, metric: str = "accuracy") -> Dataset:
    """SquirrelFiltered or Tolokers."""
    (content,) = fetch(f"{name}/raw", PLATONOV_URL, published_hashes(name)).values()
    stored = np.load(io.BytesIO(content))
    labels = stored["node_labels"]
    graph = Graph(edge_matrix(stored["edges"].T, None, len(labels)), stored["node_features"])
    splits = _splits(stored[f"{part}_masks"] for part in ("train", "val", "test"))
    return Dataset(graph, labels, splits, "public splits", metric)


def load_facebook() -> Dataset:
    contents = fetch("tables/facebook", MUSAE_URL, published_hashes("Facebook"))
    edges = io.BytesIO(contents["facebook_edges.csv"])
    ends = np.loadtxt(edges, np.int64, delimiter=",", skiprows=1).T
    pages = list(csv.DictReader(io.StringIO(contents["facebook_target.csv"].decode())))
    tags = json.loads(contents["facebook.json"])
    graph = Graph(edge_matrix(ends, None, len(pages)), _flags([tags[page["id"]] for page in pages]))
    _, labels = np.unique([page["page_type"] for page in pages], return_inverse=True)
    return split_at_random(graph, labels)


def _flags(columns: Sequence[Sequence[int]]) -> sp.csr_array:
    """Row i is true in `columns[i]`."""
    rows = np.repeat(np.arange(len(columns)), [len(listed) for listed in columns])
    return sp.csr_array((np.ones(len(rows), bool), (rows, np.concatenate(columns))))


def _splits(masks: Iterable[Any]) -> list[Split]:
    """From the training, validation and test masks, each [splits, nodes]."""
    return [Split(*map(np.flatnonzero, three)) for three in zip(*masks, strict=True)]
