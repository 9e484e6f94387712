"""Predicting and recommending links."""

from dgi.estimators.links.estimator import LinkPredictor
