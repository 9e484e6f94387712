"""Logistic regression on unit rows, with its strength chosen on validation nodes."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from dgi.datasets import Split
from dgi.errors import require_known
from dgi.evaluate.score import unit_rows
from dgi.evaluate.solver import MAX_COLUMNS, Map, solve
from dgi.isolation import isolated
from dgi.typing import Features, Integers

_STRENGTHS = (0.3, 3, 30, 300)
_TALL = 2500  # from so many dense rows on, our own solver takes over from scikit-learn's
_CURVATURE = 0.3
_TOLERANCE = 2e-4  # further steps change about 3 predictions in 1,000

type Examples = tuple[Features, Integers]  # rows, and the class of each
type Scorer = Callable[..., float]  # takes a model, rows and their classes, as in scikit-learn


class Scores(NamedTuple):
    """A probe's scores, in percent."""

    validation: float
    test: float


def logistic_probe(
    vectors: Features, labels: Integers, split: Split, metric: str = "accuracy"
) -> Scores:
    """Return the scores of the C that does best on validation. `metric` may also be "roc-auc"."""
    from sklearn.metrics import get_scorer

    scorer = get_scorer(require_known("metric", metric, ["accuracy", "roc-auc"]).replace("-", "_"))
    examples = [(unit_rows(vectors[rows]), labels[rows]) for rows in split]
    return best_logistic(examples, _STRENGTHS, scorer)


@isolated
def logistic_predictions(units: Features, labels: Integers, split: Split) -> Integers:
    """Return the classes that this probe gives the test rows. `units` are from `unit_rows`."""
    train, validation, test = (units[rows] for rows in split)
    known = labels[split.train]
    wanted = labels[split.validation]
    if not isinstance(train, np.ndarray) or len(train) < _TALL or train.shape[1] > MAX_COLUMNS:
        models = _fitted((train, known), _STRENGTHS)
        best = max(models, key=lambda model: model.score(validation, wanted))
        return np.asarray(best.predict(test))
    classes, targets = np.unique(known, return_inverse=True)

    def loss(scores: torch.Tensor) -> torch.Tensor:
        return cross_entropy(scores[None], torch.from_numpy(targets)[None], reduction="sum")

    def predict(model: Map, rows: Features) -> Integers:
        return np.asarray(classes[model(torch.from_numpy(rows).float()).argmax(1).numpy()])

    curvature = _CURVATURE / len(classes)
    rows = torch.from_numpy(train).float()
    models = solve(rows, len(classes), loss, curvature, _STRENGTHS, _TOLERANCE)
    best = max(models, key=lambda model: np.mean(predict(model, validation) == wanted))
    return predict(best, test)


@isolated
def best_logistic(examples: list[Examples], strengths: Sequence[float], scorer: Scorer) -> Scores:
    """Return the scores of the best C, given the examples for training, validation and test."""
    train, validation, test = examples
    best = max(_fitted(train, strengths), key=lambda model: scorer(model, *validation))
    return Scores(100 * float(scorer(best, *validation)), 100 * float(scorer(best, *test)))


def _fitted(train: Examples, strengths: Sequence[float]) -> list[Any]:
    """Return scikit-learn's logistic regression for each C."""
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    def fit(strength: float) -> Any:
        return LogisticRegression(alpha=1 / strength, max_iter=2000).fit(*train)

    # NumPy's and SciPy's BLAS threads would fight, so each core takes a model of its own.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(fit, strengths[::-1]))[::-1]  # the slowest starts first
