import zipfile

import numpy as np
import pytest
from torch_geometric.io import read_tu_data

from dgi import datasets


def test_ppi(real_data):
    data = datasets.load("ppi")
    graph, seen = data.graph, data.training_graph()
    assert (len(graph.sizes), graph.features.shape, data.labels.shape[1]) == (24, (56_944, 50), 121)
    assert (len(seen.sizes), seen.num_nodes) == (20, 44_906)
    owners, edges = np.repeat(np.arange(24), graph.sizes), graph.adjacency.tocoo()
    assert (owners[edges.row] == owners[edges.col]).all()
    if "reconstruction" in data.protocol:
        assert (len(data.unlabelled), len(data.split().test)) == (714, 5524 - 28)


@pytest.mark.parametrize("name", ["MUTAG", "PROTEINS", "IMDB-BINARY"])
def test_tu_agrees_with_pygs_reader(name, real_data, tmp_path):
    with zipfile.ZipFile(real_data / "tu" / f"{name}.zip") as archive:
        archive.extractall(tmp_path)
    ours, (theirs, slices, _) = datasets.load(name), read_tu_data(str(tmp_path / name), name)
    np.testing.assert_array_equal(ours.labels, theirs.y)
    owners = np.repeat(np.arange(len(ours.labels)), ours.graph.sizes)
    edges = np.bincount(owners[ours.graph.adjacency.tocoo().row])
    np.testing.assert_array_equal(edges, slices["edge_index"].diff())
    if theirs.x is not None:
        np.testing.assert_array_equal(ours.graph.features, theirs.x)
