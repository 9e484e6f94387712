import subprocess
import sys
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from torch_geometric import nn as pyg

import dgi
from dgi import DGI, DGIError, Graph, mi, nn

SMALL = {"dim": 16, "steps": 5, "device": "cpu"}
NAMED_PARTS = [
    *({"encoder": name, "layers": 2} for name in nn.ENCODERS if name != "multiscale"),
    *({"corruption": name} for name in [*nn.CORRUPTIONS, "shuffle+dropout+flips"]),
    *({"readout": name} for name in nn.READOUTS),
    *({"critic": name} for name in mi.CRITICS),
    *({"bound": name} for name in mi.BOUNDS),
]


@pytest.mark.parametrize("part", NAMED_PARTS, ids=str)
def test_every_part_learns_and_survives_a_save(part, weighted_graph, device, tmp_path):
    options = {"dim": 16, "steps": 60, "learning_rate": 0.01, "scaling": "columns"}
    model = DGI("transductive", device=device, **options, **part)
    vectors = model.fit_transform(weighted_graph)
    assert (vectors.shape, vectors.dtype) == ((60, 16), np.float32)
    assert np.mean(model.losses_[-10:]) < np.mean(model.losses_[:10])
    model.save(tmp_path / "model")
    loaded = dgi.load(tmp_path / "model", device=device)
    assert loaded.settings == model.settings
    assert_array_equal(loaded.transform(weighted_graph), vectors)


@pytest.mark.parametrize("part", [{}, *NAMED_PARTS[-len(mi.CRITICS) - len(mi.BOUNDS) :]], ids=str)
def test_the_default_takes_any_critic_or_bound(part, weighted_graph, device, tmp_path):
    model = DGI(dim=40, steps=60, learning_rate=0.01, device=device, **part).fit(weighted_graph)
    assert isinstance(model.model_.encoder, nn.MultiScale)
    assert np.mean(model.losses_[-20:]) < np.mean(model.losses_[:3])
    model.save(tmp_path / "model")
    loaded = dgi.load(tmp_path / "model", device=device)
    assert_array_equal(loaded.transform(weighted_graph), model.transform(weighted_graph))


@pytest.mark.parametrize("part", [{"encoder": "gcn"}, {"layers": 2}, {"readout": "max"}], ids=str)
def test_a_part_of_the_papers_selects_the_papers_model(part):
    paper = DGI("transductive", scaling="columns", max_steps=300, **part).settings
    assert DGI(**part).settings == replace(paper, preset="auto")
    with pytest.raises(DGIError, match="multiscale encoder needs layers=1"):
        DGI(encoder="multiscale", layers=2)


def test_a_seed_repeats_and_a_refit_starts_afresh(graph):
    model = DGI(corruption="shuffle+dropout+flips", **SMALL)
    first = model.fit_transform(graph)
    torch.manual_seed(99)
    assert_array_equal(model.fit_transform(graph), first)
    other = DGI(corruption="shuffle+dropout+flips", seed=1, **SMALL)
    assert not np.allclose(other.fit_transform(graph), first)


@given(st.integers(0, 999), st.sampled_from(["auto", "transductive"]))
def test_a_vector_follows_its_id_through_any_order(seed, preset):
    graph = dgi.datasets.planted_graph(30, 50, 6, seed).graph
    model, order = DGI(preset, **SMALL).fit(graph), np.random.default_rng(seed).permutation(30)
    moved = Graph(graph.adjacency[order][:, order], sp.csr_array(graph.features[order]), ids=order)
    embeddings = model.embed(moved, ids=range(30))
    assert embeddings.ids == graph.ids
    assert_allclose(embeddings.vectors, model.transform(graph), atol=1e-5)


def test_other_graphs_leave_no_trace_and_distant_nodes_change_nothing(graph):
    model = DGI(**SMALL).fit(graph)
    before, other = model.transform(graph), dgi.datasets.planted_graph(20, 40, 12, seed=1).graph
    both = Graph(
        sp.block_diag([graph.adjacency, other.adjacency]),
        np.vstack([graph.features, 100 * other.features]),
    )
    assert_allclose(model.transform(both)[:60], before, atol=1e-5)
    assert_array_equal(model.transform(graph), before)


def test_transform_in_inference_mode(graph):
    model = DGI(**SMALL).fit(graph)
    with torch.inference_mode():
        vectors = model.transform(graph)
    assert vectors.flags.c_contiguous
    assert_array_equal(vectors, model.transform(graph))


def test_twins_get_one_vector(graph):
    model, rows = DGI(**SMALL).fit(graph), [*range(60), 5]
    vectors = model.transform(Graph(graph.adjacency[rows][:, rows], graph.features[rows]))
    assert_allclose(vectors[60], vectors[5], atol=1e-5)


def test_the_units_of_features_do_not_matter(graph):
    expected = DGI(**SMALL).fit_transform(graph)
    stamps = Graph(graph.adjacency, graph.features.astype(float) * 1e6 + 1.7e12)
    assert_allclose(DGI(**SMALL).fit_transform(stamps), expected, atol=1e-4)


@pytest.mark.parametrize("preset", ["auto", "transductive"])
def test_isolated_nodes_and_zero_rows(preset, graph):
    features = np.vstack([graph.features, np.zeros(12), np.ones(12)])
    grown = Graph(sp.block_diag([graph.adjacency, np.zeros((2, 2))]), features)
    vectors = DGI(preset, **SMALL).fit_transform(grown)
    assert np.isfinite(vectors).all()
    assert not np.allclose(vectors[60], vectors[61])


def test_a_users_encoder_keeps_its_weights_and_is_not_changed(graph):
    module = pyg.GCN(12, 9, 2)
    before, view = deepcopy(module.state_dict()), dgi.graph.View.of(graph)
    untrained = DGI("transductive", encoder=module, steps=0, scaling="none").fit_transform(graph)
    assert_allclose(untrained, module(view.x, view.adjacency.edge_index).detach(), atol=1e-5)
    trained = DGI("transductive", encoder=module, steps=5, scaling="none").fit_transform(graph)
    assert not np.allclose(trained, untrained)
    torch.testing.assert_close(module.state_dict(), before)


def test_a_lazy_encoder_with_dropout_repeats(graph):
    model = DGI(encoder=pyg.GraphSAGE(-1, 9, 2, dropout=0.5), steps=3, device="cpu")
    assert_array_equal(model.fit_transform(graph), model.fit_transform(graph))


def test_partial_fit_goes_on_from_the_weights(graph):
    model = DGI("transductive", learning_rate=0.01, **SMALL | {"steps": 80}).fit(graph)
    first = model.losses_[0]
    assert len(model.partial_fit(graph, 3).losses_) == 3
    assert model.losses_[0] < 0.9 * first


def test_each_partial_fit_draws_new_corruptions(graph):
    orders = set()

    def shuffle(view):
        view = view.shuffled()
        orders.add(tuple(view.rows.tolist()))
        return view

    DGI(corruption=shuffle, dim=8, steps=1).fit(graph).partial_fit(graph, 1).partial_fit(graph, 1)
    assert len(orders) == 3


def test_a_corruption_cannot_change_the_real_features(graph):
    before = graph.features.copy()
    model = DGI(corruption=lambda v: v.with_features(v.x.zero_().double()), scaling="none", **SMALL)
    assert_array_equal(model.fit_transform(graph), model.transform(Graph(graph.adjacency, before)))
    assert_array_equal(graph.features, before)


@pytest.mark.parametrize(
    ("corruption", "message"),
    [
        (lambda view: view.x, "must return a View"),
        (lambda view: view.with_edges(sp.eye_array(99)).shuffled(), "60 nodes, not 99"),
        (lambda view: replace(view, rows=torch.arange(60) + 1), "outside the table"),
    ],
)
def test_a_corruption_that_breaks_the_rules(corruption, message, graph):
    with pytest.raises(DGIError, match=message):
        DGI(corruption=corruption, **SMALL).fit(graph)


def test_a_table_in_memory_is_matched_by_name(graph):
    table = pa.table({f"x{j}": column for j, column in enumerate(graph.features.T)})
    model = DGI(**SMALL).fit(Graph(graph.adjacency, table))
    turned = Graph(graph.adjacency, table.select(table.column_names[::-1]))
    assert_allclose(model.transform(turned), model.transform(graph), atol=1e-6)


def test_overflow_is_an_error(graph):
    model = DGI("transductive", scaling="none", **SMALL).fit(graph)
    with pytest.raises(DGIError, match="overflowed"):
        model.transform(Graph(graph.adjacency, np.full((60, 12), 3e38, np.float32)))


@pytest.mark.parametrize(
    ("edges", "message"), [("v,u,weight\nb,a,2\n", "other way"), ("u,v\na,b\n", "needs weights")]
)
def test_later_files_must_mean_what_the_first_did(edges, message, write):
    def read(text):
        return dgi.read_graph(
            write("e.csv", text), write("n.csv", "id,x\na,1\nb,2\n"), directed=True
        )

    model = DGI(**SMALL).fit(read("u,v,weight\na,b,2\n"))
    with pytest.raises(DGIError, match=message):
        model.transform(read(edges))


def test_a_failed_fit_keeps_the_last_model(graph):
    model = DGI("transductive", scaling="none", **SMALL).fit(graph)
    before = model.transform(graph)
    with pytest.raises(DGIError, match="loss became"):
        model.fit(Graph(graph.adjacency, np.sign(graph.features) * np.float32(3e38)))
    assert_array_equal(model.transform(graph), before)


def test_a_directed_model_stays_directed(graph):
    edges = sp.triu(graph.adjacency)
    model = DGI(**SMALL).fit(Graph(edges, graph.features, directed=True))
    with pytest.raises(DGIError, match="directed=True"):
        model.transform(Graph(edges, graph.features))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dims": 8}, "did you mean 'dim'"),
        ({"preset": "transductiv"}, "did you mean 'transductive'"),
        ({"corruption": "shuffle+flip"}, "did you mean 'flips'"),
        ({"corruption": ["shuffle", "flips"]}, r"'shuffle\+flips'"),
        ({"corruption": []}, "list of callables"),
        ({"preset": ["auto"]}, "unknown preset"),
        ({"dim": 0}, "dim must be a whole number from 1"),
        ({"dim": 10**6}, "at most 16384"),
        ({"steps": 1.5}, "steps must be a whole number"),
        ({"learning_rate": "fast"}, "learning_rate must be a number"),
        ({"critic": torch.nn.Linear(1, 1)}, "a Critic instance"),
        ({"readout": nn.MaxReadout}, "a callable"),
    ],
)
def test_bad_settings(arguments, message):
    with pytest.raises(DGIError, match=message):
        DGI(**arguments)


@pytest.mark.parametrize("nodes", [1, 4])
def test_no_edges(nodes):
    with pytest.raises(DGIError, match="no edges"):
        DGI().fit(Graph(np.eye(nodes), np.eye(nodes)))


def test_not_fitted(graph):
    with pytest.raises(DGIError, match="not fitted"):
        DGI().transform(graph)


def test_a_fit_imports_nothing_heavy_and_obeys_the_thread_count():
    script = """
import sys, torch, dgi
graph = dgi.datasets.planted_graph(300, 900, 8).graph
torch.set_num_threads(1)
dgi.DGI(dim=128, steps=3, device="cpu").fit(graph)
print(torch.get_num_threads(), *{"pooch", "torch_geometric", "torch._dynamo"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "1"
