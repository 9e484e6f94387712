"""pycleora with its defaults, in a process of its own, since version 3.2.1 crashes on Python 3.14.

CLEORA_PYTHON names an older Python that has it.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np


def cleora(sources, targets, dim):
    """Return the ids in pycleora's order, their vectors, and the seconds that it took."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "edges.npy"), np.stack([sources, targets], 1).astype(str))
        python = os.environ.get("CLEORA_PYTHON", sys.executable)
        subprocess.run([python, __file__, str(dim)], cwd=folder, check=True)
        with np.load(Path(folder, "result.npz")) as result:
            return result["ids"].tolist(), result["vectors"], float(result["seconds"])


if __name__ == "__main__":
    import pycleora

    edges = np.load("edges.npy").tolist()
    start = perf_counter()
    graph = pycleora.SparseMatrix.from_iterator(map(" ".join, edges), "complex::reflexive::node")
    vectors = pycleora.embed(graph, feature_dim=int(sys.argv[1]))
    np.savez("result.npz", seconds=perf_counter() - start, ids=graph.entity_ids, vectors=vectors)
