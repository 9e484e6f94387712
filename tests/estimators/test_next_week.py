"""A saved model on tables that have changed since, and on graphs with no features."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import dgi
from dgi import DGI, DGIError, read_graph
from dgi.graph.structure import Structure
from dgi.matrices import as_array

SMALL = {"dim": 32, "steps": 3, "device": "cpu"}
COUNT = 40


def chain(count=COUNT, prefix="n"):
    names = [f"{prefix}{n}" for n in range(count)]
    return pd.DataFrame({"source": names[:-1], "target": names[1:]})


@pytest.fixture
def nodes():
    random = np.random.default_rng(0)
    words = ["graphs", "are", "fun", "and", "so", "is", "tea"]
    return pd.DataFrame(
        {
            "id": [f"n{n}" for n in range(COUNT)],
            "income": np.where(np.arange(COUNT) % 7, random.normal(5e4, 1e4, COUNT), np.nan),
            "city": random.choice(["Oslo", "Lima", None], COUNT),
            "member": random.choice(["yes", "no"], COUNT),
            "joined": pd.to_datetime(random.integers(15e8, 17e8, COUNT), unit="s"),
            "bio": [" ".join(random.choice(words, 6)) for _ in range(COUNT)],
        }
    )


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(model):
        model.save(tmp_path / "model")
        return dgi.load(tmp_path / "model", device="cpu")

    return reloaded


def test_the_run_says_how_it_read_each_column(nodes):
    assert read_graph(chain(), nodes).notes[-5:] == [
        "  number (6 blank): 'income'",
        "  category (2 values): 'city'",
        "  boolean: 'member'",
        "  date: 'joined'",
        "  text (7 words): 'bio'",
    ]


@pytest.mark.parametrize("like", [False, True])
def test_old_nodes_beyond_the_reach_of_a_change_keep_their_vectors(like, nodes, reloaded):
    model = DGI(**SMALL)
    before = model.fit_transform(read_graph(chain(), nodes))
    new = {"id": f"n{COUNT}", "income": 1e6, "city": "Bern", "member": "no", "bio": "unseen words"}
    later = pd.concat([nodes, pd.DataFrame([new])]).iloc[::-1, ::-1].rename(columns=str.title)
    graph = read_graph(chain(COUNT + 1), later.assign(extra=1), like=model if like else None)
    after = reloaded(model).embed(graph, nodes.id).vectors
    assert_allclose(after[:30], before[:30], atol=1e-5)
    assert not np.allclose(after[-1], before[-1], atol=1e-3)
    with pytest.raises(DGIError, match="lack columns that the model reads: 'city'"):
        model.transform(read_graph(chain(), nodes.drop(columns="city")))


def test_nodes_left_out_of_training_have_no_say_in_the_encoding(nodes):
    changed = nodes.copy()
    changed.loc[30:, ["income", "city", "bio"]] = [-9.0, "Bern", "other words entirely"]
    one, other = (
        DGI(**SMALL).fit(read_graph(chain(), table).subgraph(np.arange(30)))
        for table in (nodes, changed)
    )
    assert one.preprocessor_.encoding == other.preprocessor_.encoding
    assert torch.equal(one.model_.encoder.weight, other.model_.encoder.weight)


def test_a_list_of_read_graphs_shares_one_encoding():
    graphs = [read_graph(chain(2), {"id": ["n0", "n1"], "k": [*kinds]}) for kinds in ("xy", "yz")]
    assert dgi.as_graph(graphs).features.toarray().tolist() == [
        [0, 1, 0],
        [1, 0, 0],
        [1, 0, 0],
        [0, 0, 1],
    ]


@pytest.mark.parametrize("featured", [False, True])
def test_a_twin_gets_the_same_vector_but_for_its_estimated_position(featured, nodes, reloaded):
    model = reloaded(DGI(**SMALL).fit(read_graph(chain(), nodes if featured else None)))
    edges = pd.concat([chain(), pd.DataFrame({"source": "twin", "target": ["n4", "n6"]})])
    table = pd.concat([nodes, nodes[5:6].assign(id="twin")]) if featured else None
    one, twin, other = model.embed(read_graph(edges, table), ["n5", "twin", "n9"]).vectors
    position = model.model_.encoder.channels["position"]
    assert_allclose(one[: position.start], twin[: position.start], atol=1e-5)
    assert np.linalg.norm(one - twin) < 0.1 * np.linalg.norm(one - other)


def test_constant_features_are_no_features(caplog):
    constant = {"id": [f"n{n}" for n in range(COUNT)], "x": [3] * COUNT, "k": ["a"] * COUNT}
    with_table, bare = (
        DGI(**SMALL).fit_transform(read_graph(chain(), t)) for t in (constant, None)
    )
    assert_array_equal(with_table, bare)
    assert caplog.text.count("features come from the graph's structure") == 2


def test_structure_carries_over_to_a_grown_graph_and_warns_of_a_strange_one(reloaded, caplog):
    model = DGI(**SMALL)
    before = model.fit_transform(read_graph(chain(2000)))
    after = reloaded(model).transform(read_graph(chain(2010)))
    assert_allclose(after[:1990], before[:1990], atol=1e-5)
    assert "in common" not in caplog.text
    model.transform(read_graph(chain(2000, "other")))
    assert "no id in common" in caplog.text


def test_a_list_with_no_features_gets_roles_alone():
    graphs = [nx.path_graph(5), nx.star_graph(4), nx.path_graph("vwxyz")]
    path, star, renamed = DGI(**SMALL).fit(graphs).embed(graphs, level="graph").vectors
    assert_allclose(path, renamed, atol=1e-5)
    assert not np.allclose(path, star, atol=1e-3)


def test_structure_beside_the_tables_features(nodes, reloaded):
    model = reloaded(
        DGI(encoder="gcn", structure="always", **SMALL).fit(
            graph := read_graph(chain(), nodes[:30])
        )
    )
    table = as_array(model.preprocessor_.apply(graph).graph.features)
    bare = Structure(directed=False, beside=False, sparse=False).apply(graph)
    assert_allclose(table[:, -6:], bare.features)
    assert_allclose(table[:30, :-6], graph.features[:30].toarray())
    assert table[35, 0] == pytest.approx(nodes.income[:30].mean())
    shuffled = read_graph(chain()[::-1], nodes[29::-1].iloc[:, ::-1])
    assert_allclose(model.embed(shuffled, graph.ids).vectors, model.transform(graph), atol=1e-5)


def test_the_two_sides_of_a_bipartite_graph_share_a_space():
    random = np.random.default_rng(0)
    users = random.integers(300, size=3000)
    items = random.integers(10, size=3000) * 10 + users % 10
    holdout = dgi.evaluate.hold_out(read_graph({"user": users, "item": items}, bipartite=True), 0.1)
    assert holdout.scores(DGI(dim=64).fit_transform(holdout.graph))[0].mean > 85
