"""Data sets of many graphs: PPI, and the TU collection."""

import io
import json
import zipfile
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from dgi.datasets.dataset import Dataset, Split
from dgi.datasets.files import fetch, places
from dgi.graph import Graph, edge_matrix

PPI_URL = "https://data.dgl.ai/dataset"
TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"

_PPI_REBUILT = "ppi-rebuilt.zip"


def load_ppi() -> Dataset:
    """The published archive or, if `DGI_DATA` has only that, a reconstruction in its layout."""
    given, _ = places("PPI")
    rebuilt = given and (given / _PPI_REBUILT).exists() and not (given / "ppi.zip").exists()
    (content,) = fetch("PPI", PPI_URL, {_PPI_REBUILT if rebuilt else "ppi.zip": ""}).values()
    archive, parts = zipfile.ZipFile(io.BytesIO(content)), ("train", "valid", "test")

    def arrays(name: str) -> list[Any]:
        return [np.load(io.BytesIO(archive.read(f"{part}_{name}.npy"))) for part in parts]

    owners, blocks = arrays("graph_id"), []
    for part, owner in zip(parts, owners, strict=True):
        links = json.loads(archive.read(f"{part}_graph.json"))["links"]
        ends = np.array([(link["source"], link["target"]) for link in links]).T
        blocks.append(edge_matrix(ends[:, owner[ends[0]] == owner[ends[1]]], None, len(owner)))
    sizes = np.concatenate([_run_lengths(owner) for owner in owners])
    graph = Graph(sp.block_diag(blocks), np.vstack(arrays("feats")).astype(np.float32), sizes=sizes)
    split = Split(*np.split(np.arange(graph.num_nodes), np.cumsum([len(o) for o in owners[:2]])))
    return Dataset(
        graph,
        np.vstack(arrays("labels")).astype(np.int64),
        [split],
        "public split, on a reconstruction" if rebuilt else "public split",
        "micro-f1",
        unlabelled=np.flatnonzero(np.concatenate(arrays("label_known")) == 0) if rebuilt else None,
    )


def load_tu(name: str) -> Dataset:
    """Features are one-hot node labels or, where there are none, degrees."""
    (content,) = fetch("tu", TU_URL, {f"{name}.zip": ""}).values()
    archive = zipfile.ZipFile(io.BytesIO(content))

    def numbers(part: str) -> NDArray[np.int64]:
        return np.loadtxt(archive.open(f"{name}/{name}_{part}.txt"), np.int64, delimiter=",")

    owners = numbers("graph_indicator")
    adjacency = edge_matrix(numbers("A").T - 1, None, len(owners)).tocsr()
    labelled = f"{name}/{name}_node_labels.txt" in archive.namelist()
    features = one_hot(numbers("node_labels") if labelled else adjacency.sum(1))
    graph = Graph(adjacency, features, sizes=_run_lengths(owners))
    _, labels = np.unique(numbers("graph_labels"), return_inverse=True)
    return Dataset(graph, labels, [], "nested 10-fold cross-validation", level="graph")


def one_hot(categories: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(categories[:, None] == np.unique(categories))


def _run_lengths(owners: NDArray[Any]) -> NDArray[np.int64]:
    return np.diff(np.flatnonzero(np.diff(owners)) + 1, prepend=0, append=len(owners))
