"""The same scores for a model, its untrained encoder and the raw features."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from dgi.estimators.dgi import DGI
from dgi.evaluate import Holdout, Score
from dgi.graph import Graph
from dgi.graph.device import GraphSource
from dgi.typing import Features

TRAINED = "trained"
UNTRAINED = "untrained"
NEIGHBOURS = "common neighbours"
_STANDARD_ERRORS = 2
_LEAST_POINTS = 0.3  # splits share most of their nodes, so a lead must also be enough to matter


@dataclass
class Comparison:
    """`scores[name][side]` is a score of the model or a baseline. The first decides the verdict."""

    scores: dict[str, dict[str, Score]] = field(default_factory=dict)

    def add(self, side: str, scores: list[Score]) -> None:
        """Record the scores of one side."""
        for score in scores:
            self.scores.setdefault(score.name, {})[side] = score

    @property
    def sides(self) -> list[str]:
        """The names of the sides, in the order in which they first appear."""
        return list(dict.fromkeys(side for row in self.scores.values() for side in row))

    @property
    def decisive(self) -> bool:
        """Whether the first score is of a task, and so says which side is better."""
        return next(iter(self.scores.values()))[TRAINED].unit == "percent"

    @property
    def misses_links(self) -> bool:
        """Whether counting common neighbours predicts edges better than the vectors do."""
        rows = (row for row in self.scores.values() if NEIGHBOURS in row)
        return any(_leads(row[NEIGHBOURS], row[TRAINED]) for row in rows)

    def verdict(self) -> tuple[bool, str]:
        """Return whether training added something, and a few sentences that say so."""
        name, row = next(iter(self.scores.items()))
        trained = row[TRAINED]
        untrained = row[UNTRAINED]
        figures = f"{name} is {trained.mean:.1f}%, against {untrained.mean:.1f}% untrained"
        helped = _leads(trained, untrained)
        if helped:
            words = f"Training helped: {figures}."
        elif _leads(untrained, trained):
            words = f"Training added nothing, and did harm: {figures}. --steps 0 skips it."
        else:
            words = f"Training added nothing that can be told from noise: {figures}."
        for side, other in row.items():
            if side not in (TRAINED, UNTRAINED):
                rank = "beat" if _leads(trained, other) else "do not clearly beat"
                words += f" The vectors {rank} {side}, at {other.mean:.1f}%."
        return helped, words


def sides(
    model: DGI, graph: Graph, source: GraphSource, vectors: Features
) -> Iterator[tuple[str, Features]]:
    """Yield each side's name and vectors. Raw features are as the model reads and scales them."""
    yield TRAINED, vectors
    yield UNTRAINED, model.clone(steps=0).fit_transform(graph)
    yield "raw features", source.prepared.features()


def compare_links(model: DGI, holdout: Holdout) -> Comparison:
    """Return each side's link scores. `model` must have been fitted to `holdout.graph` alone."""
    comparison = Comparison()
    source = model.prepare(holdout.graph)
    for side, vectors in sides(model, holdout.graph, source, model.transform(source)):
        comparison.add(side, holdout.scores(vectors))
    comparison.add(NEIGHBOURS, holdout.common_neighbours())
    return comparison


def _leads(score: Score, rival: Score) -> bool:
    """Tell whether `score` is clearly the higher, given that the runs of the two are paired."""
    gaps = np.subtract(score.runs, rival.runs)
    # The spread of resamples is itself a standard error.
    error = gaps.std() if score.resamples else gaps.std(ddof=1) / len(gaps) ** 0.5
    return bool(score.mean - rival.mean > max(_LEAST_POINTS, _STANDARD_ERRORS * error))
