"""Running a recipe over several seeds."""

import logging
import time
from dataclasses import dataclass
from functools import partial
from statistics import fmean, pstdev

from dgi.errors import DGIError, require_known
from dgi.recipes.recipe import Recipe
from dgi.recipes.trials import METHODS
from dgi.typing import PathLike

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    """The test score over `seeds` seeds. `scores` has each seed's, and `std` is their deviation.

    `gains` has each seed's lead over its own untrained encoder, if it has one.
    """

    recipe: str
    method: str
    metric: str
    unit: str
    split: str
    mean: float
    std: float
    seeds: int
    scores: list[float]
    gains: list[float]
    baselines: dict[str, float]
    published: float | None
    published_for: str | None
    seconds: float


def run(
    recipe: Recipe, seeds: int = 1, output: PathLike | None = None, **overrides: object
) -> Result:
    """Fit and probe with successive seeds. `output` gets the first seed's embeddings."""
    if seeds < 1:
        raise DGIError(f"seeds must be at least 1, not {seeds}")
    require_known("probe", recipe.probe, ["standard", "paper"])
    started = time.perf_counter()
    estimator, collections = METHODS[require_known("method", recipe.method, METHODS)]
    make = partial(estimator, **recipe.model | overrides)
    first = make()
    choices = {name: (load, kind) for table, kind in collections for name, load in table.items()}
    load, trial_class = choices[require_known("data set", recipe.dataset.lower(), choices)]
    # One worker at a time, since loading may fill a cache that they share.
    trial = trial_class(recipe, first.workers.in_turn(load))
    runs: list[dict[str, float]] = []
    for seed in range(first.settings.seed, first.settings.seed + seeds):
        runs.append(trial(partial(make, seed=seed), seed, None if runs else output))
        log.info("seed %d: %.1f%%", seed, runs[-1]["trained"])
    gains = [result["trained"] - result["untrained"] for result in runs if "untrained" in result]
    scores = [result.pop("trained") for result in runs]
    return Result(
        recipe=recipe.name,
        method=recipe.method,
        metric=trial.metric,
        unit="percent",
        split=trial.data.protocol,
        mean=fmean(scores),
        std=pstdev(scores),
        seeds=seeds,
        scores=scores,
        gains=gains,
        baselines={name: fmean(result[name] for result in runs) for name in runs[0]},
        published=recipe.published,
        published_for=recipe.published_for,
        seconds=time.perf_counter() - started,
    )
