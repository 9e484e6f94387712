"""Logistic regression on unit rows, with its strength chosen on validation nodes."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from dgi.datasets import Split
from dgi.errors import require_known
from dgi.evaluate.score import unit_rows
from dgi.evaluate.solver import MAX_COLUMNS, solve
from dgi.typing import Features

_STRENGTHS = (0.3, 3, 30, 300)
_TALL, _CURVATURE = 2500, 0.3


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
    (x, y), strengths = train, _STRENGTHS
    if not isinstance(x, np.ndarray) or len(x) < _TALL or x.shape[1] > MAX_COLUMNS:
        best = _chosen(train, validation, strengths, lambda model, x, y: model.score(x, y))
        return np.asarray(best.predict(test))
    classes, true = np.unique(y, return_inverse=True)

    def loss(scores: torch.Tensor) -> torch.Tensor:
        return cross_entropy(scores[None], torch.from_numpy(true)[None], reduction="sum")

    def predict(model: Any, rows: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(classes[model(torch.from_numpy(rows).float()).argmax(1).numpy()])

    models = solve(
        torch.from_numpy(x).float(), len(classes), loss, _CURVATURE / len(classes), strengths
    )
    return predict(
        max(models, key=lambda m: np.mean(predict(m, validation[0]) == validation[1])), test
    )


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
    from threadpoolctl import threadpool_limits

    def fit(strength: float) -> Any:
        return LogisticRegression(C=strength, max_iter=2000).fit(*train)

    # NumPy's and SciPy's BLAS threads would fight, so each core takes a model of its own.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(torch.get_num_threads()) as pool:
        models = [*pool.map(fit, [*strengths][::-1])][::-1]  # the slowest first
    return max(models, key=lambda model: scorer(model, *validation))
