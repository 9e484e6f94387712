"""Scores for embeddings."""

from dgi.evaluate.graphs import nested_svm_probe, ogb_probe
from dgi.evaluate.logistic import Scores, logistic_probe
from dgi.evaluate.multilabel import multilabel_probe
from dgi.evaluate.probe import linear_probe

__all__ = [
    "Scores",
    "linear_probe",
    "logistic_probe",
    "multilabel_probe",
    "nested_svm_probe",
    "ogb_probe",
]
