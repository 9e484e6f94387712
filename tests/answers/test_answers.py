from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

import dgi
from dgi.storage.origin import Origin
from tests.groups import group_edges


def blobs(count=1200, groups=4, noise=1.0, dim=24):
    random = np.random.default_rng(0)
    classes = np.arange(count) % groups
    vectors = 3 * np.eye(dim)[classes] + noise * random.normal(size=(count, dim))
    return dgi.Embeddings([f"n{row}" for row in range(count)], np.float32(vectors)), classes


@pytest.mark.parametrize("noise", [1.0, 1.6])
def test_probabilities_are_as_often_right_as_they_say(noise):
    vectors, classes = blobs(3000, noise=noise)
    table = dgi.classify(vectors, {f"n{row}": classes[row] for row in range(300)})
    assert list(table.columns) == ["id", "label", "probability"]
    assert table.id.tolist() == vectors.ids
    right = (table.label == classes.astype(str))[300:]
    assert right.mean() > (vectors.vectors[:, :4].argmax(1) == classes).mean() - 0.08
    assert table.probability[300:].mean() == pytest.approx(right.mean(), abs=0.06)
    assert table.attrs["scores"]["vectors"] == pytest.approx(100 * right.mean(), abs=7)
    assert table.attrs["scores"]["commonest label"] == pytest.approx(25)


def test_labels_that_mean_nothing_give_no_confidence():
    vectors, _ = blobs()
    labels = pd.Series(np.random.default_rng(1).choice(["a", "b"], 100), vectors.ids[:100])
    table = dgi.classify(vectors, labels)
    assert table.probability[100:].mean() < 0.62
    assert table.label[:100].tolist() == labels.tolist()
    assert (table.probability[:100] == 1).all()


def test_several_labels_a_node():
    vectors, classes = blobs(noise=0.4)
    tags = [["even" if own % 2 == 0 else "odd", *["low"][: own < 2]] for own in classes.tolist()]
    table = dgi.classify(vectors, dict(zip(vectors.ids[:100], tags, strict=False)))
    found = table.groupby("id", sort=False).label.agg(set)
    assert np.mean([own == set(true) for own, true in zip(found, tags, strict=True)]) > 0.97
    assert table.attrs["scores"]["measure"] == "micro-F1"


def test_labels_come_in_any_form(write):
    vectors, _ = blobs(40, 2, 0.2)
    frame = pd.DataFrame({"id": ["n0", "n1", "n2", "n3", "n4"], "label": [*"abab", None]})
    forms = [frame, frame.set_index("id").label, write("l.csv", frame.to_csv(index=False))]
    for form in forms:
        assert dgi.classify(vectors, form).label.tolist() == [*"ab"] * 20


def test_one_example_of_each_label_is_enough_for_labels_but_not_for_a_score():
    vectors, classes = blobs(40, 4, 0.2)
    table = dgi.classify(vectors, {f"n{row}": row for row in range(4)})
    assert table.label.tolist() == classes.astype(str).tolist()
    assert table.attrs["scores"]["nodes"] == 0


def test_bad_labels_are_refused():
    vectors, _ = blobs(40)
    with pytest.raises(dgi.DGIError, match="no id is in both"):
        dgi.classify(vectors, {"x": "a", "y": "b"})
    with pytest.raises(dgi.DGIError, match="two different labels"):
        dgi.classify(vectors, {"n0": "a", "n1": "a", "y": "b"})
    leaky = dgi.Embeddings(vectors.ids, vectors.vectors, origin=Origin("0", ("team",)))
    with pytest.raises(dgi.DGIError, match="--label-column 'team'"):
        dgi.classify(leaky, pd.Series({"n0": "a", "n1": "b"}, name="team"))


@pytest.mark.parametrize("groups", [3, 9])
def test_clusters_are_found_and_counted(groups):
    vectors, classes = blobs(1000, groups, 0.4)
    table = dgi.cluster(vectors)
    assert list(table.columns) == ["id", "cluster"]
    assert adjusted_rand_score(classes, table.cluster) > 0.98
    sizes = [found["size"] for found in table.attrs["clusters"]]
    assert sizes == sorted(sizes, reverse=True) == np.bincount(table.cluster).tolist()
    members = vectors.unit().select(table.id[table.cluster == 0])
    nearest = members.ids[(members.vectors @ members.vectors.mean(0)).argmax()]
    assert table.attrs["clusters"][0]["typical"][0] == nearest


@pytest.mark.parametrize("vectors", [np.ones((30, 4)), np.zeros((30, 4)), np.ones((1, 4))])
def test_equal_vectors_are_one_cluster(vectors):
    same = dgi.Embeddings([*map(str, range(len(vectors)))], np.float32(vectors))
    assert set(dgi.cluster(same).cluster) == {0}
    with pytest.raises(dgi.DGIError, match="k must be"):
        dgi.cluster(same, 31)


def grouped_nodes():
    edges, groups = group_edges(600, 3, inside=1)
    random = np.random.default_rng(0)
    values = 4 * np.eye(4)[groups] + random.normal(size=(600, 4))
    return edges, pd.DataFrame(values, columns=[*"abcd"]).assign(id=groups.index)


def test_outliers_say_how_and_in_which_columns():
    edges, nodes = grouped_nodes()
    nodes.loc[6, "d"] = 40
    nodes.loc[9, ["a", "b"]] = 0, 4.5  # ordinary, but for another group
    table = dgi.outliers(dgi.read_graph(edges, nodes))
    assert list(table.columns) == ["id", "score", "reason"]
    assert table.score.is_monotonic_decreasing
    reasons = table[:3].set_index("id").reason
    assert reasons["6"] == "unlike everyone in d"
    assert reasons["9"] in ("unlike its neighbours in a, b", "unlike its neighbours in b, a")


def test_outlier_scores_follow_the_formula_for_dense_and_sparse_features(graph):
    x = np.where(abs(graph.features) > 1, graph.features, 0)
    z = (x - x.mean(0)) / x.std(0)
    squares = (z**2).sum(1)
    units = z / squares[:, None] ** 0.5
    degrees = graph.adjacency.sum(1)
    cosines = (graph.adjacency * (units @ units.T)).sum(1) / degrees.clip(min=1)
    standard = (cosines[degrees > 0].mean() - cosines) / cosines[degrees > 0].std()
    weights = np.log1p(degrees) / np.log1p(np.median(degrees[degrees > 0]))
    weights *= np.clip(cosines[degrees > 0].mean() / cosines[degrees > 0].std() / 0.75, 0, 1)
    expected = np.log(squares / squares.mean() + 1e-3) + 1.5 * weights * standard
    for features in (x, sp.csr_array(x * 1000)):
        scores = dgi.outliers(dgi.Graph(graph.adjacency, features)).set_index("id").score
        assert_allclose(scores[graph.ids], expected, atol=1e-3)


def test_in_a_bare_edge_list_a_node_that_links_at_random_stands_out_with_any_seed():
    edges, _ = group_edges(1000, 10, inside=1)
    stray = pd.DataFrame({"source": "stray", "target": [*map(str, range(10))]})
    graph = dgi.read_graph(pd.concat([edges, stray]))
    for seed in range(2):
        assert "stray" in dgi.outliers(graph, seed=seed).id[:3].tolist()


def test_an_account_that_gathers_large_transfers_comes_first():
    transfers = Path(__file__).parents[2] / "datasets/bank/transfers.csv"
    first = dgi.outliers(dgi.read_graph(transfers, directed=True)).iloc[0]
    assert first.id == "acct-37"
    assert "amount of incoming edges" in first.reason


def test_a_user_is_compared_with_the_users_of_the_same_items():
    random = np.random.default_rng(0)
    users = np.arange(200).repeat(6)
    edges = {"user": users, "item": 2 * random.integers(15, size=len(users)) + users % 2}
    ages = np.where(np.arange(200) % 2, 60, 20) + random.normal(size=200)
    ages[4] = 60
    graph = dgi.read_graph(edges, {"user": np.arange(200), "age": ages}, bipartite=True)
    first = dgi.outliers(graph).iloc[0]
    assert (first.id, first.reason) == ("user:4", "unlike its neighbours in user.age")
