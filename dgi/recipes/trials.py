"""One seed of a recipe: fit, and score the model beside its baselines."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dgi import datasets, evaluate
from dgi.datasets import Dataset, Recordings, ZeroShot
from dgi.datasets.files import places
from dgi.embeddings import Embeddings
from dgi.errors import DGIError
from dgi.estimators.cpc import CPC
from dgi.estimators.devise import DeViSE, image_vectors
from dgi.estimators.devise.backbones import IMAGE_MODEL
from dgi.estimators.dgi import DGI
from dgi.estimators.skipgram import SkipGram
from dgi.graph import Graph
from dgi.graph.preprocessor import Preprocessor
from dgi.io import read_embeddings
from dgi.io.images import Images
from dgi.recipes.probe import Probe
from dgi.recipes.recipe import Recipe
from dgi.sequences import Framing
from dgi.typing import Features, PathLike

type Scores = dict[str, float]


@dataclass(eq=False)
class Trial[DataT](ABC):
    """How a recipe is fitted and scored on one kind of data set."""

    recipe: Recipe
    data: DataT
    metric: str = "accuracy"

    @abstractmethod
    def __call__(self, make: Callable[..., Any], seed: int, output: PathLike | None) -> Scores:
        """Return test scores. "trained" is the model's, which `make` builds with any changes."""


@dataclass(eq=False)
class OnGraph(Trial[Dataset]):
    """Probes the vectors of nodes or graphs, beside the raw features and an untrained encoder."""

    def __post_init__(self) -> None:
        if self.recipe.probe != "paper":
            self.metric = self.data.metric
        elif self.data.level != "node" or self.data.labels.ndim > 1:
            raise DGIError("the probe 'paper' needs one class for each node")

    def __call__(self, make: Callable[..., Any], seed: int, output: PathLike | None) -> Scores:
        data = self.data
        seen = data.training_graph(seed) if self.recipe.inductive else data.graph
        trained = make().fit(seen)
        untrained = make(steps=0).fit(seen)
        probe = Probe(self.recipe, data, seed)
        if output:
            trained.export(data.graph, output, level=probe.level)
        # DeepWalk reads no features, so the baseline scales them as the default model does.
        preprocessor = (
            getattr(trained, "preprocessor_", None) or Preprocessor.fit(seen).preprocessor
        )
        return {
            "trained": probe(probe.embedded(trained)),
            "raw": probe(probe.raw(preprocessor)),
            "untrained": probe(probe.embedded(untrained)),
        }


class OnRecordings(Trial[Recordings]):
    """Probes the vectors of recordings, beside their mean spectra and an untrained encoder."""

    def __call__(self, make: Callable[..., Any], seed: int, output: PathLike | None) -> Scores:
        def probe(vectors: Features) -> float:
            return evaluate.logistic_probe(vectors, self.data.labels, self.data.split).test

        seen = sequences = self.data.sequences
        if self.recipe.inductive:
            seen = sequences.select(sequences.ids[row] for row in self.data.split.train)
        trained = make().fit(seen)
        if output:
            trained.export(sequences, output)
        spectra = Framing.fit(seen, "spectrum")[0].apply(sequences)
        return {
            "trained": probe(trained.transform(sequences)),
            "raw": probe(np.stack([frames.mean(0) for frames in spectra])),
            "untrained": probe(make(steps=0).fit(seen).transform(sequences)),
        }


class OnUnseenClasses(Trial[ZeroShot]):
    """Names the inputs of classes that training never saw, beside guessing the largest class."""

    def __call__(self, make: Callable[..., Any], seed: int, output: PathLike | None) -> Scores:
        data = self.data
        model = make()
        inputs: Graph | Images | Embeddings = data.inputs
        if isinstance(inputs, Images) and not model.settings.fine_tune:
            inputs = kept_vectors(inputs, model.backbone or IMAGE_MODEL)
            model = make(backbone=None)
        seen = np.isin(data.labels, data.seen)
        known, hidden = (np.where(side, data.labels, np.array(None)) for side in (seen, ~seen))
        unseen, sizes = np.unique(data.labels[~seen], return_counts=True)
        model.fit(inputs, known, label_vectors=data.descriptions)
        if output:
            model.export(inputs, output)
        return {
            "trained": model.score(inputs, hidden, unseen)["hit@1"],
            "largest class": 100 * float(sizes.max() / sizes.sum()),
        }


def kept_vectors(images: Images, backbone: str) -> Embeddings:
    """Return a frozen backbone's vectors. They take minutes and never vary, so they are cached."""
    _, folder = places("images")
    path = folder / f"{zlib.crc32(' '.join([backbone, *images.ids]).encode()):08x}.npz"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        image_vectors(images, backbone).save(path)
    return read_embeddings(path)


# For each method: its estimator, and the trial for each collection of data sets that it reads.
_GRAPHS = (datasets.DATASETS, OnGraph)
METHODS: dict[str, tuple[Any, list[tuple[dict[str, Any], Any]]]] = {
    "DGI": (DGI, [_GRAPHS]),
    "CPC": (CPC, [_GRAPHS, (datasets.RECORDINGS, OnRecordings)]),
    "DeViSE": (DeViSE, [(datasets.ZERO_SHOT, OnUnseenClasses)]),
    "SkipGram": (SkipGram, [_GRAPHS]),
}
