import numpy as np
import pytest
import torch

import dgi
from dgi import DGI
from dgi.graph.device import Neighbourhoods
from dgi.graph.held_out import held_out_share, pair_chances


@pytest.fixture
def planted():
    return dgi.datasets.planted_graph(1500, 9000, 64).graph


def weights(graph, **settings):
    return DGI(dim=32, structure="never", device="cpu", **settings).fit(graph).model_.encoder.weight


def test_training_is_kept_only_if_held_out_edges_gain(planted, monkeypatch):
    untrained = weights(planted, steps=0)
    assert not torch.equal(weights(planted), untrained)

    forward = dgi.methods.Method.forward
    monkeypatch.setattr(dgi.methods.Method, "forward", lambda *given: -forward(*given))
    assert torch.equal(weights(planted), untrained)
    assert not torch.equal(weights(planted, steps=50), untrained)


def test_no_training_walk_takes_a_held_out_edge(planted):
    batches = Neighbourhoods(DGI(dim=8, steps=0, device="cpu").fit_graph(planted), 1500)
    assert len(batches.hold_out().nodes) == 1024
    sources, targets = planted.adjacency.nonzero()
    kept = pair_chances(sources.astype(int), targets.astype(int)) >= held_out_share(planted.edges)
    allowed = np.eye(1500)
    allowed[sources[kept], targets[kept]] = 1
    nodes = batches(0).nodes.numpy()
    assert (allowed @ allowed)[nodes[:, :1], nodes[:, 1:]].all()
