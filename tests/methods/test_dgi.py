from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import softplus
from torch_geometric import nn as pyg

from dgi import DGI, Graph, as_graph, mi, nn
from dgi.graph import View
from dgi.graph.device import GraphLists
from dgi.methods import DeepGraphInfomax, InfoGraph, MultiGraphInfomax
from dgi.settings import Settings
from dgi.train import train


def test_training_follows_pygs_step_for_step(graph):
    view, order = View.of(graph), torch.randperm(graph.num_nodes).int()
    infomax = mi.Infomax(mi.Bilinear(16, 16), mi.JensenShannon())
    ours = DeepGraphInfomax(
        nn.GCN(12, 16), lambda v: replace(v, rows=order), nn.MeanReadout(), infomax
    )
    convolution = pyg.GCNConv(12, 16)
    encoder = pyg.Sequential("x, edges", [(convolution, "x, edges -> x"), torch.nn.PReLU()])
    theirs = pyg.DeepGraphInfomax(
        16, encoder, lambda z, *_: z.mean(0).sigmoid(), lambda x, edges: (x[order], edges)
    )
    convolution.lin.weight.data = ours.encoder.layers[0].weight.detach().T.clone()
    theirs.weight.data = infomax.critic.anchor_map.weight.detach().clone()

    optimiser, expected = torch.optim.Adam(theirs.parameters(), 0.01), []
    for _ in range(20):
        optimiser.zero_grad()
        loss = theirs.loss(*theirs(view.x, view.adjacency.edge_index))
        loss.backward()
        optimiser.step()
        expected.append(loss.item())

    losses = train(ours, lambda _: view, Settings(steps=20, learning_rate=0.01))
    assert losses == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("readout", nn.READOUTS)
@pytest.mark.parametrize("critic", mi.CRITICS)
def test_the_kernels_agree_with_the_plain_path(readout, critic, graph):
    infomax = mi.Infomax(mi.CRITICS[critic](70, 70), mi.JensenShannon())
    tuned = DeepGraphInfomax(nn.GCN(12, 70, 2), nn.Shuffle(), nn.READOUTS[readout](70), infomax)
    plain, view, results = deepcopy(tuned).double(), View.of(graph), []
    for model, own in [(tuned, view), (plain, replace(view, table=view.x.double()))]:
        torch.manual_seed(1)
        loss = model(own)
        results.append([loss, *torch.autograd.grad(loss, list(model.parameters()))])
    torch.testing.assert_close(*results, check_dtype=False, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("negatives", ["batch", "other-graph"])
def test_a_node_is_a_positive_only_for_its_own_graph(negatives, assert_same):
    members = [Graph(np.ones((n, n)), np.random.default_rng(n).normal(size=(n, 2))) for n in (3, 5)]
    source = DGI("transductive", scaling="none", steps=0, device="cpu").fit_graph(as_graph(members))
    batch = GraphLists(source, 2, negatives == "other-graph")(0)
    encoder, infomax = nn.DenseSkipMeanPool(2, 6), mi.Infomax(mi.Dot(), mi.JensenShannon())
    if negatives == "batch":
        model = InfoGraph(encoder, nn.SumReadout(), infomax)
    else:
        model = MultiGraphInfomax(encoder, lambda view: view, nn.SumReadout(), infomax)
    a, b = (model.encoder(View.of(member)) for member in members)
    own, other = torch.cat([a @ a.sum(0), b @ b.sum(0)]), torch.cat([b @ a.sum(0), a @ b.sum(0)])
    expected = softplus(-own).mean() + softplus(other).mean()
    assert_same(model(batch), expected, list(model.parameters()))
