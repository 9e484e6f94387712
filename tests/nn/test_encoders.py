import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.nn.functional import prelu
from torch_geometric import nn as pyg

from dgi import DGI, DGIError, Graph
from dgi.graph import View
from dgi.nn import ENCODERS, GCN, PyGEncoder

every_encoder = pytest.mark.parametrize(
    "name", [name for name in ENCODERS if not name.startswith("multi")]
)


def naive(name, encoder, graph, x):
    edges = torch.tensor(graph.adjacency.toarray()).to(x)
    loops = (edges.sum(1) / (edges > 0).sum(1)).nan_to_num(1)
    looped = edges + loops.diag()
    degree = looped.sum(1)
    mean, symmetric = looped / degree[:, None], looped / degree.outer(degree).sqrt()
    others = edges + (edges.sum(1) == 0).diag()
    outputs = []
    for layer in encoder.layers:
        if name == "gin":
            outputs.append(layer.rest(looped / loops[:, None] @ x @ layer.weight + layer.bias))
            x = result = torch.cat(outputs, 1)
            continue
        z = (symmetric if name == "gcn" else mean) @ x @ layer.weight
        if name == "skip":
            z = torch.cat([x @ layer.skip, z], 1)
        if name == "sage":
            z = x @ layer.skip + others / others.sum(1, keepdim=True) @ x @ layer.weight
        result = prelu(z + layer.bias, layer.slope)
        if name == "dense-skip" and len(encoder.layers) > 1:
            outputs += [result] if outputs else [x @ layer.skip, result]
        x = sum(outputs) if outputs else result
    return result


@every_encoder
@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("threshold", [-9, 1.8], ids=["dense", "sparse"])
def test_formula(name, layers, threshold, weighted_graph, device, assert_same):
    features = weighted_graph.features * (weighted_graph.features > threshold)
    real = View.of(weighted_graph, features, device)
    views, encoder = (real, real.shuffled()), ENCODERS[name](12, 70, layers).to(device).eval()
    for layer in encoder.layers:
        torch.nn.init.normal_(layer.bias)
    expected = torch.cat([naive(name, encoder, weighted_graph, view.x) for view in views])
    assert_same(encoder(*views), expected, list(encoder.parameters()), tolerance=5e-4)


@pytest.mark.parametrize("directed", [False, True])
def test_gcn_agrees_with_pyg(graph, directed):
    view = View.of(Graph(sp.triu(graph.adjacency), graph.features, directed=directed))
    ours, theirs = GCN(12, 8), pyg.GCNConv(12, 8)
    theirs.lin.weight.data = ours.layers[0].weight.T.detach()
    expected = prelu(theirs(view.x, view.adjacency.edge_index), ours.layers[0].slope)
    torch.testing.assert_close(ours(view), expected)


@every_encoder
@pytest.mark.parametrize("directed", [False, True])
def test_the_unit_of_weights_does_not_matter_but_each_weight_does(name, directed, weighted_graph):
    encoder, edges = ENCODERS[name](12, 8, 2).eval(), sp.triu(weighted_graph.adjacency).tocsr()

    def encode(adjacency):
        return encoder(View.of(Graph(adjacency, weighted_graph.features, directed=directed)))

    torch.testing.assert_close(encode(edges * 1000), encode(edges))
    changed = edges.copy()
    changed.data[-1] *= 3
    assert not torch.allclose(encode(changed), encode(edges), atol=1e-3)


@every_encoder
def test_features_flow_along_a_directed_edge_only(name):
    encoder, x = ENCODERS[name](2, 32, 2).eval(), np.eye(3, 2)

    def moved_by(node):
        before, after = (
            encoder(View.of(Graph([[0, 1, 0], [0, 0, 0], [0, 0, 0]], features, directed=True)))
            for features in (x, x + np.eye(3)[node, :, None])
        )
        return ((before - after).abs() > 1e-6).any(1).tolist()

    assert moved_by(0) == [True, True, False]
    assert moved_by(1) == [False, True, False]
    assert moved_by(2) == [False, False, True]


def test_a_pyg_module_sees_each_view(weighted_graph):
    real, module = View.of(weighted_graph), pyg.GCN(12, 8, 2)
    views, edges = (real, real.shuffled()), real.adjacency
    expected = torch.cat([module(view.x, edges.edge_index, edges.edge_weight) for view in views])
    torch.testing.assert_close(PyGEncoder(module)(*views), expected)


def test_batch_norm_shares_its_statistics_between_the_views(graph):
    class Normalise(torch.nn.BatchNorm1d):
        def forward(self, x, edge_index):
            return super().forward(x)

    real = View.of(graph)
    corrupted = real.with_features(torch.cat([real.x[:1], 5 + real.x[1:]]))
    patches = PyGEncoder(Normalise(12))(real, corrupted)
    torch.testing.assert_close(patches[0], patches[graph.num_nodes])


@pytest.mark.parametrize("layer", [pyg.GCNConv, pyg.SGConv])
def test_a_cached_layer_forgets_its_first_graph(layer, graph):
    cached, fresh, view = layer(12, 8, cached=True), layer(12, 8), View.of(graph)
    fresh.load_state_dict(cached.state_dict())
    cached(view.x + 1, view.adjacency.edge_index[:, :5])
    torch.testing.assert_close(PyGEncoder(cached)(view), fresh(view.x, view.adjacency.edge_index))


@pytest.mark.parametrize("module", [pyg.SAGEConv(12, 8), pyg.GraphSAGE(12, 8, 1)])
def test_a_module_that_ignores_weights_refuses_them(module, weighted_graph):
    with pytest.raises(DGIError, match="uses no edge_weight"):
        DGI(encoder=module, steps=1).fit(weighted_graph)
