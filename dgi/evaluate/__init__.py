"""Scores for embeddings."""

from dgi.evaluate.probe import linear_probe

__all__ = ["linear_probe"]
