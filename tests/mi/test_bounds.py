"""Every bound on every pairing, against loops over single pairs."""

import weakref
from math import log

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import logsigmoid

from dgi import DGIError
from dgi.mi import (
    BOUNDS,
    SMILE,
    Contrast,
    Dot,
    Groups,
    HingeRank,
    Infomax,
    InfoNCE,
    JensenShannon,
    Noise,
    Targets,
)

ANCHORS, CANDIDATES = 5, 8
A = torch.tensor([0, 1, 1, 2, 7])  # the last anchor has no positive
C = torch.tensor([0, 1, 1, 2, 0, 2, 3, 1])
NOISE = torch.tensor([0, 0, 1, 0, 0, 1, 0, 0]).bool()
SCOPES = (torch.tensor([0, 0, 1, 1, 0]), torch.tensor([0, 0, 1, 1, 1, 0, 0, 1]))
INDEX = torch.tensor([3, 0, 0, 7, 2])

# Beside each pairing: whether the pair (i, j) is positive, negative, or not compared (None).
PAIRINGS = {
    "noise": (Noise(3), lambda i, j: j < 3),
    "targets": (Targets(INDEX), lambda i, j: j == INDEX[i]),
    "groups": (Groups(A, C), lambda i, j: A[i] == C[j]),
    "noisy groups": (Groups(A, C, NOISE), lambda i, j: A[i] == C[j] and not NOISE[j]),
    "no self": (Groups(A, C, skip_self=True), lambda i, j: None if i == j else A[i] == C[j]),
    "scopes": (
        Groups(A, C, scopes=SCOPES),
        lambda i, j: A[i] == C[j] if SCOPES[0][i] == SCOPES[1][j] else None,
    ),
}


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def positives(rows):
    return [p for ps, _ in rows for p in ps]


def negatives(rows):
    return [n for _, ns in rows for n in ns]


def jensen_shannon(rows):
    return -mean(map(logsigmoid, positives(rows))) - mean(logsigmoid(-n) for n in negatives(rows))


def nce(rows):
    total = 0
    for ps, ns in rows:
        k = len(ns) / max(len(ps), 1)
        total -= sum((p.exp() / (p.exp() + k)).log() for p in ps)
        total -= sum((k / (n.exp() + k)).log() for n in ns)
    return total / len(positives(rows))


def infonce(rows):
    return mean(
        mean(-(p.exp() / sum(s.exp() for s in ps + ns)).log() for p in ps) for ps, ns in rows if ps
    )


def hinge(rows, terms=None):
    return mean(
        sum([0.1 - p + n for n in ns if 0.1 - p + n > 0][:terms]) for ps, ns in rows for p in ps
    )


NAIVE = {
    "jensen-shannon": jensen_shannon,
    "smile": jensen_shannon,
    "nce": nce,
    "infonce": infonce,
    "nwj": lambda r: mean((n - 1).exp() for n in negatives(r)) - mean(positives(r)),
    "donsker-varadhan": lambda r: mean(n.exp() for n in negatives(r)).log() - mean(positives(r)),
    "hinge": hinge,
    "first violator": lambda rows: hinge(rows, terms=1),
}
EVERY_BOUND = BOUNDS | {"first violator": lambda: HingeRank(first_violator=True)}


def sort_out(scores, kind):
    kinds = [[kind(i, j) for j in range(len(row))] for i, row in enumerate(scores)]
    return [
        tuple(
            [s for s, k in zip(row, ks, strict=True) if k is not None and bool(k) is wanted]
            for wanted in (True, False)
        )
        for row, ks in zip(scores, kinds, strict=True)
    ]


@pytest.mark.parametrize("bound", EVERY_BOUND)
@pytest.mark.parametrize("pairing", PAIRINGS)
@pytest.mark.parametrize("block_scores", [1, 2 * CANDIDATES, 1000])
@pytest.mark.parametrize("shape", [(CANDIDATES, 4), (ANCHORS, CANDIDATES, 4)], ids=["all", "own"])
def test_value_and_gradient(bound, pairing, block_scores, shape, assert_same):
    anchors = torch.randn(ANCHORS, 4, dtype=torch.float64, requires_grad=True)
    candidates = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    pairing, kind = PAIRINGS[pairing]
    loss = Infomax(Dot(), EVERY_BOUND[bound](), block_scores)(
        Contrast(anchors, candidates, pairing)
    )
    expected = NAIVE[bound](sort_out((anchors[:, None] * candidates).sum(2), kind))
    assert_same(loss, expected, [anchors, candidates], 1e-7)


@given(st.sampled_from(list(EVERY_BOUND)), st.integers(0, 999), st.integers(1, 60))
def test_neither_blocks_nor_the_order_of_anchors_change_the_loss(bound, seed, block_scores):
    torch.manual_seed(seed)
    anchors, candidates = torch.randn(9, 3).double(), torch.randn(7, 3).double()
    groups, order = torch.randint(3, (9,)), torch.randperm(9)
    losses = [
        Infomax(Dot(), EVERY_BOUND[bound](), size)(
            Contrast(anchors[rows], candidates, Groups(groups[rows], torch.arange(7) % 3))
        )
        for size, rows in [(1000, slice(None)), (block_scores, order)]
    ]
    torch.testing.assert_close(*losses)


def scored(scores, pairing, **options):
    return Contrast(torch.ones(1, 1, dtype=scores.dtype), scores[:, None], pairing, **options)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_wrong_logit_of_50_has_a_gradient_of_1(dtype):
    scores = torch.tensor([-50.0, 50.0], dtype=dtype, requires_grad=True)
    loss = Infomax(Dot(), JensenShannon())(scored(scores, Noise(1)))
    loss.backward()
    assert (loss.item(), loss.dtype) == (100, torch.float32)
    assert scores.grad.tolist() == [-1, 1]


def test_uniform_scores_cost_log_k():
    loss = Infomax(Dot(), InfoNCE())(scored(torch.zeros(11), Targets(torch.tensor([4]))))
    assert loss.item() == pytest.approx(log(11))


def test_hinge_by_hand():
    contrast = scored(torch.tensor([0.5, 0.45, 0.1]), Targets(torch.tensor([0])))
    assert Infomax(Dot(), HingeRank(0.1))(contrast).item() == pytest.approx(0.05)


@pytest.mark.parametrize("bound", EVERY_BOUND)
def test_an_anchor_with_no_negative_or_no_pair_has_a_finite_gradient(bound):
    anchors = torch.randn(3, 2, requires_grad=True)
    scopes = (torch.tensor([0, 1, 2]), torch.tensor([0, 0, 1]))
    pairing = Groups(torch.tensor([0, 2, 5]), torch.arange(3), scopes=scopes)
    Infomax(Dot(), EVERY_BOUND[bound]())(Contrast(anchors, torch.randn(3, 2), pairing)).backward()
    assert anchors.grad.isfinite().all()
    assert not anchors.grad[2].any()


@pytest.mark.parametrize("bound", sorted(BOUNDS.keys() - {"hinge"}))
def test_the_best_critic_recovers_a_gaussians_information(bound):
    rho, x, noise = 0.7, torch.randn(3000), torch.randn(3000)
    y, rest = rho * x + (1 - rho**2) ** 0.5 * noise, 1 - rho**2
    truth = -log(rest) / 2
    # log p(y|x) / p(y) as a dot product; NWJ's best critic is one higher.
    constant = truth + (bound == "nwj") - (rho * x) ** 2 / (2 * rest)
    anchors = torch.stack([constant, rho * x / rest, torch.full_like(x, -(rho**2) / (2 * rest))], 1)
    candidates = torch.stack([torch.ones_like(y), y, y**2], 1)
    contrast = Contrast(anchors, candidates, Targets(torch.arange(3000)), marginal=True)
    assert Infomax(Dot(), BOUNDS[bound]()).nats(contrast) == pytest.approx(truth, abs=0.03)


def test_smile_clips_only_the_negatives_of_its_estimate():
    scores = torch.tensor([9.0, 8.0, -7.0, 1.0])
    contrast = scored(scores, Targets(torch.tensor([0])), marginal=True)
    expected = 9 - torch.tensor([2.0, -2.0, 1.0]).exp().mean().log().item()
    assert Infomax(Dot(), SMILE(clip=2)).nats(contrast) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("bound", "marginal", "message"),
    [("hinge", True, "HingeRank"), ("nwj", False, "marginal"), ("infonce", True, "one positive")],
)
def test_nats_are_refused_where_nothing_justifies_them(bound, marginal, message):
    with pytest.raises(DGIError, match=message):
        Infomax(Dot(), BOUNDS[bound]()).nats(scored(torch.randn(4), Noise(2), marginal=marginal))


@pytest.mark.parametrize("pairing", [Noise(0), Noise(4), Targets(INDEX), Groups(A[:1], C)])
def test_a_pairing_that_does_not_fit_is_refused(pairing):
    with pytest.raises(DGIError):
        Infomax(Dot(), InfoNCE())(scored(torch.randn(4), pairing))


@pytest.mark.parametrize("bound", [InfoNCE, JensenShannon])
def test_no_block_of_scores_is_kept_for_the_backward_pass(bound):
    rows, packed = torch.randn(200, 4, requires_grad=True), []

    def pack(tensor):
        packed.append(weakref.ref(kept := tensor.detach()))
        return kept

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        loss = Infomax(Dot(), bound(), 2000)(Contrast(rows, rows, Targets(torch.arange(200))))
    saved = [tensor().numel() for tensor in packed if tensor() is not None]
    assert loss.requires_grad
    assert 0 < sum(saved) < 2000
