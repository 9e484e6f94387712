"""Benchmark data, with their labels beside them."""

from collections.abc import Callable
from functools import partial

from dgi.datasets.benchmarks import load_facebook, load_pei, load_platonov, load_shchur
from dgi.datasets.corpora import Recordings, ZeroShot, load_cifar100, load_cora_classes, load_fsdd
from dgi.datasets.dataset import Dataset, Split
from dgi.datasets.large import load_molbace, load_ogbn, load_reddit
from dgi.datasets.lists import load_ppi, load_tu
from dgi.datasets.planetoid import load_planetoid
from dgi.datasets.planted import planted_graph
from dgi.errors import require_known

__all__ = [
    "DATASETS",
    "RECORDINGS",
    "ZERO_SHOT",
    "Dataset",
    "Recordings",
    "Split",
    "ZeroShot",
    "load",
    "planted_graph",
]

DATASETS: dict[str, Callable[[], Dataset]] = {
    "cora": partial(load_planetoid, "Cora"),
    "citeseer": partial(load_planetoid, "CiteSeer"),
    "pubmed": partial(load_planetoid, "PubMed"),
    "photo": partial(load_shchur, "Photo"),
    "physics": partial(load_shchur, "Physics"),
    "facebook": load_facebook,
    "actor": partial(load_pei, "Actor"),
    "texas": partial(load_pei, "Texas"),
    "squirrel-filtered": partial(load_platonov, "SquirrelFiltered"),
    "tolokers": partial(load_platonov, "Tolokers", "roc-auc"),
    "ppi": load_ppi,
    "reddit": load_reddit,
    "ogbn-arxiv": partial(load_ogbn, "arxiv", "time"),
    "ogbn-products": partial(load_ogbn, "products", "sales_ranking"),
    "ogbn-papers100m": partial(load_ogbn, "papers100M", "time"),
    "mutag": partial(load_tu, "MUTAG"),
    "proteins": partial(load_tu, "PROTEINS"),
    "imdb-binary": partial(load_tu, "IMDB-BINARY"),
    "ogbg-molbace": load_molbace,
    "planted": planted_graph,
}
RECORDINGS = {"fsdd": load_fsdd}
ZERO_SHOT = {"cifar100": load_cifar100, "cora": load_cora_classes}


def load(name: str) -> Dataset:
    """Return a graph data set, from the folder `DGI_DATA`, the user's cache or a download."""
    return DATASETS[require_known("data set", name.lower(), DATASETS)]()
