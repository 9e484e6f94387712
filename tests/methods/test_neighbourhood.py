import numpy as np
import scipy.sparse as sp
import torch
from torch.nn.functional import cross_entropy, normalize

from dgi import DGI, Graph
from dgi.graph import View, Walks


def test_the_loss_is_infonce_between_nodes_and_their_summaries(graph, assert_same):
    model = DGI(dim=16, steps=0, dropout_rate=1e-12, device="cpu").fit(graph).model_
    batch, encoder = Walks(View.of(graph), 10)(0), model.encoder
    rows = batch.table / (batch.table.square().sum(1, keepdim=True) + 0.1).sqrt()
    patches = rows @ encoder.weight[:, encoder.channels["context"]]
    nodes, summaries = patches[:10], patches[10:].view(10, 4, -1).mean(1)
    scores = normalize(nodes - nodes.mean(0)) @ normalize(summaries - summaries.mean(0)).T
    assert_same(model(batch), cross_entropy(scores / 0.2, torch.arange(10)), [encoder.weight])


def test_walks_go_two_steps_against_the_edges_and_a_pass_meets_every_node():
    path = Graph(sp.eye_array(6, k=1), np.arange(1, 7)[:, None], directed=True)
    batches, seen = Walks(View.of(path), 3), []
    for number in range(2):
        nodes, ends = batches(number).table.flatten().tensor_split([3])
        assert ends.tolist() == (nodes - 2).clamp(min=1).repeat_interleave(4).tolist()
        seen += nodes.tolist()
    assert sorted(seen) == [1, 2, 3, 4, 5, 6]
