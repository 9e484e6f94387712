"""The same scores for a model, its untrained encoder and the raw features."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from dgi.estimators.dgi import DGI
from dgi.evaluate import Holdout, Score
from dgi.graph.device import GraphSource
from dgi.typing import Features

TRAINED = "trained"
UNTRAINED = "untrained"
NEIGHBOURS = "common neighbours"
DEGREES = "the product of degrees"
_POOR_AUC = 60
_STANDARD_ERRORS = 2
_LEAST_POINTS = 0.3  # splits share most of their nodes, so a lead must also be enough to matter


@dataclass
class Comparison:
    """`scores[name][side]` is a score of the model or a baseline. The first decides the verdict."""

    scores: dict[str, dict[str, Score]] = field(default_factory=dict)
    on_own_edges: bool = False  # whether that score is on edges that the vectors were made from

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
        """Whether a count that needs no vectors predicts edges better than the vectors do."""
        rivals = ((row, side) for row in self.scores.values() for side in (NEIGHBOURS, DEGREES))
        return any(side in row and _leads(row[side], row[TRAINED]) for row, side in rivals)

    def verdict(self) -> tuple[bool, str]:
        """Return whether all is well, and a few sentences that say so. A failure comes first."""
        name, row = next(iter(self.scores.items()))
        trained = row[TRAINED]
        untrained = row[UNTRAINED]
        baselines = row.keys() - {TRAINED, UNTRAINED}
        strongest = max(sorted(baselines), key=lambda side: row[side].mean)
        rival = row[strongest]
        beats = _leads(trained, rival)
        figures = f"{name} is {trained.mean:.1f}%, against {rival.mean:.1f}%"
        if name.startswith("link") and trained.mean < _POOR_AUC:
            beats = False
            words = f"The vectors fail to predict links: {figures} for {strongest}."
        elif beats:
            words = f"The vectors beat {strongest}, the strongest baseline: {figures}."
        elif _leads(rival, trained):
            words = f"The vectors do worse than {strongest}: {figures}."
        else:
            words = f"The vectors do no better than {strongest}: {figures}."
        if self.on_own_edges:
            return False, (
                f"{words} They were made from these edges, so the figure is an upper limit; "
                "labels or --holdout-edges give a fair one."
            )
        before = f"from {untrained.mean:.1f}% untrained"
        if _leads(untrained, trained):
            return False, f"Training did harm, {before}; --steps 0 skips it. {words}"
        if _leads(trained, untrained):
            return beats, f"{words} Training helped, {before}."
        return beats, f"{words} Training added nothing that can be told from noise."


def sides(model: DGI, source: GraphSource, vectors: Features) -> Iterator[tuple[str, Features]]:
    """Yield each side's name and vectors. Raw features are as the model reads and scales them."""
    yield TRAINED, vectors
    yield UNTRAINED, model.untrained_vectors(source)
    yield "raw features", source.prepared.features()


def compare_links(model: DGI, holdout: Holdout) -> Comparison:
    """Return each side's link scores. `model` must have been fitted to `holdout.graph` alone."""
    comparison = Comparison()
    source = model.prepare(holdout.graph)
    for side, vectors in sides(model, source, model.transform(source)):
        comparison.add(side, holdout.scores(vectors))
    add_link_baselines(comparison, holdout)
    return comparison


def add_link_baselines(comparison: Comparison, holdout: Holdout) -> None:
    """Add the counts that predict links with no vectors."""
    comparison.add(DEGREES, holdout.degree_product())
    types = holdout.graph.type_of
    # Across types, as between a user and an item, there is seldom a neighbour in common.
    if types is None or np.equal(*types[holdout.pairs]).mean() > 0.5:
        comparison.add(NEIGHBOURS, holdout.common_neighbours())


def _leads(score: Score, rival: Score) -> bool:
    """Tell whether `score` is clearly the higher, given that the runs of the two are paired."""
    gaps = np.subtract(score.runs, rival.runs)
    # The spread of resamples is itself a standard error.
    error = gaps.std() if score.resamples else gaps.std(ddof=1) / len(gaps) ** 0.5
    return bool(score.mean - rival.mean > max(_LEAST_POINTS, _STANDARD_ERRORS * error))
