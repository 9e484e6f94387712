"""Positions as `fit` computes them: against plain formulas, and on graphs with a known answer."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import dgi
from dgi import DGI, read_graph
from dgi.graph import edges as edges_module
from dgi.graph.held_out import auc, pair_chances
from dgi.graph.position import Walker, hash_ids, walks
from tests.groups import group_edges, purity


def walker_of(graph):
    return Walker(graph, hash_ids(graph))


@pytest.mark.parametrize("directed", [False, True])
def test_a_step_keeps_a_share_and_takes_the_rest_from_the_neighbours(directed, monkeypatch):
    monkeypatch.setattr(edges_module, "_EDGES_AT_ONCE", 16)
    weights = sp.random_array((40, 40), density=0.04, rng=0).toarray() * (1 - np.eye(40))
    walker = walker_of(dgi.Graph(weights, np.empty((40, 0)), directed=directed))
    table = torch.randn(40, 64)
    walker.fill(64, lambda rows: table[rows])
    walker.walk(walker.matrix(walker.directions), 2)

    both_ways = np.maximum(weights, weights.T)
    step = 0.7 * normalize(both_ways, "l1") + np.diag(np.where(both_ways.any(1), 0.3, 1))
    assert_allclose(walker.table, step @ step @ table.numpy(), atol=1e-5)


def test_the_checks_step_has_no_held_out_edge_in_either_direction():
    graph = dgi.as_graph(nx.complete_graph(64))
    walker = walker_of(graph)
    walker.fill(64, lambda rows: torch.eye(64)[rows])
    walker.walk(walker.matrix(walker.directions, held_out=0.25), 1)
    held_out = pair_chances(walker.hashes[:, None], walker.hashes[None]) < 0.25
    off_diagonal = ~np.eye(64, dtype=bool)
    assert_array_equal(held_out, held_out.T)
    assert held_out.mean() == pytest.approx(0.25, abs=0.03)
    assert_array_equal(walker.table.numpy()[off_diagonal] == 0, held_out[off_diagonal])


@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=20)] * 2)
def test_the_auc_is_scikit_learns(positives, negatives):
    truth = [1] * len(positives) + [0] * len(negatives)
    expected = roc_auc_score(truth, positives + negatives)
    assert auc(np.array(positives), np.array(negatives)) == pytest.approx(expected)


def stored_hash(name):
    """FNV-1a and SplitMix64's last step, as the page on the model file has them."""
    value = 0xCBF29CE484222325
    for byte in name.encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return value ^ value >> 31


def test_an_id_has_one_hash_however_it_arrives():
    by_row = dgi.Graph(sp.eye_array(2, k=1), np.eye(2))
    named = [dgi.as_graph(nx.path_graph("0é")), read_graph({"source": ["0"], "target": ["é"]})]
    for graph in (by_row, *named):
        assert hash_ids(graph).view(np.uint64).tolist() == [*map(stored_hash, graph.ids)]


@pytest.mark.parametrize("directed", [False, True])
def test_the_order_of_the_rows_changes_no_position(directed):
    edges, _ = group_edges(600)
    one, other = (
        DGI(dim=64, steps=0).fit(read_graph(table, directed=directed)).preprocessor_.positions
        for table in (edges, edges.sample(frac=1, random_state=0))
    )
    assert_array_equal(one.hashes, other.hashes)
    assert np.abs(one.codes.astype(int) - other.codes).max() <= 1


@pytest.mark.parametrize("preset", ["auto", "transductive"])
def test_the_nearest_nodes_are_in_the_same_group(preset):
    edges, groups = group_edges(6000, groups=20)
    graph = read_graph(edges)
    assert purity(DGI(preset, dim=128, steps=20).fit(graph).embed(graph), groups) > 0.97


def test_a_thinned_graph_still_shows_its_groups(monkeypatch):
    monkeypatch.setattr(walks, "_MOST_ENTRIES", 1000)
    edges, groups = group_edges(2000, degree=80)
    graph = read_graph(edges)
    assert purity(DGI(dim=64).fit(graph).embed(graph), groups) > 0.99


def linked_cosines(source):
    graph = dgi.as_graph(source)
    vectors = DGI(dim=128).fit_transform(graph)
    assert np.linalg.norm(vectors, axis=1).min() > 0.5
    cosines = normalize(vectors) @ normalize(vectors).T
    np.fill_diagonal(cosines, -2)
    return cosines, graph.adjacency.toarray() > 0


def test_a_leaf_is_near_its_hub():
    ring = nx.cycle_graph(10)
    ring.add_edges_from((hub, f"{hub}.{leaf}") for hub in range(10) for leaf in range(8))
    cosines, linked = linked_cosines(ring)
    assert cosines[10:][linked[10:]].min() > 0.3
    assert_array_equal(cosines[10:, :10].argmax(1), linked[10:].argmax(1))

    cosines, linked = linked_cosines(nx.star_graph(50))
    assert cosines[linked].mean() > 0


def test_a_node_of_a_pair_is_nearest_to_its_partner():
    cosines, linked = linked_cosines(nx.Graph((2 * n, 2 * n + 1) for n in range(1000)))
    assert (cosines.argmax(1) == linked.argmax(1)).mean() > 0.99


def test_direction_tells_those_who_follow_a_group_from_those_whom_it_follows():
    """Without direction, both kinds have the same neighbours and degrees."""
    random = np.random.default_rng(0)
    fans = np.arange(400).repeat(12)
    group = random.integers(2, size=len(fans))
    stars = 400 + 100 * group + random.integers(100, size=len(fans))
    follows = group == fans % 2
    edges = {"source": np.where(follows, fans, stars), "target": np.where(follows, stars, fans)}
    kinds = pd.Series(np.arange(400) % 2, np.arange(400).astype(str))
    purities = []
    for directed in (False, True):
        graph = read_graph(edges, directed=directed)
        purities.append(purity(DGI(dim=128).fit(graph).embed(graph, kinds.index), kinds))
    assert purities[0] < 0.6
    assert purities[1] > 0.9


@pytest.mark.parametrize(
    ("structure", "inside", "placed"),
    [("if-needed", 0.9, True), ("if-needed", 0, False), ("always", 0, True), ("never", 0.9, False)],
)
def test_beside_features_the_check_decides_unless_told(structure, inside, placed):
    edges, groups = group_edges(1000, inside=inside)
    nodes = {"id": groups.index, "x": np.random.default_rng(0).normal(size=1000)}
    model = DGI(dim=32, steps=0, structure=structure).fit(read_graph(edges, nodes))
    assert (model.preprocessor_.positions is not None) == placed


def test_a_list_and_a_bare_graph_under_never_get_no_position():
    paths = [nx.path_graph(30), nx.path_graph(40)]
    for model, source in ((DGI(dim=16), paths), (DGI(dim=16, structure="never"), paths[0])):
        assert model.fit(source).preprocessor_.positions is None


@pytest.mark.parametrize("directed", [False, True])
def test_a_folder_in_chunks_and_files_gives_the_same_vectors(directed, tmp_path, monkeypatch):
    edges, _ = group_edges(500)
    edges["weight"] = np.random.default_rng(0).uniform(1, 3, len(edges))
    monkeypatch.setattr(walks, "_MOST_ENTRIES", 1000)
    expected = DGI(dim=64, steps=0).fit_transform(read_graph(edges, directed=directed))

    dgi.convert(edges, None, tmp_path / "graph", directed=directed)
    monkeypatch.setattr(edges_module, "_EDGES_AT_ONCE", 512)
    monkeypatch.setattr(walks, "_ROWS_AT_ONCE", 128)
    monkeypatch.setattr(dgi.memory, "SPILL_BYTES", 0)
    vectors = DGI(dim=64, steps=0).fit_transform(read_graph(tmp_path / "graph"))
    assert_allclose(vectors, expected, atol=0.01)


@pytest.mark.parametrize("weights", [[0.01, 1e-5, 1e-100], [1, 2, 3]])
def test_the_unit_of_the_weights_has_no_effect(weights):
    edges, _ = group_edges(200)
    weights = np.random.default_rng(0).choice(weights, len(edges))
    plain, huge = (
        DGI(dim=32, steps=3).fit_transform(read_graph(edges.assign(weight=weights * unit)))
        for unit in (1, 1e80)
    )
    assert_allclose(plain, huge, atol=0.01)
