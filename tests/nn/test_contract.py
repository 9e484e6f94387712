"""One contract, on every encoder."""

import json

import pytest
import torch
from torch_geometric import nn as pyg

import dgi
from dgi.graph import Sweep

ENCODERS = {**dgi.nn.ENCODERS, "own": lambda features, dim, _: pyg.GCN(features, dim, 2)}


@pytest.fixture(params=ENCODERS)
def fitted(request, graph):
    model = dgi.DGI(encoder=ENCODERS[request.param](12, 20, 1), steps=2, device="cpu")
    source = model.fit_graph(graph)
    return model.model_.encoder, source, ENCODERS[request.param]


def vectors(encoder, source, wanted=None):
    sweep = Sweep(source, encoder.hops, 20, wanted)
    with torch.no_grad():
        return torch.cat([*sweep.chunks(encoder.stream(sweep))])


def test_patches_have_the_stated_width_and_a_gradient(fitted):
    encoder, source, _ = fitted
    patches = encoder.for_critic(encoder.patch_lookup(source)(torch.tensor([3, 5, 3])))
    assert patches.shape == (3, encoder.output_dim(source)) == (3, 20)
    torch.testing.assert_close(patches[0], patches[2])
    patches.square().sum().backward()
    assert all(weights.grad is not None for weights in encoder.parameters())


def test_some_nodes_get_the_vectors_that_they_have_among_all(fitted):
    encoder, source, _ = fitted
    wanted = torch.tensor([4, 17, 50]).numpy()
    torch.testing.assert_close(vectors(encoder, source, wanted), vectors(encoder, source)[wanted])


def test_the_constants_and_the_tensors_are_all_of_its_state(fitted):
    encoder, source, build = fitted
    other = dgi.nn.as_encoder(build(12, 20, 1)).eval()
    other.set_constants(json.loads(json.dumps(encoder.get_constants())))
    other.load_state_dict(encoder.state_dict())
    torch.testing.assert_close(vectors(other, source), vectors(encoder, source))
