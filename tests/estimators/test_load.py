import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from numpy.testing import assert_array_equal
from torch_geometric import nn as pyg

import dgi
from dgi import DGI, DGIError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def test_a_users_encoder_comes_back_with_its_weights(graph, path):
    model = DGI(encoder=pyg.GCN(-1, 9, 2, norm="batch_norm"), steps=3, device="cpu").fit(graph)
    model.save(path)
    loaded = dgi.load(path, encoder=pyg.GCN(-1, 9, 2, norm="batch_norm"), device="cpu")
    assert_array_equal(loaded.transform(graph), model.transform(graph))
    with pytest.raises(DGIError, match=r"encoder=\.\.\."):
        dgi.load(path)
    with pytest.raises(DGIError, match="do not fit"):
        dgi.load(path, encoder=pyg.GCN(12, 5, 2))


def test_a_weightless_part_is_needed_only_to_train(graph, path):
    corruption = [dgi.nn.Shuffle(), lambda view: view.with_features(-view.x)]
    model = DGI(corruption=corruption, bound=dgi.mi.SMILE(3), dim=8, steps=3).fit(graph)
    model.save(path)
    assert_array_equal(dgi.load(path).transform(graph), model.transform(graph))
    with pytest.raises(DGIError, match="pass corruption="):
        dgi.load(path).partial_fit(graph, 1)
    with pytest.raises(DGIError, match="pass bound="):
        dgi.load(path, corruption=corruption).partial_fit(graph, 1)
    assert (
        len(
            dgi.load(path, corruption=corruption, bound=dgi.mi.SMILE(3))
            .partial_fit(graph, 1)
            .losses_
        )
        == 1
    )


@pytest.mark.parametrize("keep", [0, 5, 100, -1])
def test_a_cut_off_file(keep, graph, path):
    DGI(dim=8, steps=0).fit(graph).save(path)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(DGIError, match="cut off"):
        dgi.load(path)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (None, "not a dgi model"),
        ({"dgi": json.dumps({"format": 99})}, "upgrade dgi"),
        ({"dgi": json.dumps({"format": 1})}, "damaged"),
    ],
)
def test_other_files(metadata, message, path):
    safetensors.torch.save_file({"weight": torch.zeros(1)}, path, metadata)
    with pytest.raises(DGIError, match=message):
        dgi.load(path)


@pytest.mark.parametrize("name", ["format-1", "format-1-multiscale"])
def test_a_stored_file_still_gives_its_vectors(name):
    stored = Path(__file__).with_name("stored")
    example = Path(__file__).parents[2] / "datasets" / "example"
    graph = dgi.read_graph(example / "edges.csv", example / "nodes.csv")
    vectors = dgi.load(stored / f"{name}.safetensors").transform(graph)
    _, *rows = (line.split(",")[1:] for line in (stored / f"{name}.csv").read_text().splitlines())
    np.testing.assert_allclose(vectors, np.array(rows, float), atol=1e-5)


def test_a_stored_encoding_still_gives_its_vectors():
    stored = Path(__file__).with_name("stored")
    edges = {"source": [*"abcde"], "target": [*"bcdef"]}
    graph = dgi.read_graph(edges, stored / "format-1-encoded-nodes.csv")
    vectors = dgi.load(stored / "format-1-encoded.safetensors").transform(graph)
    expected = dgi.read_embeddings(stored / "format-1-encoded.csv").vectors
    np.testing.assert_allclose(vectors, expected, atol=1e-5)


def stored_outputs(name):
    """What each stored model of the other estimators gives for a fixed input."""
    path = Path(__file__).with_name("stored") / f"format-1-{name}.safetensors"
    example = Path(__file__).parents[2] / "datasets" / "example"
    graph = dgi.read_graph(example / "edges.csv", example / "nodes.csv")
    rows = np.sin(np.arange(900.0) ** 2).reshape(-1, 3)
    if name == "nce":
        return dgi.load(path, density=torch.nn.Linear(3, 1)).log_prob(rows[:5])
    model = dgi.load(path)
    if name.startswith("devise"):
        return model.rank(graph if name == "devise-graph" else rows[:5], [*"abcd"], 4).scores
    audio = dgi.Sequences([rows.ravel()], rate=8000)
    inputs = {"cpc-series": [rows], "cpc-walks": graph, "skipgram": ["b", "a"]}.get(name, audio)
    return model.transform(inputs, representation=None if name == "skipgram" else "c")


FAMILY = json.loads((Path(__file__).with_name("stored") / "format-1-family.json").read_text())


@pytest.mark.parametrize("name", FAMILY)
def test_a_stored_model_of_each_estimator_still_gives_its_output(name):
    np.testing.assert_allclose(stored_outputs(name), FAMILY[name], atol=1e-4)
