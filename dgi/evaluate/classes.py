"""How well a linear probe recovers labels, over random splits or a given one."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgi.datasets import Split
from dgi.datasets.dataset import shuffled_splits
from dgi.errors import DGIError
from dgi.evaluate.logistic import logistic_predictions
from dgi.evaluate.multilabel import micro_f1, multilabel_predictions
from dgi.evaluate.score import Score, unit_rows
from dgi.typing import Features


def random_splits(count: int, sizes: Sequence[float], repeats: int, seed: int = 0) -> list[Split]:
    """Return `repeats` splits of `count` rows. `sizes` has three shares, or numbers of rows."""
    if len(sizes) != 3 or not all(0 < size < np.inf for size in sizes) or repeats < 1:
        raise DGIError(
            "give three sizes above 0, as in 0.6,0.2,0.2 or 140,500,1000, and a repeat or more"
        )
    ends = np.rint(np.cumsum(sizes) * (count if max(sizes) < 1 else 1)).astype(int)
    if ends[-1] > count or np.diff(ends, prepend=0).min() < 1:
        shown = ",".join(f"{size:g}" for size in sizes)
        raise DGIError(f"{count:,} labelled nodes cannot be split into {shown}")
    return shuffled_splits(count, ends.tolist(), range(seed, seed + repeats))


def class_scores(
    vectors: Features, values: NDArray[Any], splits: Sequence[Split], origin: str = "random"
) -> list[Score]:
    """Return test accuracy (micro-F1 for rows of flags) and macro-F1. C is chosen on validation."""
    is_multilabel = values.ndim > 1
    if not is_multilabel and any(len(np.unique(values[split.train])) < 2 for split in splits):
        raise DGIError("a split's training nodes are all of one class; label more nodes")
    predict = multilabel_predictions if is_multilabel else logistic_predictions
    vectors = vectors if is_multilabel else unit_rows(vectors)
    with warnings.catch_warnings():
        # scikit-learn takes many small classes for a mistake.
        warnings.filterwarnings("ignore", "The number of unique classes")
        tests = [(predict(vectors, values, split), values[split.test]) for split in splits]
    sizes = "/".join(f"{len(rows):,}" for rows in splits[0])
    noun = "splits" if len(splits) > 1 else "split"
    where = f"test nodes of {len(splits)} {origin} {noun} of {sizes}"

    def score(name: str, measure: Callable[..., float]) -> Score:
        if len(tests) > 1:
            return Score.of(name, [measure(*test) for test in tests], "percent", where)
        predicted, true = tests[0]
        return Score.resampled(
            name, lambda rows: measure(predicted[rows], true[rows]), len(true), where
        )

    overall = score("micro-F1", micro_f1) if is_multilabel else score("accuracy", _accuracy)
    return [overall, score("macro-F1", _macro_f1)]


def _accuracy(predicted: NDArray[Any], true: NDArray[Any]) -> float:
    return 100 * float(np.mean(predicted == true))


def _macro_f1(predicted: NDArray[Any], true: NDArray[Any]) -> float:
    from sklearn.metrics import f1_score

    with warnings.catch_warnings(action="ignore"):
        return 100 * float(f1_score(true, predicted, average="macro", zero_division=0))
