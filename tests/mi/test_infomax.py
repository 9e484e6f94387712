"""Each method of the family as a Contrast, against its own paper's loss."""

from functools import partial
from math import log

import pytest
import torch
from torch.nn import functional as F

from dgi import DGIError, mi


@pytest.fixture(params=[1, 1000], ids=["blocks", "whole"])
def loss(request):
    def loss(critic, bound, *contrast):
        return mi.Infomax(critic, bound, request.param).double()(mi.Contrast(*contrast))

    return loss


@pytest.fixture
def check(assert_same):
    return partial(assert_same, tolerance=1e-8)


def leaf(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def test_dgi(loss, check):
    patches, summary, critic = leaf(12, 4), leaf(1, 4), mi.Bilinear(4, 4)
    actual = loss(critic, mi.JensenShannon(), summary, patches, mi.Noise(6))
    logits = patches @ critic.anchor_map.weight @ summary[0]
    expected = 2 * F.binary_cross_entropy_with_logits(logits, (torch.arange(12) < 6).double())
    check(actual, expected, [patches, summary, critic.anchor_map.weight])


@pytest.mark.parametrize("sizes", [(3, 5), (2, 4, 1)], ids=["InfoGraph", "Info-Sentence-BERT"])
def test_a_patch_is_positive_only_for_its_own_summary(sizes, loss, check):
    patches, ids = leaf(sum(sizes), 4), torch.arange(len(sizes))

    def summaries():
        return torch.stack([part.mean(0) for part in patches.split(sizes)])

    pairing = mi.Groups(ids, ids.repeat_interleave(torch.tensor(sizes)))
    actual = loss(mi.Dot(), mi.JensenShannon(), summaries(), patches, pairing)
    own = torch.block_diag(*(torch.ones(1, size) for size in sizes)).bool()
    scores = summaries() @ patches.T
    check(actual, F.softplus(-scores[own]).mean() + F.softplus(scores[~own]).mean(), [patches])


@pytest.mark.parametrize("same_sequence", [False, True])
def test_cpc(same_sequence, loss, check):
    sequences, length, horizon = 3, 5, 2
    context, latents, ahead = leaf(sequences, length, 6), leaf(sequences, length, 4), leaf(2, 6, 4)
    places = [
        (b, t, k)
        for b in range(sequences)
        for k in range(1, horizon + 1)
        for t in range(length - k)
    ]
    anchors = torch.stack([context[b, t] @ ahead[k - 1] for b, t, k in places])
    future, every = torch.tensor([b * length + t + k for b, t, k in places]), torch.arange(15)
    scopes = (future // length, every // length)
    pairing = mi.Groups(future, every, scopes=scopes) if same_sequence else mi.Targets(future)
    actual = loss(mi.Dot(), mi.InfoNCE(), anchors, latents.flatten(0, 1), pairing)
    terms = []
    for b, t, k in places:
        ratios = (latents @ ahead[k - 1].T @ context[b, t]).exp()
        terms.append(-(ratios[b, t + k] / (ratios[b] if same_sequence else ratios).sum()).log())
    check(actual, torch.stack(terms).mean(), [context, latents, ahead])


def test_devise(loss, check):
    images, labels = leaf(6, 5), torch.tensor([0, 3, 3, 1, 2, 0])
    words, critic = F.normalize(torch.randn(4, 3).double()), mi.Bilinear(5, 3)
    actual = loss(critic, mi.HingeRank(0.1), images, words, mi.Targets(labels))
    scores = images @ critic.anchor_map.weight.T @ words.T
    expected = F.multi_margin_loss(scores, labels, margin=0.1) * len(words)
    check(actual, expected, [images, critic.anchor_map.weight])


def test_supervised_contrastive(loss, check):
    views, labels = leaf(7, 4), torch.tensor([0, 1, 0, 1, 0, 2, 2])
    pairing = mi.Groups(labels, labels, skip_self=True)
    actual = loss(mi.Cosine(0.2), mi.InfoNCE(), views, views, pairing)
    unit, terms = F.normalize(views), []
    for i in range(7):
        others = torch.arange(7) != i
        log_shares = (unit[others] @ unit[i] / 0.2).log_softmax(0)
        terms.append(-log_shares[labels[others] == labels[i]].mean())
    check(actual, torch.stack(terms).mean(), [views])


def test_skip_gram(loss, check):
    centres, items = leaf(4, 3), leaf(4, 1 + 5, 3)  # each centre's context, then its noise
    actual = loss(mi.Dot(), mi.NCE(), centres, items, mi.Noise(1))
    logits = torch.einsum("ad,akd->ak", centres, items) - log(5)
    expected = -(F.logsigmoid(logits[:, 0]) + F.logsigmoid(-logits[:, 1:]).sum(1)).mean()
    check(actual, expected, [centres, items])


def test_nce_density(loss, check):
    log_ratios = leaf(4 + 12, 1)
    actual = loss(mi.Dot(), mi.NCE(), torch.ones(1, 1).double(), log_ratios, mi.Noise(4))
    from_data = 1 / (1 + 3 * (-log_ratios).exp())
    check(actual, -(from_data[:4].log().sum() + (1 - from_data[4:]).log().sum()) / 4, [log_ratios])


def penalised_gradient(loss, anchors):
    (gradient,) = torch.autograd.grad(loss, anchors, create_graph=True)
    return torch.autograd.grad(loss + 1e4 * gradient.square().sum(), anchors)[0]


@pytest.mark.parametrize("count", [100, 1024])
def test_second_derivatives_are_right(count):
    anchors, candidates = torch.randn(count, 8, requires_grad=True), torch.randn(count, 8)
    targets = torch.arange(count)
    ours = mi.Infomax(mi.Dot(), mi.InfoNCE())(mi.Contrast(anchors, candidates, mi.Targets(targets)))
    plain = F.cross_entropy(anchors @ candidates.T, targets)
    found, expected = (penalised_gradient(loss, anchors) for loss in (ours, plain))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)


def test_a_contrast_in_blocks_refuses_second_derivatives():
    anchors = torch.randn(10, 8, requires_grad=True)
    contrast = mi.Contrast(anchors, torch.randn(10, 8), mi.Targets(torch.arange(10)))
    with pytest.raises(DGIError, match="block_scores"):
        penalised_gradient(mi.Infomax(mi.Dot(), mi.InfoNCE(), 20)(contrast), anchors)
