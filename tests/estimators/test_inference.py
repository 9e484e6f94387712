"""Chunks, subsets and files give what the whole graph does."""

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import dgi
from dgi import DGI, DGIError, Graph, nn
from dgi.graph.device import sweep
from dgi.graph.scaling import Scaling

every_encoder = pytest.mark.parametrize("encoder", nn.ENCODERS)


def fitted(encoder, graph, device="cpu"):
    layers = 1 if encoder == "multiscale" else 3
    return DGI(encoder=encoder, layers=layers, dim=70, steps=2, device=device).fit(graph)


@pytest.fixture
def tiny_chunks(monkeypatch):
    return lambda: monkeypatch.setattr(sweep, "CHUNK_EDGES", 9)


@every_encoder
@pytest.mark.parametrize("variant", ["weighted", "directed and sparse"])
def test_chunks_and_subsets_equal_the_whole(encoder, variant, weighted_graph, tiny_chunks, device):
    graph = weighted_graph
    if variant != "weighted":
        features = graph.features * (graph.features > 1)
        graph = Graph(sp.triu(graph.adjacency), features, directed=True)
    model = fitted(encoder, graph, device)
    if encoder == "multiscale":  # one chunk, which test_multiscale.py holds to dense formulas
        whole = model.transform(graph)
    else:
        whole = model.model_.encoder(model.prepare(graph).view()).detach().cpu()
    tiny_chunks()
    assert_allclose(model.transform(graph), whole, atol=1e-5, rtol=1e-4)
    for rows in ([59, 3, 3, 40], [0], []):
        assert_allclose(model.embed(graph, rows).vectors, whole[rows], atol=1e-5, rtol=1e-4)


@every_encoder
def test_a_subset_reads_only_what_is_within_reach(encoder, monkeypatch):
    path = Graph(sp.eye_array(200, k=1), np.random.default_rng(0).normal(size=(200, 3)))
    model, read, apply = fitted(encoder, path), set(), Scaling.apply

    def spy(self, graph, rows):
        read.update(np.arange(200)[rows])
        return apply(self, graph, rows)

    monkeypatch.setattr(Scaling, "apply", spy)
    model.embed(path, [100])
    hops = model.model_.encoder.hops
    assert read == set(range(100 - hops, 101 + hops))


@pytest.mark.parametrize("suffix", ["parquet", "npz", "csv"])
def test_a_streamed_export_has_every_node_once(suffix, graph, tiny_chunks, tmp_path):
    model, path = fitted("multiscale", graph), tmp_path / f"out.{suffix}"
    expected = model.transform(graph)
    tiny_chunks()
    model.export(graph, path)
    if suffix == "npz":
        ids, vectors = np.load(path).values()
    elif suffix == "parquet":
        ids, vectors = pq.read_table(path).to_pydict().values()
    else:
        ids, *columns = pyarrow.csv.read_csv(path).to_pydict().values()
        vectors = np.transpose(columns)
    assert list(map(str, ids)) == graph.ids
    assert_allclose(vectors, expected, atol=1e-5)


def test_a_failure_halfway_leaves_the_earlier_export(graph, tiny_chunks, write):
    path = write("out.parquet", "earlier")
    model = DGI("transductive", scaling="none", dim=8, steps=1).fit(graph)
    features = graph.features.copy()
    features[-1] = 3e38
    tiny_chunks()
    with pytest.raises(DGIError, match="overflowed"):
        model.export(Graph(graph.adjacency, features), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


@pytest.mark.parametrize(("preset", "pool"), [("auto", np.mean), ("infograph", np.sum)])
def test_a_graphs_vector_pools_its_nodes(preset, pool, tiny_chunks):
    graphs = [dgi.datasets.planted_graph(n, 2 * n, 5, n).graph for n in (12, 30, 7)]
    model = DGI(preset, dim=16, steps=3).fit(graphs)
    expected = [pool(model.transform(graph), 0) for graph in graphs]
    tiny_chunks()
    embeddings = model.embed(graphs, level="graph")
    assert embeddings.ids == ["0", "1", "2"]
    assert_allclose(embeddings.vectors, expected, atol=1e-4, rtol=1e-4)
    assert_allclose(
        model.embed(graphs, ["1:4"]).vectors[0], model.transform(graphs[1])[4], atol=1e-4
    )
