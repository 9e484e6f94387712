import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.nn.functional import cross_entropy, normalize

from dgi import CPC, DGI, Graph
from dgi.graph.device import Neighbourhoods, RandomWalks


def soft_unit(rows):
    return rows / (rows.square().sum(1, keepdim=True) + 0.1).sqrt()


def dropped_out(rows, rate):
    torch.manual_seed(1)
    kept = torch.rand_like(rows) >= rate
    torch.manual_seed(1)
    return rows * kept / (1 - rate)


@pytest.mark.parametrize(("settings", "rate"), [({}, 0.3), ({"dropout_rate": 0.6}, 0.6)])
def test_the_loss_is_infonce_between_nodes_and_their_summaries(settings, rate, graph, assert_same):
    estimator = DGI(dim=16, steps=0, device="cpu", **settings)
    source = estimator.fit_graph(graph)
    encoder = estimator.model_.encoder
    batch = Neighbourhoods(source, 10)(0)
    rows = source.features(torch.cat([batch.nodes[:, 0], batch.nodes[:, 1:].flatten()]))
    patches = soft_unit(dropped_out(rows, rate)) @ encoder.weight[:, encoder.channels["context"]]
    nodes, summaries = patches[:10], patches[10:].view(10, 4, -1).mean(1)
    scores = normalize(nodes - nodes.mean(0)) @ normalize(summaries - summaries.mean(0)).T
    expected = cross_entropy(scores / 0.3, torch.arange(10))
    assert_same(estimator.model_.train()(batch), expected, [encoder.weight])


def test_cpc_reads_its_walks_under_dropout(graph):
    estimator = CPC(latent_dim=16, dim=4, steps=0, device="cpu")
    source = estimator.fit_graph(graph)
    along_walks = estimator.model_.encoder
    weight = along_walks.nodes.weight[:, along_walks.nodes.channels["context"]]
    batch = RandomWalks(source, 10, 4)(0)
    expected = soft_unit(dropped_out(source.features(batch.nodes.flatten()), 0.3)) @ weight
    torch.testing.assert_close(along_walks(batch)[..., : weight.shape[1]].flatten(0, 1), expected)


def test_walks_go_two_steps_against_the_edges_and_a_pass_meets_every_node():
    path = Graph(sp.eye_array(6, k=1), np.arange(6)[:, None], directed=True)
    batches = Neighbourhoods(DGI(dim=2, steps=0, device="cpu").fit_graph(path), 3)
    groups = torch.cat([batches(number).nodes for number in range(2)])
    assert groups[:, 1:].tolist() == (groups[:, :1] - 2).clamp(min=0).expand(6, 4).tolist()
    assert sorted(groups[:, 0].tolist()) == [0, 1, 2, 3, 4, 5]
