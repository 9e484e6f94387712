"""Stored positions on a later graph: kept, estimated, refreshed or withheld."""

import logging

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import normalize

import dgi
from dgi import DGI, DGIError, read_graph
from dgi.storage import checksums
from tests.groups import group_edges, purity

NODES = 2000
EDGES, GROUPS = group_edges(NODES)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("positions") / "model"
    DGI(dim=64, device="cpu").fit(read_graph(EDGES)).save(path)
    return path


@pytest.fixture
def model(saved):
    return dgi.load(saved, device="cpu")


def positions(model, edges, ids=None):
    vectors = model.embed(read_graph(edges), ids).vectors
    return vectors[:, model.model_.encoder.channels["position"]]


def nearest_group(model, edges, ids):
    """The group whose fitted nodes' mean position is nearest to each of these nodes."""
    fitted = model.embed(read_graph(EDGES))
    centres = fitted.to_pandas().groupby(GROUPS).mean().to_numpy()
    return lambda: (model.embed(read_graph(edges), ids).vectors @ normalize(centres).T).argmax(1)


def test_a_fifth_more_edges_leaves_the_vectors_where_they_were(model):
    grown = pd.concat([EDGES, group_edges(NODES, degree=2, seed=1)[0]])
    before = model.embed(read_graph(EDGES))
    after = model.embed(read_graph(grown), before.ids)
    assert (normalize(before.vectors) * normalize(after.vectors)).sum(1).mean() > 0.97
    assert_array_equal(positions(model, grown, before.ids), positions(model, EDGES))


def test_new_nodes_join_the_group_of_their_neighbours(model):
    later, groups = group_edges(NODES + 200, seed=1)
    is_new = later.astype(int).max(axis=1) >= NODES
    graph = read_graph(pd.concat([EDGES, later[is_new]]))
    assert purity(model.embed(graph), groups, groups.index[NODES:]) > 0.95


def test_a_new_node_gets_the_mapped_mean_of_its_neighbours(model):
    edges = pd.DataFrame({"source": "new", "target": ["3", "14"], "weight": [1, 3]})
    one, other, new = normalize(
        positions(model, pd.concat([EDGES.assign(weight=1), edges]), ["3", "14", "new"])
    )
    expected = normalize([(one + 3 * other) @ model.preprocessor_.positions.from_neighbours])[0]
    assert_allclose(new, expected, atol=0.01)


def test_positions_reach_two_hops_and_a_refresh_reaches_the_rest(model, caplog):
    tail = pd.DataFrame({"source": ["0", "a", "b", "x"], "target": ["a", "b", "c", "y"]})
    edges = pd.concat([EDGES, tail])
    assert positions(model, edges, [*"abcxy"]).any(1).tolist() == [True, True, *[False] * 3]
    assert "too far from known ones to get a position, without --steps: 3" in caplog.text

    model.partial_fit(read_graph(edges), 1)
    a, c, x, y = normalize(positions(model, edges, [*"acxy"]))
    assert min(a @ c, x @ y) > 0.5 > abs(a @ x)


def test_some_ids_get_the_vectors_of_the_full_export(model):
    graph = read_graph(pd.concat([EDGES, pd.DataFrame({"source": ["0", "a"], "target": [*"ab"]})]))
    ids = ["b", "7", "a"]
    assert_allclose(
        model.embed(graph, ids).vectors, model.transform(graph)[graph.rows(ids)], atol=1e-5
    )


RELATED = {
    "a subgraph": EDGES[EDGES.astype(int).max(axis=1) < 600],
    "one group": EDGES[(EDGES.astype(int) % 10 == 3).all(axis=1)],
    "only new edges": group_edges(NODES, degree=2, seed=5)[0],
}
NUMBERS = np.random.default_rng(0).permutation(NODES).astype(str)
UNRELATED = {
    "renumbered": EDGES.map(lambda name: NUMBERS[int(name)]),
    "other groups": group_edges(NODES, groups=7, seed=1)[0],
    "a short path": pd.DataFrame({"source": [0, 1, 2], "target": [1, 2, 3]}),
}


@pytest.mark.parametrize("name", RELATED)
def test_a_related_graph_gets_the_stored_positions(name, model, caplog):
    ids = [*RELATED[name].source[:20]]
    with caplog.at_level(logging.INFO, "dgi"):
        assert_array_equal(positions(model, RELATED[name], ids), positions(model, EDGES, ids))
    assert "edges fit the model's positions" in caplog.text


@pytest.mark.parametrize("name", UNRELATED)
def test_an_unrelated_graph_with_the_same_numbers_gets_none(name, model, caplog):
    assert not positions(model, UNRELATED[name]).any()
    assert "do not fit the model's positions" in caplog.text


def test_two_graphs_of_row_numbers_share_no_positions(caplog):
    first = dgi.datasets.planted_graph(900, 5000, 8).graph
    order = np.random.default_rng(0).permutation(900)
    second = dgi.Graph(first.adjacency[order][:, order], first.features[order])
    model = DGI(dim=64).fit(first)
    columns = model.model_.encoder.channels["position"]
    assert model.transform(first)[:, columns].any(1).mean() > 0.99
    assert not model.transform(second)[:, columns].any()


def test_a_refresh_moves_the_nodes_that_changed_group_and_keeps_the_space(model):
    movers = [str(10 * n) for n in range(30)]  # from group 0 to group 1
    mates = 10 * np.random.default_rng(0).integers(NODES // 10, size=300) + 1
    new = pd.DataFrame({"source": movers * 10, "target": mates.astype(str)})
    edges = pd.concat([EDGES[~EDGES.isin(movers).any(axis=1)], new])
    group_of_movers = nearest_group(model, edges, movers)
    others = [name for name in read_graph(edges).ids if name not in movers]
    before = normalize(positions(model, edges, others))
    assert (group_of_movers() == 0).mean() > 0.9

    model.partial_fit(read_graph(edges), 5)
    assert (group_of_movers() == 1).all()
    assert (before * normalize(positions(model, edges, others))).sum(1).mean() > 0.98


def test_a_refresh_keeps_absent_nodes_and_a_failed_one_changes_nothing(model, write):
    before = positions(model, EDGES)
    later = read_graph(group_edges(NODES + 100, degree=2, seed=5)[0])
    with pytest.raises(DGIError):
        model.partial_fit(later, 2, checkpoint=write("damaged", "?"), resume=True)
    assert_array_equal(positions(model, EDGES), before)

    known = model.preprocessor_.positions.hashes
    model.partial_fit(later, 2)
    assert {*known} < {*model.preprocessor_.positions.hashes}


def test_large_positions_stay_in_the_file_which_can_still_be_replaced(model, tmp_path, monkeypatch):
    expected = positions(model, EDGES)
    model.save(tmp_path / "model")
    assert model.preprocessor_.positions.codes.nbytes <= 56 * NODES
    monkeypatch.setattr(checksums, "SMALL_BYTES", 0)
    mapped = dgi.load(tmp_path / "model")
    mapped.save(tmp_path / "model")
    for own in (mapped, dgi.load(tmp_path / "model")):
        assert_array_equal(positions(own, EDGES), expected)
