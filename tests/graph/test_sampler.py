import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import dgi
from dgi import Graph
from dgi.graph import View
from dgi.graph.device import Subgraphs
from dgi.graph.device.sampler import Sampler

CPU = torch.device("cpu")


@pytest.mark.parametrize("weighted", [False, True])
def test_draws_follow_the_weights_of_incoming_edges(weighted, device):
    into = np.array([[0, 1, 3, 0], [5, 0, 0, 0], [1, 1, 0, 8], [0, 0, 0, 0]])
    into = into if weighted else np.sign(into)
    sampler = Sampler(Graph(into.T, directed=True).edges, torch.device(device))
    draws = sampler.neighbours(torch.arange(4, device=device), 20_000).cpu()
    shares = np.array([row.bincount(minlength=4) for row in draws]) / 20_000
    into[3, 3] = 1  # no edge enters it, so it draws itself
    np.testing.assert_allclose(shares, into / into.sum(1, keepdims=True), atol=0.015)
    assert not shares[into == 0].any()


@given(st.integers(0, 999), st.integers(1, 20), st.lists(st.integers(1, 5), min_size=1, max_size=3))
def test_a_sample_has_real_edges_and_its_targets_come_first(seed, size, fanouts):
    graph = dgi.datasets.planted_graph(60, 90, 2, seed).graph
    batch = torch.randperm(60)[:size]
    nodes, hops = Sampler(graph.edges, CPU).layers(batch, fanouts, CPU)
    assert nodes[:size].tolist() == batch.tolist()
    assert len(set(nodes.tolist())) == len(nodes)
    assert [hop.shape[1] for hop in hops] == [len(nodes), *(hop.shape[0] for hop in hops[:-1])]
    looped = graph.adjacency.toarray() + np.eye(60)
    for hop, fanout in zip(hops, fanouts[::-1], strict=True):
        rows = nodes[hop.columns.view(-1, fanout + 1)]
        assert rows[:, 0].tolist() == nodes[: len(rows)].tolist()
        assert looped[rows[:, :1], rows].all()


@pytest.mark.parametrize("kind", ["own", "neighbours", "mean", "sum", "symmetric"])
def test_a_large_sample_tends_to_the_whole_matrix(kind, weighted_graph):
    nodes, (hop,) = Sampler(weighted_graph.edges, CPU).layers(torch.arange(60), [20_000], CPU)
    whole = View.of(weighted_graph).adjacency.hop.matrix(kind).to_dense()
    assert nodes.tolist() == list(range(60))
    torch.testing.assert_close(
        hop.matrix(kind).to_dense(), whole, atol=0.1 if kind == "sum" else 0.02, rtol=0
    )


def test_a_batch_is_no_larger_on_a_larger_graph():
    for nodes in (3000, 30_000):
        graph = dgi.datasets.planted_graph(nodes, 10 * nodes, 4).graph
        batch = Subgraphs(dgi.DGI(dim=4, steps=0).fit_graph(graph), 8, [3, 5])(0)
        assert batch.adjacency.shape[0] == 8
        assert 100 < len(batch.table) <= 8 * 4 * 6
