import shutil

import numpy as np
import pytest
from torch_geometric import datasets as pyg

from dgi import as_graph, datasets
from dgi.matrices import as_array

READERS = {
    "photo": ("Photo", "Photo", lambda root: pyg.Amazon(root, "Photo")),
    "actor": ("Actor", ".", pyg.Actor),
    "texas": ("Texas", "texas", lambda root: pyg.WebKB(root, "Texas")),
    "tolokers": ("Tolokers", "tolokers", lambda r: pyg.HeterophilousGraphDataset(r, "Tolokers")),
}


@pytest.mark.parametrize("name", READERS)
def test_agrees_with_pygs_reader(name, real_data, tmp_path):
    folder, place, reader = READERS[name]
    (tmp_path / place / "raw").mkdir(parents=True)
    for file in (real_data / folder / "raw").iterdir():
        shutil.copyfile(file, tmp_path / place / "raw" / file.name)
    ours, theirs = datasets.load(name), reader(str(tmp_path))[0]
    assert (ours.graph.adjacency != as_graph(theirs).adjacency).nnz == 0
    np.testing.assert_array_equal(as_array(ours.graph.features), theirs.x.numpy())
    np.testing.assert_array_equal(ours.labels, theirs.y.numpy())
    if "train_mask" in theirs:
        masks = (theirs.train_mask, theirs.val_mask, theirs.test_mask)
        for rows, mask in zip(ours.split(7), masks, strict=True):
            np.testing.assert_array_equal(rows, np.flatnonzero(mask[:, 7].numpy()))


@pytest.mark.parametrize(
    ("name", "sizes", "training"),
    [
        ("physics", (34_493, 247_962, 8415, 5), 3449),
        ("facebook", (22_470, 170_823, 4714, 4), 2247),  # 179 of the published rows are self-loops
        ("squirrel-filtered", (2223, 46_998, 2089, 5), 1053),
    ],
)
def test_published_sizes_and_disjoint_splits(name, sizes, training, real_data):
    data = datasets.load(name)
    graph = data.graph
    assert (
        graph.num_nodes,
        graph.num_edges,
        graph.features.shape[1],
        len(set(data.labels)),
    ) == sizes
    assert (len(data.splits), len(data.split().train)) == (10, training)
    assert sorted(np.concatenate(data.split(3))) == list(range(graph.num_nodes))
