"""The DeViSE estimator."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from dgi import evaluate
from dgi.batches import RowBatches
from dgi.devices import seeded
from dgi.embeddings import Embeddings
from dgi.errors import DGIError, few, require_unchanged
from dgi.estimators.devise import backbones
from dgi.estimators.devise.backbones import Backbone, Nodes
from dgi.estimators.devise.calibration import seen_penalty
from dgi.estimators.devise.items import Inputs, Items, as_items
from dgi.estimators.devise.labels import (
    InputLabels,
    LabelSource,
    as_labels,
    chosen_vectors,
    labels_of,
    unit_vectors,
)
from dgi.estimators.dgi import DGI
from dgi.estimators.embedder import Embedder, VectorChunks, as_vectors
from dgi.estimators.parts import Parts, Registries
from dgi.features.sentences import text_fingerprint
from dgi.graph.preprocessor import Preprocessor
from dgi.ids import rows_named
from dgi.isolation import isolated
from dgi.logs import quietly
from dgi.methods import LabelEmbedding
from dgi.mi import BOUNDS, Attraction, Distance, Dot, HingeRank, Infomax
from dgi.ops import top_k
from dgi.settings import DeViSESettings
from dgi.storage.model_file import packed, unpacked
from dgi.storage.rankings import Ranking
from dgi.typing import Ids, Record, Vectors

log = logging.getLogger(__name__)

_EPOCHS = 10
_LEAST_STEPS = 200
_LEARNED_WIDTH = 128
_FINE_TUNING_BATCH = 16


class DeViSE(Embedder[DeViSESettings, LabelEmbedding, Inputs], kind="DeViSE"):
    """Maps inputs into a fixed space of label vectors, so it can name labels that it never saw.

    Inputs are arrays, images or a graph's nodes. Their `backbone` is your own module, the name of
    a Hugging Face image model, or a `DGI`. Any field of `dgi.settings.DeViSESettings` may be set.

    After `fit`, `labels_` has the training labels, `label_vectors_` all that were given, and
    `seen_penalty_` what the former lose when they compete with others.
    """

    backbone_: Backbone
    labels_: list[str]
    label_vectors_: Embeddings
    seen_penalty_: float

    def __init__(self, backbone: str | nn.Module | DGI | None = None, **settings: object) -> None:
        super().__init__(backbone=backbone, **settings)

    @property
    def backbone(self) -> str | nn.Module | DGI | None:
        """The backbone as it was given."""
        given: str | nn.Module | DGI | None = self.get_params().get("backbone")
        return given

    @property
    def preprocessor_(self) -> Preprocessor:
        """How the backbone prepares a graph."""
        if not isinstance(self.backbone_, Nodes):
            raise DGIError(f"the model was fitted to {self.backbone_.kind}, not to a graph")
        return self.backbone_.model.preprocessor_

    @isolated
    def fit(
        self, inputs: Inputs, labels: InputLabels = None, *, label_vectors: LabelSource = "names"
    ) -> Self:
        """Train the map from the inputs to their labels' vectors.

        `labels` has a name or None for each input, or maps ids to names, or is a file of both.
        `label_vectors` is a file of vectors, `Embeddings`, a `SkipGram`, or a mapping from names to
        vectors or to descriptions. "names" encodes the labels' own names, and "learned" trains
        vectors for the seen labels alone.
        """
        settings = self.settings
        items = as_items(inputs)
        if not settings.fine_tune and "fine_tune_rate" in self.given:
            log.warning("fine_tune_rate has no effect, as fine_tune is 0")
        seen, rows, targets = self._labelled_rows(items, labels)
        learn = isinstance(label_vectors, str) and label_vectors == "learned"
        with seeded(settings.seed, self.device):
            source = _label_source(label_vectors, seen)
            known = unit_vectors(source, settings.text_model)
            table = torch.from_numpy(chosen_vectors(known, seen).vectors).to(self.device)
            backbone = backbones.backbone_for(items, self.backbone, settings.seed, self._running())
            vectors = backbone.vectors(items.data, rows).to(self.device)
            model, losses = self._fit_map(vectors, targets, table, learn)
            penalty = 0.0 if learn else self._calibrate(vectors, targets, table)
            if settings.fine_tune:
                losses += self._fine_tune(model, backbone, items, rows, targets)
        if learn:
            known = Embeddings(seen, as_vectors(normalize(model.labels.detach())))
        self.backbone_ = backbone
        self.labels_ = seen
        self.label_vectors_ = known
        self.seen_penalty_ = penalty
        from_text = isinstance(source, dict)
        self._text_fingerprint = text_fingerprint(settings.text_model) if from_text else None
        self._keep(model, losses, settings)
        return self

    def predict(
        self, inputs: Inputs, candidates: LabelSource | None = None, k: int = 1, **more: Any
    ) -> NDArray[Any]:
        """Return the names of each input's `k` best labels, [inputs, k]. See `rank`."""
        return self.rank(inputs, candidates, k, **more).labels

    @isolated
    def rank(
        self,
        inputs: Inputs,
        candidates: LabelSource | None = None,
        k: int = 1,
        *,
        seen_penalty: float | None = None,
    ) -> Ranking:
        """Return each input's `k` best `candidates`, by cosine less the penalty on seen labels.

        `candidates` is a list of names, or new vectors as `fit` takes them. The default is the
        training labels.
        """
        items = as_items(inputs)
        among = self._candidates(candidates)
        return Ranking(items.ids, *self._ranked(items, None, among, k, seen_penalty), among.ids)

    @isolated
    def score(
        self,
        inputs: Inputs,
        labels: InputLabels = None,
        candidates: LabelSource | None = None,
        k: int = 5,
        *,
        hierarchy: Iterable[tuple[object, object]] | None = None,
        seen_penalty: float | None = None,
    ) -> dict[str, float]:
        """Return percent scores on the labelled inputs. `hierarchy` has (parent, child) pairs."""
        items = as_items(inputs)
        among = self._candidates(candidates)
        true = labels_of(items, labels)
        best, _ = self._ranked(items, torch.tensor([*true]), among, k, seen_penalty)
        return evaluate.ranking_scores(best, [*true.values()], among.ids, self.labels_, hierarchy)

    def _is_part(self, name: str, value: object) -> bool:
        is_estimator = name == "backbone" and isinstance(value, DGI | None)
        return super()._is_part(name, value) and not is_estimator

    def _resolve(self, given: Record, parts: Record) -> DeViSESettings:
        if isinstance(given.get("backbone"), DGI):  # it is saved whole, with its own settings
            given = given | {"backbone": None}
        settings = DeViSESettings.of(given)
        custom: Registries = {"backbone": {}} if "backbone" in parts else {}
        Parts({**_bounds(settings.margin), **custom}, settings, parts).check()
        return settings

    def _unread(self, settings: DeViSESettings, parts: Record) -> dict[str, str]:
        unread = {}
        if settings.bound in ("hinge", "first-violator", "l2"):
            unread["temperature"] = f"the bound is {settings.bound!r}"
        if settings.bound not in ("hinge", "first-violator"):
            unread["margin"] = f"the bound is {settings.bound!r}"
        return unread

    def _move_to_device(self) -> None:
        super()._move_to_device()
        self.backbone_.move_to(self.device)

    def _running(self) -> Record:
        return {"device": self.device, "progress": self.progress}

    def _assemble(self, centre: Tensor, table: Tensor, learn: bool) -> LabelEmbedding:
        settings = self.settings
        bound = Parts(_bounds(settings.margin), settings, self.parts).build("bound")
        # The hinge has a margin in place of a temperature.
        scaled = Dot(1 if isinstance(bound, HingeRank) else settings.temperature)
        infomax = Infomax(Distance() if settings.bound == "l2" else scaled, bound)
        return LabelEmbedding(centre, table, infomax, learn)

    def _labelled_rows(self, items: Items, labels: InputLabels) -> tuple[list[str], Tensor, Tensor]:
        """Return the labels' names, the rows that have one, and its place among the names."""
        label_of = labels_of(items, labels)
        names, targets = np.unique([*label_of.values()], return_inverse=True)
        if len(names) < 2:
            raise DGIError(f"training needs two labels or more, not {few(names.tolist())}")
        return names.tolist(), torch.tensor([*label_of]), torch.from_numpy(targets).to(self.device)

    def _fit_map(
        self, inputs: Tensor, targets: Tensor, table: Tensor, learn: bool = False
    ) -> tuple[LabelEmbedding, list[float]]:
        """Train a new map from `inputs` to the rows `targets` of `table`; return it with losses."""
        model = self._assemble(inputs.mean(0), table, learn)
        order = RowBatches(len(inputs), self.settings.batch_size or len(inputs), self.settings.seed)
        directions = model.directions(inputs)

        def batch(number: int) -> tuple[Tensor, Tensor]:
            rows = order(number).to(inputs.device)
            return directions.index_select(0, rows), targets.index_select(0, rows)

        settings = self._in_steps(self.settings, order, _EPOCHS, _LEAST_STEPS)
        return model, self._train(model, batch, settings)

    def _calibrate(self, inputs: Tensor, targets: Tensor, table: Tensor) -> float:
        """Return the penalty on seen labels. The leader cross-validates it alone, and quietly."""

        def cross_validate() -> float:
            alone = self.clone(distributed=False, progress=False, device=self.device)
            with quietly():
                return seen_penalty(inputs, targets, table, lambda *fold: alone._fit_map(*fold)[0])

        return 0.0 if self.settings.steps == 0 else self.workers.from_leader(cross_validate)

    def _fine_tune(
        self, model: LabelEmbedding, backbone: Backbone, items: Items, rows: Tensor, targets: Tensor
    ) -> list[float]:
        """Train the backbone together with the map, and return the losses."""
        if not any(weights.requires_grad for weights in backbone.module.parameters()):
            raise DGIError("fine_tune needs a backbone with weights to train")
        settings = self.settings
        encode = backbone.encoder(items.data)
        size = len(rows) if isinstance(backbone, Nodes) else _FINE_TUNING_BATCH
        order = RowBatches(len(rows), size, settings.seed)

        def batch(number: int) -> tuple[Tensor, Tensor]:
            # Small batches would spoil batch norm's statistics. cuDNN's recurrent layers have
            # no gradient outside training.
            for layer in backbone.module.modules():
                layer.training = isinstance(layer, nn.RNNBase)
            chosen = order(number)
            return encode(rows[chosen]), targets[chosen]

        tuning = replace(settings, steps=settings.fine_tune, learning_rate=settings.fine_tune_rate)
        return self._train(_Together(model, backbone.module), batch, tuning)

    def _candidates(self, candidates: LabelSource | None) -> Embeddings:
        """Return the candidates' unit vectors. The text model encodes new or described labels."""
        self._require_fitted()
        if isinstance(candidates, str):
            raise DGIError(f"candidates must be a list, such as [{candidates!r}]")
        given = as_labels(self.labels_ if candidates is None else candidates)
        known = self.label_vectors_
        text_model = self.settings_.text_model
        if isinstance(given, Embeddings):
            if given.vectors.shape[1] != known.vectors.shape[1]:
                raise DGIError(
                    f"the candidates' vectors have {given.vectors.shape[1]} numbers, "
                    f"and the model's {known.vectors.shape[1]}"
                )
            return chosen_vectors(unit_vectors(given, text_model), given.ids)
        if self._text_fingerprint is None and any(given.values()):
            raise DGIError("the model's label vectors are not a text model's; pass vectors")
        new = {name: text for name, text in given.items() if text or name not in known}
        if self._text_fingerprint is not None and new:
            require_unchanged(text_model, self._text_fingerprint, text_fingerprint(text_model))
            log.info("encoding the labels %s", few(new))
            vectors = np.vstack([known.vectors, unit_vectors(new, text_model).vectors])
            known = Embeddings([*known.ids, *new], vectors)  # of equal names, the last counts
        return chosen_vectors(known, [*given])

    def _ranked(
        self, items: Items, rows: Tensor | None, labels: Embeddings, k: int, penalty: float | None
    ) -> tuple[NDArray[Any], Vectors]:
        """Return the names and the scores of the best labels, each [rows, k]."""
        if not isinstance(k, Integral) or k < 1:
            raise DGIError(f"k must be a whole number from 1, not {k!r}")
        names = np.array(labels.ids, object)
        seen = set(self.labels_)
        is_seen = torch.tensor([name in seen for name in names])
        penalty = self.seen_penalty_ if penalty is None else penalty
        penalties = is_seen * (0 if is_seen.all() else penalty)
        # One more column takes the penalty off within the product.
        keys = torch.cat([torch.from_numpy(labels.vectors), -penalties[:, None].float()], 1)
        queries = pad(self._projected(items, rows), (0, 1), value=1)
        scores, best = top_k(queries, keys.to(self.device), min(k, len(names)))
        return names[best.cpu().numpy()], as_vectors(scores)

    @torch.no_grad()
    def _projected(self, items: Items, rows: Tensor | None) -> Tensor:
        kind = backbones.kind_of(items)
        if kind != self.backbone_.kind:
            raise DGIError(f"the model was fitted to {self.backbone_.kind}, not to {kind}")
        rows = torch.arange(len(items.ids)) if rows is None else rows
        vectors = self.backbone_.vectors(items.data, rows)
        return normalize(self.model_.project(vectors.to(self.device)))

    def _chunks(
        self,
        data: Inputs | None,
        ids: Ids,
        level: str | None,
        representation: str | None,
        scratch: Path | None,
    ) -> VectorChunks:
        self._choose("level", level)
        self._choose("representation", representation)
        items = as_items(data)
        rows = rows_named(items.ids, ids, "there is no input")
        vectors = as_vectors(self._projected(items, torch.tensor(rows)))
        return VectorChunks([items.ids[row] for row in rows], vectors.shape[1], iter([vectors]))

    def _feature_columns(self) -> tuple[str, ...]:
        return self.preprocessor_.feature_columns if isinstance(self.backbone_, Nodes) else ()

    def _statistics(self) -> tuple[Record, dict[str, Tensor]]:
        backbone, weights = self.backbone_.state(tuned=bool(self.settings_.fine_tune))
        record = {
            "inputs": self.backbone_.kind,
            "backbone": backbone,
            "labels": self.labels_,
            "text_mark": self._text_fingerprint,
            "seen_penalty": self.seen_penalty_,
        }
        tensors = {
            "known.names": packed(self.label_vectors_.ids),
            "known.vectors": torch.from_numpy(self.label_vectors_.vectors),
        }
        return record, tensors | {f"backbone.{name}": tensor for name, tensor in weights.items()}

    def _restore(self, record: Record, tensors: dict[str, Tensor]) -> LabelEmbedding:
        names = [name for name in tensors if name.startswith("backbone.")]
        weights = {name.removeprefix("backbone."): tensors.pop(name) for name in names}
        parts = record["inner parts"] if record["inputs"] == Nodes.kind else self.parts
        self.backbone_ = backbones.restored_backbone(
            record["inputs"], record["backbone"], weights, parts, self._running()
        )
        if isinstance(self.backbone_, Nodes):
            self._arguments["backbone"] = self.backbone_.model.clone()
        ids = unpacked(tensors.pop("known.names"))
        self.label_vectors_ = Embeddings(ids, tensors.pop("known.vectors").numpy())
        self.labels_ = record["labels"]
        self.seen_penalty_ = record["seen_penalty"]
        self._text_fingerprint = record["text_mark"]
        return self._assemble(tensors["centre"], tensors["labels"], learn=False)


def _label_source(label_vectors: LabelSource, seen: list[str]) -> Embeddings | dict[str, str]:
    """Do as `as_labels` does, but also know the words "names" and "learned"."""
    word = label_vectors if isinstance(label_vectors, str) else None
    if word == "learned":
        return Embeddings(seen, torch.randn(len(seen), _LEARNED_WIDTH).numpy())
    return as_labels(seen if word == "names" else label_vectors)


def _bounds(margin: float) -> Registries:
    """Return the registered bounds, with DeViSE's own on top."""
    ranking: Record = {
        "hinge": partial(HingeRank, margin),
        "first-violator": partial(HingeRank, margin, first_violator=True),
        "l2": Attraction,
    }
    return {"bound": BOUNDS | ranking}


class _Together(nn.Module):
    """Lets the loop train `backbone`, whose output is already in the batch."""

    def __init__(self, model: LabelEmbedding, backbone: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.backbone = backbone

    def forward(self, batch: tuple[Tensor, Tensor]) -> Any:
        outputs, targets = batch
        return self.model((self.model.directions(outputs), targets))
