import numpy as np
import pytest
import scipy.sparse as sp
import torch

from dgi import DGIError, Graph
from dgi.graph import View
from dgi.nn import CORRUPTIONS, Compose, EdgeFlips, FeatureDropout, Shuffle
from dgi.settings import Settings


def ring(nodes, features=1, directed=False):
    edges = sp.eye_array(nodes, k=1) * 3
    return View.of(Graph(edges, np.ones((nodes, features)), directed=directed))


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_a_corruption_follows_the_seed_and_spares_its_input(name, graph, device):
    def contents(view):
        return view.x.tolist(), view.adjacency.edge_index.tolist()

    def corrupted(seed):
        torch.manual_seed(seed)
        return contents(CORRUPTIONS[name](Settings())(view))

    view = View.of(graph, device=device)
    before = contents(view)
    assert corrupted(0) == corrupted(0) != corrupted(1) != before
    assert contents(view) == before


def test_a_shuffle_permutes_rows_and_copies_nothing(graph):
    view = View.of(graph)
    shuffled = Compose(Shuffle(), Shuffle())(view)
    assert sorted(shuffled.x.tolist()) == sorted(view.x.tolist())
    assert shuffled.table is view.table
    assert shuffled.adjacency is view.adjacency


@pytest.mark.parametrize("density", [0.03, 1])
def test_dropout_zeroes_its_share(density):
    features = sp.random_array((1000, 500), density=density, rng=0)
    view = View.of(Graph(sp.eye_array(1000), features))
    dropped = FeatureDropout(0.1)(view).x
    kept = dropped != 0
    assert kept.sum() / features.nnz == pytest.approx(0.9, abs=0.01)
    torch.testing.assert_close(dropped[kept], view.x[kept] / 0.9)


@pytest.mark.parametrize("directed", [False, True])
def test_edges_and_gaps_flip_at_the_same_rate(directed):
    view = ring(1500, directed=directed)
    before = view.adjacency.matrix.toarray()
    after = EdgeFlips(0.2)(view).adjacency.matrix.toarray()
    flipped = before != after
    assert flipped[before > 0].mean() == pytest.approx(0.2, abs=0.04)
    assert flipped[before == 0].mean() == pytest.approx(0.2, abs=0.002)
    assert set(np.unique(after)) == {0, 3}
    assert not after.diagonal().any()
    assert (after == after.T).all() != directed


def test_flips_need_no_square_matrix():
    view = ring(500_000)
    edges = EdgeFlips()(view).adjacency.matrix.nnz
    assert edges == pytest.approx(2 * view.adjacency.matrix.nnz, rel=0.01)
    with pytest.raises(DGIError, match=r"keep it under 0\.0002"):
        EdgeFlips(0.1)(view)
