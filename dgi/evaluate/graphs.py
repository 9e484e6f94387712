"""Probes for the vectors of whole graphs."""

import sys
from typing import Any

import numpy as np

from dgi.datasets import Split
from dgi.evaluate.logistic import Scores, best_logistic
from dgi.matrices import as_array
from dgi.typing import Features, Integers

_SVM_STRENGTHS = (0.1, 1, 10, 100)
_LOGISTIC_STRENGTHS = (0.001, 0.01, 0.1, 1)


def nested_svm_probe(vectors: Features, labels: Integers, seed: int = 0) -> Scores:
    """Return an RBF support vector machine's accuracy over 10 folds, with C from 5 inner ones.

    Columns are standardised over all graphs, which uses no label.
    """
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    kernel = rbf_kernel(StandardScaler().fit_transform(as_array(vectors).astype(float)))
    inner, outer = (StratifiedKFold(k, shuffle=True, random_state=seed % 2**32) for k in (5, 10))
    search = GridSearchCV(SVC(kernel="precomputed"), {"C": _SVM_STRENGTHS}, cv=inner)
    folds = cross_validate(search, kernel, labels, cv=outer, return_estimator=True)
    validation = np.mean([fitted.best_score_ for fitted in folds["estimator"]])
    return Scores(100 * float(validation), 100 * float(folds["test_score"].mean()))


def ogb_probe(vectors: Features, labels: Integers, split: Split, name: str) -> Scores:
    """Return ogb's score of a logistic regression on standardised columns; validation picks C."""
    from sklearn.preprocessing import StandardScaler

    evaluator = _ogb_evaluator(name)
    table = as_array(vectors).astype(float)
    table = StandardScaler().fit(table[split.train]).transform(table)

    def score(model: Any, x: Features, y: Integers) -> float:
        pair = {"y_true": y[:, None], "y_pred": model.decision_function(x)[:, None]}
        return float(evaluator.eval(pair)[evaluator.eval_metric])

    examples = [(table[rows], labels[rows]) for rows in split]
    return best_logistic(examples, _LOGISTIC_STRENGTHS, score)


def _ogb_evaluator(name: str) -> Any:
    # On import, ogb asks PyPI for its latest version, unless it cannot import this package.
    hidden = "outdated" not in sys.modules
    if hidden:
        sys.modules["outdated"] = None  # type: ignore[assignment]
    try:
        from ogb.graphproppred import Evaluator
    finally:
        if hidden:
            del sys.modules["outdated"]
    return Evaluator(name)
