"""Logistic regression on unit rows, with its strength chosen on validation nodes."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgi.datasets import Split
from dgi.errors import require_known
from dgi.graph import Features

_STRENGTHS = (0.3, 3, 30, 300)


class Scores(NamedTuple):
    """In percent."""

    validation: float
    test: float


def logistic_probe(
    vectors: Features, labels: NDArray[np.int64], split: Split, metric: str = "accuracy"
) -> Scores:
    """The scores of the C that does best on validation. `metric` may also be "roc-auc"."""
    from sklearn.metrics import get_scorer
    from sklearn.preprocessing import normalize

    scorer = get_scorer(require_known("metric", metric, ["accuracy", "roc-auc"]).replace("-", "_"))
    parts = ((normalize(vectors[rows]), labels[rows]) for rows in split)
    return best_logistic(parts, _STRENGTHS, scorer)


def best_logistic(
    parts: Iterable[tuple[Any, Any]], strengths: Iterable[float], scorer: Callable[..., float]
) -> Scores:
    """`parts` has (x, y) for training, validation and test. `scorer` takes (model, x, y)."""
    from sklearn.linear_model import LogisticRegression

    train, validation, test = parts
    models = [LogisticRegression(C=c, max_iter=2000).fit(*train) for c in strengths]
    best = max(models, key=lambda model: scorer(model, *validation))
    return Scores(100 * float(scorer(best, *validation)), 100 * float(scorer(best, *test)))
