"""Small made-up files in the published layouts, read by us and by PyG or ogb."""

import importlib
import shutil
import socket
import sys
import zipfile

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from torch_geometric import datasets as pyg

from dgi import DGIError, Graph, as_graph, datasets, recipes
from dgi.datasets import files, large
from dgi.graph import edge_matrix

RANDOM = np.random.default_rng(0)
ENDS, FEATURES = RANDOM.integers(60, size=(2, 200)), RANDOM.normal(size=(60, 5)).round(4)
LABELS, PARTS = np.arange(60) % 3, np.split(np.arange(45), 3)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("DGI_DATA", str(tmp_path))
    monkeypatch.setattr(files.platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    monkeypatch.setattr(large, "VALUES_AT_ONCE", 70)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))
    return tmp_path


@pytest.fixture
def ogb_raw(monkeypatch):
    monkeypatch.setitem(sys.modules, "outdated", None)  # or ogb asks PyPI for its version
    return importlib.import_module("ogb.io.read_graph_raw")


def save_csv(path, values, kind="%d"):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, values, kind, ",")


def write_reddit(folder, features=FEATURES):
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(
        folder / "reddit_data.npz",
        feature=features,
        label=LABELS,
        node_types=np.arange(60) // 20 + 1,
    )
    sp.save_npz(
        folder / "reddit_graph.npz",
        sp.coo_matrix((np.ones(400), np.c_[ENDS, ENDS[::-1]]), (60, 60)),
    )


def test_reddit(root):
    write_reddit(root / "Reddit" / "raw")
    ours, theirs = datasets.load("reddit"), pyg.Reddit(str(root / "Reddit"))[0]
    assert (ours.graph.adjacency != as_graph(theirs).adjacency).nnz == 0
    assert_array_equal(ours.graph.features, theirs.x)
    assert_array_equal(ours.labels, theirs.y)
    masks = (theirs.train_mask, theirs.val_mask, theirs.test_mask)
    assert_array_equal(ours.split(), [np.flatnonzero(mask) for mask in masks])


def test_the_inductive_recipe_never_sees_other_nodes(root, monkeypatch):
    weights = []
    monkeypatch.setattr(
        "dgi.DGI.export", lambda model, *_, **__: weights.append(model.model_.state_dict())
    )
    for change in (0, 9):
        write_reddit(root / "Reddit" / "raw", FEATURES + change * (np.arange(60) >= 20)[:, None])
        recipes.run(
            recipes.read_recipe("reddit"),
            output="unused",
            dim=8,
            steps=3,
            batch_size=8,
            device="cpu",
        )
    assert all(weights[0][name].equal(weights[1][name]) for name in weights[0])


@pytest.mark.parametrize(
    ("name", "scheme", "order"),
    [
        ("arxiv", "time", ""),
        ("products", "sales_ranking", ""),
        *(("papers100M", "time", o) for o in "CF"),
    ],
)
def test_ogb_nodes(name, scheme, order, root, ogb_raw):
    folder = root / f"ogbn_{name}"
    for part, rows in zip(("train", "valid", "test"), PARTS, strict=True):
        save_csv(folder / "split" / scheme / f"{part}.csv.gz", rows)
    if order:
        (folder / "raw").mkdir()
        counts = {"num_nodes_list": [60], "num_edges_list": [200]}
        arrays = {
            "edge_index": np.array(ENDS, order=order),
            "node_feat": FEATURES.astype(np.float32),
        }
        np.savez_compressed(folder / "raw/data.npz", **counts, **arrays)
        known = np.where(np.arange(60) < 45, LABELS, np.nan)[:, None]
        np.savez_compressed(folder / "raw/node-label.npz", node_label=known)
        (theirs,) = ogb_raw.read_binary_graph_raw(folder / "raw")
    else:
        tables = {
            "edge": ENDS.T,
            "num-node-list": [60],
            "num-edge-list": [200],
            "node-label": LABELS,
        }
        for file, values in tables.items():
            save_csv(folder / f"raw/{file}.csv.gz", values)
        save_csv(folder / "raw/node-feat.csv.gz", FEATURES, "%.4f")
        (theirs,) = ogb_raw.read_csv_graph_raw(folder / "raw", add_inverse_edge=name == "products")
    expected = Graph(edge_matrix(theirs["edge_index"], None, 60))
    for _ in range(2):  # the second load reads the cache
        ours = datasets.load(f"ogbn-{name}")
        assert (ours.graph.adjacency != expected.adjacency).nnz == 0
        assert_allclose(ours.graph.features, theirs["node_feat"], rtol=1e-6)
        assert_array_equal(ours.labels[:45], LABELS[:45])
        assert_array_equal(ours.split(), PARTS)
    result = recipes.run(recipes.read_recipe(f"ogbn-{name}"), dim=16, steps=2)
    assert (result.split, result.seeds) == (f"{scheme} split", 1)


def test_molbace(real_data, ogb_raw):
    ours = datasets.load("ogbg-molbace")
    theirs = ogb_raw.read_csv_graph_raw(real_data / "ogbg_molbace/raw", add_inverse_edge=True)
    assert ours.graph.sizes.tolist() == [graph["num_nodes"] for graph in theirs]
    expected = sp.block_diag([edge_matrix(g["edge_index"], None, g["num_nodes"]) for g in theirs])
    assert (ours.graph.adjacency != expected).nnz == 0
    atoms = np.vstack([graph["node_feat"] for graph in theirs])[:500]
    shared = ours.graph.features[:500] @ ours.graph.features[:500].T
    assert_array_equal(shared, (atoms[:, None] == atoms).sum(2))
    assert [len(rows) for rows in ours.split()] == [1210, 151, 152]
    assert len(ours.training_graph().sizes) == 1210


def test_an_archive_is_unpacked_once_and_a_missing_one_says_what_to_get(root, monkeypatch):
    with pytest.raises(DGIError, match=r"get raw/data\.npz, .* put them in .*ogbn_papers100M"):
        datasets.load("ogbn-papers100m")
    with zipfile.ZipFile(root / "toy.zip", "w") as archive:
        archive.writestr("toy/raw/part", "right")

    def download(url, expected, path):
        path.parent.mkdir(parents=True)
        shutil.move(root / "toy.zip", path)

    monkeypatch.setattr(files, "_download", download)
    for _ in range(2):
        assert (files.unpacked("Toy", "toy.zip", ["raw/part"]) / "raw/part").read_text() == "right"
