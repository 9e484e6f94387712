"""Self-supervised node embeddings with Deep Graph Infomax."""

from importlib import import_module
from typing import TYPE_CHECKING

from dgi.errors import DGIError as DGIError

if TYPE_CHECKING:
    from dgi.answers.classes import classify as classify
    from dgi.answers.clusters import cluster as cluster
    from dgi.answers.outliers import outliers as outliers
    from dgi.embeddings import Embeddings as Embeddings
    from dgi.estimators.cpc import CPC as CPC
    from dgi.estimators.devise import DeViSE as DeViSE
    from dgi.estimators.devise import image_vectors as image_vectors
    from dgi.estimators.dgi import DGI as DGI
    from dgi.estimators.information import mutual_information as mutual_information
    from dgi.estimators.links import LinkPredictor as LinkPredictor
    from dgi.estimators.loading import load as load
    from dgi.estimators.nce import NCE as NCE
    from dgi.estimators.skipgram import SkipGram as SkipGram
    from dgi.graph import Graph as Graph
    from dgi.graph import as_graph as as_graph
    from dgi.io import convert as convert
    from dgi.io import inspect as inspect
    from dgi.io import read_embeddings as read_embeddings
    from dgi.io import read_graph as read_graph
    from dgi.io import read_labels as read_labels
    from dgi.io.sequence_files import read_sequences as read_sequences
    from dgi.reports import report as report
    from dgi.sequences import Sequences as Sequences

__version__ = "0.2.0"

_EXPORTS = {
    "answers.classes": ["classify"],
    "answers.clusters": ["cluster"],
    "answers.outliers": ["outliers"],
    "embeddings": ["Embeddings"],
    "errors": ["DGIError"],
    "estimators.cpc": ["CPC"],
    "estimators.devise": ["DeViSE", "image_vectors"],
    "estimators.dgi": ["DGI"],
    "estimators.information": ["mutual_information"],
    "estimators.links": ["LinkPredictor"],
    "estimators.loading": ["load"],
    "estimators.nce": ["NCE"],
    "estimators.skipgram": ["SkipGram"],
    "graph": ["Graph", "as_graph"],
    "io": ["convert", "inspect", "read_embeddings", "read_graph", "read_labels"],
    "io.sequence_files": ["read_sequences"],
    "reports": ["report"],
    "sequences": ["Sequences"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
_PACKAGES = ("datasets", "evaluate", "graph", "io", "methods", "mi", "nn", "recipes", "train")
if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        # Names load on first use, so that only a program that needs torch waits for it.
        if name in _MODULE_OF:
            return getattr(import_module(f"dgi.{_MODULE_OF[name]}"), name)
        if name in _PACKAGES:
            return import_module(f"dgi.{name}")
        raise AttributeError(f"module 'dgi' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_MODULE_OF, *_PACKAGES]
