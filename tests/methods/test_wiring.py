"""Each setting of an objective reaches the loss, as a naive formula has it."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn.functional import normalize, softplus

import dgi
from dgi import DGI, Graph
from dgi.estimators import base
from dgi.graph import View
from dgi.sequences import Corpus, TextPairs


@pytest.fixture
def first_step(monkeypatch):
    """Fit with no training, and return the model, its first batch and the loop's settings."""

    def first_step(estimator, *arguments, **keywords):
        calls = []

        def train(model, batches, settings, **_):
            calls.append((model, batches(0), settings))
            return []

        monkeypatch.setattr(base, "train", train)
        estimator.set_params(device="cpu").fit(*arguments, **keywords)
        return calls[0]

    return first_step


@pytest.mark.parametrize("negatives", ["corrupted", "other-graph", "batch"])
@pytest.mark.parametrize("size", [1, 2])
def test_each_kind_of_negatives_on_a_list(negatives, size, first_step, assert_same):
    graphs = [Graph(np.ones((n, n)), np.random.default_rng(n).normal(size=(n, 2))) for n in (3, 5)]
    settings = {"negatives": negatives, "batch_size": size, "readout": "sum", "critic": "dot"}
    if negatives != "batch":
        settings["corruption"] = lambda view: view.with_features(-view.x)
    model, batch, _ = first_step(DGI("transductive", dim=6, scaling="none", **settings), graphs)

    views = {graph.num_nodes: View.of(graph) for graph in graphs}
    positives, rivals = [], []
    for nodes in batch.sizes:
        rival = views[nodes if negatives == "corrupted" else 8 - nodes]
        rival = rival if negatives == "batch" else rival.with_features(-rival.x)
        patches = model.encoder(views[nodes])
        positives.append(patches @ patches.sum(0))
        rivals.append(model.encoder(rival) @ patches.sum(0))
    expected = softplus(-torch.cat(positives)).mean() + softplus(torch.cat(rivals)).mean()
    assert_same(model(batch), expected, list(model.parameters()))


def test_fanouts_and_patience_on_samples(graph, first_step):
    estimator = DGI("transductive", dim=4, layers=3, batch_size=20, fanout=2, last_fanout=5)
    _, view, settings = first_step(estimator, graph)
    assert [len(hop.columns) // hop.shape[0] - 1 for hop in view.adjacency.drawn] == [5, 2, 2]
    assert settings.patience == 20 * 3
    assert first_step(DGI(dim=4, batch_size=20), graph)[2].patience == 20


@pytest.mark.parametrize(("negatives", "candidates"), [("batch", 20), ("sequence", 5)])
def test_where_cpcs_negatives_come_from(negatives, candidates, first_step):
    series = np.random.default_rng(0).normal(size=(4, 5, 2))
    estimator = dgi.CPC(negatives=negatives, horizon=2, temperature=1e9)  # all scores are equal
    model, batch, _ = first_step(estimator, series)
    assert model(batch).item() == pytest.approx(np.log(candidates))


@pytest.mark.parametrize("bound", ["hinge", "first-violator"])
def test_devise_ranks_unit_labels_against_centred_unit_inputs(bound, first_step):
    inputs = torch.randn(6, 4) + 3
    vectors = dict(zip("abc", torch.randn(3, 5).numpy(), strict=True))
    estimator = dgi.DeViSE(bound=bound, margin=50)  # every other label violates it
    model, (rows, targets), _ = first_step(estimator, inputs, [*"abcabc"], label_vectors=vectors)
    model.weight.data.normal_()
    labels = model.labels.data.clone()
    model.labels.requires_grad_().data *= 7  # as learned ones may grow
    assert torch.cdist(rows, normalize(inputs - inputs.mean(0))).amin(1).max() < 1e-5
    scores = rows @ model.weight @ labels.T
    gaps = scores - scores.gather(1, targets[:, None])
    loss = model((rows, targets)).item()
    if bound == "hinge":
        assert loss == pytest.approx(100 + gaps.sum(1).mean().item(), abs=1e-3)
    else:
        assert abs(loss - 50) <= gaps.abs().max()


def test_skip_grams_noise_follows_the_counts_to_the_power_three_quarters():
    corpus = Corpus.of([["rare"] + ["common"] * 81], 1)
    _, _, noise = TextPairs(corpus, 2, 80, 40_000, 0)(0)
    assert (noise == 0).float().mean() == pytest.approx(1 / 28, rel=0.1)


def test_a_tokens_vector_is_the_sum_of_its_two():
    model = dgi.SkipGram(dim=4, steps=5, device="cpu").fit([[*"abcab"]])
    assert model.model_.contexts.abs().max() > 0.01
    assert_allclose(model.transform(), (model.model_.centres + model.model_.contexts).detach())


def test_nce_draws_its_ratio_of_noise(first_step):
    estimator = dgi.NCE(torch.nn.Linear(1, 1), noise_ratio=2.5)
    _, (points, _, real), _ = first_step(estimator, torch.randn(40, 1))
    assert (real, len(points)) == (40, 140)
