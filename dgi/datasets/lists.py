"""Data sets of many graphs: PPI, and the TU collection."""

import io
import json
from typing import Any
from zipfile import ZipFile

import numpy as np
import scipy.sparse as sp

from dgi.datasets.dataset import Dataset, Split
from dgi.datasets.files import fetch_one, is_given
from dgi.graph import Graph, edge_matrix
from dgi.typing import Flags, Integers

PPI_URL = "https://data.dgl.ai/dataset"
TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"

_PPI_REBUILT = "ppi-rebuilt.zip"


def load_ppi() -> Dataset:
    """Return PPI as published or, if `DGI_DATA` has only that, a reconstruction in its layout."""
    rebuilt = is_given("PPI", _PPI_REBUILT) and not is_given("PPI", "ppi.zip")
    archive = ZipFile(fetch_one("PPI", PPI_URL, {_PPI_REBUILT if rebuilt else "ppi.zip": ""}))
    roles = ("train", "valid", "test")

    def arrays(name: str) -> list[Any]:
        return [np.load(io.BytesIO(archive.read(f"{role}_{name}.npy"))) for role in roles]

    owners = arrays("graph_id")
    blocks = []
    for role, owner in zip(roles, owners, strict=True):
        links = json.loads(archive.read(f"{role}_graph.json"))["links"]
        ends = np.array([(link["source"], link["target"]) for link in links]).T
        blocks.append(edge_matrix(ends[:, owner[ends[0]] == owner[ends[1]]], None, len(owner)))
    sizes = np.concatenate([_run_lengths(owner) for owner in owners])
    graph = Graph(sp.block_diag(blocks), np.vstack(arrays("feats")).astype(np.float32), sizes=sizes)
    cuts = np.cumsum([len(owner) for owner in owners[:2]])
    split = Split(*np.split(np.arange(graph.num_nodes), cuts))
    labels = np.vstack(arrays("labels")).astype(np.int64)
    protocol = "public split, on a reconstruction" if rebuilt else "public split"
    unlabelled = np.flatnonzero(np.concatenate(arrays("label_known")) == 0) if rebuilt else None
    return Dataset(graph, labels, [split], protocol, "micro-f1", unlabelled=unlabelled)


def load_tu(name: str) -> Dataset:
    """Return one of the TU sets. Features are one-hot node labels or, with none, degrees."""
    archive = ZipFile(fetch_one("tu", TU_URL, {f"{name}.zip": ""}))

    def numbers(table: str) -> Integers:
        return np.loadtxt(archive.open(f"{name}/{name}_{table}.txt"), np.int64, delimiter=",")

    owners = numbers("graph_indicator")
    adjacency = edge_matrix(numbers("A").T - 1, None, len(owners)).tocsr()
    labelled = f"{name}/{name}_node_labels.txt" in archive.namelist()
    features = one_hot(numbers("node_labels") if labelled else adjacency.sum(1))
    graph = Graph(adjacency, features, sizes=_run_lengths(owners))
    _, labels = np.unique(numbers("graph_labels"), return_inverse=True)
    return Dataset(graph, labels, [], "nested 10-fold cross-validation", level="graph")


def one_hot(categories: Integers) -> Flags:
    """Return flags, [len(categories), distinct values], with one set in each row."""
    return np.asarray(categories[:, None] == np.unique(categories))


def _run_lengths(owners: Integers) -> Integers:
    return np.diff(np.flatnonzero(np.diff(owners)) + 1, prepend=0, append=len(owners))
