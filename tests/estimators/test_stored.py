"""Files that release 0.1.0 wrote give the same vectors in every later release."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from torch_geometric import nn as pyg

import dgi

STORED = Path(__file__).with_name("stored")
EXAMPLE = Path(__file__).parents[2] / "datasets" / "example"
EDGES = EXAMPLE / "edges.csv"
NODES = EXAMPLE / "nodes.csv"

PURCHASES = {"user": [n % 7 for n in range(30)], "item": [n * n % 11 for n in range(30)]}
USERS = {"user": [*range(7)], "age": [31, 45, 22, 58, 37, 29, 64]}
ITEMS = {"item": [0, 1, 3, 4, 5, 9], "kind": ["tea", "jam", "tea", "pie", "jam", "pie"]}
SOME_NODES = {"id": ["web-01", "web-02", "web-03"], "load": [0.5, None, 2], "zone": [*"aba"]}


def rings():
    return [
        dgi.Graph(sp.eye_array(size, k=1) + sp.eye_array(size, k=size - 2)) for size in (5, 8, 6)
    ]


INPUTS = {
    "table": lambda: dgi.read_graph(EDGES, NODES),
    "edges": lambda: dgi.read_graph(EDGES),
    "some nodes": lambda: dgi.read_graph(EDGES, SOME_NODES),
    "directed table": lambda: dgi.read_graph(EDGES, NODES, directed=True),
    "directed edges": lambda: dgi.read_graph(EDGES, directed=True),
    "two sides": lambda: dgi.read_graph(PURCHASES, bipartite=True),
    "two tables": lambda: dgi.read_graph(PURCHASES, [USERS, ITEMS], bipartite=True),
    "list": rings,
    "folder": lambda: dgi.read_graph(STORED.parents[1] / "io" / "stored-format-1"),
    "series": lambda: [np.sin(np.arange(90.0) ** 2 / k).reshape(-1, 3) for k in (1, 2, 3)],
}

# Each stored model, with the input that it embeds.
MODELS = {
    "edges-only": "edges",
    "edges-only-paper": "edges",
    "structure-always": "some nodes",
    "directed": "directed table",
    "directed-edges-only": "directed edges",
    "bipartite": "two tables",
    "bipartite-edges-only": "two sides",
    "list-edges-only": "list",
    "mixed-channel": "table",
    "sampled": "table",
    "multigraph": "list",
    "infograph": "list",
    "unread-setting": "table",
    "cloned-preset": "table",
    "own-multiscale": "table",
    "own-encoder": "table",
}
OWN_ENCODERS = {
    "own-multiscale": lambda: dgi.nn.MultiScale(INPUTS["table"]().features.shape[1], 6),
    "own-encoder": lambda: pyg.GCN(-1, 4, 2),
}

# Each stored checkpoint is from the fifth step of this fit to this input.
RUNS = {
    "default": (lambda: dgi.DGI(dim=8, max_steps=12, device="cpu"), "table"),
    "default-edges-only": (lambda: dgi.DGI(dim=16, steps=9, device="cpu"), "edges"),
    "default-folder": (lambda: dgi.DGI(dim=8, steps=9, device="cpu"), "folder"),
    "transductive": (lambda: dgi.DGI("transductive", dim=4, max_steps=12, device="cpu"), "table"),
    "sampled": (lambda: dgi.DGI("sampled", dim=4, batch_size=8, epochs=3, device="cpu"), "table"),
    "multigraph": (lambda: dgi.DGI("multigraph", dim=4, steps=9, device="cpu"), "list"),
    "infograph": (
        lambda: dgi.DGI("infograph", dim=4, layers=2, steps=9, device="cpu", critic="bilinear"),
        "list",
    ),
    "cpc-walks": (lambda: dgi.CPC(dim=4, latent_dim=8, steps=9, device="cpu"), "table"),
    "cpc-series": (
        lambda: dgi.CPC(dim=4, latent_dim=4, horizon=2, steps=9, device="cpu"),
        "series",
    ),
}


def expected(name):
    with np.load(STORED / "format-1-vectors.npz") as arrays:
        return arrays[name]


def stored_model(name):
    parts = {"encoder": OWN_ENCODERS[name]()} if name in OWN_ENCODERS else {}
    return dgi.load(STORED / f"format-1-{name}.safetensors", **parts)


def stored_checkpoint(name, folder):
    path = folder / "run.checkpoint"
    path.write_bytes(gzip.decompress((STORED / f"format-1-{name}.checkpoint.gz").read_bytes()))
    return path


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_its_vectors_also_once_saved_again(name, tmp_path):
    model = stored_model(name)
    graph = INPUTS[MODELS[name]]()
    assert_allclose(model.transform(graph), expected(name), atol=1e-4)

    model.save(tmp_path / "again")
    again = dgi.load(tmp_path / "again", **model.parts)
    assert_allclose(again.transform(graph), expected(name), atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_trains_on(name):
    graph = INPUTS[MODELS[name]]()
    model = stored_model(name).partial_fit(graph, 2)
    assert len(model.losses_) == 2
    assert_allclose(model.transform(graph), expected(name), atol=1.0)


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_resumes_as_the_run_that_it_was(name, tmp_path):
    make, input_name = RUNS[name]
    data = INPUTS[input_name]()
    path = stored_checkpoint(name, tmp_path)
    for _ in range(2):  # the second time, from the file that the first one left
        model = make().fit(data, checkpoint=path, resume=True)
        assert_allclose(model.losses_, expected(f"{name} losses"), atol=1e-4)
        # Adam magnifies rounding, which differs with the number of threads.
        assert_allclose(model.transform(data), expected(f"{name} resumed"), atol=3e-3)


def test_a_checkpoint_of_training_on_resumes(tmp_path):
    graph = INPUTS["table"]()
    path = stored_checkpoint("training-on", tmp_path)
    model = dgi.load(STORED / "format-1-unread-setting.safetensors", device="cpu")
    model.partial_fit(graph, 9, checkpoint=path, resume=True)
    assert_allclose(model.transform(graph), expected("training-on resumed"), atol=1e-3)


def test_a_folder_with_sparse_features_and_two_sides():
    folder = dgi.read_graph(STORED.parents[1] / "io" / "stored-format-1-bipartite")
    assert_allclose(stored_model("bipartite").transform(folder), expected("bipartite"), atol=1e-4)
