"""Scoring one seed's vectors in the way that suits a data set."""

from typing import Any

import numpy as np

from dgi import evaluate
from dgi.datasets import Dataset, Split
from dgi.estimators.embedder import Embedder
from dgi.estimators.graph_estimator import pooled
from dgi.graph.preprocessor import Preprocessor
from dgi.matrices import as_array
from dgi.recipes.recipe import Recipe
from dgi.typing import Features


class Probe:
    """The DGI authors' probe if the recipe says so, or the one that suits the labels and splits."""

    def __init__(self, recipe: Recipe, data: Dataset, seed: int) -> None:
        self.recipe = recipe
        self.data = data
        self.seed = seed
        self.rows = None
        self.level = None if data.level == "node" else data.level
        self.split = data.split(seed) if data.splits else None
        # Of a graph in a folder, only the labelled nodes' vectors need fit in memory.
        if self.split and data.graph.mapped and sum(map(len, self.split)) < len(data.labels):
            self.rows = np.concatenate(self.split)
            cuts = np.cumsum([len(rows) for rows in self.split[:2]])
            self.split = Split(*np.split(np.arange(len(self.rows)), cuts))

    def embedded(self, model: Embedder[Any, Any, Any]) -> Features:
        """Return the model's vectors, [items, dim], for the nodes or graphs that are scored."""
        graph = self.data.graph
        ids = None if self.rows is None else [graph.ids[row] for row in self.rows]
        return model.embed(graph, ids, self.level).vectors

    def raw(self, preprocessor: Preprocessor) -> Features:
        """Return those items' features as the model scales them. A graph's are its nodes' sum."""
        graph = self.data.graph
        features = preprocessor.apply(graph).features(self.rows)
        if self.data.level == "node" or graph.sizes is None:
            return features
        return pooled([as_array(features)], graph.sizes, features.shape[1], mean=False)

    def __call__(self, vectors: Features) -> float:
        """Return the test score of `vectors`, in percent."""
        labels = self.data.labels if self.rows is None else self.data.labels[self.rows]
        split = self.split
        if split is None:
            return evaluate.nested_svm_probe(vectors, labels, self.seed).test
        if self.recipe.probe == "paper":
            return evaluate.linear_probe(vectors, labels, split.train, split.test, self.seed)
        if labels.ndim > 1:
            return evaluate.multilabel_probe(vectors, labels, split).test
        if self.recipe.dataset.lower().startswith("ogbg-"):
            return evaluate.ogb_probe(vectors, labels, split, self.recipe.dataset.lower()).test
        return evaluate.logistic_probe(vectors, labels, split, self.data.metric).test
