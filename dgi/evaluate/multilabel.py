"""A logistic regression for each of many labels, solved together."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import binary_cross_entropy_with_logits

from dgi.datasets import Split
from dgi.evaluate.logistic import Scores
from dgi.evaluate.solver import MAX_COLUMNS, solve
from dgi.matrices import as_array
from dgi.typing import Features

_STRENGTHS = (0.01, 0.1, 1, 10)
_KEPT_AXES = 512
_CURVATURE = 0.2  # of the logistic loss, roughly


def multilabel_probe(vectors: Features, flags: NDArray[np.int64], split: Split) -> Scores:
    """Micro-F1, with C = 1 on columns that are standardised on the training rows.

    scikit-learn gives the same, but takes minutes for a hundred labels on correlated columns.
    """
    (predicted,) = _predictions(vectors, flags, split, [1])
    return Scores(*map(micro_f1, predicted, (flags[rows] for rows in split[1:])))


def multilabel_predictions(vectors: Features, flags: NDArray[Any], split: Split) -> NDArray[Any]:
    """The test rows' flags, from the C that does best on validation."""
    if vectors.shape[1] > MAX_COLUMNS:
        from sklearn.decomposition import TruncatedSVD

        axes = TruncatedSVD(min(_KEPT_AXES, len(split.train)), n_iter=2, random_state=0)
        vectors = axes.fit(vectors[split.train]).transform(vectors)
    tried = _predictions(vectors, flags, split, _STRENGTHS)
    return max(tried, key=lambda both: micro_f1(both[0], flags[split.validation]))[1]


def micro_f1(predicted: NDArray[Any], true: NDArray[Any]) -> float:
    """In percent."""
    return 200 * float((predicted & (true > 0)).sum() / max(predicted.sum() + (true > 0).sum(), 1))


def _predictions(
    vectors: Features, flags: NDArray[Any], split: Split, strengths: Sequence[float]
) -> Iterator[list[NDArray[Any]]]:
    """For each C, those of the validation and of the test rows."""
    train, *held = (torch.tensor(as_array(vectors[rows]), dtype=torch.float32) for rows in split)
    mean, spread = train.mean(0), train.std(0, correction=0)
    gain = torch.where(spread > 1e-6 * spread.max(), 1 / spread, 0)
    train, *held = ((part - mean) * gain for part in (train, *held))
    true = torch.tensor(flags[split.train], dtype=torch.float32).T.contiguous()
    loss = partial(binary_cross_entropy_with_logits, target=true, reduction="sum")
    for model in solve(train, len(true), loss, _CURVATURE, strengths):
        yield [(model(part) > 0).numpy() for part in held]
