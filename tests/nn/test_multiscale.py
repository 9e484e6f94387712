import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import dgi
from dgi import DGI, Graph
from dgi.evaluate import logistic_probe
from dgi.matrices import as_array
from dgi.nn.statistics import agreement, principal_axes
from dgi.ops import SparseMatrix


def unit_spread(rows):
    rows = rows - rows.mean(0)
    return rows / np.sqrt(np.square(rows).sum(1).mean())


def soft_unit(rows, softness=0.1):
    return rows / np.sqrt(np.square(rows).sum(1, keepdims=True) + softness)


@pytest.mark.parametrize("sparse", [False, True])
def test_the_channels_follow_their_formulas(sparse, device):
    planted = dgi.datasets.planted_graph(300, 900, 6).graph
    features = np.where(planted.features > 1, planted.features, 0) if sparse else planted.features
    graph = Graph(planted.adjacency, features)
    model = DGI(dim=96, steps=3, device=device)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dgi.nn.multiscale, "agreement", lambda *_: 0.6)
        vectors = model.fit_transform(graph)
    encoder = model.model_.encoder
    state = {name: tensor.cpu().numpy() for name, tensor in encoder.state_dict().items()}

    prepared = model.preprocessor_.apply(graph)
    x, edges = as_array(prepared.features()), graph.adjacency.toarray()
    degree, looped = edges.sum(1, keepdims=True), edges + np.eye(300)
    symmetric = looped / np.sqrt((degree + 1) * (degree + 1).T)
    mean = np.where(degree > 0, edges / degree.clip(1), np.eye(300))
    own, patches = (unit_spread(soft_unit(x) @ w) for w in np.hsplit(state["weight"], 2))

    def context(hops):
        diffused = patches
        for _ in range(hops):
            diffused = 0.88 * symmetric @ diffused + 0.12 * patches
        return soft_unit(0.4 * mean @ patches + 0.6 * diffused, 0.02)

    def units(name, inputs):
        return np.maximum(inputs @ state[f"{name}.weight"] + state[f"{name}.bias"], 0)

    rank = degree * mean @ (1 / degree.clip(1))
    structure = np.log(np.c_[degree + 1, rank + 0.01, np.square(x).sum(1) + 0.01])
    role = units("role", structure - structure.mean(0))
    role -= role.mean(0)
    mixed, shallow = (units("mixed", np.c_[own, context(hops), role]) for hops in (5, 1))
    expected = {
        "own": own * 0.4**0.5,
        "context": context(5) * 0.6**0.5,
        "role": role * 0.4**0.5,
        "mixed": (mixed - shallow.mean(0)) @ state["mixed.axes"],
    }
    ratio = encoder.constants.position_ratio
    expected["position"] = ratio * prepared.placement[:]
    vectors *= np.sqrt(1 + ratio**2)
    for name, columns in encoder.channels.items():
        assert expected[name].any()
        assert_allclose(vectors[:, columns], expected[name], atol=1e-4, err_msg=name)


@given(st.integers(1, 70), st.integers(1, 40), st.integers(2, 30), st.booleans())
def test_any_shape_gives_finite_vectors_of_the_width_asked(dim, features, nodes, directed):
    random = np.random.default_rng(dim)
    path = sp.eye_array(nodes, k=1)
    x = random.normal(size=(nodes, features)) * (random.random((nodes, features)) < 0.3)
    x[0, 0] = 9
    graph = Graph(path, x, directed=directed)
    vectors = DGI(dim=dim, steps=2, device="cpu").fit_transform(graph)
    assert vectors.shape == (nodes, dim)
    assert np.abs(vectors).max() < 100


def test_training_leaves_the_own_channel_alone(graph):
    model = DGI(dim=32, steps=0).fit(graph)
    before, channels = model.transform(graph), model.model_.encoder.channels
    after = model.partial_fit(graph, 20).transform(graph)
    assert_array_equal(after[:, channels["own"]], before[:, channels["own"]])
    assert np.abs(after - before)[:, channels["context"]].max() > 0.01


def test_the_context_counts_for_more_where_neighbours_agree():
    data = dgi.datasets.planted_graph(1200, 9000, 32)
    features = data.graph.features + 3 * np.eye(32)[data.labels]
    shuffled = np.random.default_rng(0).permutation(1200)
    agreeing, indifferent = (
        DGI(dim=32, steps=0).fit(Graph(data.graph.adjacency, x)).model_.encoder
        for x in (features, features[shuffled])
    )
    assert indifferent.agreement < 0.02 < 0.5 < agreeing.agreement
    assert agreeing.own_width < indifferent.own_width


def test_agreement_is_the_gaussian_information_above_chance():
    own, noise = torch.randn(2, 10_000, 4)
    correlations = torch.tensor([0.8, 0.5, 0, -0.9])
    around = correlations * own + (1 - correlations**2).sqrt() * noise
    assert agreement(own, around) == pytest.approx(1 - (1 - 0.77**2) * (1 - 0.47**2), abs=0.02)
    assert agreement(own[:8], own[:8]) == agreement(own, torch.ones_like(own)) == 0


@pytest.mark.parametrize("layout", [torch.tensor, lambda x: SparseMatrix(sp.csr_array(x))])
def test_principal_axes_match_a_full_decomposition(layout):
    random = np.random.default_rng(0)
    x = (random.normal(1, size=(400, 150)) * 0.8 ** np.arange(150)).astype(np.float32)
    gains = random.uniform(1, 2, (400, 1)).astype(np.float32)
    exact = np.linalg.svd(gains * x - (gains * x).mean(0))[2][:5]
    axes = principal_axes(layout(x), torch.tensor(gains), 5).numpy()
    assert_allclose(np.abs(exact @ axes), np.eye(5), atol=1e-3)


# One seed on validation nodes: the better of raw features and the paper's DGI, rounded down.
@pytest.mark.parametrize(
    ("name", "least"), [("cora", 80), ("actor", 35), ("squirrel-filtered", 40), ("tolokers", 78)]
)
def test_the_default_holds_up_on_unlike_graphs(name, least, real_data):
    data = dgi.datasets.load(name)
    vectors = DGI().fit_transform(data.graph)
    assert logistic_probe(vectors, data.labels, data.split(), data.metric).validation > least


@pytest.mark.parametrize(("edges", "hops"), [(3000, 5), (60_000, 2)])
def test_a_dense_graph_needs_fewer_hops_and_the_file_keeps_them(edges, hops, tmp_path):
    graph = dgi.datasets.planted_graph(600, edges, 8).graph
    dgi.DGI(dim=16, steps=0, structure="never").fit(graph).save(tmp_path / "model")
    assert dgi.load(tmp_path / "model").model_.encoder.hops == hops
