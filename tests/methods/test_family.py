import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, normalize, softplus

from dgi import methods, mi

CONTRASTIVE = mi.Infomax(mi.Cosine(0.5), mi.InfoNCE())


def test_two_views_give_nt_xent(assert_same):
    views = torch.randn(8, 3, requires_grad=True)
    scores = (normalize(views) @ normalize(views).T / 0.5).fill_diagonal_(-torch.inf)
    expected = cross_entropy(scores, torch.arange(8).roll(4))
    assert_same(CONTRASTIVE(methods.two_views(*views.chunk(2))), expected, [views])


def test_same_label_gives_the_supervised_loss(assert_same):
    z, labels = torch.randn(6, 3, requires_grad=True), torch.tensor([0, 0, 0, 1, 1, 2])
    logs = (normalize(z) @ normalize(z).T / 0.5).fill_diagonal_(-1e9).log_softmax(1)
    terms = [
        -logs[i, [j for j in range(6) if j != i and labels[j] == labels[i]]].mean()
        for i in range(5)
    ]
    assert_same(CONTRASTIVE(methods.same_label(z, labels)), torch.stack(terms).mean(), [z])


def test_parts_and_wholes_gives_the_sentence_loss(assert_same):
    patches, owners = torch.randn(5, 3, requires_grad=True), torch.tensor([7, 2, 7, 2, 2])
    scores = torch.stack([patches[owners == n].mean(0) for n in (2, 7)]) @ patches.T
    own = torch.tensor([[2], [7]]) == owners
    loss = mi.Infomax(mi.Dot(), mi.JensenShannon())(methods.parts_and_wholes(patches, owners))
    assert_same(loss, softplus(-scores[own]).mean() + softplus(scores[~own]).mean(), [patches])


def embedding(critic, bound, weight):
    model = methods.LabelEmbedding(torch.zeros(1), torch.eye(3), mi.Infomax(critic, bound))
    model.weight.data = torch.tensor([weight])
    return lambda: model((torch.ones(1, 1), torch.tensor([0]))).item()


def test_devise_sums_the_violations_of_the_margin():
    assert embedding(mi.Dot(), mi.HingeRank(0.1), [0.5, 0.45, 0.1])() == pytest.approx(0.05)


@pytest.mark.parametrize("rows", [2, 9])
def test_devise_has_one_loss_with_fewer_or_more_inputs_than_labels(rows, assert_same):
    labels = normalize(torch.randn(4, 3))
    model = methods.LabelEmbedding(torch.randn(5), labels, mi.Infomax(mi.Dot(0.5), mi.InfoNCE()))
    model.weight.data.normal_()
    inputs = torch.randn(rows, 5)
    targets = torch.randint(4, (rows,))
    scores = normalize(inputs - model.centre) @ model.weight @ labels.T / 0.5
    loss = model((model.directions(inputs), targets))
    assert_same(loss, cross_entropy(scores, targets), [model.weight])


def test_the_first_violator_is_a_random_one():
    loss = embedding(mi.Dot(), mi.HingeRank(0.1, first_violator=True), [0.5, 0.45, 0.7])
    assert {round(loss(), 4) for _ in range(30)} == {0.05, 0.3}


def test_attraction_on_distance_is_least_squares():
    assert embedding(mi.Distance(), mi.Attraction(), [0.5, 2.0, 0.0])() == pytest.approx(4.25)


def test_skip_gram_is_nce_on_dot_products(assert_same):
    model = methods.ContextPrediction(9, 4, mi.Infomax(mi.Dot(), mi.NCE()))
    leaves = [nn.init.normal_(weights) for weights in model.parameters()]
    centres, near, noise = (torch.randint(9, shape) for shape in [(5,), (5, 2), (5, 6)])
    p, n = ((model.contexts[rows] * model.centres[centres, None]).sum(2) for rows in (near, noise))
    k = torch.tensor(3.0).log()
    expected = (softplus(k - p).sum() + softplus(n - k).sum()) / 10
    assert_same(model((centres, near, noise)), expected, leaves)


def test_a_density_is_logistic_regression_on_log_ratios(assert_same):
    model = methods.DataOrNoise(nn.Linear(2, 1), mi.Infomax(mi.Dot(), mi.NCE()))
    points, log_noise = torch.randn(6, 2), torch.randn(6)
    loss = model((points, log_noise, 2))
    own = (model.density(points)[:, 0] - model.log_normaliser).exp()
    chance = own / (own + 2 * log_noise.exp())
    expected = -(chance[:2].log().sum() + (1 - chance[2:]).log().sum()) / 2
    assert chance.sum().item() == pytest.approx(2, abs=1e-4)  # no other normaliser does better
    assert_same(loss, expected, [*model.parameters()])
