"""Scores for embeddings."""

from dgi.evaluate.logistic import Scores, logistic_probe
from dgi.evaluate.probe import linear_probe

__all__ = ["Scores", "linear_probe", "logistic_probe"]
