import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import dgi
from dgi.evaluate import hold_out
from dgi.evaluate.recommending import Links, compare_recommendations, recommendation_scores
from tests.groups import group_edges

TASTES = 5


def purchases(users=300, items=100, seed=0):
    """A user buys the items whose number leaves the same remainder as the user's."""
    random = np.random.default_rng(seed)
    buyers = np.arange(users).repeat(8)
    bought = TASTES * random.integers(items // TASTES, size=len(buyers)) + buyers % TASTES
    return pd.DataFrame({"user": buyers, "item": bought}).drop_duplicates()


def shelves(items=100):
    return pd.DataFrame({"item": range(items), "shelf": [*"abcde"] * (items // TASTES)})


def taste(ids):
    return np.array([int(name.partition(":")[2]) % TASTES for name in ids])


@pytest.fixture(scope="module")
def model():
    return dgi.LinkPredictor(dim=32).fit(dgi.read_graph(purchases(), shelves(), bipartite=True))


def test_the_top_has_new_items_of_the_users_taste(model):
    top = model.top(5)
    assert list(top.columns) == ["source", "target", "score", "rank"]
    assert len(top) == 300 * 5
    assert top.source.str.startswith("user:").all()
    assert top.target.str.startswith("item:").all()
    assert (taste(top.source) == taste(top.target)).mean() > 0.98
    had = {(f"user:{user}", f"item:{item}") for user, item in purchases().to_numpy()}
    assert had.isdisjoint(zip(top.source, top.target, strict=True))
    assert (top.groupby("source").score.diff().dropna() <= 0).all()


def test_the_top_is_the_best_by_score_and_ids_may_leave_out_their_type(model):
    top = model.top(1000, [7])
    assert len(top) == 100 - (purchases().user == 7).sum()
    assert_allclose(model.score(top[["source", "target"]]), top.score, atol=1e-3)
    bare = pd.DataFrame({"item": top.target.str[5:], "user": 7})
    assert_allclose(model.score(bare), top.score, atol=1e-3)
    with pytest.raises(dgi.DGIError, match="has no node 'nobody'"):
        model.top(3, ["nobody"])


def test_exported_vectors_rank_as_the_model_does(model):
    users, items = model.vectors()
    assert (len(users), len(items)) == (300, 100)
    top = model.top(1000, ["user:3"])
    products = items[top.target] @ users["user:3"]
    assert np.ptp(products - top.score) < 1e-3


def test_a_saved_model_gives_the_same_answers(model, tmp_path):
    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(dgi.load(tmp_path / "model").top(3), model.top(3))


def test_new_users_and_items_get_answers_from_their_edges_or_features(model, tmp_path):
    edges = pd.concat([purchases(), pd.DataFrame({"user": 302, "item": [2, 7, 12]})])
    later = model.on(dgi.read_graph(edges, shelves(105), like=model))
    assert (taste(later.top(5, ["user:302"]).target) == 2).all()
    scores = later.score([("user:1", f"item:{item}") for item in range(100, 105)])
    assert scores.argmax() == 1
    assert "user:302" not in model.ids_
    later.save(tmp_path / "model")
    pd.testing.assert_frame_equal(dgi.load(tmp_path / "model").top(3), later.top(3))


def test_an_unrelated_graph_is_refused(model):
    with pytest.raises(dgi.DGIError, match="fit a new model"):
        model.on(dgi.read_graph(purchases() + 1000, shelves(1100)[1000:], like=model))


@pytest.mark.parametrize("directed", [False, True])
def test_held_out_links_of_one_graph_are_told_from_random_pairs(directed):
    graph = dgi.read_graph(group_edges(600, 20, inside=1)[0], directed=directed)
    holdout = hold_out(graph, 0.15)
    fitted = dgi.LinkPredictor(dim=32).fit(holdout.graph)
    scores = fitted.score_rows(holdout.pairs)
    assert roc_auc_score(np.arange(len(scores)) < len(scores) // 2, scores) > 0.96
    table = compare_recommendations(holdout, fitted.scorer(), fitted.score_rows, 10)
    for row in table.values():
        assert row["dgi"].mean > row["popularity"].mean + 10
    top = fitted.top(3)
    assert (top.source != top.target).all()


def test_one_relation_of_several():
    friends = pd.DataFrame({"user": range(300), "club": np.arange(300) % TASTES})
    graph = dgi.read_graph([purchases(), friends], typed=True)
    relation = next(name for name in graph.relations if "club" not in name)
    top = dgi.LinkPredictor(dim=16, relation=relation).fit(graph).top(3)
    assert top.target.str.startswith("item:").all()
    with pytest.raises(dgi.DGIError, match="relation"):
        dgi.LinkPredictor(relation="likes").fit(graph)


def test_by_time_holds_out_the_latest_edges_and_times_favour_the_latest_taste():
    early = purchases().assign(item=lambda table: (table["item"] + 1) % 100, date="2026-01-01")
    late = purchases(seed=1).assign(date="2026-06-01")
    late["date"] = pd.to_datetime(late.date) + pd.to_timedelta(np.arange(len(late)) % 8, "D")
    edges = pd.concat([early, late.astype({"date": str})])
    graph = dgi.read_graph(edges, bipartite=True)
    removed = hold_out(graph, 0.2, by_time=True).pairs[:, :100]
    ids = np.array(graph.ids)
    assert (taste(ids[removed[0]]) == taste(ids[removed[1]])).all()
    top = dgi.LinkPredictor(dim=32).fit(graph).top(3)
    assert (taste(top.source) == taste(top.target)).mean() > 0.75  # it is half of all edges


@pytest.mark.parametrize("edges", [[("a", "b")], [("a", "b"), ("b", "c"), ("c", "d")]])
def test_a_tiny_graph(edges):
    graph = dgi.read_graph(pd.DataFrame(edges, columns=["source", "target"]), bipartite=False)
    top = dgi.LinkPredictor().fit(graph).top(10)
    assert len(top) == graph.num_nodes * (graph.num_nodes - 1) - 2 * len(edges)
    assert np.isfinite(top.score).all()


def test_recall_ndcg_and_path_scores_against_naive_formulas():
    holdout = hold_out(dgi.read_graph(purchases(40), bipartite=True), 0.3)
    links = Links.of(holdout.graph)
    users, items = links.sources, links.targets_of(0)
    edges = links.edges.toarray().astype(float)
    shares = edges / edges.sum(1, keepdims=True).clip(min=1)
    paths = edges @ shares @ shares
    assert_allclose(links.paths(users, items), paths[users][:, items], atol=1e-5)
    assert_allclose(links.paths_between(holdout.pairs), paths[tuple(holdout.pairs)], atol=1e-5)

    ranked, _ = links.top(links.paths, users, 5)
    recalls, gains = [], []
    for user, best in zip(users, ranked, strict=True):
        wanted = set(holdout.removed[[user]].indices)
        if wanted:
            recalls.append(len(wanted & set(best)) / len(wanted))
            found = sum(1 / np.log2(rank + 2) for rank, item in enumerate(best) if item in wanted)
            gains.append(found / sum(1 / np.log2(rank + 2) for rank in range(min(len(wanted), 5))))
    scores = recommendation_scores(links, links.paths, holdout.removed, 5)
    assert_allclose([score.mean for score in scores], 100 * np.mean([recalls, gains], 1))


def test_the_allocation_index_against_its_formula(graph):
    links = Links.of(graph)
    edges = graph.adjacency.toarray()
    index = edges @ (edges / edges.sum(1, keepdims=True).clip(min=1))
    sources, targets = np.array([5, 2, 2, 40]), np.array([1, 7, 30, 59])
    assert_allclose(links.paths(sources, targets), index[sources][:, targets], atol=1e-6)
    pairs = np.indices(index.shape).reshape(2, -1)
    assert_allclose(links.paths_between(pairs), index.ravel(), atol=1e-6)
