"""Scores for embeddings."""

from dgi.evaluate.classes import class_scores, random_splits
from dgi.evaluate.clusters import cluster_scores
from dgi.evaluate.geometry import geometry_scores
from dgi.evaluate.graphs import nested_svm_probe, ogb_probe
from dgi.evaluate.links import Holdout, hold_out
from dgi.evaluate.logistic import Scores, logistic_probe
from dgi.evaluate.multilabel import multilabel_probe
from dgi.evaluate.probe import linear_probe
from dgi.evaluate.score import Score
from dgi.evaluate.summary import score_embeddings
from dgi.evaluate.zero_shot import hierarchical_precision, hit_at_k, ranking_scores, seen_and_unseen

__all__ = [
    "Holdout",
    "Score",
    "Scores",
    "class_scores",
    "cluster_scores",
    "geometry_scores",
    "hierarchical_precision",
    "hit_at_k",
    "hold_out",
    "linear_probe",
    "logistic_probe",
    "multilabel_probe",
    "nested_svm_probe",
    "ogb_probe",
    "random_splits",
    "ranking_scores",
    "score_embeddings",
    "seen_and_unseen",
]
