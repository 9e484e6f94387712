"""Self-supervised node embeddings with Deep Graph Infomax."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dgi.errors import DGIError

if TYPE_CHECKING:
    from dgi.estimators import (
        CPC,
        DGI,
        NCE,
        DeViSE,
        SkipGram,
        image_vectors,
        load,
        mutual_information,
    )
    from dgi.graph import Graph, as_graph
    from dgi.io import Embeddings, convert, read_embeddings, read_graph, read_labels, read_sequences
    from dgi.reports import report
    from dgi.sequences import Sequences

__version__ = "0.1.0"
__all__ = [
    "CPC",
    "DGI",
    "NCE",
    "DGIError",
    "DeViSE",
    "Embeddings",
    "Graph",
    "Sequences",
    "SkipGram",
    "as_graph",
    "convert",
    "image_vectors",
    "load",
    "mutual_information",
    "read_embeddings",
    "read_graph",
    "read_labels",
    "read_sequences",
    "report",
]

_HOMES = {
    "CPC": "estimators",
    "DGI": "estimators",
    "DeViSE": "estimators",
    "NCE": "estimators",
    "SkipGram": "estimators",
    "image_vectors": "estimators",
    "load": "estimators",
    "mutual_information": "estimators",
    "Graph": "graph",
    "as_graph": "graph",
    "Embeddings": "io",
    "convert": "io",
    "read_embeddings": "io",
    "read_graph": "io",
    "read_labels": "io",
    "read_sequences": "io",
    "report": "reports",
    "Sequences": "sequences",
}
_PACKAGES = ("datasets", "evaluate", "graph", "io", "methods", "mi", "nn", "recipes", "train")


def __getattr__(name: str) -> Any:
    # Names load on first use, so that `dgi --help` does not wait for torch.
    if name in _HOMES:
        return getattr(import_module(f"dgi.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"dgi.{name}")
    raise AttributeError(f"module 'dgi' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
