"""A logistic regression for each of many labels, solved together."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from dgi.datasets import Split
from dgi.evaluate.logistic import Scores
from dgi.graph import Features, as_array

_STRENGTHS = (0.01, 0.1, 1, 10)
_MAX_COLUMNS, _KEPT_AXES = 2048, 512
_ITERATIONS = 30
_CURVATURE = 0.2  # of the logistic loss, roughly


def multilabel_probe(vectors: Features, flags: NDArray[np.int64], split: Split) -> Scores:
    """Micro-F1, with C = 1 on columns that are standardised on the training rows.

    scikit-learn gives the same, but takes minutes for a hundred labels on correlated columns.
    """
    (predicted,) = _predictions(vectors, flags, split, [1])
    return Scores(*map(micro_f1, predicted, (flags[rows] for rows in split[1:])))


def multilabel_predictions(vectors: Features, flags: NDArray[Any], split: Split) -> NDArray[Any]:
    """The test rows' flags, from the C that does best on validation."""
    if vectors.shape[1] > _MAX_COLUMNS:  # the solver's time grows with the cube of the width
        from sklearn.decomposition import TruncatedSVD

        axes = TruncatedSVD(min(_KEPT_AXES, len(split.train)), n_iter=2, random_state=0)
        vectors = axes.fit(vectors[split.train]).transform(vectors)
    tried = _predictions(vectors, flags, split, _STRENGTHS)
    return max(tried, key=lambda both: micro_f1(both[0], flags[split.validation]))[1]


def micro_f1(predicted: NDArray[Any], true: NDArray[Any]) -> float:
    """In percent."""
    return 200 * float((predicted & (true > 0)).sum() / max(predicted.sum() + (true > 0).sum(), 1))


def _predictions(
    vectors: Features, flags: NDArray[Any], split: Split, strengths: Iterable[float]
) -> Iterator[list[NDArray[Any]]]:
    """For each C, those of the validation and of the test rows."""
    train, *held = (torch.tensor(as_array(vectors[rows]), dtype=torch.float32) for rows in split)
    mean, spread = train.mean(0), train.std(0, correction=0)
    gain = torch.where(spread > 1e-6 * spread.max(), 1 / spread, 0)
    train, *held = (pad((part - mean) * gain, (0, 1), value=1) for part in (train, *held))
    for strength in strengths:
        weights = _fit(train, torch.tensor(flags[split.train], dtype=torch.float32), strength)
        yield [(part @ weights > 0).numpy() for part in held]


def _fit(x: Tensor, y: Tensor, strength: float) -> Tensor:
    """L-BFGS, in coordinates where the loss is about equally curved in all directions."""
    penalised = pad(torch.ones(x.shape[1] - 1) / strength, (0, 1))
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
        (total := total + weights[:-1].square().sum() / (2 * strength)).backward()
        return total

    optimiser.step(loss)
    return basis @ coordinates.detach()
