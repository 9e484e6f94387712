"""Scoring one seed's vectors in the way that suits a data set."""

from typing import Any

import numpy as np

from dgi import evaluate
from dgi.datasets import Dataset, Split
from dgi.estimators.embedder import Embedder
from dgi.estimators.graph_estimator import pooled
from dgi.graph import Preprocessor
from dgi.matrices import as_array
from dgi.typing import Features


class Probe:
    """`paper` asks for the DGI authors' probe. Otherwise the labels and splits choose one."""

    def __init__(self, data: Dataset, name: str, seed: int, paper: bool) -> None:
        self.data, self.name, self.seed, self.paper = data, name, seed, paper
        self.labels, self.rows = data.labels, None
        self.level = None if data.level == "node" else data.level
        self.split = data.split(seed) if data.splits else None
        # Of a graph in a folder, only the labelled nodes' vectors need fit in memory.
        if self.split and data.graph.mapped and sum(map(len, self.split)) < len(data.labels):
            self.rows = np.concatenate(self.split)
            cuts = np.cumsum([len(rows) for rows in self.split[:2]])
            self.split = Split(*np.split(np.arange(len(self.rows)), cuts))
            self.labels = data.labels[self.rows]

    def embedded(self, model: Embedder[Any, Any, Any]) -> Features:
        graph = self.data.graph
        ids = None if self.rows is None else [graph.ids[row] for row in self.rows]
        return model.embed(graph, ids, self.level).vectors

    def raw(self, preprocessor: Preprocessor) -> Features:
        """The features as the model scales them, summed over each graph at that level."""
        graph = preprocessor.apply(self.data.graph)
        features = preprocessor.scaled(graph, self.rows)
        if self.data.level == "node" or graph.sizes is None:
            return features
        return pooled([as_array(features)], graph.sizes, features.shape[1], mean=False)

    def __call__(self, vectors: Features) -> float:
        """The test score."""
        labels, split = self.labels, self.split
        if split is None:
            return evaluate.nested_svm_probe(vectors, labels, self.seed).test
        if self.paper:
            return evaluate.linear_probe(vectors, labels, split.train, split.test, self.seed)
        if labels.ndim > 1:
            return evaluate.multilabel_probe(vectors, labels, split).test
        if self.name.startswith("ogbg-"):
            return evaluate.ogb_probe(vectors, labels, split, self.name).test
        return evaluate.logistic_probe(vectors, labels, split, self.data.metric).test
