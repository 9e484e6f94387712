"""A logistic regression for each of many labels, solved together."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from dgi.datasets import Split
from dgi.evaluate.logistic import Scores
from dgi.graph import Features, as_array

_ITERATIONS = 30
_CURVATURE = 0.2  # of the logistic loss, roughly


def multilabel_probe(vectors: Features, flags: NDArray[np.int64], split: Split) -> Scores:
    """Micro-F1, with C = 1 on columns that are standardised on the training rows.

    scikit-learn gives the same, but takes minutes for a hundred labels on correlated columns.
    """
    train, *held = (torch.tensor(as_array(vectors[rows]), dtype=torch.float32) for rows in split)
    mean, spread = train.mean(0), train.std(0, correction=0)
    gain = torch.where(spread > 1e-6 * spread.max(), 1 / spread, 0)
    train, *held = (pad((part - mean) * gain, (0, 1), value=1) for part in (train, *held))
    weights = _fit(train, torch.tensor(flags[split.train], dtype=torch.float32))
    scores = []
    for part, rows in zip(held, split[1:], strict=True):
        predicted, true = (part @ weights > 0).numpy(), flags[rows] > 0
        scores.append(200 * float((predicted & true).sum() / (predicted.sum() + true.sum())))
    return Scores(*scores)


def _fit(x: Tensor, y: Tensor) -> Tensor:
    """L-BFGS, in coordinates where the loss is about equally curved in all directions."""
    penalised = pad(torch.ones(x.shape[1] - 1), (0, 1))
    values, axes = torch.linalg.eigh((_CURVATURE * x.T @ x + penalised.diag()).double())
    basis: Tensor = (axes * values.clamp(min=1).rsqrt()).float()
    coordinates = torch.zeros(x.shape[1], y.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [coordinates], max_iter=_ITERATIONS, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        weights = basis @ coordinates
        total = binary_cross_entropy_with_logits(x @ weights, y, reduction="sum")
        (total := total + weights[:-1].square().sum() / 2).backward()
        return total

    optimiser.step(loss)
    return basis @ coordinates.detach()
