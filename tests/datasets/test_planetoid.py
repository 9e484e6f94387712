import numpy as np
import pytest
from torch_geometric.io import read_planetoid_data

from dgi import as_graph, datasets


@pytest.mark.filterwarnings("ignore")  # PyG's reader unpickles from deprecated modules
@pytest.mark.parametrize(
    ("name", "edges"), [("Cora", 5278), ("CiteSeer", 4552), ("PubMed", 44_324)]
)
def test_agrees_with_pygs_reader(name, edges, real_data):
    ours, theirs = datasets.load(name), read_planetoid_data(str(real_data / name / "raw"), name)
    assert ours.graph.num_edges == edges
    assert (ours.graph.adjacency != as_graph(theirs).adjacency).nnz == 0
    np.testing.assert_array_equal(ours.graph.features.toarray(), theirs.x.numpy())
    np.testing.assert_array_equal(ours.labels, theirs.y.numpy())
    masks = (theirs.train_mask, theirs.val_mask, theirs.test_mask)
    for rows, mask in zip(ours.split(), masks, strict=True):
        np.testing.assert_array_equal(rows, np.flatnonzero(mask.numpy()))
