from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import silhouette_score

import dgi
from dgi import DGIError, evaluate
from dgi.evaluate.clusters import _silhouette
from dgi.evaluate.logistic import logistic_predictions
from dgi.evaluate.multilabel import multilabel_predictions

RANDOM = np.random.default_rng(0)
VECTORS = RANDOM.standard_normal((90, 6))
UNITS = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
CLASSES, FLAGS = (VECTORS[:, :3] + RANDOM.random((90, 3))).argmax(1), VECTORS[:, :4] > 0.3


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_geometry_against_loops(layout):
    edges = RANDOM.integers(90, size=(2, 50))
    shares = (singular := np.linalg.svd(UNITS, compute_uv=False)) / singular.sum()
    expected = [
        np.mean([np.sum((UNITS[a] - UNITS[b]) ** 2) for a, b in edges.T]),
        np.log(np.mean([np.exp(-2 * np.sum((a - b) ** 2)) for a, b in combinations(UNITS, 2)])),
        np.exp(-np.sum(shares * np.log(shares))),
    ]
    scores = evaluate.geometry_scores(layout(VECTORS), edges)
    assert [score.mean for score in scores] == pytest.approx(expected)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_the_silhouette_is_scikit_learns(layout):
    clusters = np.r_[CLASSES[:-1], 7]  # the last node is alone
    expected = silhouette_score(UNITS, clusters)
    assert _silhouette(layout(UNITS), clusters) == pytest.approx(expected, abs=1e-5)


def test_collapsed_vectors_score_as_such():
    embeddings = dgi.Embeddings([*"abcdef"], np.ones((6, 3), np.float32))
    means = {score.name: score.mean for score in evaluate.score_embeddings(embeddings)}
    assert means == pytest.approx({"silhouette": 0, "uniformity": 0, "effective rank": 1}, abs=1e-5)


@pytest.mark.parametrize(
    ("values", "predict"), [(CLASSES, logistic_predictions), (FLAGS, multilabel_predictions)]
)
def test_test_labels_have_no_say_in_a_probe(values, predict):
    (split,) = evaluate.random_splits(90, (40, 20, 30), 1)
    permuted = values.copy()
    permuted[split.test] = RANDOM.permutation(values[split.test])
    predicted = predict(VECTORS, values, split)
    assert (predicted == predict(VECTORS, permuted, split)).all()
    assert (predicted == values[split.test]).mean() > 0.7


def test_scores_are_means_over_the_splits():
    splits = evaluate.random_splits(90, (0.6, 0.2, 0.2), 3)
    assert all(sorted(np.concatenate(split)) == [*range(90)] for split in splits)
    runs = [evaluate.logistic_probe(VECTORS, CLASSES, split).test for split in splits]
    accuracy, _ = evaluate.class_scores(VECTORS, CLASSES, splits)
    assert (accuracy.mean, accuracy.std) == pytest.approx((np.mean(runs), np.std(runs)))
    with pytest.raises(DGIError, match="cannot be split into 50,30,20"):
        evaluate.random_splits(90, (50, 30, 20), 1)


@given(st.integers(0, 99), st.booleans())
def test_held_out_edges_leave_no_trace_and_non_edges_are_none(seed, directed):
    graph = dgi.as_graph(nx.gnm_random_graph(15, 50, seed, directed=True), directed=directed)
    holdout = evaluate.hold_out(graph, 0.25, seed)
    before, after = (one.adjacency.toarray() > 0 for one in (graph, holdout.graph))
    held, non_edges = np.split(holdout.pairs, 2, 1)
    assert held.shape[1] == round(0.25 * (before | before.T).sum() / 2)
    assert (before | before.T)[*held].all()
    assert not (before | before.T | np.eye(15, dtype=bool))[*non_edges].any()
    before[*held] = before[*held[::-1]] = False
    assert (before == after).all()


def test_a_bipartite_graphs_non_edges_join_its_sides():
    ends = RANDOM.integers(20, size=(2, 60))
    graph = dgi.read_graph({"user": ends[0], "item": ends[1]}, bipartite=True)
    pairs = evaluate.hold_out(graph, 0.5).pairs.T
    assert all({graph.ids[a][:4], graph.ids[b][:4]} == {"user", "item"} for a, b in pairs)


def test_roc_auc_against_a_loop():
    holdout = evaluate.hold_out(dgi.as_graph(nx.gnm_random_graph(90, 200, 0)), 0.2)
    edges, others = np.split((UNITS[holdout.pairs[0]] * UNITS[holdout.pairs[1]]).sum(1), 2)
    expected = 100 * np.mean([edge > other for edge, other in product(edges, others)])
    assert holdout.scores(VECTORS)[0].mean == pytest.approx(expected)
    with pytest.raises(DGIError, match="nearly every pair"):
        evaluate.hold_out(dgi.as_graph(nx.complete_graph(5)), 0.2)
