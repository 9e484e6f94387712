"""A logistic regression for each of many labels, solved together."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from dgi.datasets import Split
from dgi.evaluate.logistic import Scores
from dgi.evaluate.solver import MAX_COLUMNS, solve
from dgi.isolation import isolated
from dgi.matrices import as_array
from dgi.typing import Features, Flags, Integers

_STRENGTHS = (0.01, 0.1, 1, 10)
_KEPT_AXES = 512
_CURVATURE = 0.2  # of the logistic loss, roughly


@isolated
def multilabel_probe(vectors: Features, flags: Integers, split: Split) -> Scores:
    """Return micro-F1, with C = 1 on columns that are standardised on the training rows.

    scikit-learn gives the same, but takes minutes for a hundred labels on correlated columns.
    """
    validation, test = next(_predictions(vectors, flags, split, [1]))
    return Scores(micro_f1(validation, flags[split.validation]), micro_f1(test, flags[split.test]))


def multilabel_predictions(vectors: Features, flags: Integers, split: Split) -> Flags:
    """Return the test rows' flags, [rows, labels], from the C that does best on validation."""
    if vectors.shape[1] > MAX_COLUMNS:
        from sklearn.decomposition import TruncatedSVD

        axes = TruncatedSVD(min(_KEPT_AXES, len(split.train)), n_iter=2, random_state=0)
        vectors = axes.fit(vectors[split.train]).transform(vectors)
    tried = _predictions(vectors, flags, split, _STRENGTHS)
    _, test = max(tried, key=lambda predicted: micro_f1(predicted[0], flags[split.validation]))
    return test


def micro_f1(predicted: Flags, true: Integers) -> float:
    """Return the F1 over all cells of two tables of flags, in percent."""
    hits = int((predicted & (true > 0)).sum())
    return 200 * hits / max(int(predicted.sum() + (true > 0).sum()), 1)


def _predictions(
    vectors: Features, flags: Integers, split: Split, strengths: Sequence[float]
) -> Iterator[list[Flags]]:
    """Yield, for each C, the flags that it gives the validation rows and the test rows."""
    train, *held = (torch.tensor(as_array(vectors[rows]), dtype=torch.float32) for rows in split)
    mean = train.mean(0)
    spread = train.std(0, correction=0)
    gain = torch.where(spread > 1e-6 * spread.max(), 1 / spread, 0)
    train, *held = ((table - mean) * gain for table in (train, *held))
    true = torch.tensor(flags[split.train], dtype=torch.float32).T.contiguous()
    loss = partial(binary_cross_entropy_with_logits, target=true, reduction="sum")
    for model in solve(train, len(true), loss, _CURVATURE, strengths):
        yield [(model(table) > 0).numpy() for table in held]
