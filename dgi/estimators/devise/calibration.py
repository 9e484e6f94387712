"""How much to hold back the labels that a model was trained on (Chao et al., ECCV 2016)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from dgi.methods import LabelEmbedding
from dgi.ops import top_k

_FOLDS, _PARTS, _TRIED = 3, 5, 101


def seen_penalty(
    inputs: Tensor,
    targets: Tensor,
    labels: Tensor,
    fit: Callable[[Tensor, Tensor, Tensor], LabelEmbedding],
) -> float:
    """What to take off a seen label's cosine, for the best harmonic mean in cross-validation.

    Each fold hides a fifth of the labels, and a fifth of the other labels' inputs, from `fit`.
    """
    if len(labels) < 3:
        return 0.0
    leads, rights, hiddens = [], [], []
    parts = torch.randperm(len(labels), device=labels.device) % _PARTS
    for fold in range(_FOLDS):
        hidden = parts == fold
        held = hidden[targets] | (torch.rand_like(targets, dtype=torch.float32) < 1 / _PARTS)
        if held.all():
            continue
        model = fit(inputs[~held], (~hidden).cumsum(0)[targets[~held]] - 1, labels[~hidden])
        with torch.no_grad():
            queries, true = normalize(model.project(inputs[held])), targets[held]
        sides = [side.nonzero()[:, 0] for side in (~hidden, hidden)]
        (seen, one), (unseen, other) = (top_k(queries, labels[side], 1) for side in sides)
        right = torch.where(hidden[true], sides[1][other[:, 0]], sides[0][one[:, 0]]) == true
        # Each label counts alike, however many inputs it has.
        shares = 1 / true.bincount()[true]
        leads.append((seen - unseen)[:, 0])
        rights.append(torch.stack([right * shares, shares]))
        hiddens.append(hidden[true])
    if not leads:
        return 0.0
    lead, (right, shares), hidden = torch.cat(leads), torch.cat(rights, 1), torch.cat(hiddens)
    tried = torch.linspace(0, max(float(lead.max()), 0), _TRIED).tolist()

    def harmonic_mean(penalty: float) -> float:
        kept = right * ((lead > penalty) != hidden)
        a, b = (float(kept[s].sum() / shares[s].sum().clamp(min=1)) for s in (hidden, ~hidden))
        return a * b / (a + b) if a * b else 0

    return float(max(tried, key=harmonic_mean))
