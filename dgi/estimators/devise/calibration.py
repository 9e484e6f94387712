"""How much to hold back the labels that a model was trained on (Chao et al., ECCV 2016)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from dgi.evaluate.zero_shot import harmonic_mean
from dgi.methods import LabelEmbedding
from dgi.ops import top_k

_FOLDS = 3
_GROUPS = 5  # a fold hides one group of the labels
_TRIED_PENALTIES = 101


def seen_penalty(
    inputs: Tensor,
    targets: Tensor,
    labels: Tensor,
    fit: Callable[[Tensor, Tensor, Tensor], LabelEmbedding],
) -> float:
    """Return what to take off a seen label's cosine, for the best cross-validated harmonic mean.

    Each fold hides a fifth of the labels, and a fifth of the other labels' inputs, from `fit`.
    """
    if len(labels) < 3:
        return 0.0
    folds = []
    groups = torch.randperm(len(labels), device=labels.device) % _GROUPS
    for fold in range(_FOLDS):
        hidden = groups == fold
        held = hidden[targets] | (torch.rand_like(targets, dtype=torch.float32) < 1 / _GROUPS)
        if held.all():
            continue
        model = fit(inputs[~held], (~hidden).cumsum(0)[targets[~held]] - 1, labels[~hidden])
        with torch.no_grad():
            queries = normalize(model.project(inputs[held]))
        true = targets[held]
        seen, unseen = (side.nonzero()[:, 0] for side in (~hidden, hidden))
        seen_cosines, best_seen = top_k(queries, labels[seen], 1)
        unseen_cosines, best_unseen = top_k(queries, labels[unseen], 1)
        # The best label of the true label's side is the answer, if that side wins.
        answers = torch.where(hidden[true], unseen[best_unseen[:, 0]], seen[best_seen[:, 0]])
        weights = 1 / true.bincount()[true]  # each label counts alike, however many inputs it has
        leads = (seen_cosines - unseen_cosines)[:, 0]
        folds.append((leads, answers == true, weights, hidden[true]))
    if not folds:
        return 0.0
    leads, is_right, weights, is_unseen = map(torch.cat, zip(*folds, strict=True))

    def score(penalty: float) -> float:
        hits = weights * (is_right & ((leads > penalty) != is_unseen))
        sides = (is_unseen, ~is_unseen)
        accuracies = (hits[side].sum() / weights[side].sum().clamp(min=1) for side in sides)
        return harmonic_mean(*map(float, accuracies))

    penalties = torch.linspace(0, max(float(leads.max()), 0), _TRIED_PENALTIES).tolist()
    return float(max(penalties, key=score))
