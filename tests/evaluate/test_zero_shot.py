import numpy as np
import pytest

from dgi import DGIError
from dgi.evaluate import ranking_scores

TREE = [
    ("animal", "pet"),
    ("pet", "cat"),
    ("pet", "dog"),
    ("animal", "fox"),
    ("all", "animal"),
    ("all", "thing"),
    ("thing", "car"),
]
LABELS = ["cat", "dog", "fox", "car"]


def test_scores_of_a_worked_example():
    predicted = np.array([["cat", "fox"], ["dog", "cat"], ["cat", "dog"], ["car", "fox"]])
    scores = ranking_scores(predicted, ["cat", "cat", "dog", "car"], LABELS, ["cat", "dog"], TREE)
    assert scores == {
        "hit@1": 50,
        "hit@2": 100,
        "hierarchical precision@2": 87.5,
        "seen": 25,
        "unseen": 100,
        "harmonic mean": 40,
    }


def test_missing_labels_are_named():
    with pytest.raises(DGIError, match="'cow' are not among"):
        ranking_scores(np.array([["cat"]]), ["cow"], LABELS, [])
    with pytest.raises(DGIError, match="lacks the labels 'car'"):
        ranking_scores(np.array([["cat"]]), ["cat"], LABELS, [], TREE[:-1])
