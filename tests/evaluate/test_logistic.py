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
