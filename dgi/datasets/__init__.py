"""Benchmark graphs, with their labels beside them."""

from collections.abc import Callable
from functools import partial

from dgi.datasets.dataset import Dataset
from dgi.datasets.planetoid import load_planetoid
from dgi.datasets.planted import planted_graph
from dgi.errors import require_known

__all__ = ["DATASETS", "Dataset", "load", "planted_graph"]

DATASETS: dict[str, Callable[[], Dataset]] = {
    "cora": partial(load_planetoid, "Cora"),
    "citeseer": partial(load_planetoid, "CiteSeer"),
    "pubmed": partial(load_planetoid, "PubMed"),
    "planted": planted_graph,
}


def load(name: str) -> Dataset:
    """A data set by name, from the folder `DGI_DATA`, the user's cache or a download."""
    return DATASETS[require_known("data set", name.lower(), DATASETS)]()
