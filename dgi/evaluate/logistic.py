"""Logistic regression on unit rows, with its strength chosen on validation nodes."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgi.datasets import Split
from dgi.errors import require_known
from dgi.evaluate.score import unit_rows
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

    scorer = get_scorer(require_known("metric", metric, ["accuracy", "roc-auc"]).replace("-", "_"))
    return best_logistic(_unit_parts(vectors, labels, split), _STRENGTHS, scorer)


def logistic_predictions(
    vectors: Features, labels: NDArray[np.int64], split: Split
) -> NDArray[Any]:
    """The classes that this probe gives the test rows."""
    train, validation, (test, _) = _unit_parts(vectors, labels, split)
    best = _chosen(train, validation, _STRENGTHS, lambda model, x, y: model.score(x, y))
    return np.asarray(best.predict(test))


def best_logistic(
    parts: Iterable[tuple[Any, Any]], strengths: Iterable[float], scorer: Callable[..., float]
) -> Scores:
    """`parts` has (x, y) for training, validation and test. `scorer` takes (model, x, y)."""
    train, validation, test = parts
    best = _chosen(train, validation, strengths, scorer)
    return Scores(100 * float(scorer(best, *validation)), 100 * float(scorer(best, *test)))


def _unit_parts(
    vectors: Features, labels: NDArray[np.int64], split: Split
) -> list[tuple[Any, Any]]:
    return [(unit_rows(vectors[rows]), labels[rows]) for rows in split]


def _chosen(
    train: Any, validation: Any, strengths: Iterable[float], scorer: Callable[..., float]
) -> Any:
    from sklearn.linear_model import LogisticRegression

    models = [LogisticRegression(C=c, max_iter=2000).fit(*train) for c in strengths]
    return max(models, key=lambda model: scorer(model, *validation))
