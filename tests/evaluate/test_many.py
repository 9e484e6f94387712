import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dgi.datasets import Split
from dgi.evaluate import multilabel_probe, nested_svm_probe


def test_the_multilabel_probe_agrees_with_scikit_learn():
    random, split = np.random.default_rng(0), Split(*np.split(np.arange(3000), [200, 1000]))
    x = random.normal(size=(3000, 20)) @ random.normal(size=(20, 20)) * np.arange(20) + 5
    scores = StandardScaler().fit_transform(x @ random.normal(size=(20, 6)))
    flags = (scores + random.normal(size=(3000, 6)) > 0.7).astype(int)
    model = make_pipeline(StandardScaler(), MultiOutputClassifier(LogisticRegression(tol=1e-8)))
    predicted = model.fit(x[split.train], flags[split.train]).predict(x[split.test])
    expected = 100 * f1_score(flags[split.test], predicted, average="micro")
    assert multilabel_probe(x, flags, split).test == pytest.approx(expected, abs=0.1)


def test_nested_folds_score_graphs_that_they_did_not_learn():
    labels, noise = np.arange(100) % 2, np.random.default_rng(0).normal(size=(100, 50))
    assert nested_svm_probe(labels[:, None], labels) == (100, 100)
    assert nested_svm_probe(noise, labels).test < 65


def test_ogbs_evaluator_runs_with_no_version_check():
    script = """
import sys, numpy as np, dgi
sys.addaudithook(lambda event, _: sys.exit(event) if event == "socket.getaddrinfo" else None)
labels, split = np.arange(30) % 2, dgi.datasets.Split(*np.split(np.arange(30), 3))
print(*dgi.evaluate.ogb_probe(labels[:, None], labels, split, "ogbg-molbace"))
print(sys.modules["ogb.version"].check_outdated)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == ["100.0", "100.0", "None"]
