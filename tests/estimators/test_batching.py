import logging

import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.data import Batch, Data

import dgi
from dgi import DGI, DGIError, Graph, nn
from dgi.estimators import objectives
from dgi.graph import View

LAYERED = [name for name in nn.ENCODERS if not name.startswith("multi")]


@pytest.fixture
def graphs():
    return [dgi.datasets.planted_graph(n, 2 * n, 5, n).graph for n in range(10, 22)]


def learns(model):
    return np.mean(model.losses_[-20:]) < 0.97 * np.mean(model.losses_[:5])


@pytest.mark.parametrize("encoder", [*LAYERED, pyg.GraphSAGE(12, 16, 2)], ids=lambda e: str(e)[:10])
def test_every_encoder_learns_from_samples(encoder, device):
    data = dgi.datasets.planted_graph(600, 3000, 12)
    graph = Graph(data.graph.adjacency, data.graph.features + 5 * np.eye(12)[data.labels])
    options = {"dim": 16, "layers": 2, "batch_size": 32, "last_fanout": 5, "learning_rate": 0.01}
    assert learns(DGI(encoder=encoder, steps=80, device=device, **options).fit(graph))


@pytest.mark.parametrize("negatives", ["corrupted", "other-graph", "batch"])
@pytest.mark.parametrize("size", [1, 4])
def test_every_kind_of_negatives_learns_from_a_list(negatives, size, graphs, device):
    options = {"negatives": negatives, "batch_size": size, "learning_rate": 0.01, "steps": 150}
    assert learns(DGI("multigraph", dim=16, layers=2, device=device, **options).fit(graphs))


@pytest.mark.parametrize(
    ("room", "size", "message"),
    [
        (True, None, "full-batch, in"),
        (False, None, "on samples: 256"),
        (True, 9, "on samples: 9"),
        (False, 600, "full-batch, in"),
    ],
)
def test_fit_picks_from_memory_says_so_and_obeys(room, size, message, monkeypatch, caplog):
    monkeypatch.setattr(objectives, "fits", lambda *_: room)
    with caplog.at_level(logging.INFO, "dgi"):
        DGI("transductive", dim=4, steps=1, batch_size=size).fit(
            dgi.datasets.planted_graph(600).graph
        )
    assert message in caplog.text


def test_epochs_count_passes(graphs, graph):
    assert len(DGI("multigraph", dim=4, epochs=2).fit(graphs).losses_) == 5  # 24 pairs, 5 a step
    assert len(DGI("sampled", dim=4, epochs=2, batch_size=20).fit(graph).losses_) == 6
    assert len(DGI("multigraph", dim=4, steps=5).fit(graphs).losses_) == 5


def test_a_pyg_batch_is_a_list(graphs):
    members = [Data(view.x, view.adjacency.edge_index) for view in map(View.of, graphs)]
    one, other = (
        DGI("infograph", dim=8, steps=2, device="cpu").fit(g)
        for g in (graphs, Batch.from_data_list(members))
    )
    torch.testing.assert_close(one.model_.state_dict(), other.model_.state_dict())


def test_what_cannot_be_batched_is_refused(graph, graphs):
    with pytest.raises(DGIError, match="list of two graphs or more"):
        DGI("multigraph").fit(graph)
    with pytest.raises(DGIError, match="graph 12 of the list differs"):
        DGI().fit([*graphs, graph])
    with pytest.raises(DGIError, match="no graphs"):
        DGI().fit([])
    with pytest.raises(DGIError, match="needs the whole graph"):
        DGI(corruption="flips", batch_size=8).fit(graph)
