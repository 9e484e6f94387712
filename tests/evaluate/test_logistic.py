import numpy as np
import pytest

from dgi.datasets import Split
from dgi.evaluate import logistic_probe

SPLIT = Split(*np.split(np.arange(90), 3))


@pytest.mark.parametrize("metric", ["accuracy", "roc-auc"])
def test_test_labels_are_only_scored_and_lengths_do_not_count(metric):
    labels = np.arange(90) % 2
    vectors = np.eye(2)[labels] * np.random.default_rng(0).lognormal(sigma=5, size=(90, 1))
    assert logistic_probe(vectors, labels, SPLIT, metric) == (100, 100)
    labels[SPLIT.test] ^= 1
    assert logistic_probe(vectors, labels, SPLIT, metric) == (100, 0)


def test_a_faint_signal_gets_weak_regularisation():
    labels = (np.arange(90) % 3 == 0).astype(int)
    assert logistic_probe(np.c_[np.ones(90), 0.1 * labels], labels, SPLIT).test == 100


def test_a_tall_table_gets_the_classes_that_scikit_learn_gives(monkeypatch):
    from dgi import datasets, evaluate
    from dgi.evaluate import logistic

    data = datasets.planted_graph(nodes=5000, features=40)
    given = (
        data.graph.features + 1,
        7 * data.labels,
        evaluate.random_splits(5000, [0.6, 0.2, 0.2], 1)[0],
    )
    monkeypatch.setattr(logistic, "_STRENGTHS", [3])
    ours = logistic.logistic_predictions(*given)
    monkeypatch.setattr(logistic, "_TALL", 10**9)
    assert (ours == logistic.logistic_predictions(*given)).mean() > 0.98
