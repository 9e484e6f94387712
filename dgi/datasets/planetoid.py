"""Cora, CiteSeer and PubMed, with the public split of Yang et al. (2016)."""

import io
import pickle
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgi.datasets.dataset import Dataset, Split
from dgi.datasets.files import fetch, packaged
from dgi.graph import Graph, edge_matrix

URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
_VALIDATION_NODES = 500


class _Unpickler(pickle.Unpickler):
    """The files are Python 2 pickles, and name modules that have since moved."""

    def find_class(self, module: str, name: str) -> Any:
        moved = {
            "scipy.sparse.csr": "scipy.sparse",
            "numpy.core.multiarray": "numpy._core.multiarray",
        }
        return super().find_class(moved.get(module, module), name)


def load_planetoid(name: str) -> Dataset:
    """Return Cora, CiteSeer or PubMed."""
    contents = fetch(f"{name}/raw", URL, packaged("hashes", name))
    prefix = f"ind.{name.lower()}."
    allx, ally, tx, ty, y, neighbours = (
        _Unpickler(io.BytesIO(contents[prefix + suffix]), encoding="latin1").load()
        for suffix in ("allx", "ally", "tx", "ty", "y", "graph")
    )
    test = np.array(contents[prefix + "test.index"].split(), np.int64)

    # CiteSeer skips 15 numbers among its test nodes. They get zero features, and are in no split.
    nodes = int(test.max()) + 1
    node_of_row = np.r_[np.arange(len(ally)), test]
    stored = sp.vstack([allx, tx]).tocoo()
    features = sp.csr_array(
        (stored.data, (node_of_row[stored.row], stored.col)), (nodes, stored.shape[1]), np.float32
    )
    labels = np.zeros(nodes, np.int64)
    labels[node_of_row] = np.vstack([ally, ty]).argmax(1)
    ends = np.array([(node, other) for node, others in neighbours.items() for other in others]).T
    train = np.arange(len(y))
    validation = len(y) + np.arange(_VALIDATION_NODES)
    graph = Graph(edge_matrix(ends, None, nodes), features)
    return Dataset(graph, labels, [Split(train, validation, np.sort(test))], "public split")
