"""Reading and running a recipe."""

import logging
import time
import tomllib
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

import numpy as np

from dgi import datasets
from dgi.errors import DGIError, require_known
from dgi.estimators import DGI
from dgi.io.atomic import PathLike
from dgi.recipes.probe import Probe

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """`model` holds arguments of `DGI`, and `published` a paper's score in percent.

    An `inductive` fit never sees a validation or test node.
    """

    name: str
    dataset: str
    model: dict[str, Any] = field(default_factory=dict)
    published: float | None = None
    probe: str = "standard"
    inductive: bool = False


@dataclass(frozen=True)
class Result:
    """The test score over `seeds` seeds. `scores` has each seed's, and `std` is their deviation.

    `gains` has each seed's lead over its own untrained encoder.
    """

    recipe: str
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
    seconds: float


def read_recipe(name: str) -> Recipe:
    """A built-in recipe, or the one in a file whose name ends in .toml."""
    built_in = {
        Path(file.name).stem: file for file in files(__package__).iterdir() if ".toml" in file.name
    }
    if name.lower().endswith(".toml"):
        content = Path(name).read_bytes()
    else:
        content = built_in[require_known("recipe", name.lower(), sorted(built_in))].read_bytes()
    try:
        entries = tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise DGIError(f"{name} is not valid TOML: {error}") from error
    kinds: dict[str, Any] = {
        "dataset": str,
        "model": dict,
        "published": int | float,
        "probe": str,
        "inductive": bool,
    }
    for key, value in entries.items():
        if not isinstance(value, kinds[require_known(f"key in {name}:", key, kinds)]):
            raise DGIError(f"{name}: {key} cannot be {value!r}")
    if "dataset" not in entries:
        raise DGIError(f"{name} names no dataset")
    return Recipe(Path(name).stem, **entries)


def run(recipe: Recipe, seeds: int = 1, output: PathLike | None = None, **overrides: Any) -> Result:
    """Fit and probe with successive seeds. `output` gets the first seed's embeddings."""
    if seeds < 1:
        raise DGIError(f"seeds must be at least 1, not {seeds}")
    paper = require_known("probe", recipe.probe, ["standard", "paper"]) == "paper"
    started = time.perf_counter()
    arguments = recipe.model | overrides
    first = DGI(**arguments)
    # One worker at a time, since loading may fill a cache that they share.
    data = first.team.in_turn(lambda: datasets.load(recipe.dataset))
    if paper and (data.level != "node" or data.labels.ndim > 1):
        raise DGIError("the probe 'paper' needs one class for each node")
    scores: dict[str, list[float]] = {"trained": [], "untrained": [], "raw": []}
    for seed in range(first.settings.seed, first.settings.seed + seeds):
        seen = data.training_graph(seed) if recipe.inductive else data.graph
        changes: list[dict[str, Any]] = [{"seed": seed}, {"seed": seed, "steps": 0}]
        trained, untrained = (DGI(**arguments | change).fit(seen) for change in changes)
        if output and not scores["trained"]:
            trained.export(data.graph, output, level=data.level)
        probe = Probe(data, recipe.dataset.lower(), seed, paper)
        scores["trained"].append(probe(probe.embedded(trained)))
        scores["untrained"].append(probe(probe.embedded(untrained)))
        scores["raw"].append(probe(probe.raw(trained)))
        log.info("seed %d: %.1f%%", seed, scores["trained"][-1])
    return Result(
        recipe=recipe.name,
        metric="accuracy" if paper else data.metric,
        unit="percent",
        split=data.protocol,
        mean=fmean(scores["trained"]),
        std=pstdev(scores["trained"]),
        seeds=seeds,
        scores=scores["trained"],
        gains=np.subtract(scores["trained"], scores["untrained"]).tolist(),
        baselines={name: fmean(scores[name]) for name in ("raw", "untrained")},
        published=recipe.published,
        seconds=time.perf_counter() - started,
    )
