"""Reading and running a recipe."""

import logging
import time
import tomllib
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from dgi import datasets
from dgi.errors import DGIError, require_known
from dgi.estimators import DGI
from dgi.evaluate import linear_probe, logistic_probe
from dgi.graph import Features
from dgi.io import Embeddings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """`model` holds arguments of `DGI`, and `published` the paper's accuracy in percent."""

    name: str
    dataset: str
    model: dict[str, Any] = field(default_factory=dict)
    published: float | None = None
    probe: str = "logistic"


@dataclass(frozen=True)
class Result:
    """The test score over `seeds` seeds. `scores` has each seed's, and `std` is their deviation."""

    recipe: str
    metric: str
    unit: str
    split: str
    mean: float
    std: float
    seeds: int
    scores: list[float]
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
    kinds: dict[str, Any] = {"dataset": str, "model": dict, "published": int | float, "probe": str}
    for key, value in entries.items():
        if not isinstance(value, kinds[require_known(f"key in {name}:", key, kinds)]):
            raise DGIError(f"{name}: {key} cannot be {value!r}")
    if "dataset" not in entries:
        raise DGIError(f"{name} names no dataset")
    return Recipe(Path(name).stem, **entries)


def run(recipe: Recipe, seeds: int = 1, **overrides: Any) -> tuple[Result, Embeddings]:
    """Fit and probe with successive seeds. The embeddings are those of the first seed."""
    if seeds < 1:
        raise DGIError(f"seeds must be at least 1, not {seeds}")
    paper = require_known("probe", recipe.probe, ["logistic", "paper"]) == "paper"
    started = time.perf_counter()
    arguments = recipe.model | overrides
    first_seed = DGI(**arguments).settings.seed
    data = datasets.load(recipe.dataset)
    scores: dict[str, list[float]] = {"trained": [], "untrained": [], "raw": []}
    for seed in range(first_seed, first_seed + seeds):
        arguments["seed"] = seed
        model = DGI(**arguments)
        trained = model.fit_transform(data.graph)
        if seed == first_seed:
            embeddings = Embeddings(data.graph.ids, trained)
        untrained: dict[str, Any] = arguments | {"steps": 0}
        rivals: dict[str, Features] = {
            "trained": trained,
            "untrained": DGI(**untrained).fit_transform(data.graph),
            "raw": model.scaling_.apply(data.graph),
        }
        split = data.split(seed)
        for name, vectors in rivals.items():
            scores[name].append(
                linear_probe(vectors, data.labels, split.train, split.test, seed)
                if paper
                else logistic_probe(vectors, data.labels, split, data.metric).test
            )
        log.info("seed %d: %.1f%%", seed, scores["trained"][-1])
    result = Result(
        recipe=recipe.name,
        metric="accuracy" if paper else data.metric,
        unit="percent",
        split=data.protocol,
        mean=fmean(scores["trained"]),
        std=pstdev(scores["trained"]),
        seeds=seeds,
        scores=scores["trained"],
        baselines={name: fmean(scores[name]) for name in ("raw", "untrained")},
        published=recipe.published,
        seconds=time.perf_counter() - started,
    )
    return result, embeddings
