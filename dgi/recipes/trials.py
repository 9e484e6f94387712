"""One seed of a recipe: fit, and score the model beside its baselines."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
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
from dgi.graph import Preprocessor
from dgi.io import read_embeddings
from dgi.io.images import Images
from dgi.recipes.probe import Probe
from dgi.recipes.recipe import Recipe
from dgi.sequences import Framing
from dgi.typing import PathLike

Scores = dict[str, float]


class Trial(ABC):
    metric = "accuracy"
    split: str

    @abstractmethod
    def __call__(self, make: Callable[..., Any], seed: int, output: PathLike | None) -> Scores:
        """Test scores, of which "trained" is the model's. `make` builds it, with any changes."""


class OnGraph(Trial):
    def __init__(self, recipe: Recipe, data: Dataset) -> None:
        self.recipe, self.data, self.split = recipe, data, data.protocol
        self.paper = recipe.probe == "paper"
        if self.paper and (data.level != "node" or data.labels.ndim > 1):
            raise DGIError("the probe 'paper' needs one class for each node")
        self.metric = "accuracy" if self.paper else data.metric

    def __call__(self, make: Callable[..., Any], seed: int, output: PathLike | None) -> Scores:
        data = self.data
        seen = data.training_graph(seed) if self.recipe.inductive else data.graph
        trained, untrained = make().fit(seen), make(steps=0).fit(seen)
        probe = Probe(data, self.recipe.dataset.lower(), seed, self.paper)
        if output:
            trained.export(data.graph, output, level=probe.level)
        # DeepWalk reads no features, so the baseline scales them as the default model does.
        preprocessor = getattr(trained, "preprocessor_", None) or Preprocessor.fit(seen)[0]
        return {
            "trained": probe(probe.embedded(trained)),
            "raw": probe(probe.raw(preprocessor)),
            "untrained": probe(probe.embedded(untrained)),
        }


class OnRecordings(Trial):
    def __init__(self, recipe: Recipe, data: Recordings) -> None:
        self.data, self.split, self.seen = data, data.protocol, data.sequences
        if recipe.inductive:
            self.seen = data.sequences.select(data.sequences.ids[row] for row in data.split.train)

    def __call__(self, make: Callable[..., Any], seed: int, output: PathLike | None) -> Scores:
        data, trained = self.data, make().fit(self.seen)
        if output:
            trained.export(data.sequences, output)
        spectra = Framing.fit(self.seen, "spectrum")[0].apply(data.sequences)
        vectors = {
            "trained": trained.transform(data.sequences),
            "raw": np.stack([frames.mean(0) for frames in spectra]),
            "untrained": make(steps=0).fit(self.seen).transform(data.sequences),
        }
        return {
            k: evaluate.logistic_probe(z, data.labels, data.split).test for k, z in vectors.items()
        }


class OnUnseenClasses(Trial):
    def __init__(self, recipe: Recipe, data: ZeroShot) -> None:
        self.data, self.split = data, data.protocol

    def __call__(self, make: Callable[..., Any], seed: int, output: PathLike | None) -> Scores:
        data, model, inputs = self.data, make(), self.data.inputs
        frozen: Any = inputs
        if isinstance(inputs, Images) and not model.settings.fine_tune:
            frozen, model = kept_vectors(inputs, model.backbone or IMAGE_MODEL), make(backbone=None)
        seen = np.isin(data.labels, data.seen)
        known, hidden = (np.where(side, data.labels, np.array(None)) for side in (seen, ~seen))
        unseen, sizes = np.unique(data.labels[~seen], return_counts=True)
        model.fit(frozen, known, label_vectors=data.descriptions)
        if output:
            model.export(frozen, output)
        return {
            "trained": model.score(frozen, hidden, unseen)["hit@1"],
            "largest class": 100 * float(sizes.max() / sizes.sum()),
        }


def kept_vectors(images: Images, backbone: str) -> Embeddings:
    """A frozen backbone gives the same every time, and takes minutes, so the cache keeps them."""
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
